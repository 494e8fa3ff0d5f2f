#include "format/io/atomic_file.h"

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/file.h"
#include "format/io/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *temporary_path_beside(const char *path)
{
    char *folder = destination_folder(path);
    uint64_t unique = hash_pair(clock_now(), (uint64_t)getpid());
    char *temporary = xasprintf("%s.stacktop-%016" PRIx64, folder, unique);
    free(folder);
    return temporary;
}

mode_t atomic_file_mode_for(const char *path)
{
    const mode_t read_write = 0666;
    struct stat status;
    bool replaces_file = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    return replaces_file ? status.st_mode & read_write : read_write;
}

bool atomic_file_open(struct atomic_file *file, const char *path, mode_t mode)
{
    *file = (struct atomic_file){.descriptor = -1};
    /* A nameless file vanishes even if we are killed, but only /proc can name it later. */
    if (faccessat(AT_FDCWD, "/proc/self/fd", X_OK, AT_EACCESS) == 0) {
        char *folder = destination_folder(path);
        file->descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
        free(folder);
    }
    if (file->descriptor >= 0)
        return true;
    char *temporary = temporary_path_beside(path);
    file->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->descriptor >= 0)
        file->temporary_path = temporary;
    else
        free(temporary);
    return file->descriptor >= 0;
}

static bool link_nameless(const struct atomic_file *file, const char *path)
{
    char source[40];
    snprintf(source, sizeof source, "/proc/self/fd/%d", file->descriptor);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool publish_named(const struct atomic_file *file, const char *path, bool replace)
{
    /* Network file systems report a full disk only when a descriptor is closed. */
    int copy = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) != 0)
        return false;
    if (replace)
        return rename(file->temporary_path, path) == 0;
    /* FAT has no links, and NFS no exclusive rename. */
    return syscall(SYS_renameat2, AT_FDCWD, file->temporary_path, AT_FDCWD, path,
                   RENAME_NOREPLACE) == 0 ||
           (errno != EEXIST && link(file->temporary_path, path) == 0);
}

bool atomic_file_publish(struct atomic_file *file, const char *path, bool replace)
{
    if (file->temporary_path)
        return publish_named(file, path, replace);
    if (link_nameless(file, path))
        return true;
    if (errno != EEXIST || !replace)
        return false;
    file->temporary_path = temporary_path_beside(path);
    return link_nameless(file, file->temporary_path) && publish_named(file, path, replace);
}

void atomic_file_close(struct atomic_file *file)
{
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    file->temporary_path = NULL;
    file_close(&file->descriptor);
}
