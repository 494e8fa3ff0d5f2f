#include "format/io/atomic_file.h"

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/file.h"
#include "format/io/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *temporary_path_beside(const char *path)
{
    char *folder = destination_folder(path);
    uint64_t unique = hash_pair(clock_now(), (uint64_t)getpid());
    char *temporary = xasprintf("%s.stacktop-%016" PRIx64, folder, unique);
    free(folder);
    return temporary;
}

mode_t draft_mode_for(const char *path)
{
    const mode_t read_write = 0666;
    struct stat status;
    bool replaces_file = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    return replaces_file ? status.st_mode & read_write : read_write;
}

bool draft_open(struct draft *draft, const char *path, mode_t mode)
{
    *draft = (struct draft){.descriptor = -1};
    /* A nameless file vanishes even if we are killed, but only /proc can name it later. */
    if (faccessat(AT_FDCWD, "/proc/self/fd", X_OK, AT_EACCESS) == 0) {
        char *folder = destination_folder(path);
        draft->descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
        free(folder);
    }
    if (draft->descriptor >= 0)
        return true;
    char *temporary = temporary_path_beside(path);
    draft->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft->descriptor >= 0)
        draft->temporary_path = temporary;
    else
        free(temporary);
    return draft->descriptor >= 0;
}

static bool link_nameless(const struct draft *draft, const char *path)
{
    char source[40];
    snprintf(source, sizeof source, "/proc/self/fd/%d", draft->descriptor);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool publish_named(const struct draft *draft, const char *path, bool replace)
{
    /* Network file systems report a full disk only when a descriptor is closed. */
    int copy = fcntl(draft->descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) != 0)
        return false;
    if (replace)
        return rename(draft->temporary_path, path) == 0;
    /* FAT has no links, and NFS no exclusive rename. */
    return renameat2(AT_FDCWD, draft->temporary_path, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
           (errno != EEXIST && link(draft->temporary_path, path) == 0);
}

bool draft_publish(struct draft *draft, const char *path, bool replace)
{
    if (draft->temporary_path)
        return publish_named(draft, path, replace);
    if (link_nameless(draft, path))
        return true;
    if (errno != EEXIST || !replace)
        return false;
    draft->temporary_path = temporary_path_beside(path);
    return link_nameless(draft, draft->temporary_path) && publish_named(draft, path, replace);
}

void draft_close(struct draft *draft)
{
    if (draft->temporary_path)
        unlink(draft->temporary_path);
    free(draft->temporary_path);
    draft->temporary_path = NULL;
    file_close(&draft->descriptor);
}
