#include "cli/rescue.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "format/output.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* In memory; a recording is smaller. The screen's usual cap stays below it. */
#define MOST_KEPT (128 * MIB)
#define FALSE_START SECOND
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

static bool is_worth_keeping(struct profile *profile)
{
    const struct end_record *end = profile_end(profile);
    bool failed = end && end->cause == END_COMMAND_EXITED && end->status != 0;
    return profile_function_count(profile) > 0 &&
           !(failed && profile_duration(profile) < FALSE_START);
}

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
    const struct passwd *user = folder ? NULL : getpwuid(geteuid());
    return user ? folder_under(user->pw_dir, ".cache/stacktop") : folder;
}

static char *spare_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return xasprintf("%s/stacktop-%u", is_absolute(folder) ? folder : "/tmp", geteuid());
}

/* Takes over `folder`, which may be NULL. Returns the file's path, or NULL. */
static char *write_in(char *folder, const struct export_request *request, struct error *error)
{
    char *path = folder ? xasprintf("%s/last.prof", folder) : NULL;
    bool written = path && make_private_folder(folder, error) &&
                   output_export(&recording_format, request, path, error);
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

void rescue_last_run(struct profile *profile, bool quiet)
{
    if (!is_worth_keeping(profile))
        return;
    struct export_request request = {.profile = profile};
    if (profile_bytes(profile) > MOST_KEPT)
        request.query.window = profile_duration(profile) / (profile_bytes(profile) / MOST_KEPT + 1);
    struct error error = {0};
    char *path = write_in(cache_folder(), &request, &error);
    if (!path)
        path = write_in(spare_folder(), &request, &error);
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
