#include "support/raw_samples.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LARGEST_DUMP = 65528,
    LARGEST_RING = 8 * 1024 * 1024,
    SMALLEST_RING = 128 * 1024,
};

/* A child that has stopped itself before its exec. */
static pid_t start_stopped(char *const command[])
{
    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        raise(SIGSTOP);
        execvp(command[0], command);
        _exit(127);
    }
    if (child > 0)
        waitpid(child, NULL, WUNTRACED);
    return child;
}

static struct perf_event_mmap_page *map_ring(int event, size_t *size)
{
    for (size_t data = LARGEST_RING; event >= 0 && data >= SMALLEST_RING; data /= 2) {
        *size = data + (size_t)sysconf(_SC_PAGESIZE);
        void *ring = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
        if (ring != MAP_FAILED)
            return ring;
    }
    return NULL;
}

static void drain(struct perf_event_mmap_page *ring, struct buffer *out)
{
    const char *data = (const char *)ring + ring->data_offset;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->data_tail; tail < head;) {
        uint64_t at = tail % ring->data_size;
        uint64_t size = MIN(head - tail, ring->data_size - at);
        buffer_add(out, data + at, (size_t)size);
        tail += size;
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

bool raw_samples_take(struct raw_samples *samples, char *const command[], uint32_t frequency,
                      size_t most)
{
    *samples = (struct raw_samples){
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof samples->attr,
                 .config = PERF_COUNT_SW_CPU_CLOCK,
                 .sample_freq = frequency,
                 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                 .disabled = 1,
                 .exclude_kernel = 1,
                 .exclude_hv = 1,
                 .mmap = 1,
                 .comm = 1,
                 .freq = 1,
                 .enable_on_exec = 1,
                 .sample_id_all = 1,
                 .exclude_callchain_kernel = 1,
                 .exclude_callchain_user = 1,
                 .mmap2 = 1,
                 .comm_exec = 1}};
    ingest_ask_for_stack(&samples->attr, LARGEST_DUMP);
    pid_t child = start_stopped(command);
    if (child < 0)
        return false;
    int event = (int)syscall(SYS_perf_event_open, &samples->attr, child, -1, -1, 0);
    size_t size = 0;
    struct perf_event_mmap_page *ring = map_ring(event, &size);
    kill(child, ring ? SIGCONT : SIGKILL);
    struct pollfd wait = {.fd = event, .events = POLLIN};
    while (ring && !(wait.revents & POLLHUP) && samples->records.size / LARGEST_DUMP < most) {
        poll(&wait, 1, 1);
        drain(ring, &samples->records);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (ring)
        munmap(ring, size);
    if (event >= 0)
        close(event);
    return ring != NULL;
}

static bool discard(struct sink *sink, const struct record *record)
{
    (void)sink;
    record_close_descriptors(record);
    return true;
}

static void pass_on(struct ingest_handler *handler, const struct perf_record *record)
{
    struct raw_replay *replay = CONTAINER_OF(handler, struct raw_replay, handler);
    replay->visit(replay, record);
}

void raw_replay_open(struct raw_replay *replay, const struct raw_samples *samples,
                     bool libunwind_only)
{
    replay->sink = (struct sink){discard};
    replay->emitter = (struct emitter){.sink = &replay->sink};
    replay->handler = (struct ingest_handler){pass_on};
    replay->ingest =
        ingest_new(&(struct ingest_options){.libunwind_only = libunwind_only}, &replay->emitter);
    ingest_describe_origin(replay->ingest, &(struct ingest_origin){NULL, true, true});
    ingest_add_event(replay->ingest, &samples->attr, 0, &replay->handler);
}

void raw_replay_run(struct raw_replay *replay, const struct raw_samples *samples)
{
    struct cursor records = cursor_over(samples->records.bytes, samples->records.size);
    while (records.left > 0) {
        struct perf_event_header header;
        memcpy(&header, records.at, sizeof header);
        ingest_record(replay->ingest, cursor_slice(&records, header.size));
    }
}

void raw_replay_close(struct raw_replay *replay)
{
    ingest_free(replay->ingest);
    emitter_free(&replay->emitter);
}
