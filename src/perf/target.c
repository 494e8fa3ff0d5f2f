#include "perf/target.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/users.h"
#include "process/target_symbol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KERNEL_NAME_LENGTH = 15, /* longer process names are cut here */
};

/* 0, or the errno with which exec would fail. */
static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == EACCES ? EACCES : ENOENT;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

char *target_find_program(const char *name)
{
    if (strchr(name, '/'))
        return check_program(name) == 0 ? xstrdup(name) : NULL;
    const char *folders = getenv("PATH");
    if (!folders)
        folders = "/bin:/usr/bin";
    for (;; folders++) {
        int length = (int)strcspn(folders, ":");
        char *path = xasprintf("%.*s%s%s", length, folders, length > 0 ? "/" : "", name);
        if (check_program(path) == 0)
            return path;
        free(path);
        folders += length;
        if (*folders == '\0')
            return NULL;
    }
}

int target_check_command(const char *name)
{
    if (strchr(name, '/'))
        return check_program(name);
    char *path = target_find_program(name);
    int refusal = path ? 0 : ENOENT;
    free(path);
    return refusal;
}

static void add_root(struct target *target, pid_t pid)
{
    if (map_get(&target->processes, (uint64_t)pid, 0))
        return;
    map_put(&target->processes, (uint64_t)pid, 0, 1);
    VEC_PUSH(&target->roots.ids, pid);
}

static void name_after_roots(struct target *target)
{
    struct proc_stat stat = {0};
    proc_read_stat(target->roots.ids.items[0], 0, &stat);
    size_t others = target->roots.ids.count - 1;
    if (others > 0)
        snprintf(target->name, sizeof target->name, "%s+%zu", stat.name, others);
    else
        snprintf(target->name, sizeof target->name, "%s", stat.name);
}

static bool has_name(pid_t pid, const char *name)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, 0, &stat))
        return false;
    if (text_equal(stat.name, name))
        return true;
    char program[PATH_MAX];
    if (proc_read_task_file(pid, 0, "cmdline", program, sizeof program) &&
        (text_equal(program, name) || text_equal(text_base_name(program), name)))
        return true;
    return strlen(stat.name) == KERNEL_NAME_LENGTH && text_starts_with(name, stat.name) &&
           !text_starts_with(text_base_name(program), stat.name);
}

static bool is_own(pid_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && status.real_user == getuid();
}

/* Every process of that name. Without privileges, our own are preferred, as only they can work. */
static bool add_named(struct target *target, const char *name, pid_t command, struct error *error)
{
    struct pid_list pids = {0};
    proc_list_processes(&pids);
    size_t matches = 0;
    bool any_own = false;
    VEC_EACH (pid, &pids.ids) {
        if (*pid != getpid() && *pid != command && has_name(*pid, name) && proc_live_thread(*pid)) {
            any_own |= is_own(*pid);
            pids.ids.items[matches++] = *pid;
        }
    }
    bool only_own = any_own && !machine_inspect().privileged;
    for (size_t i = 0; i < matches; i++) {
        if (!only_own || is_own(pids.ids.items[i]))
            add_root(target, pids.ids.items[i]);
    }
    VEC_FREE(&pids.ids);
    return matches > 0 ||
           FAIL(error,
                "no such process: none is named %s; check the name with ps, or run stacktop "
                "alone to pick one",
                name);
}

static bool find_task(uint64_t number, struct proc_status *status)
{
    return number > 0 && number <= INT_MAX && proc_read_status((pid_t)number, status);
}

static bool add_process(struct target *target, const char *word, pid_t command, struct error *error)
{
    uint64_t number;
    if (!text_to_u64(word, &number))
        return add_named(target, word, command, error);
    struct proc_status status;
    if (!find_task(number, &status))
        return FAIL(error,
                    "no such process: %s; check the pid with ps, or run stacktop alone to "
                    "pick one",
                    word);
    if (!proc_live_thread(status.process))
        return FAIL(error, "process %s has exited; choose a running one", word);
    add_root(target, status.process);
    return true;
}

static bool add_thread(struct target *target, const char *word, struct error *error)
{
    uint64_t number;
    if (!text_to_u64(word, &number))
        return FAIL_USAGE(error, "%s is no thread id; -t takes numbers, as `ps -T` shows", word);
    struct proc_status status;
    if (!find_task(number, &status) || !proc_thread_is_alive(status.process, (pid_t)number))
        return FAIL(error, "no such thread: %s; `ps -T -p PID` lists a process's threads", word);
    add_root(target, status.process);
    if (!target_has_thread(target, status.process, (pid_t)number))
        VEC_PUSH(&target->chosen.threads, (struct target_thread){status.process, (pid_t)number});
    return true;
}

static bool resolve_list(struct target *target, const char *list, pid_t command,
                         struct error *error)
{
    char *words = xstrdup(list);
    char *rest = NULL;
    bool found = true;
    for (char *word = strtok_r(words, ",", &rest); word && found; word = strtok_r(NULL, ",", &rest))
        found = target->kind == TARGET_THREADS ? add_thread(target, word, error)
                                               : add_process(target, word, command, error);
    free(words);
    if (!found)
        return false;
    if (target->roots.ids.count == 0)
        return FAIL_USAGE(error, "the list of targets is empty; give a pid, as in -p 1234");
    name_after_roots(target);
    return true;
}

/* Of a process that we may not watch, the program cannot be read either. */
static bool run_same_program(pid_t first, pid_t second)
{
    char one[PATH_MAX];
    char other[PATH_MAX];
    return proc_read_link(proc_live_thread(first), "exe", one, sizeof one) &&
           proc_read_link(proc_live_thread(second), "exe", other, sizeof other) &&
           text_equal(one, other);
}

/* A service that forks its workers ahead is one target. It still ends when its roots do. */
static void add_workers(struct target *target, pid_t command)
{
    struct pid_list pids = {0};
    struct pid_list parents = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids.ids) {
        struct proc_stat stat;
        bool is_other = *pid != getpid() && *pid != command && proc_read_stat(*pid, 0, &stat);
        VEC_PUSH(&parents.ids, is_other ? stat.parent : 0);
    }
    for (size_t known = 0; known < target->processes.count;) {
        known = target->processes.count;
        for (size_t i = 0; i < parents.ids.count; i++) {
            pid_t *parent = &parents.ids.items[i];
            if (*parent == 0 || !target_has_thread(target, *parent, *parent))
                continue;
            if (run_same_program(pids.ids.items[i], *parent))
                target_add_process(target, pids.ids.items[i]);
            *parent = 0;
        }
    }
    VEC_FREE(&pids.ids);
    VEC_FREE(&parents.ids);
}

static bool resolve_user(struct target *target, const char *name, pid_t command,
                         struct error *error)
{
    uid_t user;
    if (!user_find(name, &user))
        return FAIL(error, "no such user: %s; give a login name or a numeric id", name);
    struct pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids.ids) {
        struct proc_status status;
        if (*pid != getpid() && *pid != command && proc_read_status(*pid, &status) &&
            status.effective_user == user)
            add_root(target, *pid);
    }
    VEC_FREE(&pids.ids);
    target->skips_refusals = true;
    snprintf(target->name, sizeof target->name, "user-%s", name);
    return target->roots.ids.count > 0 ||
           FAIL(error, "user %s has no processes; start one first", name);
}

static bool resolve_cgroup(struct target *target, const char *name, struct error *error)
{
    target->cgroup_path = cgroup_find(name);
    if (!target->cgroup_path)
        return FAIL(error,
                    "no such cgroup: %s; give its directory, or its path as in "
                    "/proc/PID/cgroup",
                    name);
    target->cgroup = open(target->cgroup_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->cgroup < 0)
        return FAIL(error, "cannot open the cgroup %s: %s; use sudo", name, strerror(errno));
    const char *last = text_base_name(name);
    snprintf(target->name, sizeof target->name, "%s", *last ? last : "cgroup");
    return true;
}

static bool resolve_cpus(struct target *target, const char *list, struct error *error)
{
    if (!list) {
        machine_online_cpus(&target->cpus);
        return true;
    }
    if (!cpu_list_parse(list, &target->cpus))
        return FAIL_USAGE(error, "%s is no list of CPUs; write it like 0,2-3", list);
    struct cpu_list online = {0};
    machine_online_cpus(&online);
    bool valid = true;
    VEC_EACH (cpu, &target->cpus.numbers) {
        if (valid && !cpu_list_has(&online, *cpu))
            valid = FAIL(error, "CPU %d is not online; choose among those that lscpu lists", *cpu);
    }
    target->has_cpu_filter = target->cpus.numbers.count < online.numbers.count;
    VEC_FREE(&online.numbers);
    return valid;
}

bool target_spec_attaches(const struct target_spec *spec)
{
    return spec->processes || spec->threads || spec->user || spec->cpus || spec->cgroup ||
           spec->all_cpus;
}

static bool resolve_tasks(struct target *target, const struct target_spec *spec, pid_t command,
                          struct error *error)
{
    if (spec->threads) {
        target->kind = TARGET_THREADS;
        return resolve_list(target, spec->threads, command, error);
    }
    target->kind = TARGET_PROCESSES;
    target->is_alone = spec->no_workers;
    if (spec->processes) {
        bool is_found = resolve_list(target, spec->processes, command, error);
        if (is_found && !target->is_alone)
            add_workers(target, command);
        return is_found;
    }
    if (spec->user)
        return resolve_user(target, spec->user, command, error);
    if (spec->cgroup) {
        target->kind = TARGET_CGROUP;
        return resolve_cgroup(target, spec->cgroup, error);
    }
    if (spec->cpus || spec->all_cpus) {
        target->kind = TARGET_CPUS;
        snprintf(target->name, sizeof target->name, "%s%s", spec->cpus ? "cpu" : "system",
                 spec->cpus ? spec->cpus : "");
        return true;
    }
    if (!command)
        return FAIL_USAGE(error, "there is no target; give -p PID, -a or -- COMMAND");
    target->kind = TARGET_COMMAND;
    add_root(target, command);
    snprintf(target->name, sizeof target->name, "%s", text_base_name(spec->command[0]));
    return true;
}

bool target_resolve(struct target *target, const struct target_spec *spec, pid_t command,
                    struct error *error)
{
    *target = (struct target){
        .cgroup = -1, .exit_descriptor = -1, .resolved = clock_read(CLOCK_BOOTTIME)};
    return resolve_cpus(target, spec->cpus, error) && resolve_tasks(target, spec, command, error);
}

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
    if (target->kind != TARGET_PROCESSES || target->skips_refusals || target->is_alone)
        return NULL;
    VEC_EACH (root, &target->roots.ids)
        if (has_child_left_out(target, *root))
            return xasprintf("process %d has children that run other programs, which are not "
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
