#include "format/io/rotation.h"

#include "base/alloc.h"
#include "base/text.h"
#include "format/io/destination.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool rotation_keep_old(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || destination_fail(path, errno, error);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return unlink(path) == 0 || destination_fail(path, errno, error);
    char *old = xasprintf("%s" ROTATION_OLD, path);
    /* Between two links to one file, rename() does nothing. */
    bool kept = (rename(path, old) == 0 && (unlink(path) == 0 || errno == ENOENT)) ||
                FAIL(error, "cannot keep the earlier recording as %s: %s; choose another name", old,
                     strerror(errno));
    free(old);
    return kept;
}

bool rotation_begin(struct rotation *rotation, const char *path)
{
    *rotation = (struct rotation){.path = path};
    if (!destination_holds_data(path) || lstat(path, &rotation->earlier) != 0)
        return false;
    rotation->old = xasprintf("%s" ROTATION_OLD, path);
    if (!destination_holds_data(rotation->old))
        return true;
    const char *name = text_base_name(path);
    rotation->spare = xasprintf("%.*s.%s.older", (int)(name - path), path, name);
    unlink(rotation->spare); /* of a run that was killed */
    /* FAT has no links. */
    if (link(rotation->old, rotation->spare) != 0 && rename(rotation->old, rotation->spare) != 0) {
        free(rotation->spare);
        rotation->spare = NULL;
    }
    return true;
}

static bool is_earlier(const struct rotation *rotation, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_dev == rotation->earlier.st_dev &&
           status.st_ino == rotation->earlier.st_ino;
}

bool rotation_undo(struct rotation *rotation, const char *aside)
{
    if (is_earlier(rotation, rotation->path))
        return true;
    if (!is_earlier(rotation, rotation->old) || (aside && rename(rotation->path, aside) != 0))
        return false;
    return rename(rotation->old, rotation->path) == 0;
}

void rotation_end(struct rotation *rotation)
{
    if (rotation->spare && access(rotation->old, F_OK) != 0)
        rename(rotation->spare, rotation->old);
    else if (rotation->spare)
        unlink(rotation->spare);
    free(rotation->spare);
    free(rotation->old);
    *rotation = (struct rotation){0};
}
