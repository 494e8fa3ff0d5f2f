#include "format/report/coverage.h"

#include "profile/model/weight.h"

#include <inttypes.h>
#include <stdio.h>

struct short_text coverage_of_stacks(const struct totals *totals)
{
    uint64_t with_stack = totals->samples - totals->kernel_only;
    if (with_stack > 0 && ((totals->event.flags & EVENT_MARKS_CUTS) || totals->truncated > 0))
        return units_share(with_stack - totals->truncated, with_stack);
    if (totals->cut_weight > 0)
        return units_share(totals->weight - totals->cut_weight, totals->weight);
    return (struct short_text){""};
}

struct short_text coverage_of_names(const struct totals *totals)
{
    struct short_text out = {""};
    if (totals->samples > 0)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%%",
                 weight_share(100, totals->samples - totals->unnamed, totals->samples));
    return out;
}
