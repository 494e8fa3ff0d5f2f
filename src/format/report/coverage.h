/* How much of a profile has whole stacks and names, in the same figures wherever it is said. */
#ifndef STACKTOP_FORMAT_REPORT_COVERAGE_H
#define STACKTOP_FORMAT_REPORT_COVERAGE_H

#include "base/units.h"
#include "profile/query/analysis.h"

/* The share of the stacks that are complete: "99.9%". Empty if the source does not say. */
struct short_text coverage_of_stacks(const struct totals *totals);

/* The share of the samples that are in named functions, rounded down: "97%". Empty without any. */
struct short_text coverage_of_names(const struct totals *totals);

#endif
