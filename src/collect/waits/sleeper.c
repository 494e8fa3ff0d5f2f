#include "collect/waits/sleeper.h"

#include "base/clock.h"
#include "base/text.h"
#include "os/proc.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 64 * 1024
};

static pid_t pid_of(const struct wait_look *look)
{
    return (pid_t)look->thread->process->pid;
}

static pid_t tid_of(const struct wait_look *look)
{
    return (pid_t)look->thread->tid;
}

static enum wait_kind kind_of_descriptor(const struct wait_look *look, uint64_t descriptor)
{
    char link[32];
    if (!proc_read_descriptor(pid_of(look), tid_of(look), (int)descriptor, link, sizeof link))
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
    {SYS_futex, WAIT_FUTEX},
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
        return kind_of_descriptor(look, call->arguments[0]);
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
    proc_read_task_file(pid_of(look), tid_of(look), "wchan", function, sizeof function);
    enum wait_kind kind = wait_kind_of_function(reader->kinds, function);
    if (!call || call->pc == 0 || kind == WAIT_STOPPED)
        return kind;
    if (call->number == PROC_NO_SYSTEM_CALL && kind != WAIT_OTHER)
        return WAIT_PAGE_FAULT;
    return kind != WAIT_OTHER ? kind : kind_of_call(look, call);
}

static bool is_poll(long number)
{
#ifdef SYS_poll
    if (number == SYS_poll)
        return true;
#endif
    return number == SYS_ppoll;
}

static bool is_among(long number, const long *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

/* A poll of one descriptor is a read or write with a time limit, and no event loop. */
static void name_object(struct sleeper_reader *reader, struct wait_look *look,
                        const struct proc_call *call)
{
    static const long sending[] = {SYS_write,   SYS_writev,   SYS_pwrite64, SYS_sendto,
                                   SYS_sendmsg, SYS_sendfile, SYS_connect};
    static const long others[] = {
        SYS_read,    SYS_readv, SYS_pread64,   SYS_recvfrom, SYS_recvmsg,
        SYS_accept4, SYS_fsync, SYS_fdatasync, SYS_flock,    SYS_fcntl,
#ifdef SYS_accept
        SYS_accept,
#endif
    };
    struct pollfd polled = {(int)call->arguments[0]};
    if (is_among(call->number, sending, COUNT_OF(sending)))
        polled.events = POLLOUT;
    else if (is_poll(call->number) && call->arguments[1] == 1)
        polled.fd = proc_read_memory(tid_of(look), call->arguments[0], &polled, sizeof polled) ==
                            sizeof polled
                        ? polled.fd
                        : -1;
    else if (!is_among(call->number, others, COUNT_OF(others)))
        return;
    object_of_descriptor(reader->namer, look->thread, polled.fd, polled.events & POLLOUT,
                         &look->subject);
}

static enum look_result read_state(const struct wait_look *look, bool *is_stopped)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid_of(look), tid_of(look), &stat) || strchr("ZX", stat.state))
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
    bool may_read = proc_read_call(pid_of(look), tid_of(look), &call);
    reader->was_forbidden |= !may_read && (errno == EPERM || errno == EACCES);
    look->time = clock_now();
    if (call.is_running)
        return LOOK_AWAKE;
    if (!look->chain) {
        if (call.pc)
            name_object(reader, look, &call);
        look->time = clock_now();
        return LOOK_ASLEEP;
    }
    bool is_stopped = false;
    if (!may_read || look->is_unsure || call.pc == 0 || call.number == PROC_NO_SYSTEM_CALL) {
        enum look_result state = read_state(look, &is_stopped);
        if (state != LOOK_ASLEEP)
            return state;
    }
    char *stack = buffer_reserve(&reader->stack, STACK_BYTES);
    ssize_t size = call.pc ? proc_read_memory(tid_of(look), call.sp, stack, STACK_BYTES) : 0;
    look->subject.kind =
        is_stopped ? WAIT_STOPPED : kind_of_wait(reader, look, may_read ? &call : NULL);
    if (call.pc)
        name_object(reader, look, &call);
    look->time = clock_now();
    struct sleeping_thread thread = {.pid = look->thread->process->pid,
                                     .tid = look->thread->tid,
                                     .pc = call.pc,
                                     .sp = call.sp,
                                     .stack = cursor_over(stack, (size_t)MAX(size, 0))};
    if (call.pc)
        ingest_unwind_sleeper(reader->ingest, &thread, look->chain);
    if (look->subject.kind == WAIT_FUTEX && call.pc)
        look->subject = object_of_futex(reader->namer, look->thread, call.arguments, look->chain);
    /* Those were read from the target just now, so it must have slept on until then. */
    if (has_script_frames(look->chain))
        look->time = clock_now();
    return LOOK_ASLEEP;
}
