#include "profile/query/time_of_day.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/model/store.h"

#include <stdio.h>

struct short_text time_of_day(const struct profile *profile, uint64_t since_start)
{
    struct short_text out = {""};
    struct tm parts = {0};
    uint64_t time = 0;
    if (profile->feed_serial > 1) /* merged runs lie end to end */
        return out;
    bool is_exact = text_to_u64(profile_meta(profile, META_CLOCK_OFFSET), &time);
    if (is_exact)
        time += profile->origin + since_start;
    else if (strptime(profile_meta(profile, META_STARTED), "%Y-%m-%dT%H:%M:%SZ", &parts))
        time = (uint64_t)timegm(&parts) * SECOND + since_start;
    else
        return out;
    if (!localtime_r(&(time_t){(time_t)(time / SECOND)}, &parts))
        return out;
    size_t length = strftime(out.text, sizeof out.text, "%H:%M:%S", &parts);
    if (is_exact)
        snprintf(out.text + length, sizeof out.text - length, ".%03u",
                 (unsigned)(time % SECOND / MILLISECOND));
    return out;
}
