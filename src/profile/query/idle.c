#include "profile/query/idle.h"

#include "base/text.h"

enum {
    QUIET_RATIO = 100, /* a thread that waits this many times as long as it runs is quiet */
    CONDITION_DEPTH = 24,
};

struct habit {
    uint64_t ran;
    uint64_t held_up;
    struct amount waited;
    bool is_quiet;
    bool is_holder;
};

event_id profile_blame_event(const struct profile *profile)
{
    for (event_id id = 1; id <= profile_event_count(profile); id++) {
        if (text_equal(profile_event(profile, id)->name, EVENT_NAME_BLAME))
            return id;
    }
    return 0;
}

enum wait_object function_wait_object(const struct function *function)
{
    return function->flags == FRAME_MARKER ? wait_object_of(function->name, strlen(function->name))
                                           : OBJECT_NONE;
}

const struct function *stack_leaf(struct profile *profile, stack_id stack)
{
    if (stack == 0)
        return profile_function(profile, 0);
    struct location_table *table = &profile->detail.locations;
    const struct location *location = locations_labelled(
        table, &profile->catalogue, profile->detail.stacks.nodes.items[stack].label);
    return profile_function(profile, table->frames.items[location->first_frame].function);
}

static stack_id caller_of(const struct profile *profile, stack_id stack)
{
    return profile->detail.stacks.nodes.items[stack].parent;
}

/* Some recordings call every futex a lock. */
static bool is_under_condition(struct profile *profile, stack_id stack)
{
    for (int depth = 0; stack != 0 && depth < CONDITION_DEPTH; depth++) {
        const char *name = stack_leaf(profile, stack)->name;
        if (strstr(name, "pthread_cond_") || strstr(name, "pthread_clockjoin"))
            return true;
        stack = caller_of(profile, stack);
    }
    return false;
}

/* What the stack alone says. IDLE_PROBABLY leaves it to the habits of the thread. */
static enum idleness idleness_of_stack(struct profile *profile, stack_id stack)
{
    static const struct {
        const char *marker;
        enum idleness idleness;
    } kinds[] = {
        {MARKER_WAIT("condition"), IDLE_SURELY}, {MARKER_WAIT("poll"), IDLE_SURELY},
        {MARKER_WAIT("terminal"), IDLE_SURELY},  {MARKER_WAIT("disk"), IDLE_NO},
        {MARKER_WAIT("page fault"), IDLE_NO},    {MARKER_WAIT("stopped"), IDLE_NO},
        {MARKER_WAIT("GIL"), IDLE_NO},
    };
    enum wait_object object = function_wait_object(stack_leaf(profile, caller_of(profile, stack)));
    if (object == OBJECT_LOCK || object == OBJECT_PEER)
        return IDLE_NO;
    if (object == OBJECT_SOCKET)
        return IDLE_SURELY;
    const char *kind = stack_leaf(profile, stack)->name;
    if (text_equal(kind, MARKER_WAIT("lock")))
        return is_under_condition(profile, stack) ? IDLE_SURELY : IDLE_NO;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_equal(kind, kinds[i].marker))
            return kinds[i].idleness;
    }
    return IDLE_PROBABLY;
}

/* Without CPU samples to go by, a thread is quiet if it began at most one wait. */
static void learn_habits(struct habits *habits, struct profile *profile)
{
    VEC_EXTEND(&habits->of_thread, profile->detail.threads.threads.count + 1);
    map_clear(&habits->holding);
    event_id blame = profile_blame_event(profile);
    VEC_EACH (cell, &profile->detail.cells.cells) {
        struct habit *habit = &habits->of_thread.items[cell->thread];
        if (cell->event == profile->first_cpu) {
            habit->ran += cell->sum.count > 0 ? cell->sum.weight : 0; /* else it may be another's */
        } else if (cell->event == blame) {
            if (function_wait_object(stack_leaf(profile, cell->stack)) != OBJECT_LOCK)
                continue;
            habit->is_holder = true;
            map_put(&habits->holding, caller_of(profile, cell->stack), cell->thread, 1);
        } else if (cell->event == profile->first_wait) {
            amount_add(&habit->waited, cell->sum);
            if (idleness_of_stack(profile, cell->stack) == IDLE_NO)
                habit->held_up += cell->sum.weight;
        }
    }
    bool knows_cpu = profile->events.items[profile->first_cpu].sum.weight > 0;
    VEC_EACH (habit, &habits->of_thread) {
        habit->is_quiet = knows_cpu ? habit->ran < habit->waited.weight / QUIET_RATIO
                                    : habit->waited.weight > 0 && habit->waited.count <= 1;
    }
}

enum idleness idleness_of(struct habits *habits, struct profile *profile, const struct cell *cell)
{
    if (habits->of_thread.count == 0)
        learn_habits(habits, profile);
    const struct habit *habit = &habits->of_thread.items[cell->thread];
    if (map_get(&habits->holding, cell->stack, cell->thread) ||
        text_equal(profile_event(profile, cell->event)->name, EVENT_NAME_BLAME))
        return IDLE_NO;
    if (profile_event(profile, cell->event)->kind != EVENT_WAIT)
        return habit->is_quiet && !habit->is_holder && habit->held_up <= habit->ran ? IDLE_PROBABLY
                                                                                    : IDLE_NO;
    enum idleness idleness = idleness_of_stack(profile, cell->stack);
    return idleness == IDLE_PROBABLY && !habit->is_quiet ? IDLE_NO : idleness;
}
