#include "cli/stripped.h"

#include "base/text.h"
#include "base/units.h"
#include "binary/symbolize/name_sink.h"
#include "profile/query/analysis.h"

#include <string.h>

#define NOTABLE_PERCENT 5.0

static bool has_notice(const struct profile *profile)
{
    size_t count;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count; i++)
        if (text_equal(notices[i].topic, TOPIC_STRIPPED))
            return true;
    return false;
}

/*
 * A library's unnamed functions matter when they take time themselves: one of libc's lies under
 * every main(). Those of a program also matter as callers.
 */
static uint64_t hidden_weight(struct table table)
{
    uint64_t own_time = 0;
    uint64_t largest_caller = 0;
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        if (!(row->flags & FRAME_UNNAMED) || (row->flags & (FRAME_KERNEL | FRAME_JIT)))
            continue;
        own_time += row->cost.self;
        if (!strstr(row->module, ".so"))
            largest_caller = MAX(largest_caller, row->cost.total);
    }
    return MAX(own_time, largest_caller);
}

bool stripped_files_matter(struct profile *profile, const struct query *query)
{
    if (!has_notice(profile))
        return false;
    struct analysis *analysis = analysis_new(profile);
    analysis_update(
        analysis, &(struct query){.event = query->event, .mode = query->mode, .hide_kernel = true});
    uint64_t hidden = hidden_weight(analysis_table(analysis));
    bool matter = units_percent(hidden, analysis_totals(analysis)->weight) >= NOTABLE_PERCENT;
    analysis_free(analysis);
    return matter;
}
