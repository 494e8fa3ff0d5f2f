#include "binary/dwarf/debuginfod.h"

#include "base/file.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/build_id.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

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

void download_free(struct download *download)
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

struct download *download_start(const struct build_id *id, bool with_executable)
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

struct download_progress download_progress(const struct download *download)
{
    struct download_progress progress = {.state = atomic_load(&download->state)};
    progress.received = atomic_load(&download->received);
    progress.size = atomic_load(&download->size);
    progress.error = atomic_load(&download->error);
    return progress;
}
