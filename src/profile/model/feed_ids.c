#include "profile/model/feed.h"

enum {
    MARKERS_AROUND_A_STACK = 8
};

bool feed_refuse_undefined(struct profile_feed *feed, const char *what, uint32_t id)
{
    return FAIL(&feed->error, "%s %u is used before it is defined; the input is damaged", what, id);
}

static bool refuse_out_of_turn(struct profile_feed *feed, const char *what, uint32_t id)
{
    return FAIL(&feed->error, "%s %u is defined out of turn; the input is damaged", what, id);
}

bool feed_put_event(struct profile_feed *feed, struct event_record event)
{
    if (event.id == 0 || event.id > feed->events.count)
        return refuse_out_of_turn(feed, "event", event.id);
    if (!feed_translate_time(feed, &event.since))
        return false;
    VEC_EXTEND(&feed->events, (size_t)event.id + 1);
    struct fed_event *fed = &feed->events.items[event.id];
    fed->own = model_define_event(feed->profile, event, fed->own, feed->serial, &feed->error);
    fed->decimals = event.decimals;
    return fed->own != 0;
}

bool feed_put_thread(struct profile_feed *feed, const struct thread_record *thread)
{
    if (thread->id != feed->threads.count)
        return refuse_out_of_turn(feed, "thread", thread->id);
    VEC_PUSH(&feed->threads, (struct fed_thread){threads_add(&feed->remembered_threads, thread)});
    return true;
}

bool feed_put_module(struct profile_feed *feed, struct module_record module)
{
    if (module.id != feed->modules.count)
        return refuse_out_of_turn(feed, "module", module.id);
    module.build_id.size = MIN(module.build_id.size, LIMIT_BUILD_ID_BYTES);
    VEC_PUSH(&feed->modules, catalogue_module(&feed->profile->catalogue, &module));
    return true;
}

static bool take_code(struct profile_feed *feed, module_id *module, struct frame_list frames)
{
    if (*module >= feed->modules.count)
        return feed_refuse_undefined(feed, "module", *module);
    if (frames.count > LIMIT_INLINE_DEPTH)
        return FAIL(&feed->error, "more than %d frames at one address; the input is damaged",
                    LIMIT_INLINE_DEPTH);
    *module = feed->modules.items[*module];
    return true;
}

bool feed_put_location(struct profile_feed *feed, struct location_record location)
{
    struct profile *profile = feed->profile;
    if (location.id != feed->locations.count)
        return refuse_out_of_turn(feed, "location", location.id);
    if (!take_code(feed, &location.module, location.frames))
        return false;
    VEC_PUSH(&feed->locations,
             locations_define(&profile->detail.locations, &profile->catalogue, &location));
    return true;
}

bool feed_put_names(struct profile_feed *feed, struct names_record names)
{
    if (!take_code(feed, &names.module, names.frames))
        return false;
    locations_name(&feed->profile->detail.locations, &feed->profile->catalogue, &names);
    return true;
}

bool feed_check_location(struct profile_feed *feed, location_id id)
{
    return (id > 0 && id < feed->locations.count) || feed_refuse_undefined(feed, "location", id);
}

bool feed_put_stack(struct profile_feed *feed, const struct stack_record *stack)
{
    if (stack->id != feed->stacks.count)
        return refuse_out_of_turn(feed, "stack", stack->id);
    if (stack->parent >= stack->id)
        return feed_refuse_undefined(feed, "stack", stack->parent);
    if (!feed_check_location(feed, stack->location))
        return false;
    uint32_t depth = feed->stacks.items[stack->parent].depth + 1;
    if (depth > LIMIT_STACK_DEPTH + MARKERS_AROUND_A_STACK)
        return FAIL(&feed->error, "a stack is deeper than %d frames; cut the stacks shorter",
                    LIMIT_STACK_DEPTH);
    VEC_PUSH(&feed->stacks, (struct fed_stack){stack->parent, stack->location, depth});
    return true;
}

const struct thread_record *feed_thread(const struct profile_feed *feed, thread_id id)
{
    return threads_get(&feed->remembered_threads, feed->threads.items[id].remembered);
}

thread_id feed_own_thread(struct profile_feed *feed, thread_id id)
{
    struct fed_thread *thread = &feed->threads.items[id];
    if (id != 0 && thread->own == 0)
        thread->own = threads_add(&feed->profile->detail.threads, feed_thread(feed, id));
    return thread->own;
}

stack_id feed_own_stack(struct profile_feed *feed, stack_id id)
{
    struct fed_stack *stacks = feed->stacks.items;
    for (; id != 0 && stacks[id].own == 0; id = stacks[id].parent)
        VEC_PUSH(&feed->path, id);
    stack_id own = stacks[id].own;
    while (feed->path.count > 0) {
        struct fed_stack *next = &stacks[feed->path.items[--feed->path.count]];
        own = trie_child(&feed->profile->detail.stacks, own, feed->locations.items[next->location]);
        next->own = own;
    }
    return own;
}

void feed_free_epoch(struct profile_feed *feed)
{
    VEC_FREE(&feed->threads);
    VEC_FREE(&feed->locations);
    VEC_FREE(&feed->stacks);
    threads_free(&feed->remembered_threads);
}

void feed_start_epoch(struct profile_feed *feed)
{
    feed_free_epoch(feed);
    VEC_EXTEND(&feed->threads, 1);
    VEC_EXTEND(&feed->locations, 1);
    VEC_EXTEND(&feed->stacks, 1);
}

size_t feed_bytes(const struct profile_feed *feed)
{
    return feed->modules.capacity * sizeof(module_id) +
           feed->threads.capacity * sizeof(struct fed_thread) +
           threads_bytes(&feed->remembered_threads) +
           feed->locations.capacity * sizeof(location_id) +
           feed->stacks.capacity * sizeof(struct fed_stack);
}

void feed_move(struct profile_feed *feed, struct location_table *fresh)
{
    const struct location_table *old = &feed->profile->detail.locations;
    for (size_t id = 1; id < feed->locations.count; id++)
        feed->locations.items[id] = locations_copy(fresh, old, feed->locations.items[id]);
    VEC_EACH (thread, &feed->threads)
        thread->own = 0;
    VEC_EACH (stack, &feed->stacks)
        stack->own = 0;
}
