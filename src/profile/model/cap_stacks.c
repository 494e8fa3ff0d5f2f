/*
 * Rebuilds the stacks within a budget, the most important first. As the budget runs out, a stack
 * is kept whole, then without addresses and lines, and then folded: some of its outer callers,
 * [other], and its leaf. The leaf goes last of all, so that self weights stay exact the longest.
 */
#include "profile/model/footprint.h"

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
};

struct rebuild {
    struct profile *profile;
    const struct detail *old;
    struct detail fresh;
    struct path_counter paths;
    size_t budget;
    size_t kept_locations; /* whatever the stacks need */
    location_id other;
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
            thread.pid = thread.tid = 0;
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
        fold_under(rebuild, cell, 0, leaf, true);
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

size_t cap_fold_stacks(struct profile *profile, size_t budget)
{
    struct detail *old = &profile->detail;
    struct ranked *ranked = rank_cells(profile);
    struct rebuild rebuild = {profile, old, .budget = budget};
    for (enum form form = FORM_WHOLE; form <= FORM_FUNCTIONS; form++) {
        rebuild.locations[form] = xcalloc(old->locations.locations.count, sizeof(location_id));
        rebuild.stacks[form] = xcalloc(old->stacks.nodes.count, sizeof(struct copy));
    }
    rebuild.threads = xcalloc(old->threads.threads.count + 1, sizeof *rebuild.threads);
    rebuild.cells = xcalloc(old->cells.cells.count, sizeof *rebuild.cells);
    detail_init(&rebuild.fresh);
    keep_locations(&rebuild);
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
