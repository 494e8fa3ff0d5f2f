/*
 * The instructions to probe for the calls of one function. A call that ends in a tail jump lasts
 * until its target returns, so the exits of the functions that it may jump to belong here too.
 */
#ifndef STACKTOP_COLLECT_CALLS_PROBE_POINTS_H
#define STACKTOP_COLLECT_CALLS_PROBE_POINTS_H

#include "binary/code/function_exits.h"
#include "process/target_symbol.h"

struct call_exit {
    struct function_exit code;
    bool is_beyond;   /* in a function that the probed one may jump to */
    bool is_followed; /* a tail jump to a function whose exits are probed too */
};

struct exit_point {
    const struct target_image *image;
    struct call_exit exit;
};

struct probe_points {
    uint64_t entry; /* an ELF address that each call passes once */
    VEC(struct exit_point) exits;
};

/* Fills `points`; VEC_FREE its `exits`. False, with only the entry, if calls cannot be timed. */
bool probe_points_find(struct target_images *images, const struct image_symbol *function,
                       struct probe_points *points, struct error *why_not);

#endif
