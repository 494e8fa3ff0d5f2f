/* Reports of what changed from a request's baseline to its profile. */
#ifndef STACKTOP_FORMAT_REPORT_DIFF_H
#define STACKTOP_FORMAT_REPORT_DIFF_H

#include "format/format.h"
#include "profile/query/compare.h"

struct diff {
    struct analysis *before;
    struct analysis *after;
    struct comparison *comparison;
};

/* Analyses and compares the two sides of a request. On failure there is nothing to close. */
bool diff_open(struct diff *diff, const struct export_request *request, struct error *error);

/* Releases the analyses and the comparison. */
void diff_close(struct diff *diff);

/* Whether a row is at or above the request's percent limit on either side. */
bool diff_shows(const struct export_request *request, const struct comparison *comparison,
                const struct cost_change *change);

#endif
