#include "process/roots.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct root {
    struct roots *owner;
    uint64_t identity;
    int descriptor;
    size_t users;
};

/* The same directory in another mount namespace is another root. 0 if we may not look. */
static uint64_t identity_of(uint32_t tid)
{
    char path[64];
    struct stat directory, namespace;
    snprintf(path, sizeof path, "/proc/%u/root", tid);
    if (stat(path, &directory) != 0)
        return 0;
    snprintf(path, sizeof path, "/proc/%u/ns/mnt", tid);
    if (stat(path, &namespace) != 0)
        return 0;
    return hash_pair(hash_pair(directory.st_dev, directory.st_ino), namespace.st_ino) | 1;
}

static struct root *open_root(struct roots *roots, uint32_t tid, uint64_t identity)
{
    int descriptor = file_open(O_PATH | O_DIRECTORY, "/proc/%u/root", tid);
    if (descriptor < 0)
        return NULL;
    struct root *root = xmalloc(sizeof *root);
    *root = (struct root){roots, identity, descriptor};
    registry_put(&roots->by_identity, identity, root);
    return root;
}

void roots_update(struct roots *roots, struct root **root, uint32_t tid)
{
    if (!roots->own_identity)
        roots->own_identity = identity_of((uint32_t)getpid());
    uint64_t identity = identity_of(tid);
    struct root *found = registry_get(&roots->by_identity, identity);
    if (!found && identity != 0 && identity != roots->own_identity)
        found = open_root(roots, tid, identity);
    if (!found && (identity == 0 || identity != roots->own_identity))
        return;
    root_hold(found);
    root_release(*root);
    *root = found;
}

struct root *root_hold(struct root *root)
{
    if (root)
        root->users++;
    return root;
}

void root_release(struct root *root)
{
    if (!root || --root->users > 0)
        return;
    registry_remove(&root->owner->by_identity, root->identity, root);
    file_close(&root->descriptor);
    free(root);
}

int root_descriptor(const struct root *root)
{
    return root ? root->descriptor : FILE_OWN_ROOT;
}
