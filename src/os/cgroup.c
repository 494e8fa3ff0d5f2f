#include "os/cgroup.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <mntent.h>
#include <unistd.h>

static bool is_cgroup(const char *directory)
{
    char *path = xasprintf("%s/cgroup.procs", directory);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* The perf_event controller is in the unified hierarchy, unless an older one has taken it. */
static char *find_hierarchy(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *found = NULL;
    struct mntent entry;
    char strings[4096];
    while (getmntent_r(mounts, &entry, strings, sizeof strings)) {
        bool is_old = text_equal(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event");
        if (is_old || (!found && text_equal(entry.mnt_type, "cgroup2"))) {
            free(found);
            found = xstrdup(entry.mnt_dir);
        }
    }
    endmntent(mounts);
    return found;
}

char *cgroup_find(const char *name)
{
    if (is_cgroup(name))
        return xstrdup(name);
    char *hierarchy = find_hierarchy();
    if (!hierarchy)
        return NULL;
    char *directory = xasprintf("%s/%s", hierarchy, name);
    free(hierarchy);
    if (is_cgroup(directory))
        return directory;
    free(directory);
    return NULL;
}

static void add_members(const char *directory, struct pid_list *list)
{
    struct buffer text = {0};
    file_read(&text, "%s/cgroup.procs", directory);
    for (char *at = buffer_text(&text), *end;; at = end) {
        long pid = strtol(at, &end, 10);
        if (end == at)
            break;
        if (pid > 0) /* 0 stands for a process outside our pid namespace */
            VEC_PUSH(&list->ids, (pid_t)pid);
    }
    buffer_free(&text);
}

void cgroup_list_processes(const char *directory, struct pid_list *list)
{
    list->ids.count = 0;
    VEC(char *) pending = {0};
    VEC_PUSH(&pending, xstrdup(directory));
    while (pending.count > 0) {
        char *path = pending.items[--pending.count];
        add_members(path, list);
        DIR *folder = opendir(path);
        for (const struct dirent *entry; folder && (entry = readdir(folder));) {
            if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") &&
                !text_equal(entry->d_name, ".."))
                VEC_PUSH(&pending, xasprintf("%s/%s", path, entry->d_name));
        }
        if (folder)
            closedir(folder);
        free(path);
    }
    VEC_FREE(&pending);
}
