#include "collect/waits/wait_kind.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "stream/record.h"

#include <linux/perf_event.h>

/* The functions go by the names of all kernels since 4.18. */
static const struct {
    const char *marker;
    const char *functions;
} kinds_table[WAIT_KIND_COUNT] = {
    [WAIT_OTHER] = {MARKER_WAIT("other"), ""},
    [WAIT_FUTEX] = {MARKER_WAIT("futex"),
                    "do_futex futex_wait __futex_wait futex_do_wait futex_wait_queue "
                    "futex_wait_queue_me futex_wait_multiple futex_wait_restart futex_lock_pi "
                    "futex_wait_requeue_pi"},
    [WAIT_CONDITION] = {MARKER_WAIT("condition"), ""},
    [WAIT_LOCK] = {MARKER_WAIT("lock"),
                   "do_semtimedop __do_semtimedop fcntl_setlk "
                   "do_lock_file_wait locks_lock_inode_wait flock_lock_inode_wait __mutex_lock "
                   "mutex_lock rwsem_down_read_slowpath rwsem_down_write_slowpath "
                   "rwsem_down_read_failed rwsem_down_write_failed"},
    [WAIT_GIL] = {MARKER_WAIT("GIL"), ""},
    [WAIT_SLEEP] = {MARKER_WAIT("sleep"),
                    "do_nanosleep hrtimer_nanosleep hrtimer_nanosleep_restart do_cpu_nanosleep "
                    "alarmtimer_do_nsleep sigsuspend do_sigtimedwait __do_sys_pause "
                    "__x64_sys_pause __ia32_sys_pause timerfd_read timerfd_read_iter msleep"},
    [WAIT_CHILD] = {MARKER_WAIT("child"),
                    "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done __do_sys_vfork "
                    "kernel_clone _do_fork"},
    [WAIT_POLL] = {MARKER_WAIT("poll"),
                   "ep_poll do_epoll_wait do_select core_sys_select do_poll do_sys_poll "
                   "poll_schedule_timeout eventfd_read inotify_read signalfd_read "
                   "signalfd_read_iter io_cqring_wait __do_sys_io_uring_enter"},
    [WAIT_TERMINAL] = {MARKER_WAIT("terminal"), "n_tty_read n_tty_write tty_read tty_write"},
    [WAIT_NETWORK] = {MARKER_WAIT("network"),
                      "sock_recvmsg sock_sendmsg __sock_sendmsg sock_read_iter sock_write_iter "
                      "__sys_recvfrom __sys_recvmsg __sys_sendto __sys_sendmsg __sys_accept4 "
                      "__sys_connect do_recvmmsg inet_csk_accept sk_wait_data "
                      "sk_stream_wait_memory __inet_stream_connect unix_stream_read_generic "
                      "unix_stream_data_wait __skb_wait_for_more_packets sock_alloc_send_pskb"},
    [WAIT_PIPE] = {MARKER_WAIT("pipe"),
                   "pipe_read pipe_write anon_pipe_read anon_pipe_write fifo_pipe_read "
                   "fifo_pipe_write pipe_wait pipe_wait_readable pipe_wait_writable fifo_open "
                   "wait_for_partner do_msgrcv do_msgsnd do_mq_timedreceive do_mq_timedsend"},
    [WAIT_DISK] = {MARKER_WAIT("disk"),
                   "io_schedule io_schedule_timeout wait_for_completion_io "
                   "wait_for_completion_io_timeout submit_bio_wait blk_io_schedule "
                   "folio_wait_bit folio_wait_bit_common wait_on_page_bit wait_on_page_bit_common "
                   "__wait_on_buffer jbd2_log_wait_commit balance_dirty_pages vfs_fsync_range "
                   "do_fsync ksys_sync sync_filesystem wb_wait_for_completion read_events"},
    [WAIT_PAGE_FAULT] = {MARKER_WAIT("page fault"),
                         "handle_mm_fault do_user_addr_fault do_page_fault __do_page_fault "
                         "exc_page_fault handle_userfault"},
    [WAIT_STOPPED] = {MARKER_WAIT("stopped"),
                      "do_signal_stop ptrace_stop do_freezer_trap __refrigerator"},
    [WAIT_PREEMPTED] = {MARKER_WAIT("preempted"), ""},
    [WAIT_RUNNABLE] = {MARKER_WAIT("runnable"), ""},
};

const char *wait_kind_marker(enum wait_kind kind)
{
    return kinds_table[kind].marker;
}

static void index_names(struct wait_kinds *kinds)
{
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        for (const char *name = kinds_table[kind].functions; *name; name += strspn(name, " ")) {
            size_t length = strcspn(name, " ");
            uint32_t id = intern_add(&kinds->names, name, length);
            VEC_EXTEND(&kinds->kind_of_name, (size_t)id + 1);
            kinds->kind_of_name.items[id] = kind;
            name += length;
        }
    }
}

enum wait_kind wait_kind_of_function(struct wait_kinds *kinds, const char *name)
{
    if (kinds->kind_of_name.count == 0)
        index_names(kinds);
    uint32_t id = intern_find(&kinds->names, name, strcspn(name, ".\t\n "));
    return id ? kinds->kind_of_name.items[id] : WAIT_OTHER;
}

bool wait_kinds_add_symbol(struct wait_kinds *kinds, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    /* " T name" follows. */
    if (strlen(rest) < 4 || !strchr("tTwW", rest[1]))
        return true;
    if (address == 0 || address < kinds->open.start || text_starts_with(rest + 3, "_etext"))
        return false;
    if (address > kinds->open.start) {
        kinds->open.end = address;
        if (kinds->open.kind != WAIT_OTHER)
            VEC_PUSH(&kinds->ranges, kinds->open);
        kinds->open = (struct wait_range){.start = address};
    }
    enum wait_kind kind = wait_kind_of_function(kinds, rest + 3);
    kinds->open.kind = MAX(kinds->open.kind, kind);
    return true;
}

static enum wait_kind kind_at(const struct wait_kinds *kinds, uint64_t address)
{
    size_t at = VEC_BISECT(&kinds->ranges, end, address);
    bool is_inside = at < kinds->ranges.count && kinds->ranges.items[at].start <= address;
    return is_inside ? kinds->ranges.items[at].kind : WAIT_OTHER;
}

enum wait_kind wait_kind_of_callchain(const struct wait_kinds *kinds, struct cursor callchain)
{
    enum wait_kind best = WAIT_OTHER;
    while (callchain.left >= sizeof(uint64_t)) {
        uint64_t return_address = cursor_u64(&callchain);
        if (return_address == PERF_CONTEXT_USER)
            break;
        enum wait_kind kind = kind_at(kinds, return_address - 1);
        best = MAX(best, kind);
    }
    return best;
}

void wait_kinds_free(struct wait_kinds *kinds)
{
    intern_free(&kinds->names);
    VEC_FREE(&kinds->kind_of_name);
    VEC_FREE(&kinds->ranges);
}
