#include "profile/query/verdict.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/elf/short_name.h"
#include "profile/model/weight.h"
#include "profile/query/analysis_internal.h"
#include "profile/query/chores.h"
#include "profile/query/locks.h"
#include "profile/query/owners.h"
#include "stream/heap.h"

/* The C library enters the kernel through these, whichever call the program made. */
static bool is_system_call_glue(const char *name)
{
    return name[0] == '_' && (text_starts_with(name, "__syscall_cancel") ||
                              text_equal(name, "__internal_syscall_cancel"));
}

/* For each path: its last user function or, if it has none, its last function. */
static function_id *blame_paths(const struct analysis *analysis)
{
    const struct sample_selector *selector = &analysis->selector;
    function_id *blamed = xcalloc(analysis->self.count, sizeof *blamed);
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id id = label_function(selector_site(selector, node).label);
        function_id above = blamed[selector_parent(selector, node)];
        const struct function *functions = analysis->profile->catalogue.functions.items;
        bool is_below_user = !(functions[above].flags & (FRAME_KERNEL | FRAME_MARKER));
        bool defers = (functions[id].flags & FRAME_MARKER) ||
                      (is_below_user && ((functions[id].flags & FRAME_KERNEL) ||
                                         is_system_call_glue(functions[id].name)));
        blamed[node] = above != 0 && defers ? above : id;
    }
    return blamed;
}

static const char *wait_kind(struct profile *profile, const struct function *leaf)
{
    if (!function_is_wait(leaf))
        return "";
    const char *start = leaf->name + strlen(MARKER_WAIT_PREFIX);
    char *kind = xstrndup(start, strcspn(start, "]"));
    const char *lasting = catalogue_string(&profile->catalogue, kind);
    free(kind);
    return lasting;
}

static enum activity_kind activity_of(const struct analysis *analysis, const struct function *leaf)
{
    if (analysis->totals.event.kind == EVENT_WAIT || function_is_wait(leaf))
        return ACTIVITY_WAITING;
    return leaf->flags & FRAME_KERNEL ? ACTIVITY_KERNEL : ACTIVITY_USER;
}

static int compare_causes(const void *first, const void *second)
{
    const struct cause *a = first;
    const struct cause *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->function, b->function);
}

static uint64_t weight_of_activity(const struct analysis *analysis, uint32_t node,
                                   const struct function *leaf, enum activity_kind kind)
{
    if (kind == ACTIVITY_HELD_UP)
        return node < analysis->held_up.count ? analysis->held_up.items[node] : 0;
    /* Time that no sample reached may have been spent at either level. */
    bool may_be_kernel = kind == ACTIVITY_KERNEL && text_equal(leaf->name, MARKER_NOT_SAMPLED);
    return activity_of(analysis, leaf) == kind || may_be_kernel ? analysis->self.items[node].weight
                                                                : 0;
}

void analysis_causes(struct analysis *analysis, enum activity_kind kind, cause_vec *causes)
{
    struct stack_filter *filter = &analysis->selector.stack_filter;
    function_id *blamed = blame_paths(analysis);
    struct map numbers = {0};
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        if (analysis->self.items[node].weight == 0)
            continue;
        function_id leaf = label_function(selector_site(&analysis->selector, node).label);
        const struct function *function = profile_function(analysis->profile, leaf);
        uint64_t weight = weight_of_activity(analysis, node, function, kind);
        if (weight == 0)
            continue;
        function_id cause = blamed[node];
        if (kind >= ACTIVITY_WAITING)
            cause = label_function(selector_site(&analysis->selector,
                                                 stack_filter_waiter(filter, &filter->paths, node))
                                       .label);
        function_id wait = function_is_wait(function) && leaf != cause ? leaf : 0;
        size_t at = map_index(&numbers, cause, wait, causes->count);
        if (at == causes->count)
            VEC_PUSH(causes,
                     (struct cause){cause, wait ? wait_kind(analysis->profile, function) : ""});
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a known key has its item */
        causes->items[at].weight += weight;
    }
    map_free(&numbers);
    free(blamed);
    VEC_SORT(causes, compare_causes);
}

/* Percentages. Starvation is judged first; the others are of the time that is left. */
enum {
    STARVED_FROM = 40,
    WAITING_FROM = 60,
    USER_FROM = 60,
    KERNEL_FROM = 50,
};

enum {
    HOTSPOT_FROM = 10, /* percent */
    CHORE_FROM = 33,
    GIL_FROM = 85,    /* waiting for it, in percent of the time that was run */
    HELD_UP_FROM = 2, /* percent of the elapsed time, below which idle waits are the news */
    LOCK_FROM = 50,   /* likewise */
    BLIND_SPOT_FROM = 5,
    NAME_ROOM = 28
};

enum verdict verdict_of(const struct usage *usage)
{
    uint64_t served = usage->user + usage->kernel + usage->waiting;
    if (usage->span > 0 && usage->threads == 0 && served + usage->runnable == usage->waiting)
        return VERDICT_EMPTY;
    if (units_percent(usage->runnable, served + usage->runnable) >= STARVED_FROM)
        return VERDICT_STARVED;
    if (units_percent(usage->waiting, served) >= WAITING_FROM)
        return VERDICT_WAITING;
    if (units_percent(usage->user, served) >= USER_FROM)
        return VERDICT_CPU;
    return units_percent(usage->kernel, served) >= KERNEL_FROM ? VERDICT_KERNEL : VERDICT_MIXED;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_MIXED] = "mixed",     [VERDICT_CPU] = "cpu",         [VERDICT_KERNEL] = "kernel",
        [VERDICT_WAITING] = "waiting", [VERDICT_STARVED] = "starved", [VERDICT_EMPTY] = "empty",
    };
    return names[verdict];
}

/* The share comes after the name, and must still fit on the line. */
static void add_name(struct buffer *out, const char *before, const char *whole)
{
    struct buffer name = {0};
    short_name_add(&name, whole, NAME_DETAIL_PATH);
    buffer_printf(out, "%s%s", before, short_name_tail(buffer_text(&name), NAME_ROOM));
    buffer_free(&name);
}

static const char *name_of(const struct analysis *analysis, function_id function)
{
    return profile_function(analysis->profile, function)->name;
}

/* Time that is spread over a library's functions may all be due to one of the user's. */
static bool describe_heavy_owner(struct buffer *out, struct analysis *analysis)
{
    struct owner owner = analysis_heaviest_owner(analysis);
    double share = units_percent(owner.weight, owner.whole);
    if (share < HOTSPOT_FROM || analysis_totals(analysis)->event.kind == EVENT_WALL)
        return false;
    add_name(out, ": ", name_of(analysis, owner.function));
    buffer_printf(out, " with its library calls, %.0f%%", share);
    return true;
}

/* A runtime's chore is spread over many of its functions, none of which means much to the user. */
static bool describe_chore(struct buffer *out, struct analysis *analysis, double rival_share)
{
    const struct totals *totals = analysis_totals(analysis);
    struct chore_cost chore = analysis_heaviest_chore(analysis);
    double share = units_percent(chore.weight, totals->weight - totals->wait_weight);
    if (share < CHORE_FROM || share < rival_share)
        return false;
    buffer_printf(out, ": %s, %.0f%%%s", chore.name, share,
                  totals->event.kind == EVENT_WALL ? " of CPU" : "");
    return true;
}

static void find_causes(struct analysis *analysis, enum activity_kind kind, cause_vec *causes)
{
    struct time_range range = analysis->totals.range;
    if (kind == ACTIVITY_WAITING)
        analysis_causes(analysis, ACTIVITY_HELD_UP, causes);
    if (causes->count > 0 &&
        units_percent(causes->items[0].weight, range.to - range.from) >= HELD_UP_FROM)
        return;
    causes->count = 0;
    analysis_causes(analysis, kind, causes);
}

static void describe_cause(struct buffer *out, enum verdict verdict, struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    if (totals->event.kind == EVENT_OTHER && strncmp(totals->event.name, "cycles", 6) != 0)
        return;
    enum activity_kind kind = verdict == VERDICT_WAITING  ? ACTIVITY_WAITING
                              : verdict == VERDICT_KERNEL ? ACTIVITY_KERNEL
                                                          : ACTIVITY_USER;
    cause_vec causes = {0};
    find_causes(analysis, kind, &causes);
    if (causes.count > 0) {
        const struct cause *top = causes.items;
        /* The figure is the same in every mode, so beside wall time it says what it is of. */
        bool waits = kind == ACTIVITY_WAITING;
        double share = units_percent(top->weight, waits ? totals->wait_weight
                                                        : totals->weight - totals->wait_weight);
        bool is_spread = verdict == VERDICT_CPU && share < HOTSPOT_FROM;
        if ((!waits && describe_chore(out, analysis, share)) ||
            (is_spread && describe_heavy_owner(out, analysis))) {
            VEC_FREE(&causes);
            return;
        }
        add_name(out, is_spread ? ", spread out: " : ": ", name_of(analysis, top->function));
        if (*top->wait_kind)
            buffer_printf(out, " (%s)", top->wait_kind);
        buffer_printf(out, ", %.0f%%", share);
        if (totals->event.kind == EVENT_WALL)
            buffer_add_text(out, waits ? " of waits" : " of CPU");
        struct owner owner = analysis_owner(analysis, top->function);
        if (owner.function)
            add_name(out, owner.weight > owner.whole / 2 ? ", for " : ", partly for ",
                     name_of(analysis, owner.function));
    }
    VEC_FREE(&causes);
}

/* A target that mostly waits for something else is not held back by the GIL, whoever queues. */
static bool describe_gil(struct buffer *out, const struct usage *usage, struct analysis *analysis)
{
    struct time_range range = analysis->totals.range;
    uint64_t waited = profile_counter_named(analysis->profile, COUNTER_GIL_WAIT, range).value;
    double nanoseconds = (double)waited * (double)MICROSECOND;
    double ran = (double)usage->user + (double)usage->kernel;
    if (waited == 0 || 100 * nanoseconds < GIL_FROM * MAX(ran, (double)usage->span))
        return false;
    buffer_printf(out, "GIL-bound, %.1f threads queue", nanoseconds / (double)usage->span);
    describe_cause(out, VERDICT_CPU, analysis);
    return true;
}

static void describe_deadlock(struct buffer *out, const struct locks *locks,
                              const struct profile *profile)
{
    VEC_EACH (thread, &locks->deadlocked) {
        buffer_add_text(out, thread == locks->deadlocked.items ? "Deadlock: " : ", ");
        lock_party_describe(out, profile, &thread->place, 1);
        add_name(out, " waits for ", thread->lock);
    }
}

/* A lock is the news if it holds threads up much of the time, or for longer than anything else. */
static bool describe_lock(struct buffer *out, const struct usage *usage, struct analysis *analysis,
                          const struct contended_lock *lock)
{
    cause_vec rivals = {0};
    analysis_causes(analysis, ACTIVITY_HELD_UP, &rivals);
    bool has_rival = rivals.count > 0 && rivals.items[0].weight > lock->waited;
    VEC_FREE(&rivals);
    if (units_percent(lock->waited, usage->span) < (has_rival ? LOCK_FROM : HELD_UP_FROM) ||
        units_percent(lock->waited, usage->user + usage->kernel) < LOCK_FROM)
        return false;
    add_name(out, "Lock-bound: ", lock->name);
    bool has_holder = lock->holder.stack.count > 0;
    buffer_add_text(out, has_holder ? ", held by " : " in ");
    lock_party_describe(out, analysis->profile, has_holder ? &lock->holder : &lock->waiter, 2);
    buffer_printf(out, "; %.1f threads wait", (double)lock->waited / (double)usage->span);
    return true;
}

/* Whoever waits for the GIL may hold any other lock meanwhile, so the GIL comes first. */
static bool describe_holdup(struct buffer *out, const struct usage *usage,
                            struct analysis *analysis, const struct locks *locks)
{
    enum verdict verdict = verdict_of(usage);
    describe_deadlock(out, locks, analysis->profile);
    return locks->deadlocked.count > 0 ||
           (verdict != VERDICT_WAITING && verdict != VERDICT_STARVED &&
            describe_gil(out, usage, analysis)) ||
           (locks->list.count > 0 && describe_lock(out, usage, analysis, locks->list.items));
}

static void describe_heap(struct buffer *out, struct analysis *analysis)
{
    const struct totals *totals = &analysis->totals;
    const char *state = event_is_peak(&totals->event)               ? "at the peak"
                        : !(totals->event.flags & EVENT_IS_BALANCE) ? "allocated"
                        : totals->range.from > 0                    ? "more in use"
                                                                    : "in use";
    bool counts_blocks = text_equal(totals->event.unit, UNIT_COUNT);
    buffer_printf(
        out, "Heap: %s%s%s %s", totals->event.flags & EVENT_IS_APPROXIMATE ? "about " : "",
        weight_text(&totals->event, totals->weight).text, counts_blocks ? " blocks" : "", state);
    if (totals->weight == 0 && (totals->event.flags & EVENT_IS_BALANCE))
        buffer_add_text(out, "; the event alloc_space also has what was freed");
    struct owner owner = analysis_heaviest_owner(analysis);
    if (!owner.function)
        return;
    add_name(out, "; ", name_of(analysis, owner.function));
    buffer_printf(out, ", %.0f%%", units_percent(owner.weight, owner.whole));
}

static void describe_time(struct buffer *out, const struct usage *usage, struct analysis *analysis,
                          const struct locks *locks)
{
    if (usage->span == 0 || describe_holdup(out, usage, analysis, locks))
        return;
    static const char *const causeless[] = {
        [VERDICT_MIXED] = "Mixed: no single cause",
        [VERDICT_STARVED] = "Starved of CPU: ready but not running",
        [VERDICT_EMPTY] = "Empty: the target has no process",
    };
    enum verdict verdict = verdict_of(usage);
    if (causeless[verdict]) {
        buffer_add_text(out, causeless[verdict]);
        return;
    }
    buffer_add_text(out, verdict == VERDICT_CPU      ? "CPU-bound"
                         : verdict == VERDICT_KERNEL ? "Kernel-bound"
                                                     : "Waiting");
    describe_cause(out, verdict, analysis);
}

void verdict_describe(struct buffer *out, const struct usage *usage, struct analysis *analysis,
                      const struct locks *locks)
{
    if (usage->span > 0 && heap_event_named(analysis->totals.event.name) != HEAP_EVENT_COUNT)
        describe_heap(out, analysis);
    else
        describe_time(out, usage, analysis, locks);
}

void verdict_add_growth(struct buffer *out, const struct profile *profile, struct time_range range)
{
    uint64_t growth = profile_memory_growth(profile, range);
    struct query heap = {.event = heap_event_kind(HEAP_INUSE_SPACE)->name};
    if (growth > 0)
        buffer_printf(out, "; memory +%s/s%s", units_bytes(growth).text,
                      query_event(&heap, profile, &(struct error){0}) ? "" : ", see --mode heap");
}

/* A timer that falls due while interrupts are off fires where they come back on. */
static const struct blind_spot {
    const char *prefix;
    const char *meaning;
} blind_spots[] = {
    {"finish_task_switch", "context switches"},
    {"_raw_spin_unlock_irq", "its caller's work under a lock"},
};

static const struct blind_spot *blind_spot_of(const struct function *function)
{
    for (size_t i = 0; (function->flags & FRAME_KERNEL) && i < COUNT_OF(blind_spots); i++) {
        if (text_starts_with(function->name, blind_spots[i].prefix))
            return &blind_spots[i];
    }
    return NULL;
}

void verdict_explain_blind_spot(struct buffer *out, struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    uint64_t running = totals->weight - totals->wait_weight;
    if ((totals->event.kind != EVENT_CPU && totals->event.kind != EVENT_WALL) ||
        units_percent(totals->kernel_weight, running) < BLIND_SPOT_FROM)
        return;
    struct table table = analysis_table(analysis);
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        if (units_percent(row->cost.self, running) < BLIND_SPOT_FROM)
            return;
        const struct blind_spot *spot =
            row->function ? blind_spot_of(profile_function(analysis->profile, row->function))
                          : NULL;
        if (!spot)
            continue;
        buffer_printf(out, "%s stands for %s, where the clock cannot sample", row->name,
                      spot->meaning);
        if (profile_counter_named(analysis->profile, "cycles", (struct time_range){0}).value > 0)
            buffer_add_text(out, "; -e cycles can");
        return;
    }
}
