/* From the words on the command line to a target. */
#include "perf/target.h"

#include "base/clock.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/users.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    KERNEL_NAME_LENGTH = 15 /* longer process names are cut here */
};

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
    if (spec->processes)
        return resolve_list(target, spec->processes, command, error);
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
