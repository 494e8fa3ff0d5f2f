/*
 * The memory cap. It is meant for the whole process, so the profile leaves room for the tables and
 * trees that are made from it, and for the rest of the program. No reduction changes an event's
 * total.
 */
#include "profile/model/footprint.h"

#include "base/units.h"
#include "profile/model/weight.h"

/*
 * Code, kernel rings, the sampler's tables, and the names of the kernel and a usual target. The C
 * library's debug info, where it is installed, is 20 MiB of this.
 */
#define REST_OF_PROGRAM (56 * MIB)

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
        buffer_printf(&text,
                      ", rare stacks have lost their lines or have %s folded into " MARKER_OTHER
                      " (so %s can be too low)",
                      cap->has_lost_leaves ? "functions" : "callers",
                      cap->has_lost_leaves ? "Self and Children" : "Children");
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

static void note_paths(struct profile *profile, size_t paths)
{
    profile->cap.counted_paths = paths;
    profile->cap.counted_stacks = profile->detail.stacks.nodes.count;
}

static void count_paths(struct profile *profile)
{
    struct path_counter counter = {0};
    note_paths(profile, path_counter_update(&counter, &profile->detail));
    path_counter_free(&counter);
}

/* Stacks that came after the last count are taken to be like those before it. */
static size_t footprint(const struct profile *profile)
{
    const struct detail *detail = &profile->detail;
    size_t paths = weight_share(profile->cap.counted_paths, detail->stacks.nodes.count,
                                MAX(profile->cap.counted_stacks, 1));
    return footprint_of_stacks(detail, paths) + locations_bytes(&detail->locations) +
           threads_bytes(&detail->threads) + detail->log.bytes;
}

static void reduce(struct profile *profile, size_t room)
{
    struct detail *detail = &profile->detail;
    if (footprint(profile) - detail->log.bytes > room / 3 * 2)
        note_paths(profile, cap_fold_stacks(profile, room / 2));
    if (detail->log.bytes > room / 4)
        cap_merge_old_samples(profile, room / 6);
    profile->cap.after_last = footprint(profile);
    profile->cap.recent_from = detail->log.count;
    profile->generation++;
    alloc_trim();
    explain(profile);
}

/* The footprint that the detail may have. Under a low cap, the rest of the program is extra. */
static size_t room_for_detail(const struct profile *profile)
{
    size_t cap = profile->cap.bytes;
    /* Two fifths stay free: for the copy that a reduction makes, and for gaps in the heap. */
    size_t share = MAX((cap - MIN(REST_OF_PROGRAM, cap)) / 5 * 3, cap / 4);
    size_t fixed = profile_bytes(profile) - detail_bytes(&profile->detail);
    size_t room = share - MIN(fixed, share / 2);
    return MAX(room, fixed / 2); /* a reduction costs a pass over the feeds' tables too */
}

/* What a stream still refers to cannot go, and must not cause one reduction after another. */
static bool is_over(const struct profile *profile, size_t room)
{
    size_t last = profile->cap.after_last;
    return footprint(profile) > MAX(room, last + last / 4);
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
    model_settle(profile);
    if (has_graph(profile))
        return;
    size_t room = room_for_detail(profile);
    size_t uncounted = profile->detail.stacks.nodes.count - cap->counted_stacks;
    if (uncounted > cap->counted_stacks / (is_over(profile, room) ? 8 : 1))
        count_paths(profile);
    if (is_over(profile, room))
        reduce(profile, room);
}
