#include "collect/waits/blame.h"

#include "base/containers/bisect.h"
#include "base/sums.h"

enum {
    MOST_ACTIVITIES = 512, /* of a thread; then the older half is thinned */
    MOST_HANDOVERS = 64,   /* that one charge follows */
};

typedef VEC(struct holder_activity) history;

static void release_history(__attribute__((unused)) struct task_slot *slot, void *state)
{
    history *activities = state;
    VEC_FREE(activities);
    free(activities);
}

/* A new epoch makes the remembered stacks meaningless. */
static history *history_of(struct blame *blame, const struct thread *thread)
{
    if (blame->epoch != blame->emitter->epoch)
        blame_close(blame);
    blame->epoch = blame->emitter->epoch;
    return thread ? task_state(&thread->states, &blame->slot) : NULL;
}

/* One of the two stands for both, drawn by weight, which keeps the shares fair. */
static struct holder_activity merge(struct blame *blame, struct holder_activity first,
                                    struct holder_activity second)
{
    uint64_t weight = first.weight + second.weight;
    bool keeps_first = hash_pair(++blame->draws, 0) % MAX(weight, 1) < first.weight;
    return (struct holder_activity){first.from, second.to, weight,
                                    keeps_first ? first.stack : second.stack};
}

static void thin_out(struct blame *blame, history *activities)
{
    struct holder_activity *items = activities->items;
    size_t pairs = activities->count / 4;
    for (size_t i = 0; i < pairs; i++)
        items[i] = merge(blame, items[2 * i], items[2 * i + 1]);
    activities->count -= pairs;
    memmove(items + pairs, items + 2 * pairs, (activities->count - pairs) * sizeof *items);
}

void blame_note(struct blame *blame, struct thread *thread, struct holder_activity activity)
{
    if (!blame->is_needed)
        return;
    history *activities = history_of(blame, thread);
    if (!activities) {
        activities = xcalloc(1, sizeof *activities);
        blame->slot.release = release_history;
        task_set_state(&thread->states, &blame->slot, activities);
    }
    if (activities->count == MOST_ACTIVITIES)
        thin_out(blame, activities);
    VEC_PUSH(activities, activity);
}

static double weight_within(const struct holder_activity *activity, const struct charge *charge)
{
    if (activity->from == activity->to)
        return activity->to <= charge->to ? (double)activity->weight : 0;
    uint64_t overlap =
        saturating_rise(MAX(activity->from, charge->from), MIN(activity->to, charge->to));
    return (double)activity->weight * (double)overlap / (double)(activity->to - activity->from);
}

typedef VEC(struct charge) charge_list;

/* A holder that was itself waiting for the lock passes that part on to the one before it. */
static void charge_holder(struct blame *blame, const struct charge *charge, charge_list *passed_on)
{
    struct thread *holder = tasks_known_thread(ingest_tasks(blame->ingest), charge->holder);
    const history *activities = history_of(blame, holder);
    if (!activities)
        return;
    location_id marker = charge->marker ? emit_marker(blame->emitter, charge->marker) : 0;
    thread_id thread = ingest_thread(blame->ingest, holder->process->pid, holder->tid);
    for (size_t i = VEC_BISECT(activities, to, charge->from);
         i < activities->count && activities->items[i].from <= charge->to; i++) {
        const struct holder_activity *activity = &activities->items[i];
        uint64_t end = MIN(activity->to, charge->to);
        uint64_t weight = (uint64_t)(weight_within(activity, charge) * charge->scale);
        if (activity->held_up_by && passed_on->count < MOST_HANDOVERS) {
            VEC_PUSH(passed_on,
                     (struct charge){activity->held_up_by, MAX(activity->from, charge->from), end,
                                     charge->marker, charge->scale});
        } else if (weight > 0) {
            stack_id stack =
                marker ? emit_stack(blame->emitter, activity->stack, marker) : activity->stack;
            emit_sample(blame->emitter,
                        (struct sample_record){blame->event, thread, stack, .time = end,
                                               .weight = weight, .count = 1});
        }
    }
}

void blame_charge(struct blame *blame, struct charge charge)
{
    charge_list passed_on = {0};
    charge_holder(blame, &charge, &passed_on);
    for (size_t i = 0; i < passed_on.count; i++) {
        charge = passed_on.items[i];
        charge_holder(blame, &charge, &passed_on);
    }
    VEC_FREE(&passed_on);
}

void blame_close(struct blame *blame)
{
    if (blame->slot.release)
        tasks_release_slot(ingest_tasks(blame->ingest), &blame->slot);
}
