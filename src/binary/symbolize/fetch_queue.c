#include "binary/symbolize/fetch_queue.h"

#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <string.h>

#define TOPIC_PROGRESS "download"
#define TOPIC_FAILURE "debuginfod"

enum {
    MOST_AT_ONCE = 4
};

static void start_due(struct fetch_queue *queue)
{
    for (size_t i = 0; i < MIN(queue->fetches.count, MOST_AT_ONCE) && !queue->has_given_up; i++) {
        struct fetch *fetch = &queue->fetches.items[i];
        if (!fetch->download)
            fetch->download = download_start(&fetch->id, fetch->with_executable);
    }
}

void fetch_queue_add(struct fetch_queue *queue, const struct module_record *module,
                     const struct build_id *id, bool with_executable)
{
    VEC_PUSH(&queue->fetches, (struct fetch){module, *id, with_executable});
    start_due(queue);
}

bool fetch_queue_wait(struct fetch_queue *queue, module_id module, uint64_t address)
{
    VEC_EACH (fetch, &queue->fetches) {
        if (fetch->module->id == module) {
            VEC_PUSH(&fetch->addresses, address);
            return true;
        }
    }
    return false;
}

static void report_failure(struct fetch_queue *queue, const struct fetch *fetch,
                           struct download_progress progress)
{
    if (progress.state == DOWNLOAD_NO_LIBRARY)
        name_sink_notice(queue->out, NOTICE_WARNING, TOPIC_FAILURE,
                         "DEBUGINFOD_URLS is set, but libdebuginfod cannot be loaded; install "
                         "libdebuginfod1, and use a stacktop whose --version shows +debuginfod");
    else if (progress.state == DOWNLOAD_FAILED)
        name_sink_notice(
            queue->out, NOTICE_WARNING, TOPIC_FAILURE,
            "cannot download the debug info of %s: %s; check DEBUGINFOD_URLS, or unset it",
            text_base_name(fetch->module->path), strerror(progress.error));
    queue->has_given_up |= progress.state == DOWNLOAD_NO_LIBRARY || progress.error == ETIME ||
                           progress.error == EHOSTUNREACH;
}

static void report_progress(struct fetch_queue *queue)
{
    const struct fetch *first = queue->fetches.count > 0 ? &queue->fetches.items[0] : NULL;
    if (!first && queue->shows_progress)
        name_sink_withdraw(queue->out, TOPIC_PROGRESS);
    queue->shows_progress = first != NULL;
    if (!first)
        return;
    struct download_progress progress = download_progress(first->download);
    struct buffer text = {0};
    buffer_printf(&text, "downloading debug info for %s", text_base_name(first->module->path));
    if (progress.size > 0)
        buffer_printf(&text, ": %.0f%% of %s", units_percent(progress.received, progress.size),
                      units_bytes(progress.size).text);
    if (queue->fetches.count > 1)
        buffer_printf(&text, " (%zu more to come)", queue->fetches.count - 1);
    name_sink_notice(queue->out, NOTICE_PROGRESS, TOPIC_PROGRESS, "%s", buffer_text(&text));
    buffer_free(&text);
}

bool fetch_queue_poll(struct fetch_queue *queue, struct fetch *ended)
{
    start_due(queue);
    for (size_t i = 0; i < MIN(queue->fetches.count, MOST_AT_ONCE); i++) {
        struct fetch *fetch = &queue->fetches.items[i];
        if (fetch->download) {
            struct download_progress progress = download_progress(fetch->download);
            if (progress.state == DOWNLOAD_RUNNING)
                continue;
            report_failure(queue, fetch, progress);
            download_free(fetch->download);
        }
        *ended = *fetch;
        ended->download = NULL;
        memmove(fetch, fetch + 1, (--queue->fetches.count - i) * sizeof *fetch);
        return true;
    }
    report_progress(queue);
    return false;
}

void fetch_queue_free(struct fetch_queue *queue)
{
    VEC_EACH (fetch, &queue->fetches) {
        download_free(fetch->download);
        VEC_FREE(&fetch->addresses);
    }
    VEC_FREE(&queue->fetches);
}
