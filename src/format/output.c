#include "format/output.h"

#include "base/containers/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "format/io/atomic_file.h"
#include "format/io/destination.h"
#include "format/io/rotation.h"
#include "format/precious.h"
#include "format/privacy.h"
#include "format/recording/recording.h"
#include "profile/query/replay.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STREAM_BUFFER_BYTES = 64 * 1024,
    SNAPSHOT_NAME_BYTES = 40,
    SNAPSHOT_ATTEMPTS = 10000,
};

/* stdio forgets why a write failed, so the stream writes through this. */
struct outlet {
    int descriptor;
    int failure; /* the first errno */
};

static ssize_t outlet_write(void *cookie, const char *bytes, size_t size)
{
    struct outlet *outlet = cookie;
    if (outlet->failure == 0 && !file_write_all(outlet->descriptor, bytes, size))
        outlet->failure = errno;
    return outlet->failure == 0 ? (ssize_t)size : 0;
}

/* Lets a query choose in a copy with cut names what it chose in `profile`. */
static void cut_filters(struct query *query, const struct profile *profile, struct arena *storage)
{
    for (uint32_t i = 0; i < query->filter_count; i++) {
        struct filter *filter = &query->filters[i];
        if (filter->kind != FILTER_THREAD_NAMES)
            continue;
        struct buffer names = {0};
        char *rest = arena_strdup(storage, filter->text);
        for (const char *name; (name = strsep(&rest, ","));)
            buffer_printf(&names, "%.*s%s", (int)privacy_name_length(profile, name), name,
                          rest ? "," : "");
        filter->text = arena_strdup(storage, buffer_text(&names));
        buffer_free(&names);
    }
}

/* Returns the copy that now stands in for `*profile`, or NULL if none is needed. */
static struct profile *hide_titles(struct profile **profile, struct query *query,
                                   struct arena *storage)
{
    struct profile *copy = *profile ? profile_with_cut_names(*profile, privacy_name_length) : NULL;
    if (copy) {
        cut_filters(query, *profile, storage);
        *profile = copy;
    }
    return copy;
}

/* Thread names reach a writer by too many ways for each to be guarded. */
static bool write_discreetly(const struct format *format, const struct export_request *request,
                             FILE *out, struct error *error)
{
    if (format == &recording_format || request->disclosure == DISCLOSE_ALL)
        return format->write(request, out, error);
    struct export_request shown = *request;
    shown.query.hide_private = shown.baseline_query.hide_private = true;
    struct arena storage = {0};
    struct profile *copy = hide_titles(&shown.profile, &shown.query, &storage);
    struct profile *baseline = hide_titles(&shown.baseline, &shown.baseline_query, &storage);
    bool done = format->write(&shown, out, error);
    profile_free(copy);
    profile_free(baseline);
    arena_free(&storage);
    return done;
}

/* False if the format itself failed. Write errors are left in the outlet. */
static bool write_format(const struct format *format, const struct export_request *request,
                         struct outlet *outlet, struct error *error)
{
    FILE *out = fopencookie(outlet, "w", (cookie_io_functions_t){.write = outlet_write});
    if (!out)
        out_of_memory();
    char *buffer = xmalloc(STREAM_BUFFER_BYTES);
    setvbuf(out, buffer, _IOFBF, STREAM_BUFFER_BYTES);
    bool done = write_discreetly(format, request, out, error);
    fclose(out);
    free(buffer);
    return done || outlet->failure != 0;
}

static bool export_to_stream(const struct format *format, const struct export_request *request,
                             const char *path, struct error *error)
{
    struct outlet outlet = {destination_open_stream(path, format->is_binary, error)};
    if (outlet.descriptor < 0)
        return false;
    if (format == &recording_format)
        destination_restrict(outlet.descriptor, RECORDING_MODE);
    bool done = write_format(format, request, &outlet, error);
    file_close(&outlet.descriptor);
    /* A reader such as `head` has had all that it wanted. */
    if (outlet.failure != 0 && outlet.failure != EPIPE)
        return destination_fail(path, outlet.failure, error);
    return done;
}

/* Writes a whole file for `path`. The caller closes it, also after a failure. */
static bool write_unpublished(const struct format *format, const struct export_request *request,
                              const char *path, struct atomic_file *file, struct error *error)
{
    mode_t mode = format == &recording_format ? RECORDING_MODE : atomic_file_mode_for(path);
    if (!atomic_file_open(file, path, mode))
        return destination_fail(path, errno, error);
    struct outlet outlet = {file->descriptor};
    if (!write_format(format, request, &outlet, error))
        return false;
    return outlet.failure == 0 || destination_fail(path, outlet.failure, error);
}

static bool export_to_file(const struct format *format, const struct export_request *request,
                           const char *path, bool replace, struct error *error)
{
    struct atomic_file file;
    bool done = write_unpublished(format, request, path, &file, error);
    if (done && replace && format == &recording_format)
        done = rotation_keep_old(path, error);
    if (done && !atomic_file_publish(&file, path, replace))
        done = destination_fail(path, errno, error);
    atomic_file_close(&file);
    return done;
}

bool output_export(const struct format *format, const struct export_request *request,
                   const char *path, struct error *error)
{
    if (destination_is_stream(path))
        return export_to_stream(format, request, path, error);
    return destination_check(path, format->is_binary, error) &&
           precious_check(path, format == &recording_format, error) &&
           export_to_file(format, request, path, true, error);
}

bool output_export_new(const struct format *format, const struct export_request *request,
                       const char *path, struct error *error)
{
    return export_to_file(format, request, path, false, error);
}

/* The target chose its own name, so only characters that mean nothing to a shell are kept. */
static char *snapshot_stem(const struct profile *profile)
{
    char *fact = privacy_fact(profile, META_TARGET, DISCLOSE_NAMES);
    const char *target = text_base_name(fact);
    char *name = xstrndup(*target ? target : "profile", SNAPSHOT_NAME_BYTES);
    free(fact);
    for (char *at = name; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || *at == '-' || *at == '.'))
            *at = '_';
    char stamp[32] = "";
    struct tm now;
    if (localtime_r(&(time_t){time(NULL)}, &now))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &now);
    char *stem = xasprintf("stacktop-%s-%s", name, stamp);
    free(name);
    return stem;
}

static bool is_free(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0;
}

/* Gives both files the name, or neither. Returns 0 or an errno. */
static int publish_pair(struct atomic_file *folded, struct atomic_file *svg, const char *name)
{
    char *folded_path = xasprintf("%s%s", name, folded_format.extension);
    char *svg_path = xasprintf("%s%s", name, svg_format.extension);
    int cause = 0;
    if (!is_free(folded_path) || !is_free(svg_path)) {
        cause = EEXIST;
    } else if (!atomic_file_publish(folded, folded_path, false)) {
        cause = errno;
    } else if (!atomic_file_publish(svg, svg_path, false)) {
        cause = errno;
        unlink(folded_path);
    }
    free(folded_path);
    free(svg_path);
    return cause;
}

static char *publish_snapshot(struct atomic_file *folded, struct atomic_file *svg, const char *stem,
                              struct error *error)
{
    int cause = EEXIST;
    for (int attempt = 1; attempt <= SNAPSHOT_ATTEMPTS && cause == EEXIST; attempt++) {
        char *name = attempt == 1 ? xstrdup(stem) : xasprintf("%s-%d", stem, attempt);
        cause = publish_pair(folded, svg, name);
        if (cause == 0)
            return name;
        free(name);
    }
    destination_fail(stem, cause, error);
    return NULL;
}

char *output_snapshot(const struct export_request *request, struct error *error)
{
    struct atomic_file folded = {.descriptor = -1};
    struct atomic_file svg = {.descriptor = -1};
    char *stem = snapshot_stem(request->profile);
    char *name = NULL;
    if (write_unpublished(&folded_format, request, stem, &folded, error) &&
        write_unpublished(&svg_format, request, stem, &svg, error))
        name = publish_snapshot(&folded, &svg, stem, error);
    atomic_file_close(&folded);
    atomic_file_close(&svg);
    free(stem);
    return name;
}
