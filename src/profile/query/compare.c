#include "profile/query/compare.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/model/weight.h"
#include "profile/query/analysis_internal.h"
#include "profile/query/namesakes.h"

#include <math.h>

/*
 * A change is significant if it is more than chance, and large enough to matter.
 *
 * If a cost has not changed, its samples fall on the two sides like tosses of a coin, whose bias
 * follows from the weight of one sample on each side. A likelihood-ratio test says how unlikely
 * the observed split is, and Bonferroni's correction allows for the number of tests.
 */

/* The chance that any unchanged cost of one column is marked. */
#define FALSE_ALARM_RATE 0.01
/* A change must be this much of the cost itself, and this much of the whole. */
#define SMALLEST_RELATIVE_CHANGE 0.05
#define SMALLEST_SHARE_OF_WHOLE 0.005

/* Fewer samples can prove nothing, so they are not tested and add nothing to the correction. */
enum {
    FEWEST_SAMPLES = 8
};

static bool is_testable(const struct change *change)
{
    return (double)change->before_samples + (double)change->after_samples >= FEWEST_SAMPLES;
}

/* 0 if it cannot be told. */
static double sample_weight(uint64_t weight, uint64_t samples, uint64_t all_weight,
                            uint64_t all_samples)
{
    if (weight > 0)
        return (double)weight / (double)MAX(samples, 1);
    return all_samples > 0 ? (double)all_weight / (double)all_samples : 0;
}

static double deviance(double observed, double expected)
{
    return observed > 0 ? observed * log(observed / expected) : 0;
}

/* The two-sided chance of a split at least this uneven. */
static double chance_of(const struct change *change, const struct change *whole)
{
    double before =
        sample_weight(change->before, change->before_samples, whole->before, whole->before_samples);
    double after =
        sample_weight(change->after, change->after_samples, whole->after, whole->after_samples);
    double bias = before > 0 && after > 0 ? after / (before + after) : 0.5;
    double tosses = (double)change->before_samples + (double)change->after_samples;
    double expected = tosses * bias;
    double observed = (double)change->before_samples;
    if (fabs(observed - expected) <= 0.5)
        return 1;
    observed += observed > expected ? -0.5 : 0.5;
    double evidence = deviance(observed, expected) + deviance(tosses - observed, tosses - expected);
    return erfc(sqrt(MAX(evidence, 0)));
}

/* Of each side: the samples that were due, for each one that was taken. */
struct losses {
    double before;
    double after;
};

static bool stands_out(const struct change *change, const struct change *whole, size_t tests)
{
    double size = fabs(change_amount(change));
    bool matters = size >= SMALLEST_RELATIVE_CHANGE * (double)change->before &&
                   size >= SMALLEST_SHARE_OF_WHOLE * (double)MAX(whole->before, whole->after);
    return matters && is_testable(change) &&
           chance_of(change, whole) * (double)tests < FALSE_ALARM_RATE;
}

static uint64_t made_up_for(uint64_t weight, double loss)
{
    return (uint64_t)MIN((double)weight * loss, (double)INT64_MAX);
}

/* Lost samples make a cost look lower, so it must also have changed if they had their share of it.
 */
static enum significance judge(const struct change *change, const struct change *whole,
                               struct losses losses, size_t tests)
{
    struct change full = *change;
    full.before = losses.before > 1 ? made_up_for(full.before, losses.before) : full.before;
    full.after = losses.after > 1 ? made_up_for(full.after, losses.after) : full.after;
    return stands_out(change, whole, tests) && stands_out(&full, whole, tests) &&
                   (full.after > full.before) == (change->after > change->before)
               ? CHANGE_SIGNIFICANT
               : CHANGE_NOISE;
}

/*
 * Sets the significance of the self and total changes of `count` rows or nodes, as parts of
 * `whole`. The more there are, the more evidence each one needs.
 */
static void significance_judge_all(struct cost_change *changes, size_t count,
                                   const struct change *whole, struct losses losses)
{
    size_t self_tests = 0;
    size_t total_tests = 0;
    for (size_t i = 0; i < count; i++) {
        self_tests += is_testable(&changes[i].self);
        total_tests += is_testable(&changes[i].total);
    }
    for (size_t i = 0; i < count; i++) {
        changes[i].self.significance = judge(&changes[i].self, whole, losses, self_tests);
        changes[i].total.significance = judge(&changes[i].total, whole, losses, total_tests);
    }
}

static double loss_of(const struct totals *totals)
{
    return 1 + (double)totals->lost / (double)MAX(totals->samples, 1);
}

enum {
    RATE_DECIMALS = 3, /* a rate of events can be less than one a second */
    NOTABLE_UNNAMED_PERCENT = 5,
};

/* A side's weights, times `multiplier` over `divisor`, are the comparison's. */
struct side {
    struct analysis *analysis;
    uint64_t multiplier;
    uint64_t divisor;
};

typedef VEC(struct cost_change) change_vec;

struct merged_tree {
    struct built_tree tree;
    change_vec changes;
};

struct comparison {
    struct side before;
    struct side after;
    struct compared_totals totals;
    struct losses losses;
    bool has_counts;
    bool has_rows;
    row_vec rows;
    change_vec row_changes;
    struct merged_tree trees[2];
    struct namesakes namesakes;
};

double change_amount(const struct change *change)
{
    return change->after >= change->before ? (double)(change->after - change->before)
                                           : -(double)(change->before - change->after);
}

double change_percent(const struct change *change)
{
    if (change->before == 0)
        return change->after > 0 ? INFINITY : 0;
    return 100 * change_amount(change) / (double)change->before;
}

/* Folded text does not say what its numbers measure. */
static bool has_no_unit(const struct event_record *event)
{
    return !(event->flags & (EVENT_HAS_COUNTS | EVENT_IS_GRAPH)) &&
           (!*event->unit || text_equal(event->unit, UNIT_COUNT));
}

static bool measure_the_same(const struct event_record *first, const struct event_record *second)
{
    if (!text_equal(first->unit, second->unit))
        return false;
    size_t length = strcspn(first->name, ":");
    return !text_equal(first->unit, UNIT_COUNT) || text_equal(first->name, "samples") ||
           text_equal(second->name, "samples") ||
           (length == strcspn(second->name, ":") &&
            strncmp(first->name, second->name, length) == 0);
}

static bool is_often_unnamed(const struct totals *totals)
{
    return units_percent(totals->unnamed, totals->samples) >= NOTABLE_UNNAMED_PERCENT;
}

static bool is_filtered_out(const struct totals *totals)
{
    return totals->weight == 0 && totals->unfiltered > 0;
}

/* Whether the lengths are far apart, and somebody's choice rather than the program's doing. */
static bool were_stopped_unevenly(const struct analysis *first, const struct analysis *second)
{
    const struct end_record *ends[] = {profile_end(first->profile), profile_end(second->profile)};
    uint64_t before = first->totals.range.to - first->totals.range.from;
    uint64_t after = second->totals.range.to - second->totals.range.from;
    bool was_stopped =
        (ends[0] && ends[0]->cause == END_STOPPED) || (ends[1] && ends[1]->cause == END_STOPPED);
    return was_stopped && MAX(before, after) - MIN(before, after) > MAX(before, after) / 10;
}

static const char *find_caveat(const struct analysis *first, const struct analysis *second,
                               bool per_second)
{
    const struct event_record *before = &first->totals.event;
    const struct event_record *after = &second->totals.event;
    if (is_filtered_out(&first->totals) || is_filtered_out(&second->totals))
        return "no samples of one side or both pass the filters; check the names in them";
    if (has_no_unit(before) != has_no_unit(after))
        return "one side does not say its unit, and is taken to have the other's; check that it "
               "was written with the same --weight";
    if (!has_no_unit(before) && !text_equal(before->name, after->name))
        return "the two sides measure events of different names; check that they mean the same";
    if (!per_second && were_stopped_unevenly(first, second))
        return "the runs were stopped after different times, which alone changes their costs; "
               "compare them with --per-second";
    if ((before->flags ^ after->flags) & EVENT_MISSES_KERNEL)
        return "only one side sampled the kernel; record both with the same privileges";
    if (first->totals.lost > first->totals.samples / 100 ||
        second->totals.lost > second->totals.samples / 100)
        return "lost samples make a side look cheaper than it was; record at a lower -F";
    if (first->profile->cap.has_folded || second->profile->cap.has_folded)
        return "the memory cap has folded rare stacks, which alone can change a function's cost; "
               "raise --memory";
    if (first->profile != second->profile &&
        (is_often_unnamed(&first->totals) || is_often_unnamed(&second->totals)))
        return "code without names matches only within one build; install the symbols, or use "
               "--fold-module";
    return NULL;
}

static uint64_t scaled(const struct side *side, uint64_t weight)
{
    return weight_share(weight, side->multiplier, side->divisor);
}

static bool set_scale(struct side *side, const struct compared_totals *totals, struct error *error)
{
    const struct totals *own = &side->analysis->totals;
    side->multiplier = totals->per_second ? SECOND : 1;
    side->divisor = totals->per_second ? own->range.to - own->range.from : 1;
    if (side->divisor == 0 && own->weight > 0)
        return FAIL(error, "a side has no times, so it has no cost per second; compare the sums");
    bool overflows = false;
    for (uint32_t i = own->event.decimals; i < totals->event.decimals; i++)
        overflows |= __builtin_mul_overflow(side->multiplier, 10, &side->multiplier);
    if (overflows || (side->multiplier > 1 && scaled(side, own->weight) == UINT64_MAX))
        return FAIL(error, "the weights overflow 64 bits on a common scale; round them");
    return true;
}

static bool agree_on_unit(struct comparison *comparison, struct error *error)
{
    const struct event_record *before = &comparison->before.analysis->totals.event;
    const struct event_record *after = &comparison->after.analysis->totals.event;
    struct compared_totals *totals = &comparison->totals;
    if (!has_no_unit(before) && !has_no_unit(after) && !measure_the_same(before, after))
        return FAIL(error,
                    "cannot compare %s (%s) with %s (%s); choose an event that both sides have "
                    "with --event",
                    before->name, before->unit, after->name, after->unit);
    totals->event = has_no_unit(after) && !has_no_unit(before) ? *before : *after;
    totals->event.decimals = MAX(before->decimals, after->decimals);
    if (totals->per_second && !weight_is_time(&totals->event))
        totals->event.decimals = MAX(totals->event.decimals, RATE_DECIMALS);
    comparison->has_counts = before->flags & after->flags & EVENT_HAS_COUNTS;
    return set_scale(&comparison->before, totals, error) &&
           set_scale(&comparison->after, totals, error);
}

struct comparison *comparison_new(struct analysis *before, struct analysis *after, bool per_second,
                                  struct error *error)
{
    struct comparison *comparison = xmalloc(sizeof *comparison);
    *comparison = (struct comparison){{before}, {after}, {.per_second = per_second}};
    if (!agree_on_unit(comparison, error)) {
        free(comparison);
        return NULL;
    }
    struct change *whole = &comparison->totals.weight;
    *whole = (struct change){scaled(&comparison->before, before->totals.weight),
                             scaled(&comparison->after, after->totals.weight),
                             before->totals.samples, after->totals.samples};
    comparison->losses = (struct losses){loss_of(&before->totals), loss_of(&after->totals)};
    /* The whole includes what was not sampled, where that is known. */
    bool is_all_known = before->totals.unreached > 0 || after->totals.unreached > 0;
    if (comparison->has_counts)
        whole->significance =
            judge(whole, whole, is_all_known ? (struct losses){1, 1} : comparison->losses, 1);
    namesakes_find(&comparison->namesakes, before->profile, after->profile);
    comparison->totals.caveat = find_caveat(before, after, per_second);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    VEC_FREE(&comparison->rows);
    VEC_FREE(&comparison->row_changes);
    for (size_t i = 0; i < COUNT_OF(comparison->trees); i++) {
        VEC_FREE(&comparison->trees[i].tree.nodes);
        VEC_FREE(&comparison->trees[i].changes);
    }
    namesakes_free(&comparison->namesakes);
    free(comparison);
}

const struct compared_totals *comparison_totals(const struct comparison *comparison)
{
    return &comparison->totals;
}

static void add_before(struct cost_change *change, const struct side *side, const struct cost *cost)
{
    change->self.before += scaled(side, cost->self);
    change->self.before_samples += cost->self_samples;
    change->total.before += scaled(side, cost->total);
    change->total.before_samples += cost->total_samples;
}

static void set_after(struct cost_change *change, const struct side *side, const struct cost *cost)
{
    change->self.after = scaled(side, cost->self);
    change->self.after_samples = cost->self_samples;
    change->total.after = scaled(side, cost->total);
    change->total.after_samples = cost->total_samples;
}

/* A function of the baseline, as one of the other side's profile. */
static function_id adopt(const struct comparison *comparison, function_id function)
{
    struct profile *from = comparison->before.analysis->profile;
    struct profile *into = comparison->after.analysis->profile;
    if (from == into || function == 0)
        return function;
    return catalogue_function(&into->catalogue, *profile_function(from, function));
}

/* Of several functions with one name, a row stands for the one that costs most. */
static void choose_among_namesakes(struct analysis *analysis, struct namesakes *namesakes,
                                   row_vec *rows)
{
    struct table by_module = analysis_table(analysis);
    struct map heaviest = {0}; /* (name, whether in the kernel) to a row of that table, plus one */
    for (uint32_t i = 0; i < by_module.count; i++) {
        const struct table_row *row = &by_module.rows[i];
        const char *name =
            namesakes_name(namesakes, profile_function(analysis->profile, row->function));
        uint32_t known = map_get(&heaviest, (uintptr_t)name, row->flags & FRAME_KERNEL);
        if (known == 0 || row->cost.total > by_module.rows[known - 1].cost.total)
            map_put(&heaviest, (uintptr_t)name, row->flags & FRAME_KERNEL, i + 1);
    }
    VEC_EACH (row, rows) {
        uint32_t known = map_get(&heaviest, (uintptr_t)row->name, row->flags & FRAME_KERNEL);
        if (known != 0)
            row->function = by_module.rows[known - 1].function;
    }
    map_free(&heaviest);
}

/* Rows keep a module to show, but it no longer tells functions apart. */
static void rows_by_name(struct analysis *analysis, struct namesakes *namesakes, row_vec *rows)
{
    bool has_functions = analysis->group & GROUP_FUNCTION;
    table_build_apart(analysis, analysis->group & ~(has_functions ? (uint32_t)GROUP_MODULE : 0),
                      namesakes, rows);
    if (!has_functions)
        return;
    choose_among_namesakes(analysis, namesakes, rows);
    VEC_EACH (row, rows)
        row->module = profile_function(analysis->profile, row->function)->module;
}

static void join_rows(struct comparison *comparison)
{
    row_vec *rows = &comparison->rows;
    struct map numbers = {0};
    rows_by_name(comparison->after.analysis, &comparison->namesakes, rows);
    VEC_EXTEND(&comparison->row_changes, rows->count);
    for (uint32_t i = 0; i < rows->count; i++) {
        map_put(&numbers, rows->items[i].key, 0, i + 1);
        set_after(&comparison->row_changes.items[i], &comparison->after, &rows->items[i].cost);
    }
    row_vec old_rows = {0};
    rows_by_name(comparison->before.analysis, &comparison->namesakes, &old_rows);
    VEC_EACH (old, &old_rows) {
        size_t number = map_get(&numbers, old->key, 0);
        if (number == 0) {
            VEC_PUSH(rows, *old);
            VEC_LAST(rows).cost = (struct cost){0};
            VEC_LAST(rows).function = adopt(comparison, old->function);
            number = rows->count;
            VEC_EXTEND(&comparison->row_changes, number);
        }
        add_before(&comparison->row_changes.items[number - 1], &comparison->before, &old->cost);
    }
    VEC_FREE(&old_rows);
    map_free(&numbers);
}

struct changed_row {
    struct table_row row;
    struct cost_change change;
};

static int compare_changed_rows(const void *first, const void *second)
{
    const struct changed_row *a = first;
    const struct changed_row *b = second;
    int order = COMPARE(fabs(change_amount(&b->change.self)), fabs(change_amount(&a->change.self)));
    if (order == 0)
        order =
            COMPARE(fabs(change_amount(&b->change.total)), fabs(change_amount(&a->change.total)));
    if (order == 0)
        order = COMPARE(b->row.cost.self, a->row.cost.self);
    if (order == 0)
        order = strcmp(a->row.name, b->row.name);
    return order != 0 ? order : COMPARE(a->row.key, b->row.key);
}

static void sort_rows(struct comparison *comparison)
{
    size_t count = comparison->rows.count;
    struct changed_row *pairs = xcalloc(count, sizeof *pairs);
    for (size_t i = 0; i < count; i++)
        pairs[i] =
            (struct changed_row){comparison->rows.items[i], comparison->row_changes.items[i]};
    vec_sort(pairs, count, sizeof *pairs, compare_changed_rows);
    for (size_t i = 0; i < count; i++) {
        comparison->rows.items[i] = pairs[i].row;
        comparison->row_changes.items[i] = pairs[i].change;
    }
    free(pairs);
}

static void judge_changes(const struct comparison *comparison, change_vec *changes)
{
    if (comparison->has_counts)
        significance_judge_all(changes->items, changes->count, &comparison->totals.weight,
                               comparison->losses);
}

struct compared_table comparison_table(struct comparison *comparison)
{
    if (!comparison->has_rows) {
        join_rows(comparison);
        sort_rows(comparison);
        judge_changes(comparison, &comparison->row_changes);
        comparison->has_rows = true;
    }
    return (struct compared_table){{comparison->rows.items, comparison->rows.count},
                                   comparison->row_changes.items};
}

node_id *tree_merge(struct trie *paths, struct tree tree, tree_labeller *label, void *context)
{
    node_id *merged = xcalloc(tree.count, sizeof *merged);
    for (node_id id = 1; id < tree.count; id++)
        merged[id] =
            trie_child(paths, merged[tree.nodes[id].parent], label(context, &tree.nodes[id]));
    return merged;
}

struct merger {
    struct comparison *comparison;
    struct merged_tree *into;
    struct trie paths;
    struct map name_labels; /* by the address of an interned name */
    bool is_before;         /* the side that is being merged */
    function_id *adopted;   /* by that side's function */
    const char **names;     /* likewise */
};

static uint32_t label_by_name(void *context, const struct tree_node *node)
{
    struct merger *merger = context;
    function_id *id = &merger->adopted[node->function];
    if (*id == 0) {
        struct comparison *comparison = merger->comparison;
        *id = merger->is_before ? adopt(comparison, node->function) : node->function;
        merger->names[node->function] = namesakes_name(
            &comparison->namesakes, profile_function(comparison->after.analysis->profile, *id));
    }
    const char *name = merger->names[node->function];
    uint32_t kind = node->flags & (FRAME_KERNEL | FRAME_THREAD);
    if (map_get(&merger->name_labels, (uintptr_t)name, kind) == 0)
        map_put(&merger->name_labels, (uintptr_t)name, kind,
                (uint32_t)merger->name_labels.count + 1);
    return map_get(&merger->name_labels, (uintptr_t)name, kind);
}

static void add_node(struct merged_tree *into, node_id parent, function_id id, uint32_t flags)
{
    const struct tree_node *above = &into->tree.nodes.items[parent];
    struct tree_node node = {
        .key = tree_child_key(above->key, label_of(id, flags & FRAME_INLINED)),
        .parent = parent,
        .function = id,
        .depth = above->depth + 1,
        .flags = flags,
    };
    VEC_PUSH(&into->tree.nodes, node);
    VEC_PUSH(&into->changes, (struct cost_change){0});
}

static void add_cost(struct cost *sum, const struct cost *more)
{
    sum->self += more->self;
    sum->total += more->total;
    sum->self_samples += more->self_samples;
    sum->total_samples += more->total_samples;
}

static void merge_side(struct merger *merger, const struct side *side, bool inverted)
{
    struct tree tree = (inverted ? analysis_inverted_tree : analysis_tree)(side->analysis);
    merger->is_before = side == &merger->comparison->before;
    merger->adopted =
        xcalloc(side->analysis->profile->catalogue.functions.count, sizeof *merger->adopted);
    merger->names =
        xcalloc(side->analysis->profile->catalogue.functions.count, sizeof *merger->names);
    node_id *copies = tree_merge(&merger->paths, tree, label_by_name, merger);
    for (node_id id = 0; id < tree.count; id++) {
        const struct tree_node *node = &tree.nodes[id];
        if (copies[id] == merger->into->tree.nodes.count)
            add_node(merger->into, copies[node->parent], merger->adopted[node->function],
                     node->flags);
        struct cost_change *change = &merger->into->changes.items[copies[id]];
        struct tree_node *copy = &merger->into->tree.nodes.items[copies[id]];
        if (merger->is_before) {
            add_before(change, side, &node->cost);
        } else {
            /* Of namesakes in several modules, a node shows the one that costs most. */
            if (node->cost.total > copy->cost.total)
                copy->function = node->function;
            add_cost(&copy->cost, &node->cost);
            set_after(change, side, &copy->cost);
        }
    }
    merger->into->tree.pruned |= tree.pruned;
    free(merger->adopted);
    free((void *)merger->names);
    free(copies);
}

struct compared_tree comparison_tree(struct comparison *comparison, bool inverted)
{
    struct merged_tree *merged = &comparison->trees[inverted];
    struct built_tree *tree = &merged->tree;
    if (tree->nodes.count == 0) {
        struct merger merger = {comparison, merged};
        trie_reset(&merger.paths);
        VEC_EXTEND(&tree->nodes, 1);
        VEC_EXTEND(&merged->changes, 1);
        merge_side(&merger, &comparison->after, inverted);
        merge_side(&merger, &comparison->before, inverted);
        trie_free(&merger.paths);
        map_free(&merger.name_labels);
        tree_link(tree->nodes.items, tree->nodes.count, comparison->after.analysis->profile);
        judge_changes(comparison, &merged->changes);
    }
    return (struct compared_tree){{tree->nodes.items, tree->nodes.count, tree->pruned},
                                  merged->changes.items};
}

static double rise(const struct change *change, const struct change *whole)
{
    if (change->significance == CHANGE_NOISE || change->after <= change->before)
        return 0;
    return whole->before > 0 ? 100 * change_amount(change) / (double)whole->before : INFINITY;
}

double comparison_worst_rise(struct comparison *comparison, const struct table_row **row)
{
    const struct change *whole = &comparison->totals.weight;
    struct compared_table compared = comparison_table(comparison);
    double worst = rise(whole, whole);
    *row = NULL;
    for (size_t i = 0; i < compared.table.count; i++) {
        double own = rise(&compared.changes[i].self, whole);
        if (own > 0 && own >= worst) {
            worst = own;
            *row = &compared.table.rows[i];
        }
    }
    return worst;
}
