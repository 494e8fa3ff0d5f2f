/* A query applied to a profile: which cells it selects, with how much weight, in which shape. */
#ifndef STACKTOP_PROFILE_QUERY_SAMPLE_SELECTOR_H
#define STACKTOP_PROFILE_QUERY_SAMPLE_SELECTOR_H

#include "profile/query/idle.h"
#include "profile/query/stack_filter.h"

/* Each cell's weight within a range of time, kept up to date as the range slides. */
struct selection {
    VEC(struct amount) amounts; /* by cell; unused while the range is the whole run */
    struct bounds bounds;
    uint64_t samples_seen;
    uint64_t generation;
};

/* Starts zeroed. Aiming it again costs only what has changed. */
struct sample_selector {
    struct profile *profile;
    event_id event;    /* 0 if the query matches none */
    event_id parts[2]; /* the events whose samples it is made of */
    struct time_range range;
    struct bounds bounds;
    struct stack_filter stack_filter;
    struct selection selection;
    bool is_whole_run;
    bool is_balance;             /* the second part is taken from the first */
    VEC(struct amount) balances; /* by cell, if so */
    VEC(bool) hides_thread;      /* by thread; empty without filters on threads */
    bool hides_idle;
    struct habits habits;

    /* What owners.h has found out under the present aim. */
    function_id owned; /* the last whose owner was asked for, or 0 */
    struct owner owner;
    VEC(struct owner) named_callers; /* by function; empty until one is asked for */
};

/* Applies a query, which must last while selector_shape() is in use. */
void selector_aim(struct sample_selector *selector, struct profile *profile,
                  const struct query *query, enum precision precision);

/* Makes selector_amount() valid for the present aim. */
void selector_select(struct sample_selector *selector);

/* The weight of a cell within the range: of any event, unless the query is about a balance. */
static inline struct amount selector_amount(const struct sample_selector *selector, cell_id cell)
{
    if (selector->is_balance)
        return selector->balances.items[cell];
    return selector->is_whole_run ? selector->profile->detail.cells.cells.items[cell].sum
                                  : selector->selection.amounts.items[cell];
}

/* Whether a cell belongs to the query's event. */
static inline bool selector_has_event(const struct sample_selector *selector,
                                      const struct cell *cell)
{
    return cell->event == selector->parts[0] || cell->event == selector->parts[1];
}

/* Whether a cell's thread had nothing to do, rather than being held up. */
static inline enum idleness selector_idleness(struct sample_selector *selector,
                                              const struct cell *cell)
{
    return idleness_of(&selector->habits, selector->profile, cell);
}

/* The shape of a cell's stack; TRAIT_DROPPED if the filters reject the stack or the thread. */
static inline struct shape selector_shape(struct sample_selector *selector, const struct cell *cell)
{
    if ((selector->hides_thread.count > 0 && selector->hides_thread.items[cell->thread]) ||
        (selector->hides_idle && selector_idleness(selector, cell) != IDLE_NO))
        return (struct shape){.traits = TRAIT_DROPPED};
    return stack_filter_shape(&selector->stack_filter, cell->stack);
}

/* The last frame of a node of the stack filter's paths. */
static inline struct site selector_site(const struct sample_selector *selector, uint32_t node)
{
    return stack_filter_site(&selector->stack_filter,
                             selector->stack_filter.paths.nodes.items[node].label);
}

/* The parent of a node of the stack filter's paths. */
static inline uint32_t selector_parent(const struct sample_selector *selector, uint32_t node)
{
    return selector->stack_filter.paths.nodes.items[node].parent;
}

/* The location of a frame; all zeroes for one that the query made. */
static inline const struct location *selector_location(const struct sample_selector *selector,
                                                       struct site site)
{
    return &selector->profile->detail.locations.locations.items[site.location];
}

/* Takes a sample whose stack is a node of the stack filter's paths. Returns false to stop the walk.
 */
typedef bool sample_taker(void *context, struct sample_selector *selector,
                          struct sample_record sample);

/*
 * Walks the selected samples of the events for which `wanted` is true, clipped to the range.
 * Inferred stacks come last. False if stopped.
 */
bool selector_each_sample(struct sample_selector *selector, const bool *wanted, sample_taker *taker,
                          void *context);

/* The same for a balance, which has one sample for each cell, and no times. */
bool selector_each_balance(struct sample_selector *selector, sample_taker *taker, void *context);

/* Releases the memory. */
void selector_free(struct sample_selector *selector);

#endif
