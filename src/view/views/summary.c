/* The Summary: the run on one page. */
#include "profile/query/summary.h"
#include "base/clock.h"
#include "profile/model/weight.h"
#include "view/figures.h"
#include "view/view.h"
#include "view/views/page.h"

enum {
    BAR_WIDTH = 30,
    SHORT_LIST = 5, /* the entries of a list on a low screen */
    TALL_PANE = 30,
    STACK_FRAMES = 6,
    TREND_INDENT = 18,
};

struct summary_state {
    struct page page; /* first, for page_act() */
    struct summary summary;
};

static void update(void *view, struct scene *scene)
{
    summary_update(&((struct summary_state *)view)->summary, scene->profile,
                   &scene->results->query);
}

static void draw_times(struct page *page, struct summary *summary)
{
    const struct usage *usage = &summary->usage;
    const struct totals *running = &summary->running;
    page_heading(page, "Time");
    if (summary->verdict_line.size > 0)
        page_item(page, "Verdict", "%s", buffer_text(&summary->verdict_line));
    if (summary->range.to > summary->range.from)
        page_item(page, "Elapsed", "%s", units_time(summary->range.to - summary->range.from).text);
    if (usage->span > 0)
        page_item(page, "CPU time", "%s: user %s, kernel %s; runnable %s",
                  units_time(usage->user + usage->kernel).text, units_time(usage->user).text,
                  units_time(usage->kernel).text, units_time(usage->runnable).text);
    page_item(page, "Sampled", "%s (%s)",
              weight_text(&running->event, running->weight - running->unreached).text,
              running->event.id ? running->event.name : "no event");
    if (running->unsampled > 0)
        page_item(page, "Not sampled", "%s", units_time(running->unsampled).text);
    if (summary->idle > 0)
        page_item(page, "Idle", "%s, left out of the waits below", units_time(summary->idle).text);
    if (summary->blind_spot.size > 0)
        page_item(page, "Note", "%s", buffer_text(&summary->blind_spot));
}

static void draw_memory(struct page *page, const struct profile *profile,
                        const struct summary *summary)
{
    if (summary->usage.resident == 0)
        return;
    page_heading(page, "Memory");
    page_item(page, "Resident", "%s", units_bytes(summary->usage.resident).text);
    struct pen pen = page_line(page, 2);
    struct pen label = pen_take(&pen, TREND_INDENT);
    pen_text(&label, ROLE_DIM, "Over time");
    draw_resident(pen_take(&pen, BAR_WIDTH), profile, summary->range);
}

static void draw_list(struct page *page, struct scene *scene, const char *title,
                      const struct summary_list *list, const struct totals *whole)
{
    size_t most = page->pane.height < TALL_PANE ? SHORT_LIST : SUMMARY_MOST_ENTRIES;
    if (list->count > 0)
        page_heading(page, title);
    for (size_t i = 0; i < MIN(list->count, most); i++) {
        const struct summary_entry *entry = &list->entries[i];
        struct pen pen = page_line(page, 1);
        pen_right(&pen, ROLE_STRONG, PERCENT_WIDTH, units_share(entry->weight, whole->weight).text);
        pen_right(&pen, ROLE_TEXT, AMOUNT_WIDTH, weight_text(&whole->event, entry->weight).text);
        pen_blank(&pen, 3);
        draw_name(&pen, ROLE_TEXT,
                  entry->function ? scene_name(scene, entry->function) : entry->name);
        if (entry->owner) {
            pen_text(&pen, ROLE_DIM, " for ");
            draw_function(&pen, scene, entry->owner, 0);
        }
        pen_blank(&pen, 2);
        pen_text(&pen, ROLE_DIM, entry->detail);
    }
}

static void draw_party(struct page *page, const struct profile *profile, const char *label,
                       const struct lock_party *party)
{
    struct buffer stack = {0};
    lock_party_describe(&stack, profile, party, STACK_FRAMES);
    if (party->whole > party->weight)
        buffer_printf(&stack, " (%s)", units_share(party->weight, party->whole).text);
    if (stack.size > 0)
        page_item(page, label, "%s", buffer_text(&stack));
    buffer_free(&stack);
}

static void draw_locks(struct page *page, const struct profile *profile, const struct locks *locks)
{
    if (locks->deadlocked.count > 0)
        page_heading(page, "Deadlock");
    VEC_EACH (thread, &locks->deadlocked) {
        struct pen pen = page_line(page, 2);
        pen_printf(&pen, ROLE_HOT, "%s %u waits for %s", thread->name, thread->tid, thread->lock);
        draw_party(page, profile, "  in", &thread->place);
    }
    if (locks->list.count > 0)
        page_heading(page, "Contended locks");
    for (size_t i = 0; i < MIN(locks->list.count, SHORT_LIST); i++) {
        const struct contended_lock *lock = &locks->list.items[i];
        struct pen pen = page_line(page, 2);
        pen_text(&pen, ROLE_STRONG, lock->name);
        pen_printf(&pen, ROLE_TEXT, "  %s in %s wait%s", units_time(lock->waited).text,
                   units_count(lock->waits).text, lock->waits == 1 ? "" : "s");
        draw_party(page, profile, "  held by", &lock->holder);
        draw_party(page, profile, "  waited for by", &lock->waiter);
    }
}

static void draw_busy(struct page *page, const struct summary *summary)
{
    uint64_t whole = 0;
    for (uint32_t level = 0; level < summary->busy_levels; level++)
        whole += summary->busy[level];
    if (whole > 0)
        page_heading(page, "CPUs busy at once");
    for (uint32_t level = 0; level < summary->busy_levels && whole > 0; level++) {
        uint64_t time = summary->busy[level];
        struct pen pen = page_line(page, 1);
        pen_right(&pen, ROLE_STRONG, PERCENT_WIDTH, units_share(time, whole).text);
        pen_right(&pen, ROLE_TEXT, AMOUNT_WIDTH, units_time(time).text);
        pen_printf(&pen, ROLE_TEXT, " %3u ", level * summary->busy_step);
        pen_bar(&pen, level ? ROLE_USER : ROLE_WAIT, BAR_WIDTH, (double)time / (double)whole);
    }
}

static void draw_counters(struct page *page, const struct summary *summary)
{
    if (summary->counters.count > 0)
        page_heading(page, "Counters");
    VEC_EACH (counter, &summary->counters)
        page_item(page, counter->name, "%s (%s a second)", units_count(counter->value).text,
                  units_scaled(weight_share(counter->value, SECOND, counter->span)).text);
}

static void draw_facts(struct page *page, const struct profile *profile)
{
    size_t count = 0;
    const struct meta_record *metas = profile_metas(profile, &count);
    if (count > 0)
        page_heading(page, "Platform and collection");
    for (size_t i = 0; i < count; i++)
        if (*metas[i].value)
            page_item(page, metas[i].key, "%s", metas[i].value);
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct summary_state *state = view;
    struct summary *summary = &state->summary;
    struct page *page = &state->page;
    struct totals waited = {{.unit = UNIT_NANOSECONDS}, .weight = summary->waits.weight};
    page_begin(page, pane);
    draw_times(page, summary);
    draw_locks(page, scene->profile, &summary->locks);
    draw_list(page, scene, "Top hotspots", &summary->hotspots, &summary->running);
    draw_list(page, scene, "Top waits", &summary->waits, &waited);
    draw_list(page, scene, "Spinning in locks and runtimes", &summary->spinning, &summary->running);
    draw_memory(page, scene->profile, summary);
    draw_busy(page, summary);
    draw_counters(page, summary);
    draw_facts(page, scene->profile);
}

static void release(void *view)
{
    summary_free(&((struct summary_state *)view)->summary);
}

const struct view_type summary_view = {
    .title = "Summary",
    .size = sizeof(struct summary_state),
    .hints = {{ACTION_SAVE, "save as"},
              {ACTION_WINDOW, "window"},
              {ACTION_HEALTH, "health"},
              {ACTION_MODE, "waits"},
              {ACTION_FREEZE, "freeze"}},
    .update = update,
    .draw = draw,
    .describe = page_describe,
    .act = page_act,
    .release = release,
};
