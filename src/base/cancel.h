/* A flag by which one thread asks another to cut long work short. */
#ifndef STACKTOP_BASE_CANCEL_H
#define STACKTOP_BASE_CANCEL_H

#include <stdatomic.h>
#include <stdbool.h>

/* Whether the flag is set. Work that cannot be cancelled has NULL for one. */
static inline bool is_cancelled(const atomic_bool *cancel)
{
    return cancel && atomic_load(cancel);
}

#endif
