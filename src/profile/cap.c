/*
 * The memory cap. A profile keeps itself to half of it, because analyses need about as much again,
 * and so does a reduction while it runs. No reduction changes an event's total.
 */
#include "profile/model.h"

#include "base/units.h"

static void explain(struct profile *profile)
{
    const struct cap *cap = &profile->cap;
    struct buffer text = {0};
    buffer_printf(&text, "to stay within %s of memory", units_bytes(cap->bytes).text);
    if (cap->time_step > 0)
        buffer_printf(&text, ", times in the first %s are only good to %s",
                      units_time(cap->merged_until - MIN(profile->origin, cap->merged_until)).text,
                      units_time(cap->time_step).text);
    if (cap->has_folded)
        buffer_add_text(&text,
                        ", rare stacks have lost their lines or are folded into " MARKER_OTHER);
    if (cap->has_lost_names)
        buffer_add_text(&text, ", new functions are shown as " MARKER_OTHER);
    buffer_add_text(&text, "; totals are exact, and a higher --memory keeps more");
    if (cap->time_step > 0 || cap->has_folded || cap->has_lost_names)
        model_set_notice(profile, &(struct notice_record){NOTICE_WARNING, NOTICE_TOPIC_MEMORY_CAP,
                                                          buffer_text(&text)});
    buffer_free(&text);
}

/* A call graph is already a summary, and has no rare stacks or old samples to give up. */
static bool has_graph(const struct profile *profile)
{
    VEC_EACH (event, &profile->events) {
        if (event->graph.costs.count > 0 || event->graph.edges.count > 0)
            return true;
    }
    return false;
}

static void reduce(struct profile *profile, size_t room)
{
    struct detail *detail = &profile->detail;
    if (detail_bytes(detail) - detail->log.bytes > room / 2)
        cap_fold_stacks(profile, room / 3);
    if (detail->log.bytes > room / 3)
        cap_merge_old_samples(profile, room / 4);
    profile->cap.after_last = detail_bytes(detail);
    profile->cap.recent_from = detail->log.count;
    profile->generation++;
    explain(profile);
}

void cap_enforce(struct profile *profile)
{
    struct cap *cap = &profile->cap;
    if (cap->bytes == 0)
        return;
    if (profile->catalogue.overflowed && !cap->has_lost_names) {
        cap->has_lost_names = true;
        explain(profile);
    }
    size_t held = detail_bytes(&profile->detail);
    size_t fixed = profile_bytes(profile) - held;
    size_t room = MAX(cap->bytes / 2 - MIN(fixed, cap->bytes / 2), cap->bytes / 4);
    room = MAX(room, fixed / 2); /* a reduction costs a pass over the feeds' tables too */
    /* What a stream still refers to cannot go, and must not cause one reduction after another. */
    if (held > room && held > cap->after_last + cap->after_last / 4 && !has_graph(profile))
        reduce(profile, room);
}
