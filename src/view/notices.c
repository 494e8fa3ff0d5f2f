#include "view/notices.h"

#include "base/containers/hash.h"
#include "base/text.h"
#include "binary/symbolize/name_sink.h"
#include "sampler/sampler.h"

#include <string.h>

bool notice_is_warning(const struct notice_record *notice)
{
    return notice->level == NOTICE_WARNING && !text_equal(notice->topic, TOPIC_REQUEST);
}

bool notice_is_routine(const struct notice_record *notice, bool has_waits)
{
    return text_equal(notice->topic, TOPIC_STRIPPED) ||
           text_equal(notice->topic, TOPIC_KERNEL_TIME) ||
           (has_waits && text_equal(notice->topic, TOPIC_WAITS));
}

size_t notices_warning_count(const struct profile *profile)
{
    size_t count = 0;
    size_t warnings = 0;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count; i++)
        warnings += notice_is_warning(&notices[i]);
    return warnings;
}

uint64_t notices_digest(const struct profile *profile)
{
    size_t count = 0;
    uint64_t digest = 0;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count; i++)
        if (notice_is_warning(&notices[i]) && !notice_is_routine(&notices[i], false))
            digest += hash_bytes(notices[i].topic, strlen(notices[i].topic));
    return digest;
}

const struct notice_record *notices_reply(const struct profile *profile)
{
    size_t count = 0;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count; i++)
        if (text_equal(notices[i].topic, TOPIC_REQUEST))
            return &notices[i];
    return NULL;
}
