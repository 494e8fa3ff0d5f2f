/* A query applied to a profile: which cells it selects, with how much weight, in which shape. */
#ifndef STACKTOP_PROFILE_QUERY_SAMPLE_SELECTOR_H
#define STACKTOP_PROFILE_QUERY_SAMPLE_SELECTOR_H

#include "profile/query/stack_filter.h"

/* Each cell's weight within a range of time, kept up to date as the range slides. */
struct selection {
    VEC(struct amount) amounts; /* by cell; unused while the range is the whole run */
    struct bounds bounds;
    uint64_t samples_seen;
    uint64_t generation;
};

/* Starts zeroed. Aiming it again costs only what has changed. */
struct lens {
    struct profile *profile;
    event_id event;    /* 0 if the query matches none */
    event_id parts[2]; /* the events whose samples it is made of */
    struct time_range range;
    struct bounds bounds;
    struct shaper shaper;
    struct selection selection;
    bool is_whole_run;
    VEC(bool) hides_thread; /* by thread; empty without filters on threads */
};

/* Applies a query, which must last while lens_shape() is in use. */
void lens_aim(struct lens *lens, struct profile *profile, const struct query *query,
              enum precision precision);

/* Makes lens_amount() valid for the present aim. */
void lens_select(struct lens *lens);

/* The weight of a cell, of any event, within the range. */
static inline struct amount lens_amount(const struct lens *lens, cell_id cell)
{
    return lens->is_whole_run ? lens->profile->detail.cells.cells.items[cell].sum
                              : lens->selection.amounts.items[cell];
}

/* Whether a cell belongs to the query's event. */
static inline bool lens_has_event(const struct lens *lens, const struct cell *cell)
{
    return cell->event == lens->parts[0] || cell->event == lens->parts[1];
}

/* The shape of a cell's stack; TRAIT_DROPPED if the filters reject the stack or the thread. */
static inline struct shape lens_shape(struct lens *lens, const struct cell *cell)
{
    if (lens->hides_thread.count > 0 && lens->hides_thread.items[cell->thread])
        return (struct shape){.traits = TRAIT_DROPPED};
    return shaper_shape(&lens->shaper, cell->stack);
}

/* The last frame of a node of the shaper's paths. */
static inline struct site lens_site(const struct lens *lens, uint32_t node)
{
    return shaper_site(&lens->shaper, lens->shaper.paths.nodes.items[node].label);
}

/* The parent of a node of the shaper's paths. */
static inline uint32_t lens_parent(const struct lens *lens, uint32_t node)
{
    return lens->shaper.paths.nodes.items[node].parent;
}

/* The location of a frame; all zeroes for one that the query made. */
static inline const struct location *lens_location(const struct lens *lens, struct site site)
{
    return &lens->profile->detail.locations.locations.items[site.location];
}

/* Takes a sample whose stack is a node of the shaper's paths. Returns false to stop the walk. */
typedef bool sample_taker(void *context, struct lens *lens, struct sample_record sample);

/*
 * Walks the selected samples of the events for which `wanted` is true, clipped to the range.
 * Inferred stacks come last. False if stopped.
 */
bool lens_each_sample(struct lens *lens, const bool *wanted, sample_taker *taker, void *context);

/* Releases the memory. */
void lens_free(struct lens *lens);

#endif
