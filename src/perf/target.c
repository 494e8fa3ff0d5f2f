/* Following a target's processes and threads as they come and go. */
#include "perf/target.h"

#include "base/file.h"
#include "os/cgroup.h"
#include "process/target_symbol.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

bool target_is_per_thread(const struct target *target)
{
    return target->kind != TARGET_CPUS && target->kind != TARGET_CGROUP;
}

bool target_inherits(const struct target *target)
{
    return target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESSES;
}

static int ascending(const void *first, const void *second)
{
    return COMPARE(*(const pid_t *)first, *(const pid_t *)second);
}

static bool exists(pid_t pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

/* Also forgets those that have gone, before their numbers are given out again. */
static void list_followed(struct target *target, struct pid_list *list)
{
    list->ids.count = 0;
    for (size_t i = 0; i < target->processes.capacity; i++) {
        if (target->processes.entries[i].value)
            VEC_PUSH(&list->ids, (pid_t)target->processes.entries[i].key);
    }
    size_t kept = 0;
    VEC_EACH (pid, &list->ids) {
        if (exists(*pid))
            list->ids.items[kept++] = *pid;
        else
            map_remove(&target->processes, (uint64_t)*pid, 0);
    }
    list->ids.count = kept;
    VEC_SORT(&list->ids, ascending);
}

void target_list_processes(struct target *target, struct pid_list *list)
{
    if (target->kind == TARGET_CPUS)
        proc_list_processes(list);
    else if (target->kind == TARGET_CGROUP)
        cgroup_list_processes(target->cgroup_path, list);
    else
        list_followed(target, list);
}

void target_images_add_all(struct target_images *images, struct target *target)
{
    struct pid_list processes = {0};
    target_list_processes(target, &processes);
    VEC_EACH (pid, &processes.ids)
        if (*pid != getpid())
            target_images_add_process(images, *pid);
    VEC_FREE(&processes.ids);
}

void target_list_threads(struct target *target, struct thread_list *list)
{
    list->threads.count = 0;
    if (target->kind == TARGET_THREADS) {
        VEC_EACH (thread, &target->chosen.threads)
            VEC_PUSH(&list->threads, *thread);
        return;
    }
    struct pid_list pids = {0};
    struct pid_list tids = {0};
    target_list_processes(target, &pids);
    VEC_EACH (pid, &pids.ids) {
        proc_list_threads(*pid, &tids);
        VEC_EACH (tid, &tids.ids)
            VEC_PUSH(&list->threads, (struct target_thread){*pid, *tid});
    }
    VEC_FREE(&pids.ids);
    VEC_FREE(&tids.ids);
}

void target_add_process(struct target *target, pid_t pid)
{
    if (target_inherits(target) && pid > 0)
        map_put(&target->processes, (uint64_t)pid, 0, 1);
}

bool target_has_thread(const struct target *target, pid_t pid, pid_t tid)
{
    if (target->kind != TARGET_THREADS)
        return map_get(&target->processes, (uint64_t)pid, 0) != 0;
    VEC_EACH (thread, &target->chosen.threads) {
        if (thread->tid == tid)
            return true;
    }
    return false;
}

void target_find_children(struct target *target)
{
    if (!target_inherits(target))
        return;
    uint64_t tick = proc_clock_tick();
    struct pid_list pids = {0};
    proc_list_processes(&pids);
    /* Parents mostly come before their children; the next search finds the rest. */
    VEC_EACH (pid, &pids.ids) {
        struct proc_stat stat;
        if (!target_has_thread(target, *pid, *pid) && proc_read_stat(*pid, 0, &stat) &&
            stat.started + tick > target->resolved &&
            target_has_thread(target, stat.parent, stat.parent))
            target_add_process(target, *pid);
    }
    VEC_FREE(&pids.ids);
}

static bool has_child_left_out(const struct target *target, pid_t root)
{
    struct pid_list children = {0};
    proc_list_children(root, &children);
    bool found = false;
    VEC_EACH (child, &children.ids)
        found = found || (*child != getpid() && !target_has_thread(target, *child, *child) &&
                          proc_live_thread(*child));
    VEC_FREE(&children.ids);
    return found;
}

char *target_describe_left_out(const struct target *target)
{
    if (target->kind != TARGET_PROCESSES || target->skips_refusals)
        return NULL;
    VEC_EACH (root, &target->roots.ids)
        if (has_child_left_out(target, *root))
            return xasprintf("process %d has children from before the attach, which are not "
                             "watched; add them with -p %d,$(pgrep -d, -P %d)",
                             *root, *root, *root);
    return NULL;
}

static bool root_is_gone(const struct target *target, pid_t root)
{
    if (target->exit_descriptor >= 0)
        return poll(&(struct pollfd){.fd = target->exit_descriptor, .events = POLLIN}, 1, 0) > 0;
    /* Having no descriptor to look with is not the end of the target. */
    errno = 0;
    return !proc_live_thread(root) && errno != EMFILE && errno != ENFILE;
}

static bool roots_are_gone(struct target *target)
{
    for (; target->roots.ids.count > 0; target->roots.ids.count--) {
        pid_t root = VEC_LAST(&target->roots.ids);
        if (!root_is_gone(target, root)) {
            if (target->exit_descriptor < 0)
                target->exit_descriptor = proc_open_exit_descriptor(root);
            return false;
        }
        file_close(&target->exit_descriptor);
    }
    return true;
}

static bool chosen_are_gone(struct target *target)
{
    for (; target->chosen_gone < target->chosen.threads.count; target->chosen_gone++) {
        struct target_thread thread = target->chosen.threads.items[target->chosen_gone];
        if (proc_thread_is_alive(thread.pid, thread.tid) || errno == EMFILE)
            return false;
    }
    return true;
}

bool target_is_gone(struct target *target)
{
    errno = 0;
    if (target->kind == TARGET_CPUS)
        return false;
    if (target->kind == TARGET_CGROUP)
        return access(target->cgroup_path, F_OK) != 0 && errno == ENOENT;
    return target->kind == TARGET_THREADS ? chosen_are_gone(target) : roots_are_gone(target);
}

bool target_may_skip(const struct target *target, int number)
{
    return number == ESRCH || (target->skips_refusals && perf_is_forbidden(number));
}

void target_free(struct target *target)
{
    VEC_FREE(&target->cpus.numbers);
    VEC_FREE(&target->roots.ids);
    VEC_FREE(&target->chosen.threads);
    map_free(&target->processes);
    /* A zeroed target holds no descriptors. */
    if (target->resolved) {
        file_close(&target->cgroup);
        file_close(&target->exit_descriptor);
    }
    free(target->cgroup_path);
    *target = (struct target){0};
}
