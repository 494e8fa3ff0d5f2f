#include "process/roots.h"

#include "base/file.h"
#include "os/proc.h"

#include <unistd.h>

struct root {
    struct roots *owner;
    uint64_t identity;
    int descriptor;
    size_t users;
};

static struct root *open_root(struct roots *roots, pid_t task, uint64_t identity)
{
    int descriptor = proc_open_root(task);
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
        roots->own_identity = proc_root_identity(getpid());
    uint64_t identity = proc_root_identity((pid_t)tid);
    struct root *found = registry_get(&roots->by_identity, identity);
    if (!found && identity != 0 && identity != roots->own_identity)
        found = open_root(roots, (pid_t)tid, identity);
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
