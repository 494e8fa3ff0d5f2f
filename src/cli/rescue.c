#include "cli/rescue.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "format/output.h"
#include "os/users.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* In memory; a recording is smaller. The screen's usual cap stays below it. */
#define MOST_KEPT (128 * MIB)
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

enum {
    RUNS_KEPT = 4
};

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

/* Under sudo, HOME may be another user's, who could mislead us and cannot remove our files. */
static bool has_trusted_parents(const char *path)
{
    bool trusted = true;
    for (const char *slash = path; trusted && (slash = strchr(slash + 1, '/'));) {
        char *parent = xstrndup(path, (size_t)(slash - path));
        struct stat link;
        struct stat folder;
        trusted = lstat(parent, &link) != 0 ||
                  (is_trusted(&link) && stat(parent, &folder) == 0 && is_trusted(&folder));
        free(parent);
    }
    return trusted;
}

/* Makes its parent too, since a new user has no cache folder. */
static bool make_private_folder(const char *path, struct error *error)
{
    if (!has_trusted_parents(path))
        return FAIL(error, "%s is in another user's folder", path);
    char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    mkdir(parent, S_IRWXU);
    free(parent);
    struct stat status;
    if ((mkdir(path, S_IRWXU) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return FAIL(error, "cannot create %s: %s", path, strerror(errno));
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && chmod(path, S_IRWXU) == 0) ||
           FAIL(error, "%s is not a folder that you own and can change", path);
}

static bool is_absolute(const char *path)
{
    return path && *path == '/';
}

/* NULL unless it is ours to use. The caller frees it. */
static char *folder_under(const char *base, const char *rest)
{
    char *folder = is_absolute(base) ? xasprintf("%s/%s", base, rest) : NULL;
    if (folder && has_trusted_parents(folder))
        return folder;
    free(folder);
    return NULL;
}

static char *cache_folder(void)
{
    char *folder = folder_under(getenv("XDG_CACHE_HOME"), "stacktop");
    if (!folder)
        folder = folder_under(getenv("HOME"), ".cache/stacktop");
    return folder ? folder : folder_under(user_home(geteuid()), ".cache/stacktop");
}

static char *spare_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return xasprintf("%s/stacktop-%u", is_absolute(folder) ? folder : "/tmp", geteuid());
}

static int is_kept_run(const struct dirent *entry)
{
    return fnmatch("run-[0-9]*-[0-9]*-[0-9]*.prof", entry->d_name, 0) == 0;
}

/* The clock may have been set back, so the latest need not sort last. */
static void remove_old_runs(const char *folder, const char *latest)
{
    struct dirent **runs = NULL;
    int count = scandir(folder, &runs, is_kept_run, alphasort);
    for (int i = 0, left = count; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, runs[i]->d_name);
        if (left > RUNS_KEPT && !text_equal(path, latest)) {
            unlink(path);
            left--;
        }
        free(path);
        free(runs[i]);
    }
    free((void *)runs);
}

static void make_latest(const char *folder, const char *path)
{
    char *link = xasprintf("%s/last.prof", folder);
    unlink(link);
    if (symlink(text_base_name(path), link) != 0 && errno != EEXIST)
        command_say("cannot link %s to this run: %s", link, strerror(errno));
    remove_old_runs(folder, path);
    free(link);
}

/* Two screens may end together, and the line that each prints must open its own run. */
static char *name_run(const char *folder)
{
    char stamp[32] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &now);
    return xasprintf("%s/run-%s-%d.prof", folder, stamp, getpid());
}

/* Takes over `folder`, which may be NULL. Returns the file's path, or NULL. */
static char *write_in(char *folder, const struct export_request *request, bool failed,
                      struct error *error)
{
    if (!folder)
        return NULL;
    char *path = !failed ? name_run(folder) : xasprintf("%s/failed.prof", folder);
    bool written = make_private_folder(folder, error) &&
                   output_export(&recording_format, request, path, error);
    if (written && !failed)
        make_latest(folder, path);
    free(folder);
    if (written)
        return path;
    free(path);
    return NULL;
}

static void say_how_to_open(const char *path, uint64_t window)
{
    const char *quote = path[strspn(path, PLAIN_CHARACTERS)] ? "'" : "";
    if (window)
        command_say("to see the last %s of this run again: stacktop %s%s%s",
                    units_time(window).text, quote, path, quote);
    else
        command_say("to see this run again: stacktop %s%s%s", quote, path, quote);
}

void rescue_last_run(struct profile *profile, bool failed, bool quiet)
{
    struct export_request request = {.profile = profile};
    if (profile_bytes(profile) > MOST_KEPT)
        request.query.window = profile_duration(profile) / (profile_bytes(profile) / MOST_KEPT + 1);
    struct error error = {0};
    char *path = write_in(cache_folder(), &request, failed, &error);
    if (!path)
        path = write_in(spare_folder(), &request, failed, &error);
    if (!path)
        command_say("this run is not kept, as neither the cache folder nor TMPDIR takes it: %s",
                    error.text);
    else if (!quiet)
        say_how_to_open(path, request.query.window);
    free(path);
}

char *rescue_after_failure(struct session *session)
{
    struct session_status status = session_status(session);
    struct export_request everything = {.profile = session_profile(session)};
    if (!status.sampling || status.recorded || profile_function_count(everything.profile) == 0)
        return NULL;
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/stacktop-%lld-%d.prof", folder && *folder ? folder : "/tmp",
                           (long long)time(NULL), getpid());
    if (output_export_new(&recording_format, &everything, path, &(struct error){0}))
        return path;
    free(path);
    return NULL;
}
