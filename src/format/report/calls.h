/* The traced calls of a profile, as `stacktop trace` prints them. */
#ifndef STACKTOP_FORMAT_REPORT_CALLS_H
#define STACKTOP_FORMAT_REPORT_CALLS_H

#include "base/error.h"
#include "format/privacy.h"
#include "profile/model/calls.h"

#include <stdio.h>

/* Prints tables, histograms, callers and the listing. `verbose` leaves none of them out. */
void calls_write_text(FILE *out, struct profile *profile, bool verbose, enum disclosure disclosure);

/* Prints the same as JSON. */
bool calls_write_json(FILE *out, struct profile *profile, struct error *error);

#endif
