#include "sampler/launch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/portable.h"
#include "perf/counter_set.h"
#include "process/target_symbol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOADING_PATIENCE (20 * SECOND)
/* The dynamic loader calls this for debuggers: before it maps the libraries, and after. */
#define LOADER_HOOK "_dl_debug_state"

enum {
    STATUS_NOT_RUN = 127,
    STATUS_SIGNALLED = 128,
    GRACE_MILLISECONDS = 1000, /* for a command that never got going */
    POLL_MILLISECONDS = 10,
};

static const char *cure_for_not_found(const char *name)
{
    if (strchr(name, ' ') && access(name, F_OK) != 0)
        return "give its words apart, or run a shell's line with sh -c";
    if (!strchr(name, '/') && access(name, X_OK) == 0)
        return "put ./ before a program in this folder";
    return "check its name, PATH and its #! line";
}

static bool explain(const char *name, int number, struct error *error)
{
    if (number == ENOENT)
        error_set(error, ERROR_NOT_FOUND, "%s: command not found; %s", name,
                  cure_for_not_found(name));
    else
        error_set(error, ERROR_FAILURE, "cannot run %s: %s; check that it is an executable program",
                  name, strerror(number));
    return false;
}

/* An ignored SIGHUP stays so, or nohup would protect us and not the command. */
static void restore_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (signal(number, SIG_DFL) == SIG_IGN && number == SIGHUP)
            signal(number, SIG_IGN);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void run_child(const struct target_spec *spec, const struct relay *relay,
                                int channel)
{
    if (spec->command_output)
        setsid();
    restore_signals();
    const int streams[] = {spec->command_input, spec->command_output, spec->command_errors};
    for (int stream = 0; stream < (int)COUNT_OF(streams); stream++) {
        if (streams[stream])
            dup2(streams[stream], stream);
    }
    for (int i = 0; i < (int)COUNT_OF(relay->streams); i++) {
        if (relay->streams[i] >= 0)
            dup2(relay->streams[i], STDOUT_FILENO + i);
    }
    /* The channel closes without a byte if the profiler gave up or died. */
    char go;
    if (read(channel, &go, 1) == 1) {
        execvpe(spec->command[0], spec->command, spec->environment ? spec->environment : environ);
        int number = errno;
        send(channel, &number, sizeof number, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_RUN);
}

/* If SIGCHLD is ignored, as we may have inherited, the kernel discards the command's status. */
static void keep_child_status(void)
{
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
}

static pid_t fork_child(const struct target_spec *spec, const struct relay *relay,
                        const int channel[2])
{
    /* No handler of ours may run in the child. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(channel[0]);
        run_child(spec, relay, channel[1]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

bool launch_hold(struct launch *launch, const struct target_spec *spec, struct error *error)
{
    const char *name = spec->command[0];
    *launch = (struct launch){.name = name,
                              .exit_descriptor = -1,
                              .channel = -1,
                              .relay = {{-1, -1}, -1},
                              .own_group = spec->command_output != 0};
    int refusal = target_check_command(name);
    if (refusal != 0)
        return explain(name, refusal, error);
    keep_child_status();
    launch->relay = relay_start(spec->command_output ? spec->command_output : STDOUT_FILENO,
                                spec->command_errors ? spec->command_errors : STDERR_FILENO);
    int channel[2] = {-1, -1};
    bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0;
    pid_t pid = connected ? fork_child(spec, &launch->relay, channel) : -1;
    for (size_t i = 0; i < COUNT_OF(launch->relay.streams); i++)
        file_close(&launch->relay.streams[i]);
    file_close(&channel[1]);
    if (pid < 0) {
        file_close(&channel[0]);
        file_close(&launch->relay.orders);
        return FAIL(error, "cannot start %s: %s; check `ulimit -u` and `ulimit -n`", name,
                    strerror(errno));
    }
    launch->pid = pid;
    launch->channel = channel[0];
    launch->exit_descriptor = proc_open_exit_descriptor(pid);
    struct proc_stat stat;
    if (!launch->own_group && proc_read_stat(pid, 0, &stat)) {
        launch->started = stat.started;
        launch->witness = witness_start();
    }
    return true;
}

bool launch_release(struct launch *launch, struct error *error)
{
    int number = 0;
    ssize_t got = 0;
    if (send(launch->channel, "", 1, MSG_NOSIGNAL) == 1)
        got = TEMP_FAILURE_RETRY(read(launch->channel, &number, sizeof number));
    file_close(&launch->channel);
    return got != sizeof number || explain(launch->name, number, error);
}

bool launch_is_over(const struct launch *launch)
{
    siginfo_t info = {0};
    return launch->has_ended ||
           waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

void launch_reap(struct launch *launch)
{
    if (launch->has_ended)
        return;
    int status = 0;
    struct rusage used = {0};
    TEMP_FAILURE_RETRY(wait4(launch->pid, &status, 0, &used));
    launch->has_ended = true;
    launch->status =
        WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    launch->times = (struct cpu_times){nanoseconds(used.ru_utime), nanoseconds(used.ru_stime)};
    relay_flush(&launch->relay);
}

void launch_signal(const struct launch *launch, int signal_number)
{
    if (launch->pid <= 0)
        return;
    /* A group's number is not used again while anything is in it. */
    bool reached_group = launch->own_group && kill(-launch->pid, signal_number) == 0;
    if (!reached_group && !launch->has_ended)
        kill(launch->pid, signal_number);
}

/* One that has left the group is a daemon, or a job that its parent controls. */
static bool lives_in_group(pid_t pid, pid_t group)
{
    return getpgid(pid) == group && proc_live_thread(pid) > 0;
}

static void find_heirs(struct launch *launch)
{
    struct pid_list *heirs = &launch->heirs;
    for (size_t next = 0; !launch->own_group && next <= heirs->ids.count; next++) {
        struct pid_list children = {0};
        proc_list_children(next == 0 ? launch->pid : heirs->ids.items[next - 1], &children);
        VEC_EACH (child, &children.ids)
            VEC_PUSH(&heirs->ids, *child);
        VEC_FREE(&children.ids);
    }
}

static void signal_heirs(struct launch *launch, int signal_number)
{
    VEC_EACH (heir, &launch->heirs.ids) {
        if (lives_in_group(*heir, getpgrp()))
            kill(*heir, signal_number);
    }
    launch->heirs_were_asked = true;
}

/* Whether a process was born in our group after the command, and has lost its parent. */
static bool is_orphan(const struct launch *launch, pid_t pid)
{
    struct proc_stat stat;
    if (!lives_in_group(pid, getpgrp()) || !proc_read_stat(pid, 0, &stat))
        return false;
    bool is_younger =
        stat.started > launch->started || (stat.started == launch->started && pid > launch->pid);
    return is_younger && (stat.parent == 1 || getsid(stat.parent) != getsid(0));
}

/* A SIGTERM for the group ends a shell before its children can be listed, and asks them too. */
static void adopt_orphans(struct launch *launch)
{
    struct pid_list processes = {0};
    proc_list_processes(&processes);
    VEC_EACH (pid, &processes.ids) {
        if (is_orphan(launch, *pid))
            VEC_PUSH(&launch->heirs.ids, *pid);
    }
    VEC_FREE(&processes.ids);
    launch->heirs_were_asked = true;
}

static void ask(struct launch *launch, int signal_number)
{
    launch->was_asked = true;
    find_heirs(launch);
    launch_signal(launch, signal_number);
    launch_signal(launch, SIGCONT);
}

void launch_ask_to_end(struct launch *launch)
{
    if (launch->pid <= 0 || launch->was_asked || launch_is_over(launch))
        return;
    launch->ended_by_us = true;
    ask(launch, SIGTERM);
}

void launch_pass_on(struct launch *launch, int signal_number, bool from_terminal)
{
    launch->user_asked = true;
    if (launch->pid <= 0 || launch->was_asked)
        return;
    /* SIGHUP would kill most programs outright, and make a server reload. */
    if (signal_number == SIGHUP) {
        ask(launch, SIGTERM);
    } else if (getpgid(launch->pid) == getpgrp() &&
               (from_terminal || witness_await(&launch->witness, signal_number))) {
        /* Many servers take a second signal as an order to abort. */
        launch->was_asked = true;
        if (!from_terminal)
            find_heirs(launch);
        launch_signal(launch, SIGCONT);
    } else {
        ask(launch, signal_number);
    }
}

void launch_kill(struct launch *launch)
{
    if (!launch_survivor(launch))
        return;
    launch->was_asked = launch->was_killed = launch->ended_by_us = true;
    launch_signal(launch, SIGKILL);
    signal_heirs(launch, SIGKILL);
}

static pid_t first_in_group(const struct pid_list *processes, pid_t group)
{
    VEC_EACH (pid, &processes->ids) {
        if (lives_in_group(*pid, group))
            return *pid;
    }
    return 0;
}

pid_t launch_survivor(struct launch *launch)
{
    if (launch->pid <= 0 || !launch_is_over(launch))
        return launch->pid;
    if (!launch->heirs_were_asked && witness_saw(&launch->witness, SIGTERM))
        adopt_orphans(launch);
    if (!launch->heirs_were_asked)
        signal_heirs(launch, SIGTERM);
    if (!launch->own_group || !launch->was_asked)
        return first_in_group(&launch->heirs, getpgrp());
    /* kill() with signal 0 would count zombies, such as the group's leader. */
    struct pid_list processes = {0};
    proc_list_processes(&processes);
    pid_t survivor = first_in_group(&processes, launch->pid);
    VEC_FREE(&processes.ids);
    return survivor;
}

static void await_briefly(const struct launch *launch)
{
    uint64_t deadline = clock_now() + GRACE_MILLISECONDS * MILLISECOND;
    while (!launch_is_over(launch) && clock_now() < deadline)
        poll(&(struct pollfd){.fd = launch->exit_descriptor, .events = POLLIN}, 1,
             POLL_MILLISECONDS);
}

int launch_close(struct launch *launch)
{
    if (launch->pid <= 0)
        return 0;
    launch_ask_to_end(launch);
    if (!launch->was_left)
        await_briefly(launch);
    if (launch_is_over(launch))
        launch_reap(launch);
    relay_close(&launch->relay);
    witness_close(&launch->witness);
    VEC_FREE(&launch->heirs.ids);
    file_close(&launch->channel);
    file_close(&launch->exit_descriptor);
    launch->pid = 0;
    return launch->ended_by_us ? 0 : launch->status;
}

/* Opens an event that has the kernel send the command SIGSTOP when it overflows, or gives -1. */
static int open_stopper(pid_t pid, struct perf_event_attr *attr)
{
    attr->size = sizeof *attr;
    attr->exclude_kernel = attr->exclude_hv = true;
    int event = perf_open(attr, (struct perf_place){.task = pid, .cpu = PERF_ANY}, -1);
    if (event >= 0 && (fcntl(event, F_SETOWN, pid) != 0 || fcntl(event, F_SETSIG, SIGSTOP) != 0 ||
                       fcntl(event, F_SETFL, O_ASYNC) != 0))
        file_close(&event);
    return event;
}

static void stop_at(pid_t pid, uint64_t address, uint64_t visit, struct descriptor_list *stoppers)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .bp_type = HW_BREAKPOINT_X,
                                   .bp_addr = address,
                                   .bp_len = EVENT_INSTRUCTION_LENGTH,
                                   .sample_period = visit};
    int event = open_stopper(pid, &attr);
    if (event >= 0)
        VEC_PUSH(&stoppers->descriptors, event);
}

static bool await_stop(const struct launch *launch, struct error *error)
{
    const struct timespec pause = {.tv_nsec = 200 * MICROSECOND};
    for (uint64_t deadline = clock_now() + LOADING_PATIENCE; clock_now() < deadline;) {
        siginfo_t child = {0};
        if (waitid(P_PID, (id_t)launch->pid, &child, WSTOPPED | WEXITED | WNOHANG | WNOWAIT) != 0 ||
            (child.si_pid != 0 && child.si_code != CLD_STOPPED))
            return FAIL(error,
                        "%s ended before its symbols could be looked up; check that it starts by "
                        "itself and is not set-user-ID",
                        launch->name);
        if (child.si_pid != 0)
            return true;
        nanosleep(&pause, NULL);
    }
    return FAIL(error, "%s did not stop after loading; start it first, and attach with -p",
                launch->name);
}

/* Its very first instruction faults, since nothing of a new program is paged in. */
static bool run_to_exec(struct launch *launch, struct error *error)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                   .sample_period = 1,
                                   .disabled = true,
                                   .enable_on_exec = true};
    int event = open_stopper(launch->pid, &attr);
    if (event < 0)
        return perf_explain(errno, &attr, (struct perf_place){.task = launch->pid, .cpu = PERF_ANY},
                            "page-faults", error);
    bool stopped = launch_release(launch, error) && await_stop(launch, error);
    file_close(&event);
    return stopped;
}

/* Stops where the loader has finished or, with a loader that does not say, at the entry point. */
static void stop_after_loading(pid_t pid, struct descriptor_list *stoppers)
{
    struct target_images images = {0};
    symbol_matches hooks = {0};
    target_images_add_process(&images, pid);
    VEC_EACH (each, &images.each) {
        struct target_image *image = *each;
        if (image->is_program && image->file->has_interpreter)
            stop_at(pid, image->bias + image->file->entry, 1, stoppers);
        if (image->is_program || hooks.count > 0)
            continue;
        symbol_table_find(module_symbols(image->module), LOADER_HOOK, SYMBOL_FUNCTION, &hooks);
        if (hooks.count > 0)
            stop_at(pid, image->bias + hooks.items[0]->address, 2, stoppers);
    }
    VEC_FREE(&hooks);
    target_images_free(&images);
}

bool launch_load(struct launch *launch, struct error *error)
{
    if (!run_to_exec(launch, error))
        return false;
    struct descriptor_list stoppers = {0};
    stop_after_loading(launch->pid, &stoppers);
    /* A static program is complete already; without breakpoints, the program alone must do. */
    bool stopped = stoppers.descriptors.count == 0 ||
                   (kill(launch->pid, SIGCONT) == 0 && await_stop(launch, error));
    descriptor_list_close(&stoppers);
    return stopped;
}
