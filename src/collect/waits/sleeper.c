#include "collect/waits/sleeper.h"

#include "base/clock.h"
#include "base/text.h"
#include "os/proc.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 64 * 1024
};

static enum wait_kind kind_of_descriptor(const struct wait_look *look, uint64_t descriptor)
{
    char link[32];
    if (!proc_read_descriptor((pid_t)look->pid, (pid_t)look->tid, (int)descriptor, link,
                              sizeof link))
        return WAIT_OTHER;
    if (text_starts_with(link, "pipe:"))
        return WAIT_PIPE;
    if (text_starts_with(link, "socket:"))
        return WAIT_NETWORK;
    if (text_starts_with(link, "anon_inode:"))
        return WAIT_POLL;
    if (text_starts_with(link, "/dev/pt") || text_starts_with(link, "/dev/tty"))
        return WAIT_TERMINAL;
    return text_starts_with(link, "/dev/") ? WAIT_OTHER : WAIT_DISK;
}

static const struct {
    long number;
    enum wait_kind kind;
} kinds_of_calls[] = {
    {PROC_NO_SYSTEM_CALL, WAIT_PAGE_FAULT},
    {SYS_futex, WAIT_LOCK},
    {SYS_flock, WAIT_LOCK},
    {SYS_nanosleep, WAIT_SLEEP},
    {SYS_clock_nanosleep, WAIT_SLEEP},
    {SYS_rt_sigsuspend, WAIT_SLEEP},
    {SYS_rt_sigtimedwait, WAIT_SLEEP},
    {SYS_wait4, WAIT_CHILD},
    {SYS_waitid, WAIT_CHILD},
    {SYS_epoll_pwait, WAIT_POLL},
    {SYS_ppoll, WAIT_POLL},
    {SYS_pselect6, WAIT_POLL},
    {SYS_accept4, WAIT_NETWORK},
    {SYS_connect, WAIT_NETWORK},
    {SYS_recvfrom, WAIT_NETWORK},
    {SYS_recvmsg, WAIT_NETWORK},
    {SYS_sendto, WAIT_NETWORK},
    {SYS_sendmsg, WAIT_NETWORK},
    {SYS_pread64, WAIT_DISK},
    {SYS_pwrite64, WAIT_DISK},
    {SYS_fsync, WAIT_DISK},
    {SYS_fdatasync, WAIT_DISK},
#ifdef SYS_accept
    {SYS_accept, WAIT_NETWORK},
#endif
#ifdef __x86_64__
    {SYS_pause, WAIT_SLEEP},
    {SYS_epoll_wait, WAIT_POLL},
    {SYS_poll, WAIT_POLL},
    {SYS_select, WAIT_POLL},
#endif
};

static enum wait_kind kind_of_call(const struct wait_look *look, const struct proc_call *call)
{
    if (call->number == SYS_read || call->number == SYS_write || call->number == SYS_readv ||
        call->number == SYS_writev)
        return kind_of_descriptor(look, call->first_argument);
    for (size_t i = 0; i < COUNT_OF(kinds_of_calls); i++) {
        if (kinds_of_calls[i].number == call->number)
            return kinds_of_calls[i].kind;
    }
    return WAIT_OTHER;
}

/* The kernel function tells most. `call` is NULL if we may not know it. */
static enum wait_kind kind_of_wait(struct sleeper_reader *reader, const struct wait_look *look,
                                   const struct proc_call *call)
{
    char function[128];
    proc_read_task_file((pid_t)look->pid, (pid_t)look->tid, "wchan", function, sizeof function);
    enum wait_kind kind = wait_kind_of_function(reader->kinds, function);
    if (!call || call->pc == 0 || kind == WAIT_STOPPED)
        return kind;
    if (call->number == PROC_NO_SYSTEM_CALL && kind != WAIT_OTHER)
        return WAIT_PAGE_FAULT;
    return kind != WAIT_OTHER ? kind : kind_of_call(look, call);
}

static enum look_result read_state(const struct wait_look *look, bool *is_stopped)
{
    struct proc_stat stat;
    if (!proc_read_stat((pid_t)look->pid, (pid_t)look->tid, &stat) || strchr("ZX", stat.state))
        return LOOK_GONE;
    *is_stopped = stat.state == 'T' || stat.state == 't';
    return stat.state == 'R' ? LOOK_AWAKE : LOOK_ASLEEP;
}

static bool has_script_frames(const struct call_chain *chain)
{
    VEC_EACH (place, &chain->places)
        if (place->is_script)
            return true;
    return false;
}

enum look_result sleeper_look(struct sleeper_reader *reader, struct wait_look *look)
{
    struct proc_call call;
    errno = 0;
    bool may_read = proc_read_call((pid_t)look->pid, (pid_t)look->tid, &call);
    reader->was_forbidden |= !may_read && (errno == EPERM || errno == EACCES);
    look->time = clock_now();
    if (call.is_running)
        return LOOK_AWAKE;
    bool is_stopped = false;
    if (!may_read || look->is_unsure || call.pc == 0 || call.number == PROC_NO_SYSTEM_CALL) {
        enum look_result state = read_state(look, &is_stopped);
        if (state != LOOK_ASLEEP)
            return state;
    }
    char *stack = buffer_reserve(&reader->stack, STACK_BYTES);
    ssize_t size = call.pc ? proc_read_memory((pid_t)look->tid, call.sp, stack, STACK_BYTES) : 0;
    look->kind = is_stopped ? WAIT_STOPPED : kind_of_wait(reader, look, may_read ? &call : NULL);
    look->time = clock_now();
    struct sleeping_thread thread = {.pid = look->pid,
                                     .tid = look->tid,
                                     .pc = call.pc,
                                     .sp = call.sp,
                                     .stack = cursor_over(stack, (size_t)MAX(size, 0))};
    if (call.pc)
        ingest_unwind_sleeper(reader->ingest, &thread, look->chain);
    /* Those were read from the target just now, so it must have slept on until then. */
    if (has_script_frames(look->chain))
        look->time = clock_now();
    return LOOK_ASLEEP;
}
