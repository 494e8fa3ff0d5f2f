/* The health line explained: what is missing from the profile, and the cure. */
#include "view/notices.h"
#include "view/view.h"
#include "view/views/page.h"

static void draw_notices(struct page *page, const struct scene *scene, bool warnings)
{
    size_t count = 0;
    const struct notice_record *notices = profile_notices(scene->profile, &count);
    bool first = true;
    for (size_t i = 0; i < count; i++) {
        if ((notices[i].level == NOTICE_WARNING) != warnings)
            continue;
        if (first)
            page_heading(page, warnings ? "Warnings" : "Notes");
        first = false;
        struct pen bullet = pane_pen(page->pane, page->lines - page->top);
        pen_text(&bullet, ROLE_DIM, "-");
        page_paragraph(page, 2, warnings ? ROLE_WARNING : ROLE_TEXT, notices[i].text);
    }
}

static void draw_stacks(struct page *page, const struct scene *scene)
{
    const struct totals *totals = &scene->results->totals;
    uint64_t with_stack = totals->samples - totals->kernel_only;
    if (totals->inferred)
        page_item(page, "Stacks",
                  "Inferred: the file holds a call graph. Self costs and the costs "
                  "between a caller and a callee are exact; longer paths are not.");
    else if (totals->truncated > 0)
        page_item(page, "Stacks",
                  "Cut in %s of %s samples, which hang under " MARKER_TRUNCATED
                  ". When many are, a warning names the cause.",
                  units_count(totals->truncated).text, units_count(with_stack).text);
    else if (totals->cut_weight > 0)
        page_item(page, "Stacks", "%s of the weight is in cut stacks, under " MARKER_TRUNCATED ".",
                  units_share(totals->cut_weight, totals->weight).text);
    else if (totals->event.flags & EVENT_MARKS_CUTS)
        page_item(page, "Stacks", "All are complete: each reaches the entry of its thread.");
    else
        page_item(page, "Stacks", "The source does not say whether they are complete.");
}

static const char *why_unsampled(const struct totals *totals)
{
    if (totals->event.flags & EVENT_MISSES_KERNEL)
        return "Time in the kernel is not sampled without privileges; run as root, or set "
               "kernel.perf_event_paranoid to 1.";
    if (totals->lost > 0)
        return "This includes the lost samples.";
    return "Threads that run for less than a sampling period at a time can leave no sample; raise "
           "the frequency. In a virtual machine, this includes time that the hypervisor took.";
}

static void draw_figures(struct page *page, const struct scene *scene)
{
    const struct totals *totals = &scene->results->totals;
    page_heading(page, "Health of what is shown");
    draw_stacks(page, scene);
    if (totals->unnamed > 0)
        page_item(page, "Names",
                  "%s of the samples are in code without a name, shown as module+0xSTART. Install "
                  "the module's debug symbols (a -dbgsym or -debuginfo package), or set "
                  "DEBUGINFOD_URLS. JIT code needs a perf map from its runtime.",
                  units_share(totals->unnamed, totals->samples).text);
    else if (totals->samples > 0)
        page_item(page, "Names", "Every sample is in a named function.");
    if (totals->lost > 0)
        page_item(page, "Lost", "%s samples. Lower the frequency, or enlarge the rings with -m.",
                  units_count(totals->lost).text);
    else
        page_item(page, "Lost", "Nothing.");
    if (totals->unsampled > 0)
        page_item(page, "Not sampled", "%s of CPU time. %s", units_time(totals->unsampled).text,
                  why_unsampled(totals));
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct page *page = view;
    page_begin(page, pane);
    if (scene->status.failure) {
        page_heading(page, "Failure");
        page_paragraph(page, 2, ROLE_HOT, scene->status.failure->text);
    }
    draw_notices(page, scene, true);
    draw_figures(page, scene);
    draw_notices(page, scene, false);
    page->lines++;
    page_paragraph(page, 0, ROLE_DIM,
                   "'stacktop doctor -p PID' checks the machine and each module of a process.");
}

static void update(void *view, struct scene *scene)
{
    (void)view;
    scene->warnings_read = notices_digest(scene->profile);
}

const struct view_type health_view = {
    .title = "Health",
    .size = sizeof(struct page),
    .opens_on_top = true,
    .update = update,
    .draw = draw,
    .describe = page_describe,
    .act = page_act,
};
