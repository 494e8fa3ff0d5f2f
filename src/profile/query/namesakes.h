/*
 * Script functions of one name differ by their source. Where no module is shown, as in folded text
 * and comparisons, such a name takes as much of that path as it needs: "__init__@db.py".
 */
#ifndef STACKTOP_PROFILE_QUERY_NAMESAKES_H
#define STACKTOP_PROFILE_QUERY_NAMESAKES_H

#include "base/containers/buffer.h"
#include "base/containers/intern.h"
#include "profile/model/profile.h"

/* A zeroed set leaves every name as it is. */
struct namesakes {
    struct map depths; /* the hash of a name, to how many parts of a path it takes */
    struct intern names;
    struct buffer scratch;
};

/* Fills a zeroed set with the namesakes of two profiles, which may be the same. */
void namesakes_find(struct namesakes *set, const struct profile *first,
                    const struct profile *second);

/* The name that tells a function apart, valid as long as the set. Equal ones share an address. */
const char *namesakes_name(struct namesakes *set, const struct function *function);

/* Releases the memory. */
void namesakes_free(struct namesakes *set);

#endif
