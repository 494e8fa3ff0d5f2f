/*
 * Chooses blocks in two steps, whose chances each note states. Candidates come at random distances
 * in bytes, as in tcmalloc. A caller that has many is then thinned, so that heavy churn costs
 * little and does not coarsen the picture of a slow leak beside it.
 */
#include "collect/heap/preload/preload_internal.h"

#include <unistd.h>

enum {
    BUCKET_BLOCKS = 8,
    WATCHED = 0x80, /* in a bucket's count: it overflowed, so it may have any block */
    SITE_BITS = 12,
    EPOCH_SHIFT = 26,          /* some 67 ms */
    HEAVIEST_BUDGET = 1 << 30, /* bytes that one note may stand for, times the budget */
};

struct site {
    uint32_t epoch;
    uint32_t count;
    uint32_t previous;
};

PER_THREAD size_t bytes_to_candidate;
uint8_t noted_in_bucket[1 << BUCKET_BITS];

static PER_THREAD uint64_t random_state;
static PER_THREAD uint32_t drawn_interval; /* by which `bytes_to_candidate` was drawn */
static uintptr_t noted[1 << BUCKET_BITS][BUCKET_BLOCKS];
static struct site sites[1 << SITE_BITS];

/* Above 0, and at most 1. */
static double draw_uniform(void)
{
    uint64_t mixed = random_state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return (double)((mixed >> 11) + 1) * 0x1p-53;
}

/* Good to six digits, and saves loading libm into the target. */
static double minus_log(double value)
{
    double halvings = 0;
    while (value < 0.7) {
        value *= 2;
        halvings++;
    }
    double ratio = (1 - value) / (1 + value);
    double square = ratio * ratio;
    return halvings * 0.6931471805599453 +
           2 * ratio * (1 + square * (1.0 / 3 + square * (0.2 + square / 7)));
}

static void draw_distance(uint32_t interval)
{
    drawn_interval = interval;
    bytes_to_candidate = interval ? (size_t)(minus_log(draw_uniform()) * interval) + 1 : 0;
}

/* It depends only on the past, so a race between threads changes the cost but makes no bias. */
static float thinning_of(const struct heap_shared *shared, const void *caller, size_t size,
                         uint32_t interval)
{
    uint64_t key = (uint64_t)(uintptr_t)caller * 64 + (uint64_t)__builtin_clzll(size | 1);
    struct site *site = &sites[key * 0x9e3779b97f4a7c15U >> (64 - SITE_BITS)];
    uint32_t epoch = (uint32_t)(shared->heartbeat >> EPOCH_SHIFT);
    if (site->epoch != epoch)
        *site = (struct site){epoch, 0, site->epoch + 1 == epoch ? site->count : 0};
    uint32_t busy = ++site->count > site->previous ? site->count : site->previous;
    float most = (float)HEAVIEST_BUDGET / (float)(size > interval ? size : interval);
    float thinning = ((float)busy < most ? (float)busy : most) / (float)(shared->site_budget | 1);
    return thinning > 1 ? thinning : 1;
}

void sampling_watch(const void *block)
{
    __atomic_fetch_or(&noted_in_bucket[bucket_of(block)], WATCHED, __ATOMIC_RELAXED);
}

static bool swap_in_bucket(const void *block, uintptr_t from, uintptr_t to)
{
    uintptr_t *bucket = noted[bucket_of(block)];
    for (size_t i = 0; i < BUCKET_BLOCKS; i++) {
        uintptr_t expected = from;
        if (bucket[i] == from && __atomic_compare_exchange_n(&bucket[i], &expected, to, false,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

static void remember(const void *block, bool is_one_of_all)
{
    if (!is_one_of_all && swap_in_bucket(block, 0, (uintptr_t)block))
        __atomic_fetch_add(&noted_in_bucket[bucket_of(block)], 1, __ATOMIC_RELAXED);
    else
        sampling_watch(block);
}

void *sampling_offer(void *block, size_t size, const void *caller)
{
    const struct heap_shared *shared = notes_shared();
    /* Only here may a thread be spared the slow way: the real functions have been found. */
    if (!shared && environ)
        bytes_to_candidate = SIZE_MAX;
    if (!shared || !block)
        return block;
    if (random_state == 0) { /* a thread's first allocation is no candidate for that alone */
        random_state = shared->heartbeat ^ (uintptr_t)&random_state ^ (uintptr_t)block << 16;
        draw_distance(shared->interval);
        if (!is_candidate(size))
            return block;
    }
    struct heap_note note = {.kind = NOTE_ALLOCATED,
                             .address = (uintptr_t)block,
                             .size = size,
                             .interval = drawn_interval};
    note.thinning = note.interval ? thinning_of(shared, caller, size, note.interval) : 1;
    draw_distance(shared->interval);
    if (draw_uniform() * note.thinning <= 1 && notes_send(note))
        remember(block, note.interval == 0);
    return block;
}

void sampling_forget(const void *block)
{
    uint8_t *count = &noted_in_bucket[bucket_of(block)];
    if (!block)
        return;
    bool was_noted = swap_in_bucket(block, (uintptr_t)block, 0);
    if (was_noted)
        __atomic_fetch_sub(count, 1, __ATOMIC_RELAXED);
    if (was_noted || (*count & WATCHED))
        notes_send((struct heap_note){.kind = NOTE_FREED, .address = (uintptr_t)block});
}
