#include "binary/symbolize/fetch_queue.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum download_state {
    DOWNLOAD_RUNNING,
    DOWNLOAD_DONE,
    DOWNLOAD_NOT_FOUND,
    DOWNLOAD_FAILED,
    DOWNLOAD_NO_LIBRARY,
};

struct download_progress {
    enum download_state state;
    uint64_t received;
    uint64_t size; /* 0 if unknown */
    int error;     /* DOWNLOAD_FAILED: an errno */
};

#ifdef HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#endif

struct download {
    struct build_id id;
    bool with_executable;
    atomic_int owners; /* the thread and the caller; the last to let go frees it */
    _Atomic enum download_state state;
    atomic_int error;
    atomic_uint_fast64_t received;
    atomic_uint_fast64_t size;
};

/* Releases a download, without waiting: one that still runs is told to give up. Accepts NULL. */
static void download_free(struct download *download)
{
    if (download && atomic_fetch_sub(&download->owners, 1) == 1)
        free(download);
}

#ifdef HAVE_DEBUGINFOD
struct library {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_find_executable) *find_executable;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    __typeof__(debuginfod_get_user_data) *get_user_data;
};

#define LOAD(library, handle, name)                                                                \
    ((library)->name = (__typeof__((library)->name))dlsym(handle, "debuginfod_" #name))

/* The library stays loaded, because curl and TLS leave exit handlers behind. */
static bool load_library(struct library *library)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    return handle && LOAD(library, handle, begin) && LOAD(library, handle, end) &&
           LOAD(library, handle, find_debuginfo) && LOAD(library, handle, find_executable) &&
           LOAD(library, handle, set_progressfn) && LOAD(library, handle, set_user_data) &&
           LOAD(library, handle, get_user_data);
}

/* Returns non-zero to stop the download. */
static int note_progress(debuginfod_client *client, long received, long size)
{
    struct library library;
    if (!load_library(&library))
        return 1;
    struct download *download = library.get_user_data(client);
    /* Without a size, the first number only counts turns of the library's loop. */
    atomic_store(&download->received, size > 0 ? (uint64_t)MAX(received, 0) : 0);
    atomic_store(&download->size, (uint64_t)MAX(size, 0));
    return atomic_load(&download->owners) < 2;
}

/* Returns 0 if anything came, else a negated errno. */
static int fetch_files(const struct library *library, debuginfod_client *client,
                       const struct download *download)
{
    const struct build_id *id = &download->id;
    int executable = download->with_executable
                         ? library->find_executable(client, id->bytes, id->size, NULL)
                         : -1;
    int debug = library->find_debuginfo(client, id->bytes, id->size, NULL);
    int result = executable >= 0 || debug >= 0 ? 0 : debug;
    file_close(&executable);
    struct elf_file *file = elf_file_from_descriptor(debug);
    struct build_id shared = file ? debug_file_shared_id(file) : (struct build_id){0};
    elf_file_close(file);
    if (shared.size > 0) {
        int descriptor = library->find_debuginfo(client, shared.bytes, shared.size, NULL);
        file_close(&descriptor);
    }
    return result;
}

static enum download_state fetch(struct download *download)
{
    struct library library;
    debuginfod_client *client = load_library(&library) ? library.begin() : NULL;
    if (!client)
        return DOWNLOAD_NO_LIBRARY;
    library.set_user_data(client, download);
    library.set_progressfn(client, note_progress);
    int result = fetch_files(&library, client, download);
    library.end(client);
    atomic_store(&download->error, -result);
    return result == 0 ? DOWNLOAD_DONE : result == -ENOENT ? DOWNLOAD_NOT_FOUND : DOWNLOAD_FAILED;
}
#else
static enum download_state fetch(struct download *download)
{
    (void)download;
    return DOWNLOAD_NO_LIBRARY;
}
#endif

static void *run_download(void *argument)
{
    struct download *download = argument;
    atomic_store(&download->state, fetch(download));
    download_free(download);
    return NULL;
}

/* Starts fetching the debug file of a build id, its dwz file and, if asked, the module itself. */
static struct download *download_start(const struct build_id *id, bool with_executable)
{
    struct download *download = xcalloc(1, sizeof *download);
    download->id = *id;
    download->with_executable = with_executable;
    atomic_store(&download->owners, 2);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_download, download);
    if (error == 0) {
        pthread_detach(thread);
    } else {
        atomic_store(&download->owners, 1);
        atomic_store(&download->error, error);
        atomic_store(&download->state, DOWNLOAD_FAILED);
    }
    return download;
}

/* Where a download stands. */
static struct download_progress download_progress(const struct download *download)
{
    struct download_progress progress = {.state = atomic_load(&download->state)};
    progress.received = atomic_load(&download->received);
    progress.size = atomic_load(&download->size);
    progress.error = atomic_load(&download->error);
    return progress;
}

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
