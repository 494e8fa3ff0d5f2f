#include "profile/model/model_internal.h"

#include "base/text.h"

enum {
    MOST_REMARKS = 1024, /* of facts, and of notices; both are searched one by one */
    LONGEST_LIST = 256,  /* in bytes, of the targets of merged runs */
};

struct profile *profile_new(size_t memory_cap)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->cap.bytes = memory_cap;
    catalogue_init(&profile->catalogue, memory_cap / 2);
    detail_init(&profile->detail);
    VEC_PUSH(&profile->events, (struct event){.record = {.name = "", .unit = ""}});
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    VEC_EACH (meta, &profile->metas)
        free((char *)meta->value);
    VEC_EACH (notice, &profile->notices) {
        free((char *)notice->topic);
        free((char *)notice->text);
    }
    VEC_EACH (event, &profile->events) {
        series_free(&event->lost);
        graph_free(&event->graph);
    }
    VEC_EACH (counter, &profile->counters)
        series_free(&counter->series);
    VEC_FREE(&profile->metas);
    VEC_FREE(&profile->notices);
    VEC_FREE(&profile->events);
    VEC_FREE(&profile->counters);
    VEC_FREE(&profile->feeds);
    series_free(&profile->usage);
    traced_free(&profile->traced);
    detail_free(&profile->detail);
    catalogue_free(&profile->catalogue);
    free(profile);
}

size_t profile_bytes(const struct profile *profile)
{
    size_t bytes = catalogue_bytes(&profile->catalogue) + detail_bytes(&profile->detail) +
                   series_bytes(&profile->usage) + traced_bytes(&profile->traced);
    VEC_EACH (event, &profile->events)
        bytes += series_bytes(&event->lost);
    VEC_EACH (counter, &profile->counters)
        bytes += series_bytes(&counter->series);
    VEC_EACH (feed, &profile->feeds)
        bytes += feed_bytes(*feed);
    return bytes;
}

uint64_t profile_revision(const struct profile *profile)
{
    return profile->revision;
}

uint64_t profile_duration(const struct profile *profile)
{
    return profile->latest - profile->origin;
}

uint64_t profile_origin(const struct profile *profile)
{
    return profile->origin;
}

struct bounds model_bounds(const struct profile *profile, struct time_range range)
{
    uint64_t duration = profile_duration(profile);
    struct bounds bounds = BOUNDS_ALL;
    if (range.from > 0)
        bounds.from = profile->origin + MIN(range.from, duration + 1);
    if (range.to > 0 && range.to < duration)
        bounds.to = profile->origin + range.to;
    return bounds;
}

const struct end_record *profile_end(const struct profile *profile)
{
    return profile->has_ended ? &profile->end : NULL;
}

static char *bounded_copy(const char *text)
{
    return xstrndup(text ? text : "", LIMIT_NAME_BYTES);
}

/* Merged runs list all their targets and pids. Any other fact is that of the last run. */
static char *merged_fact(const struct meta_record *known, const char *value)
{
    if (!value || !*known->value || !text_list_has(META_TARGET "," META_PIDS, known->key))
        return bounded_copy(value);
    if (text_equal(known->value, value) || text_list_has(known->value, value) ||
        strlen(known->value) + strlen(value) >= LONGEST_LIST)
        return xstrdup(known->value);
    return xasprintf("%s,%s", known->value, value);
}

void model_set_meta(struct profile *profile, const struct meta_record *meta)
{
    VEC_EACH (known, &profile->metas) {
        if (text_equal(known->key, meta->key ? meta->key : "")) {
            char *value = merged_fact(known, meta->value);
            free((char *)known->value);
            known->value = value;
            return;
        }
    }
    if (profile->metas.count < MOST_REMARKS)
        VEC_PUSH(&profile->metas,
                 (struct meta_record){catalogue_string(&profile->catalogue, meta->key),
                                      bounded_copy(meta->value)});
}

const char *profile_meta(const struct profile *profile, const char *key)
{
    VEC_EACH (meta, &profile->metas) {
        if (text_equal(meta->key, key))
            return meta->value;
    }
    return "";
}

const struct meta_record *profile_metas(const struct profile *profile, size_t *count)
{
    *count = profile->metas.count;
    return profile->metas.items;
}

void model_set_notice(struct profile *profile, const struct notice_record *notice)
{
    const char *topic = notice->topic ? notice->topic : "";
    size_t at = 0;
    while (at < profile->notices.count && !text_equal(profile->notices.items[at].topic, topic))
        at++;
    if (at == MOST_REMARKS)
        return;
    VEC_EXTEND(&profile->notices, at + 1);
    struct notice_record *place = &profile->notices.items[at];
    struct notice_record old = *place;
    if (notice->text && *notice->text)
        *place =
            (struct notice_record){notice->level, bounded_copy(topic), bounded_copy(notice->text)};
    else
        memmove(place, place + 1, (--profile->notices.count - at) * sizeof *place);
    free((char *)old.topic);
    free((char *)old.text);
}

const struct notice_record *profile_notices(const struct profile *profile, size_t *count)
{
    *count = profile->notices.count;
    return profile->notices.items;
}

const struct thread_record *profile_thread(const struct profile *profile, thread_id thread)
{
    return threads_get(&profile->detail.threads, thread);
}

uint32_t profile_module_count(const struct profile *profile)
{
    return (uint32_t)profile->catalogue.modules.count - 1;
}

const struct module_record *profile_module(const struct profile *profile, module_id module)
{
    return &profile->catalogue.modules.items[module].record;
}

uint32_t profile_function_count(const struct profile *profile)
{
    return (uint32_t)profile->catalogue.functions.count - 1;
}

const struct function *profile_function(const struct profile *profile, function_id function)
{
    return &profile->catalogue.functions.items[function];
}
