/* The traced calls of a profile, as `stacktop trace` prints them. */
#ifndef STACKTOP_FORMAT_REPORT_CALLS_H
#define STACKTOP_FORMAT_REPORT_CALLS_H

#include "base/error.h"
#include "format/privacy.h"
#include "profile/model/calls.h"
#include "profile/query/query.h"

#include <stdio.h>

struct calls_request {
    struct profile *profile;
    const struct query *query;
    enum disclosure disclosure;
    bool verbose;         /* leave nothing out of the text */
    bool lists_calls;     /* as is done anyway for several functions */
    uint64_t time_filter; /* single calls that are shorter are left out */
};

/* Prints tables, histograms, callers, the slowest calls and the listing. */
void calls_write_text(FILE *out, const struct calls_request *request);

/* Prints the same as JSON. */
bool calls_write_json(FILE *out, const struct calls_request *request, struct error *error);

#endif
