/*
 * The memory cap. It is meant for the whole process, so the profile leaves room for the tables and
 * trees that are made from it, and for the rest of the program. No reduction changes an event's
 * total.
 */
#include "profile/model/model_internal.h"

#include "base/clock.h"
#include "base/units.h"
#include "profile/model/weight.h"

/*
 * What stacks cost in memory once they are looked at. Tables and trees take several times as much
 * as the stacks themselves, and follow the number of distinct paths of functions: stacks that
 * differ only in addresses share a path, and inlined frames make it longer.
 */

/* Starts zeroed. */
struct path_counter {
    struct trie paths;
    VEC(uint32_t) path_of_stack;
};

/* What goes with each stack, cell and path: in the profile, in a reduction, and in an analysis. */
static const size_t STACK_BYTES =
    sizeof(struct trie_node) + sizeof(cell_id) + 4 * sizeof(stack_id) + ANALYSIS_STACK_BYTES;
static const size_t CELL_BYTES = sizeof(struct cell) + 3 * sizeof(cell_id) + sizeof(struct amount);
static const size_t PATH_BYTES =
    sizeof(struct trie_node) + sizeof(struct amount) + ANALYSIS_PATH_BYTES;

static uint32_t pass_location(struct trie *paths, uint32_t path, const struct location_table *table,
                              location_id id)
{
    const struct location *location = &table->locations.items[id];
    /* Until it has a name, an address is a function of its own. */
    if (location->frame_count == 0)
        return trie_child(paths, path, ~id);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct stored_frame *frame = &table->frames.items[location->first_frame + i];
        path = trie_child(paths, path, label_of(frame->function, frame->inlined));
    }
    return path;
}

/* The nodes in the call tree of all stacks. Only those added since the last call cost time. */
static size_t path_counter_update(struct path_counter *counter, const struct detail *detail)
{
    if (counter->path_of_stack.count == 0) {
        trie_reset(&counter->paths);
        VEC_PUSH(&counter->path_of_stack, 0);
    }
    while (counter->path_of_stack.count < detail->stacks.nodes.count) {
        const struct trie_node *stack = &detail->stacks.nodes.items[counter->path_of_stack.count];
        uint32_t path = pass_location(&counter->paths, counter->path_of_stack.items[stack->parent],
                                      &detail->locations, stack->label);
        VEC_PUSH(&counter->path_of_stack, path);
    }
    return counter->paths.nodes.count;
}

static void path_counter_free(struct path_counter *counter)
{
    trie_free(&counter->paths);
    VEC_FREE(&counter->path_of_stack);
}

/* The memory for the detail's stacks and cells, an analysis of them, and their next reduction. */
static size_t footprint_of_stacks(const struct detail *detail, size_t paths)
{
    return detail->stacks.nodes.count * STACK_BYTES + map_bytes(&detail->stacks.unlisted) +
           detail->cells.cells.count * CELL_BYTES + map_bytes(&detail->cells.others) +
           paths * PATH_BYTES;
}

/*
 * Rebuilds the stacks within a budget, the most important first. As the budget runs out, a stack
 * is kept whole, then without addresses and lines, and then folded: some of its outer callers,
 * [other], and its leaf. The leaf goes last of all, so that self weights stay exact the longest.
 */

/* Percentages of the budget, up to which each form may add to the tables. */
enum {
    WHOLE_UNTIL = 20,
    FUNCTIONS_UNTIL = 45,
    CALLERS_UNTIL = 55, /* folded under all of its callers that were kept for other stacks */
    LIMBS_UNTIL = 95,
    TRUNKS_UNTIL = 125,
    LEAFLESS_UNTIL = 135,
    THREADS_SHARE = 10,
};

/* Limbs and trunks are the stacks under which at least these fractions of the cells lie. */
enum {
    LIMB_FRACTION = 100,
    TRUNK_FRACTION = 8,
};

/* What one entry costs, with the slack of its table. */
enum {
    LOCATION_BYTES = 80,
    THREAD_BYTES = 600, /* with a few cells */
};

struct ranked {
    float importance;
    uint32_t id;
};

struct copy {
    stack_id node;
    bool is_known;
    bool is_partial; /* the node is only the part of the stack that there was room for */
};

enum form {
    FORM_WHOLE,
    FORM_FUNCTIONS,
};

/* The nearest limb and trunk at or above a stack. */
struct support {
    stack_id limb;
    stack_id trunk;
    stack_id root; /* 0, or that of cut stacks */
};

struct rebuild {
    struct profile *profile;
    const struct detail *old;
    struct detail fresh;
    struct path_counter paths;
    size_t budget;
    size_t kept_locations; /* whatever the stacks need */
    location_id other;
    stack_id cut; /* the root of cut stacks, which stay under it; 0 if there are none */
    location_id *locations[2]; /* by form, then by old id, as are the stacks */
    struct copy *stacks[2];
    thread_id *threads;
    cell_id *cells;
    VEC(stack_id) pending;
    VEC(struct support) supports; /* by fresh stack; empty until a stack needs one */
};

static bool has_room(struct rebuild *rebuild, unsigned until_percent)
{
    const struct detail *fresh = &rebuild->fresh;
    size_t used = footprint_of_stacks(fresh, path_counter_update(&rebuild->paths, fresh)) +
                  (fresh->locations.locations.count - rebuild->kept_locations) * LOCATION_BYTES;
    return used < rebuild->budget / 100 * until_percent;
}

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->importance != b->importance ? COMPARE(b->importance, a->importance)
                                          : COMPARE(b->id, a->id);
}

/* A cell's share of the whole run plus its share of the recent past, which the screen shows. */
static struct ranked *rank_cells(const struct profile *profile)
{
    const struct detail *detail = &profile->detail;
    const struct cell *cells = detail->cells.cells.items;
    struct ranked *ranked = xcalloc(detail->cells.cells.count, sizeof *ranked);
    double *recent = xcalloc(profile->events.count, sizeof *recent);
    VEC_EACH (chunk, &detail->log.chunks) {
        if (chunk->first + chunk->count <= profile->cap.recent_from)
            continue;
        for (struct log_reader reader = log_read(chunk); log_next(&reader);) {
            ranked[reader.sample.cell].importance += (float)reader.sample.amount.weight;
            recent[cells[reader.sample.cell].event] += (double)reader.sample.amount.weight;
        }
    }
    for (cell_id id = 0; id < detail->cells.cells.count; id++) {
        double whole = (double)profile->events.items[cells[id].event].sum.weight;
        double importance = ranked[id].importance / MAX(recent[cells[id].event], 1) +
                            (double)cells[id].sum.weight / MAX(whole, 1);
        ranked[id] = (struct ranked){(float)importance, id};
    }
    free(recent);
    vec_sort(ranked, detail->cells.cells.count, sizeof *ranked, compare_ranked);
    return ranked;
}

/* Lesser threads keep only their name, and the least not even that. */
static void copy_threads(struct rebuild *rebuild, const struct ranked *cells)
{
    const struct detail *old = rebuild->old;
    size_t count = old->threads.threads.count + 1;
    struct ranked *ranked = xcalloc(count, sizeof *ranked);
    for (size_t i = 0; i < old->cells.cells.count; i++) {
        thread_id id = old->cells.cells.items[cells[i].id].thread;
        ranked[id] = (struct ranked){ranked[id].importance + cells[i].importance, id};
    }
    vec_sort(ranked, count, sizeof *ranked, compare_ranked);
    size_t most = MAX(rebuild->budget / 100 * THREADS_SHARE / THREAD_BYTES, 1);
    for (size_t i = 0; i < count; i++) {
        if (ranked[i].id == 0)
            continue;
        struct thread_record thread = *threads_get(&old->threads, ranked[i].id);
        if (i >= most) {
            thread = (struct thread_record){.name = thread.name, .process = thread.process};
            rebuild->profile->cap.has_folded = true;
        }
        if (rebuild->fresh.threads.threads.count >= 2 * most)
            thread.name = thread.process = MARKER_OTHER;
        rebuild->threads[ranked[i].id] = threads_add(&rebuild->fresh.threads, &thread);
    }
    free(ranked);
}

/* 0 if the location is new and `may_add` is false. */
static location_id copy_location(struct rebuild *rebuild, enum form form, location_id id,
                                 bool may_add)
{
    location_id *copy = &rebuild->locations[form][id];
    if (*copy != 0 || !may_add)
        return *copy;
    struct location_table *fresh = &rebuild->fresh.locations;
    const struct location_table *old = &rebuild->old->locations;
    *copy = form == FORM_WHOLE
                ? locations_copy(fresh, old, id)
                : locations_copy_coarse(fresh, &rebuild->profile->catalogue, old, id);
    return *copy;
}

static struct copy copy_stack(struct rebuild *rebuild, enum form form, stack_id stack, bool may_add)
{
    const struct trie_node *nodes = rebuild->old->stacks.nodes.items;
    struct copy *copies = rebuild->stacks[form];
    for (; stack != 0 && !copies[stack].is_known; stack = nodes[stack].parent)
        VEC_PUSH(&rebuild->pending, stack);
    struct copy copy = copies[stack];
    while (rebuild->pending.count > 0) {
        stack = rebuild->pending.items[--rebuild->pending.count];
        if (!copy.is_partial) {
            location_id location = copy_location(rebuild, form, nodes[stack].label,
                                                 may_add || has_room(rebuild, TRUNKS_UNTIL));
            stack_id child = may_add ? trie_child(&rebuild->fresh.stacks, copy.node, location)
                                     : trie_find(&rebuild->fresh.stacks, copy.node, location);
            copy = (struct copy){child != 0 ? child : copy.node, true, child == 0};
        }
        copies[stack] = copy;
    }
    return copy;
}

static bool is_wait(const struct rebuild *rebuild, location_id id)
{
    const struct location_table *table = &rebuild->old->locations;
    const struct location *location = &table->locations.items[id];
    return location->frame_count == 1 &&
           function_is_wait(profile_function(rebuild->profile,
                                             table->frames.items[location->first_frame].function));
}

static void find_supports(struct rebuild *rebuild)
{
    const struct detail *fresh = &rebuild->fresh;
    const struct trie_node *nodes = fresh->stacks.nodes.items;
    size_t count = fresh->stacks.nodes.count;
    uint32_t *below = xcalloc(count, sizeof *below);
    VEC_EACH (cell, &fresh->cells.cells)
        below[cell->stack]++;
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node];
    VEC_EXTEND(&rebuild->supports, count);
    for (stack_id node = 1; node < count; node++) {
        struct support *support = &rebuild->supports.items[node];
        *support = rebuild->supports.items[nodes[node].parent];
        if (node == rebuild->cut)
            *support = (struct support){node, node, node};
        if (below[node] > fresh->cells.cells.count / LIMB_FRACTION)
            support->limb = node;
        if (below[node] > fresh->cells.cells.count / TRUNK_FRACTION)
            support->trunk = node;
    }
    free(below);
}

static struct support support_of(struct rebuild *rebuild, stack_id callers)
{
    if (rebuild->supports.count == 0)
        find_supports(rebuild);
    while (callers >= rebuild->supports.count)
        callers = rebuild->fresh.stacks.nodes.items[callers].parent;
    return rebuild->supports.items[callers];
}

/* Gives the cell the stack of `callers`, [other] and any leaf. False if there is no room for it. */
static bool fold_under(struct rebuild *rebuild, struct cell *cell, stack_id callers,
                       location_id leaf, bool may_add)
{
    struct trie *stacks = &rebuild->fresh.stacks;
    const location_id ends[] = {rebuild->other, leaf};
    cell->stack = callers;
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i] != 0; i++) {
        if (ends[i] == rebuild->other && stacks->nodes.items[cell->stack].label == ends[i])
            continue;
        cell->stack = may_add ? trie_child(stacks, cell->stack, ends[i])
                              : trie_find(stacks, cell->stack, ends[i]);
        if (cell->stack == 0)
            return false;
    }
    return may_add || cells_has(&rebuild->fresh.cells, cell);
}

/* Chooses the fullest form that the cell fits in, or that an earlier cell has paid for. */
static void fold(struct rebuild *rebuild, struct cell *cell, stack_id callers, location_id old_leaf)
{
    bool marks_wait = is_wait(rebuild, old_leaf);
    bool has_leaf_room = marks_wait || has_room(rebuild, TRUNKS_UNTIL);
    location_id leaf = copy_location(rebuild, FORM_FUNCTIONS, old_leaf, has_leaf_room);
    if (leaf != 0 && fold_under(rebuild, cell, callers, leaf, has_room(rebuild, CALLERS_UNTIL)))
        return;
    struct support support = support_of(rebuild, callers);
    if (leaf != 0 &&
        (fold_under(rebuild, cell, support.limb, leaf, has_room(rebuild, LIMBS_UNTIL)) ||
         fold_under(rebuild, cell, support.trunk, leaf, has_room(rebuild, TRUNKS_UNTIL))))
        return;
    leaf = marks_wait ? leaf : 0;
    rebuild->profile->cap.has_lost_leaves |= !marks_wait;
    if (!fold_under(rebuild, cell, support.limb, leaf, has_room(rebuild, LEAFLESS_UNTIL)))
        fold_under(rebuild, cell, support.root, leaf, true);
}

static cell_id copy_cell(struct rebuild *rebuild, struct cell cell)
{
    stack_id old = cell.stack;
    cell.thread = rebuild->threads[cell.thread];
    enum form form = has_room(rebuild, WHOLE_UNTIL) ? FORM_WHOLE : FORM_FUNCTIONS;
    struct copy copy = copy_stack(rebuild, form, old, has_room(rebuild, FUNCTIONS_UNTIL));
    rebuild->profile->cap.has_folded |= form != FORM_WHOLE;
    cell.stack = copy.node;
    bool fits = has_room(rebuild, LIMBS_UNTIL) || cells_has(&rebuild->fresh.cells, &cell);
    if (old != 0 && (copy.is_partial || !fits))
        fold(rebuild, &cell, copy.node, rebuild->old->stacks.nodes.items[old].label);
    return cells_add(&rebuild->fresh.cells, &cell);
}

/* Streams may use their locations again. Other names are kept while they are few. */
static void keep_locations(struct rebuild *rebuild)
{
    const struct location_table *old = &rebuild->old->locations;
    VEC_EACH (feed, &rebuild->profile->feeds)
        feed_move(*feed, &rebuild->fresh.locations);
    bool are_few = locations_bytes(old) < rebuild->budget / 2;
    for (location_id id = 1; id < old->locations.count && are_few; id++) {
        if (old->locations.items[id].by_address)
            locations_copy(&rebuild->fresh.locations, old, id);
    }
    rebuild->other =
        locations_marker(&rebuild->fresh.locations, &rebuild->profile->catalogue, MARKER_OTHER);
    rebuild->kept_locations = rebuild->fresh.locations.locations.count;
}

static void renumber(void *context, struct logged_sample *sample)
{
    const struct rebuild *rebuild = context;
    sample->cell = rebuild->cells[sample->cell];
}

static void free_scratch(struct rebuild *rebuild)
{
    for (enum form form = FORM_WHOLE; form <= FORM_FUNCTIONS; form++) {
        free(rebuild->locations[form]);
        free(rebuild->stacks[form]);
    }
    free(rebuild->threads);
    free(rebuild->cells);
    VEC_FREE(&rebuild->pending);
    VEC_FREE(&rebuild->supports);
    path_counter_free(&rebuild->paths);
}

/*
 * Rebuilds the stacks, threads and cells with a footprint of about `budget`. Returns
 * the number of paths of functions that are left.
 */
static size_t fold_stacks(struct profile *profile, size_t budget)
{
    struct detail *old = &profile->detail;
    struct ranked *ranked = rank_cells(profile);
    struct rebuild rebuild = {profile, old, .budget = budget};
    stack_id cut = trie_find(
        &old->stacks, 0, locations_marker(&old->locations, &profile->catalogue, MARKER_TRUNCATED));
    for (enum form form = FORM_WHOLE; form <= FORM_FUNCTIONS; form++) {
        rebuild.locations[form] = xcalloc(old->locations.locations.count, sizeof(location_id));
        rebuild.stacks[form] = xcalloc(old->stacks.nodes.count, sizeof(struct copy));
    }
    rebuild.threads = xcalloc(old->threads.threads.count + 1, sizeof *rebuild.threads);
    rebuild.cells = xcalloc(old->cells.cells.count, sizeof *rebuild.cells);
    detail_init(&rebuild.fresh);
    keep_locations(&rebuild);
    for (enum form form = FORM_WHOLE; form <= FORM_FUNCTIONS; form++)
        rebuild.cut = copy_stack(&rebuild, form, cut, true).node;
    copy_threads(&rebuild, ranked);
    for (size_t i = 0; i < old->cells.cells.count; i++)
        rebuild.cells[ranked[i].id] = copy_cell(&rebuild, old->cells.cells.items[ranked[i].id]);

    rebuild.fresh.log = old->log;
    old->log = (struct sample_log){0};
    detail_free(old);
    *old = rebuild.fresh;
    sample_log_edit(&old->log, renumber, &rebuild);
    size_t paths = path_counter_update(&rebuild.paths, old);
    free_scratch(&rebuild);
    free(ranked);
    return paths;
}

/*
 * Merges the old samples of each cell within steps of time, which double until the log fits. A
 * merged sample takes the time of one of its parts, drawn by weight, so a range that cuts through
 * a step still gets its fair share on average.
 */

#define FIRST_STEP (16 * MILLISECOND)

struct merged {
    cell_id cell;
    bool only_intervals;
    struct amount amount;
    uint64_t time;
    uint64_t start; /* of the earliest part */
    uint64_t end;
};

struct merger {
    uint64_t step;
    uint64_t origin;
    uint64_t wall_since;
    uint64_t slot; /* the step whose samples are held */
    VEC(struct merged) held;
    uint32_t *number_of_cell; /* in `held`, plus 1 */
    struct sample_log out;
};

static int compare_times(const void *first, const void *second)
{
    const struct merged *a = first;
    const struct merged *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->cell, b->cell);
}

/* Waits that fill most of their stretch of time stay an interval. */
static void end_step(struct merger *merger)
{
    VEC_SORT(&merger->held, compare_times);
    VEC_EACH (merged, &merger->held) {
        uint64_t stretch = merged->end - merged->start;
        bool is_interval = merged->only_intervals && merged->amount.weight <= stretch &&
                           merged->amount.weight > stretch / 2;
        struct logged_sample sample = {
            .cell = merged->cell,
            .time = is_interval ? merged->end : merged->time,
            .amount = merged->amount,
            .is_interval = is_interval,
        };
        sample_log_add(&merger->out, &sample);
        merger->number_of_cell[merged->cell] = 0;
    }
    merger->held.count = 0;
}

static void merge_sample(struct merger *merger, const struct logged_sample *sample)
{
    uint64_t moment = sample->time - sample->is_interval;
    /* No step crosses the start of wall time, which must stay exact. */
    uint64_t slot =
        (moment - MIN(moment, merger->origin)) / merger->step * 2 + (moment >= merger->wall_since);
    if (slot != merger->slot)
        end_step(merger);
    merger->slot = slot;
    uint32_t *number = &merger->number_of_cell[sample->cell];
    if (*number == 0) {
        VEC_PUSH(&merger->held,
                 (struct merged){sample->cell, true, .time = moment, .start = moment});
        *number = (uint32_t)merger->held.count;
    }
    struct merged *merged = &merger->held.items[*number - 1];
    amount_add(&merged->amount, sample->amount);
    if (sample->amount.weight > 0 &&
        hash_pair(moment, merger->step) % merged->amount.weight < sample->amount.weight)
        merged->time = moment;
    merged->only_intervals &= sample->is_interval;
    merged->start =
        MIN(merged->start, sample->is_interval ? sample->time - sample->amount.weight : moment);
    merged->end = MAX(merged->end, sample->time);
}

/* Replaces the merger's output with the first chunks of `log`, whose memory it releases. */
static void merge_chunks(struct merger *merger, struct sample_log *log, size_t chunk_count)
{
    merger->out = (struct sample_log){0};
    for (size_t i = 0; i < chunk_count; i++) {
        for (struct log_reader reader = log_read(&log->chunks.items[i]); log_next(&reader);)
            merge_sample(merger, &reader.sample);
        buffer_free(&log->chunks.items[i].bytes);
    }
    end_step(merger);
}

/* Merges old samples until the log takes about `budget` bytes. */
static void merge_old_samples(struct profile *profile, size_t budget)
{
    struct sample_log *log = &profile->detail.log;
    size_t old_chunks = log->chunks.count;
    for (size_t kept = 0; old_chunks > 0; old_chunks--) {
        kept += log->chunks.items[old_chunks - 1].bytes.size;
        if (kept > budget / 2)
            break;
    }
    if (old_chunks == 0)
        return;
    struct cap *cap = &profile->cap;
    cap->merged_until = MAX(cap->merged_until, log->chunks.items[old_chunks - 1].latest);
    struct merger merger = {
        .step = MAX(cap->time_step, FIRST_STEP),
        .origin = profile->origin,
        .wall_since = profile_event(profile, profile->wall)->since,
        .number_of_cell = xcalloc(profile->detail.cells.cells.count, sizeof(uint32_t)),
    };
    merge_chunks(&merger, log, old_chunks);
    while (merger.out.bytes > budget / 2 && merger.step <= profile_duration(profile)) {
        struct sample_log finer = merger.out;
        merger.step *= 2;
        merge_chunks(&merger, &finer, finer.chunks.count);
        sample_log_free(&finer);
    }
    for (size_t i = old_chunks; i < log->chunks.count; i++) {
        for (struct log_reader reader = log_read(&log->chunks.items[i]); log_next(&reader);)
            sample_log_add(&merger.out, &reader.sample);
    }
    sample_log_free(log);
    *log = merger.out;
    cap->time_step = profile->origin > 0 ? merger.step : 0;
    VEC_FREE(&merger.held);
    free(merger.number_of_cell);
}

/*
 * Code, kernel rings, the sampler's tables, and the names of the kernel and a usual target. The C
 * library's debug info, where it is installed, is 20 MiB of this.
 */
#define REST_OF_PROGRAM (56 * MIB)

static void explain(struct profile *profile)
{
    const struct cap *cap = &profile->cap;
    struct buffer text = {0};
    buffer_printf(&text, "to stay within %s of memory", units_bytes(cap->bytes).text);
    if (cap->time_step > 0)
        buffer_printf(&text, ", times in the first %s are only good to %s",
                      units_time(cap->merged_until - MIN(profile->origin, cap->merged_until)).text,
                      units_time(cap->time_step).text);
    if (cap->has_folded)
        buffer_printf(&text,
                      ", rare stacks have lost their lines or have %s folded into " MARKER_OTHER
                      " (so %s can be too low)",
                      cap->has_lost_leaves ? "functions" : "callers",
                      cap->has_lost_leaves ? "Self and Children" : "Children");
    if (cap->has_lost_names)
        buffer_add_text(&text, ", new functions are shown as " MARKER_OTHER);
    buffer_add_text(&text, "; totals are exact, and a higher --memory keeps more");
    if (cap->time_step > 0 || cap->has_folded || cap->has_lost_names)
        model_set_notice(profile, &(struct notice_record){NOTICE_WARNING, NOTICE_TOPIC_MEMORY_CAP,
                                                          buffer_text(&text)});
    buffer_free(&text);
}

/* A call graph is already a summary, and has no rare stacks or old samples to give up. */
static bool has_graph(const struct profile *profile)
{
    VEC_EACH (event, &profile->events) {
        if (event->graph.costs.count > 0 || event->graph.edges.count > 0)
            return true;
    }
    return false;
}

static void note_paths(struct profile *profile, size_t paths)
{
    profile->cap.counted_paths = paths;
    profile->cap.counted_stacks = profile->detail.stacks.nodes.count;
}

static void count_paths(struct profile *profile)
{
    struct path_counter counter = {0};
    note_paths(profile, path_counter_update(&counter, &profile->detail));
    path_counter_free(&counter);
}

/* Stacks that came after the last count are taken to be like those before it. */
static size_t footprint(const struct profile *profile)
{
    const struct detail *detail = &profile->detail;
    size_t paths = weight_share(profile->cap.counted_paths, detail->stacks.nodes.count,
                                MAX(profile->cap.counted_stacks, 1));
    return footprint_of_stacks(detail, paths) + locations_bytes(&detail->locations) +
           threads_bytes(&detail->threads) + detail->log.bytes;
}

static void reduce(struct profile *profile, size_t room)
{
    struct detail *detail = &profile->detail;
    if (footprint(profile) - detail->log.bytes > room / 3 * 2)
        note_paths(profile, fold_stacks(profile, room / 2));
    if (detail->log.bytes > room / 4)
        merge_old_samples(profile, room / 6);
    profile->cap.after_last = footprint(profile);
    profile->cap.recent_from = detail->log.count;
    profile->generation++;
    alloc_trim();
    explain(profile);
}

/* The footprint that the detail may have. Under a low cap, the rest of the program is extra. */
static size_t room_for_detail(const struct profile *profile)
{
    size_t cap = profile->cap.bytes;
    /* Two fifths stay free: for the copy that a reduction makes, and for gaps in the heap. */
    size_t share = MAX((cap - MIN(REST_OF_PROGRAM, cap)) / 5 * 3, cap / 4);
    size_t fixed = profile_bytes(profile) - detail_bytes(&profile->detail);
    size_t room = share - MIN(fixed, share / 2);
    return MAX(room, fixed / 2); /* a reduction costs a pass over the feeds' tables too */
}

/* What a stream still refers to cannot go, and must not cause one reduction after another. */
static bool is_over(const struct profile *profile, size_t room)
{
    size_t last = profile->cap.after_last;
    return footprint(profile) > MAX(room, last + last / 4);
}

void cap_enforce(struct profile *profile)
{
    struct cap *cap = &profile->cap;
    if (cap->bytes == 0)
        return;
    if (profile->catalogue.overflowed && !cap->has_lost_names) {
        cap->has_lost_names = true;
        explain(profile);
    }
    model_settle(profile);
    if (has_graph(profile))
        return;
    size_t room = room_for_detail(profile);
    size_t uncounted = profile->detail.stacks.nodes.count - cap->counted_stacks;
    if (uncounted > cap->counted_stacks / (is_over(profile, room) ? 8 : 1))
        count_paths(profile);
    if (is_over(profile, room))
        reduce(profile, room);
}
