/* The traced calls of a profile, as `stacktop trace` prints them. */
#ifndef STACKTOP_FORMAT_REPORT_CALLS_H
#define STACKTOP_FORMAT_REPORT_CALLS_H

#include "format/report/traced.h"
#include "profile/model/calls.h"

#include <stdio.h>

/* Prints tables, histograms, callers and the listing. `verbose` leaves none of them out. */
void calls_write_text(FILE *out, struct profile *profile, bool verbose);

/* Prints the same as JSON. */
bool calls_write_json(FILE *out, struct profile *profile, struct error *error);

/* What follows is shared by the two writers. */

struct calls_report {
    struct profile *profile;
    traced_rows rows;
    VEC(struct listed_call) listing; /* by thread, then in the order of their entries */
    struct analysis *analysis;
    event_id analysed;
    struct tree tree; /* of the latest calls_report_stacks() */
};

/* Gathers and sorts. The profile must not change while the report is in use. */
struct calls_report calls_report_make(struct profile *profile);

/* Replaces the contents of `stacks` with those of one row, the heaviest first. */
void calls_report_stacks(struct calls_report *report, const struct traced_row *row,
                         calling_stacks *stacks);

/* The name of a node of `report->tree`. */
const char *calls_report_name(const struct calls_report *report, node_id node);

/* Releases a report. */
void calls_report_free(struct calls_report *report);

#endif
