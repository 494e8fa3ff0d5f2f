#include "profile/query/timed_spans.h"

#include "base/clock.h"
#include "base/sums.h"
#include "profile/model/calls.h"
#include "profile/query/sample_selector.h"

/* The collector takes up to this much off a wait where a sample has counted it. */
#define WIDEST_SEAM (100 * MICROSECOND)

struct timed_spans {
    struct profile *profile;
    struct query query;
    struct sample_selector selector;
    event_id running;
    VEC(struct thread_record) threads;
    struct map thread_numbers;
    struct intern names;
};

struct walk {
    struct timed_spans *spans;
    unsigned kinds;
    timed_span_visitor *visit;
    void *context;
};

static event_id running_event(const struct profile *profile, event_id shown)
{
    const struct event_record *event = profile_event(profile, shown);
    bool is_sampled = event->kind == EVENT_OTHER && (event->flags & EVENT_HAS_COUNTS);
    return profile->first_cpu ? profile->first_cpu : is_sampled ? shown : 0;
}

void timed_spans_aim(struct timed_spans **aimed, struct profile *profile, const struct query *query)
{
    if (!*aimed)
        *aimed = xcalloc(1, sizeof **aimed);
    struct timed_spans *spans = *aimed;
    spans->profile = profile;
    spans->query = *query;
    if (profile->first_cpu) { /* which spans the whole run */
        spans->query.event = NULL;
        spans->query.mode = MODE_CPU;
    }
    selector_aim(&spans->selector, profile, &spans->query, BY_FUNCTION);
    spans->running = running_event(profile, spans->selector.event);
    spans->threads.count = 0;
    map_clear(&spans->thread_numbers);
    intern_free(&spans->names);
}

void timed_spans_free(struct timed_spans *spans)
{
    if (!spans)
        return;
    selector_free(&spans->selector);
    VEC_FREE(&spans->threads);
    map_free(&spans->thread_numbers);
    intern_free(&spans->names);
    free(spans);
}

/* A renamed thread keeps its number. Without a tid, only its name tells a thread apart. */
static uint32_t number_thread(struct timed_spans *spans, struct thread_record thread)
{
    uint32_t name = intern_add(&spans->names, thread.name, strlen(thread.name));
    size_t at = map_index(&spans->thread_numbers, (uint64_t)thread.pid << 32 | thread.tid,
                          thread.tid ? 0 : name, spans->threads.count);
    bool is_new = at == spans->threads.count;
    VEC_EXTEND(&spans->threads, at + 1);
    thread.name = intern_text(&spans->names, name);
    thread.process = intern_string(&spans->names, thread.process);
    if (is_new || thread.id > spans->threads.items[at].id)
        spans->threads.items[at] = thread;
    return (uint32_t)at;
}

static bool touches(const struct timed_spans *spans, struct time_range time)
{
    struct bounds bounds = spans->selector.bounds;
    uint64_t origin = spans->profile->origin;
    return saturating_sum(origin, MAX(time.to, time.from + 1)) > bounds.from &&
           origin + time.from < bounds.to;
}

/* Samples and waits */

struct thread_state {
    uint32_t number; /* plus 1 */
    bool is_waiting;
    cell_id wait_cell;
    struct timed_span wait;
};

static void offer(const struct walk *walk, struct thread_state *thread, cell_id id,
                  struct timed_span span)
{
    struct timed_spans *spans = walk->spans;
    if (!(walk->kinds & span.kind) || !touches(spans, span.time))
        return;
    const struct cell *cell = &spans->profile->detail.cells.cells.items[id];
    struct shape shape = selector_shape(&spans->selector, cell);
    if (shape.traits & TRAIT_DROPPED)
        return;
    if (thread->number == 0)
        thread->number = number_thread(spans, *profile_thread(spans->profile, cell->thread)) + 1;
    span.stack = shape.node;
    span.is_idle =
        span.kind != TIMED_SAMPLE && selector_idleness(&spans->selector, cell) != IDLE_NO;
    span.thread = thread->number - 1;
    walk->visit(walk->context, &span);
}

static void end_wait(const struct walk *walk, struct thread_state *thread)
{
    if (thread->is_waiting)
        offer(walk, thread, thread->wait_cell, thread->wait);
    thread->is_waiting = false;
}

static struct time_range time_before(const struct profile *profile, uint64_t end, uint64_t length)
{
    end = saturating_rise(profile->origin, end);
    return (struct time_range){saturating_rise(length, end), end};
}

static location_id kind_of_wait(const struct detail *detail, cell_id cell)
{
    return detail->stacks.nodes.items[detail->cells.cells.items[cell].stack].label;
}

/* A later part may know the lock or the file too. One of another kind is a wait of its own. */
static void continue_wait(const struct walk *walk, struct thread_state *thread, cell_id cell,
                          struct timed_span part)
{
    const struct detail *detail = &walk->spans->profile->detail;
    if (kind_of_wait(detail, cell) == kind_of_wait(detail, thread->wait_cell)) {
        thread->wait.time.to = part.time.to;
    } else {
        offer(walk, thread, thread->wait_cell, thread->wait);
        thread->wait = part;
    }
    thread->wait_cell = cell;
}

/* Time with no count that continues no wait is a share of many brief ones, and has no place. */
static void take_wait(const struct walk *walk, struct thread_state *thread,
                      const struct logged_sample *part)
{
    const struct profile *profile = walk->spans->profile;
    struct timed_span span = {time_before(profile, part->time, part->amount.weight),
                              .kind = TIMED_WAIT};
    if (part->amount.count > 1 || part->time <= profile->cap.merged_until) {
        span.kind = TIMED_MERGED;
        offer(walk, thread, part->cell, span);
    } else if (part->amount.count == 1 ||
               !(profile_event(profile, profile->first_wait)->flags & EVENT_HAS_COUNTS)) {
        end_wait(walk, thread);
        thread->is_waiting = true;
        thread->wait_cell = part->cell;
        thread->wait = span;
    } else if (thread->is_waiting && span.time.from - thread->wait.time.to <= WIDEST_SEAM) {
        continue_wait(walk, thread, part->cell, span);
    }
}

static uint64_t sample_length(const struct event_record *event, struct amount amount)
{
    if (weight_is_time(event))
        return amount.weight;
    return event->frequency ? SECOND / event->frequency : MILLISECOND;
}

/* A wait that reaches into the range may have begun in any earlier chunk. */
static void walk_log(const struct walk *walk)
{
    const struct timed_spans *spans = walk->spans;
    const struct profile *profile = spans->profile;
    const struct event_record *running = profile_event(profile, spans->running);
    size_t thread_count = profile->detail.threads.threads.count + 1;
    struct thread_state *threads = xcalloc(thread_count, sizeof *threads);
    VEC_EACH (chunk, &profile->detail.log.chunks) {
        if (!profile->first_wait && !chunk_touches(chunk, spans->selector.bounds))
            continue;
        for (struct log_reader reader = log_read(chunk); log_next(&reader);) {
            const struct logged_sample *sample = &reader.sample;
            const struct cell *cell = &profile->detail.cells.cells.items[sample->cell];
            if (cell->event == profile->first_wait && sample->is_interval) {
                take_wait(walk, &threads[cell->thread], sample);
            } else if (cell->event == spans->running && (walk->kinds & TIMED_SAMPLE)) {
                uint64_t length = sample_length(running, sample->amount);
                offer(walk, &threads[cell->thread], sample->cell,
                      (struct timed_span){time_before(profile, sample->time, length),
                                          .kind = TIMED_SAMPLE});
            }
        }
    }
    for (size_t i = 0; i < thread_count; i++)
        end_wait(walk, &threads[i]);
    free(threads);
}

/* Calls */

/* What the query makes of the calls of one name. */
struct probed_name {
    function_id function;
    uint32_t focuses; /* a bit for each filter */
    bool is_dropped;
    bool is_hidden;
};

struct enclosing_call {
    uint64_t end;
    timed_stack stack;
    uint32_t focuses;
    bool is_dropped;
};

struct call_walk {
    struct map place_of_name;
    VEC(struct probed_name) names;
    VEC(struct enclosing_call) around;
    uint32_t all_focuses;
};

/* Both names are the catalogue's, so equal ones are the same pointer. */
static function_id function_named(struct profile *profile, const char *name)
{
    for (function_id id = profile_function_count(profile); id > 0; id--) {
        const struct function *function = profile_function(profile, id);
        if (function->name == name && *function->module)
            return id;
    }
    return catalogue_function(&profile->catalogue, (struct function){name, "", ""});
}

static struct probed_name judge_name(struct timed_spans *spans, const char *name)
{
    const struct query *query = &spans->query;
    struct probed_name judged = {function_named(spans->profile, name)};
    const struct function *function = profile_function(spans->profile, judged.function);
    const struct name_match *match = spans->selector.stack_filter.names;
    judged.is_hidden = function->flags & FRAME_KERNEL ? query->hide_kernel : query->hide_user;
    if (query->only_own && *function->module)
        judged.is_hidden |=
            !origin_is_own(origins_get(&spans->selector.stack_filter.origins, judged.function));
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        if (filter->kind == FILTER_MODULES)
            judged.is_hidden |= !name_match_module(filter, function, "");
        if (!filter_names_function(filter))
            continue;
        enum name_fit best = match++->best;
        if (short_name_fit(filter->text, name) < MAX(best, NAME_FIT_TAIL))
            continue;
        judged.focuses |= (uint32_t)(filter->kind == FILTER_FOCUS) << i;
        judged.is_dropped |= filter->kind == FILTER_DROP;
        judged.is_hidden |= filter->kind == FILTER_LEAVE_OUT;
    }
    return judged;
}

static struct probed_name look_up(struct timed_spans *spans, struct call_walk *calls,
                                  const char *name)
{
    size_t at = map_index(&calls->place_of_name, (uintptr_t)name, 0, calls->names.count);
    if (at == calls->names.count)
        VEC_PUSH(&calls->names, judge_name(spans, name));
    return calls->names.items[at];
}

static int compare_calls(const void *left, const void *right)
{
    const struct listed_call *first = left;
    const struct listed_call *second = right;
    if (first->pid != second->pid || first->tid != second->tid)
        return COMPARE((uint64_t)first->pid << 32 | first->tid,
                       (uint64_t)second->pid << 32 | second->tid);
    if (first->time != second->time)
        return COMPARE(first->time, second->time);
    return first->duration != second->duration ? COMPARE(second->duration, first->duration)
                                               : COMPARE(first->depth, second->depth);
}

static struct time_range time_of_call(const struct profile *profile, const struct listed_call *call)
{
    uint64_t from = saturating_rise(profile->origin, call->time);
    return (struct time_range){from, saturating_sum(from, call->duration)};
}

static void take_call(const struct walk *walk, struct call_walk *calls,
                      const struct listed_call *call, uint32_t thread)
{
    struct timed_spans *spans = walk->spans;
    struct time_range time = time_of_call(spans->profile, call);
    while (calls->around.count > 0 && VEC_LAST(&calls->around).end < MAX(time.to, time.from + 1))
        calls->around.count--;
    struct enclosing_call here =
        calls->around.count > 0 ? VEC_LAST(&calls->around) : (struct enclosing_call){0};
    struct probed_name name = look_up(spans, calls, call->name);
    here.end = time.to;
    here.focuses |= name.focuses;
    here.is_dropped |= name.is_dropped;
    if (!here.is_dropped && !name.is_hidden && here.focuses == calls->all_focuses) {
        here.stack = trie_child(&spans->selector.stack_filter.paths, here.stack,
                                label_of(name.function, false));
        walk->visit(walk->context, &(struct timed_span){time, here.stack, thread, TIMED_CALL});
    }
    VEC_PUSH(&calls->around, here);
}

/* The pids and tids that pass the filters on threads, if there are any. */
static struct map shown_threads(const struct sample_selector *selector)
{
    struct map shown = {0};
    for (thread_id id = 0; id < selector->hides_thread.count; id++) {
        const struct thread_record *thread = profile_thread(selector->profile, id);
        if (!selector->hides_thread.items[id])
            map_put(&shown, thread->pid, thread->tid, 1);
    }
    return shown;
}

static void walk_calls(const struct walk *walk)
{
    struct timed_spans *spans = walk->spans;
    struct call_listing listing = profile_call_listing(spans->profile);
    struct call_walk calls = {0};
    VEC(struct listed_call) sorted = {0};
    struct map shown = shown_threads(&spans->selector);
    for (uint32_t i = 0; i < spans->query.filter_count; i++)
        calls.all_focuses |= (uint32_t)(spans->query.filters[i].kind == FILTER_FOCUS) << i;
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed_call *call = &listing.calls[i];
        if (touches(spans, time_of_call(spans->profile, call)) &&
            (spans->selector.hides_thread.count == 0 || map_get(&shown, call->pid, call->tid)))
            VEC_PUSH(&sorted, *call);
    }
    VEC_SORT(&sorted, compare_calls);
    uint32_t thread = 0;
    VEC_EACH (call, &sorted) {
        if (call == sorted.items || call->tid != call[-1].tid || call->pid != call[-1].pid) {
            calls.around.count = 0;
            thread = number_thread(
                spans, (struct thread_record){0, call->pid, call->tid, call->thread_name, ""});
        }
        take_call(walk, &calls, call, thread);
    }
    map_free(&shown);
    VEC_FREE(&sorted);
    VEC_FREE(&calls.names);
    VEC_FREE(&calls.around);
    map_free(&calls.place_of_name);
}

void timed_spans_each(struct timed_spans *spans, unsigned kinds, timed_span_visitor *visit,
                      void *context)
{
    struct walk walk = {spans, kinds, visit, context};
    if (spans->profile->origin == 0)
        return;
    if ((kinds & TIMED_SAMPLE) || ((kinds & TIMED_STACKS) && spans->profile->first_wait))
        walk_log(&walk);
    if (kinds & TIMED_CALL)
        walk_calls(&walk);
}

struct time_range timed_spans_range(const struct timed_spans *spans)
{
    return spans->selector.range;
}

const struct thread_record *timed_spans_thread(const struct timed_spans *spans, uint32_t thread)
{
    return &spans->threads.items[thread];
}

function_id timed_spans_leaf(const struct timed_spans *spans, timed_stack stack)
{
    return label_function(selector_site(&spans->selector, stack).label);
}

timed_stack timed_spans_parent(const struct timed_spans *spans, timed_stack stack)
{
    return selector_parent(&spans->selector, stack);
}

void timed_spans_path(const struct timed_spans *spans, timed_stack stack, function_path *path)
{
    size_t depth = 0;
    for (timed_stack at = stack; at != 0; at = timed_spans_parent(spans, at))
        depth++;
    VEC_RESERVE(path, depth);
    path->count = depth;
    for (; stack != 0; stack = timed_spans_parent(spans, stack))
        path->items[--depth] = timed_spans_leaf(spans, stack);
}

function_id timed_spans_culprit(struct timed_spans *spans, timed_stack stack)
{
    struct stack_filter *filter = &spans->selector.stack_filter;
    return timed_spans_leaf(spans, stack_filter_waiter(filter, &filter->paths, stack));
}

static int compare_ends(const void *left, const void *right)
{
    const struct timed_span *first = left;
    const struct timed_span *second = right;
    return first->thread != second->thread ? COMPARE(first->thread, second->thread)
                                           : COMPARE(first->time.to, second->time.to);
}

/* Ends are exact, while the time that a sample stands for may lie on both sides of a wait. */
void timed_span_list_line_up(timed_span_list *list)
{
    VEC_SORT(list, compare_ends);
    VEC_EACH (span, list) {
        if (span > list->items && span[-1].thread == span->thread)
            span->time.from = MAX(span->time.from, span[-1].time.to);
    }
}
