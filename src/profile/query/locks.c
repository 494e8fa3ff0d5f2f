#include "profile/query/locks.h"

#include "binary/elf/short_name.h"
#include "profile/query/sample_selector.h"

enum party_role {
    ROLE_WAITER,
    ROLE_HOLDER,
};

struct finder {
    struct locks *locks;
    struct sample_selector selector;
    struct map lock_of_function;
    struct map place_of_party;
    VEC(uint64_t) weights;
    struct map deadlocked;
};

static bool has_locks(const struct profile *profile)
{
    for (function_id id = 1; id <= profile_function_count(profile); id++)
        if (function_wait_object(profile_function(profile, id)) == OBJECT_LOCK)
            return true;
    return false;
}

static function_id function_at(const struct finder *finder, uint32_t node)
{
    return node ? label_function(selector_site(&finder->selector, node).label) : 0;
}

static bool marks(const struct finder *finder, uint32_t node, enum wait_object object)
{
    return function_wait_object(
               profile_function(finder->selector.profile, function_at(finder, node))) == object;
}

static void set_stack(struct finder *finder, struct lock_party *party, uint32_t node)
{
    struct origins *origins = &finder->selector.stack_filter.origins;
    size_t depth = 0;
    party->own_frames = 0;
    for (uint32_t at = node; at != 0; at = selector_parent(&finder->selector, at), depth++)
        if (party->own_frames == depth)
            party->own_frames += origin_is_own(origins_get(origins, function_at(finder, at)));
    VEC_RESERVE(&party->stack, depth);
    party->stack.count = depth;
    for (; node != 0; node = selector_parent(&finder->selector, node))
        party->stack.items[--depth] = function_at(finder, node);
}

static uint32_t place_of(struct finder *finder, uint32_t node)
{
    struct stack_filter *filter = &finder->selector.stack_filter;
    return stack_filter_waiter(filter, &filter->paths, node);
}

static struct contended_lock *lock_at(struct finder *finder, uint32_t node)
{
    struct locks *locks = finder->locks;
    struct profile *profile = finder->selector.profile;
    function_id marker = function_at(finder, node);
    size_t at = map_index(&finder->lock_of_function, marker, 0, locks->list.count);
    if (at == locks->list.count) {
        const char *start = profile_function(profile, marker)->name + strlen(MARKER_LOCK_PREFIX);
        char *name = xstrndup(start, strlen(start) - 1);
        VEC_PUSH(&locks->list,
                 (struct contended_lock){catalogue_string(&profile->catalogue, name)});
        free(name);
    }
    return &locks->list.items[at];
}

static void add_party(struct finder *finder, uint32_t lock_node, enum party_role role,
                      uint64_t weight)
{
    struct contended_lock *lock = lock_at(finder, lock_node);
    struct lock_party *party = role == ROLE_WAITER ? &lock->waiter : &lock->holder;
    uint32_t place = place_of(finder, lock_node);
    size_t at = map_index(&finder->place_of_party, (uint64_t)place << 1 | role,
                          function_at(finder, lock_node), finder->weights.count);
    VEC_EXTEND(&finder->weights, at + 1);
    finder->weights.items[at] += weight;
    party->whole += weight;
    if (finder->weights.items[at] <= party->weight)
        return;
    party->weight = finder->weights.items[at];
    set_stack(finder, party, place);
}

static void add_deadlocked(struct finder *finder, const struct cell *cell, uint32_t lock_node)
{
    struct profile *profile = finder->selector.profile;
    const struct thread_record *thread = profile_thread(profile, cell->thread);
    if (map_get(&finder->deadlocked, thread->tid, 0))
        return;
    map_put(&finder->deadlocked, thread->tid, 0, 1);
    struct deadlocked_thread stuck = {thread->tid,
                                      catalogue_string(&profile->catalogue, thread->name),
                                      lock_at(finder, lock_node)->name};
    set_stack(finder, &stuck.place, place_of(finder, lock_node));
    VEC_PUSH(&finder->locks->deadlocked, stuck);
}

static void take_wait(struct finder *finder, const struct cell *cell, struct amount amount)
{
    struct shape shape = selector_shape(&finder->selector, cell);
    uint32_t node = selector_parent(&finder->selector, shape.node);
    if ((shape.traits & TRAIT_DROPPED) || !marks(finder, node, OBJECT_LOCK))
        return;
    lock_at(finder, node)->waited += amount.weight;
    lock_at(finder, node)->waits += amount.count;
    add_party(finder, node, ROLE_WAITER, amount.weight);
    if (marks(finder, selector_parent(&finder->selector, node), OBJECT_DEADLOCK))
        add_deadlocked(finder, cell, node);
}

/* A holder counts even if its own thread is filtered out. */
static void take_blame(struct finder *finder, const struct cell *cell, struct amount amount)
{
    struct shape shape = stack_filter_shape(&finder->selector.stack_filter, cell->stack);
    if (!(shape.traits & TRAIT_DROPPED) &&
        map_get(&finder->lock_of_function, function_at(finder, shape.node), 0))
        add_party(finder, shape.node, ROLE_HOLDER, amount.weight);
}

static void take_each(struct finder *finder, event_id event,
                      void (*take)(struct finder *, const struct cell *, struct amount))
{
    const struct cell_table *table = &finder->selector.profile->detail.cells;
    for (cell_id id = 0; id < table->cells.count; id++) {
        struct amount amount = selector_amount(&finder->selector, id);
        if (table->cells.items[id].event == event && amount.weight > 0)
            take(finder, &table->cells.items[id], amount);
    }
}

static int compare_locks(const void *first, const void *second)
{
    const struct contended_lock *a = first;
    const struct contended_lock *b = second;
    return a->waited != b->waited ? COMPARE(b->waited, a->waited) : strcmp(a->name, b->name);
}

void locks_find(struct locks *locks, struct profile *profile, const struct query *query)
{
    locks_free(locks);
    if (!profile->first_wait || !has_locks(profile))
        return;
    struct finder finder = {locks};
    struct query waits = *query;
    waits.event = NULL;
    waits.mode = MODE_OFFCPU;
    selector_aim(&finder.selector, profile, &waits, BY_FUNCTION);
    selector_select(&finder.selector);
    take_each(&finder, profile->first_wait, take_wait);
    take_each(&finder, profile_blame_event(profile), take_blame);
    VEC_SORT(&locks->list, compare_locks);
    selector_free(&finder.selector);
    map_free(&finder.lock_of_function);
    map_free(&finder.place_of_party);
    map_free(&finder.deadlocked);
    VEC_FREE(&finder.weights);
}

void lock_party_describe(struct buffer *out, const struct profile *profile,
                         const struct lock_party *party, size_t most)
{
    size_t count = MIN(MIN(most, MAX(party->own_frames, 1)), party->stack.count);
    for (size_t left = count; left > 0; left--) {
        const char *name =
            profile_function(profile, party->stack.items[party->stack.count - left])->name;
        buffer_printf(out, "%s%s", left < count ? " > " : "", short_name_brief(name).text);
    }
}

void locks_free(struct locks *locks)
{
    VEC_EACH (lock, &locks->list) {
        VEC_FREE(&lock->waiter.stack);
        VEC_FREE(&lock->holder.stack);
    }
    VEC_EACH (thread, &locks->deadlocked)
        VEC_FREE(&thread->place.stack);
    VEC_FREE(&locks->list);
    VEC_FREE(&locks->deadlocked);
}
