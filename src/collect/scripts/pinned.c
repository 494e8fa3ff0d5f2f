#include "collect/scripts/pinned.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "os/priority.h"
#include "os/thread.h"
#include "runtime/python/snapshot.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#define FIRST_USUAL_GAP (50 * MICROSECOND)
#define LONGEST_GAP (500 * MICROSECOND)
#define LONGEST_READ (3 * MILLISECOND) /* from a sample, for which the sampler waits */

enum {
    KNOWN_PROCESSES = 256,
    COMPARED_BYTES = 1024,
    GAP_FACTOR = 4,
    GAP_STEP = 128,
    WAKE_FRACTION = 3,
    MOST_QUEUED_BYTES = 1024 * 1024,
};

struct known_process {
    uint32_t pid;
    struct python_probe probe;
};

/* Its chain follows it in the queue. */
struct queued_chain {
    uint64_t time;
    uint32_t tid;
    uint32_t size;
};

struct pinned_reader {
    struct pinned_readers *all;
    const struct cpu_ring *ring;
    pthread_t thread;

    /* The thread's own. */
    bool is_pinned;
    uint64_t position;  /* in the ring */
    uint64_t usual_gap; /* the tenth percentile of the time from a sample until we run */
    struct buffer wrapped;
    struct python_camera *camera;
    struct target_memory memory;
    pid_t task;

    pthread_mutex_t lock;
    pthread_cond_t progressed;
    uint64_t finished; /* every sample up to this time has been dealt with */
    struct buffer queue;
};

struct pinned_readers {
    size_t ring_size;
    int stop;
    int filling;
    VEC(struct pinned_reader *) started;
    struct map reader_of_cpu;
    struct buffer taken;

    pthread_mutex_t lock;
    struct perf_layout layout;
    struct known_process processes[KNOWN_PROCESSES]; /* the newest replaces the oldest */
    size_t added;
};

static size_t read_task(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    ssize_t count = proc_read_memory(CONTAINER_OF(memory, struct pinned_reader, memory)->task,
                                     address, out, size);
    return (size_t)MAX(count, 0);
}

/* Goes up to the head of the ring, and returns the last sample on the way. */
static struct cursor newest_sample(struct pinned_reader *reader)
{
    size_t size = reader->all->ring_size;
    const uint8_t *data = reader->ring->data;
    uint64_t head = __atomic_load_n(&reader->ring->control->data_head, __ATOMIC_ACQUIRE);
    struct cursor newest = {0};
    /* If we are a whole lap behind, our place has been overwritten. */
    for (uint64_t at = reader->position; at < head && head - at <= size;) {
        struct perf_event_header header;
        memcpy(&header, data + at % size, sizeof header);
        if (header.size == 0 || header.size % sizeof header != 0 || header.size > head - at)
            break;
        if (header.type == PERF_RECORD_SAMPLE)
            newest = cursor_over(data + at % size, header.size);
        at += header.size;
    }
    reader->position = head;
    size_t first = newest.at ? (size_t)(data + size - newest.at) : 0;
    if (first >= newest.left)
        return newest;
    reader->wrapped.size = 0;
    buffer_add(&reader->wrapped, newest.at, first);
    buffer_add(&reader->wrapped, data, newest.left - first);
    return cursor_over(reader->wrapped.bytes, newest.left);
}

static bool decode(struct pinned_readers *all, struct cursor bytes, struct perf_record *record,
                   struct python_probe *probe)
{
    pthread_mutex_lock(&all->lock);
    bool is_good = all->added > 0 && all->layout.sample_type != 0 &&
                   perf_record_decode(&all->layout, bytes, record);
    for (size_t age = 0; is_good && age < MIN(all->added, KNOWN_PROCESSES); age++) {
        const struct known_process *known =
            &all->processes[(all->added - 1 - age) % KNOWN_PROCESSES];
        if (age == 0 || known->pid == record->pid)
            *probe = known->probe;
        if (known->pid == record->pid)
            break;
    }
    pthread_mutex_unlock(&all->lock);
    return is_good;
}

/* After a longer gap than usual, the target has gone on running. */
static bool came_in_time(struct pinned_reader *reader, uint64_t gap)
{
    uint64_t step = reader->usual_gap / GAP_STEP + 1;
    if (gap > reader->usual_gap)
        reader->usual_gap = MIN(reader->usual_gap + step, LONGEST_GAP / GAP_FACTOR);
    else
        reader->usual_gap -= MIN(9 * step, reader->usual_gap);
    return gap <= GAP_FACTOR * reader->usual_gap;
}

static bool stack_is_unchanged(struct pinned_reader *reader, const struct perf_sample *sample)
{
    const struct arch *arch = arch_of_host();
    size_t size = MIN(sample->user_stack.left, COMPARED_BYTES);
    uint8_t now[COMPARED_BYTES];
    uint64_t sp;
    return size == 0 ||
           (arch &&
            perf_sample_register(sample, arch->perf_numbers[arch->registers.stack_pointer], &sp) &&
            target_read(&reader->memory, sp, now, size) &&
            memcmp(now, sample->user_stack.at, size) == 0);
}

/* NULL unless the thread stood still while it was read: another CPU might have taken it over. */
static const struct python_chain *capture(struct pinned_reader *reader, struct perf_record *record)
{
    struct cursor bytes = newest_sample(reader);
    uint64_t now = clock_now();
    struct python_probe probe;
    if (!reader->is_pinned || bytes.left == 0 || !decode(reader->all, bytes, record, &probe) ||
        !came_in_time(reader, now - record->time))
        return NULL;
    if (!reader->camera)
        reader->camera = python_camera_new();
    reader->task = (pid_t)record->tid;
    struct python_subject subject = {&probe, &reader->memory, record->pid, record->tid, now};
    const struct python_chain *chain = python_camera_take(reader->camera, &subject);
    return chain->count > 0 && python_camera_saw_no_move(reader->camera) &&
                   stack_is_unchanged(reader, &record->sample)
               ? chain
               : NULL;
}

static void serve(struct pinned_reader *reader)
{
    uint64_t woken = clock_now();
    struct perf_record record = {0};
    const struct python_chain *chain = capture(reader, &record);
    pthread_mutex_lock(&reader->lock);
    if (chain && reader->queue.size < MOST_QUEUED_BYTES) {
        struct queued_chain head = {record.time, record.tid,
                                    (uint32_t)PYTHON_CHAIN_BYTES(chain->count)};
        buffer_add(&reader->queue, &head, sizeof head);
        buffer_add(&reader->queue, chain, head.size);
    }
    reader->finished = chain ? MAX(woken, record.time) : woken;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->progressed);
    uint64_t tail = __atomic_load_n(&reader->ring->control->data_tail, __ATOMIC_RELAXED);
    if (reader->position >= tail + reader->all->ring_size / WAKE_FRACTION)
        eventfd_write(reader->all->filling, 1);
}

static bool pin_to(int cpu)
{
    size_t size = CPU_ALLOC_SIZE((size_t)cpu + 1);
    cpu_set_t *set = xcalloc(1, size);
    CPU_SET_S((size_t)cpu, size, set);
    bool is_pinned = sched_setaffinity(0, size, set) == 0;
    free(set);
    return is_pinned;
}

static void *run_reader(void *argument)
{
    struct pinned_reader *reader = argument;
    reader->is_pinned = pin_to(reader->ring->cpu);
    priority_take_shortest_turns();
    struct pollfd wakers[] = {{reader->all->stop, POLLIN}, {reader->ring->descriptor, POLLIN}};
    while (!wakers[0].revents && !(wakers[1].revents & ~POLLIN)) {
        serve(reader);
        poll(wakers, COUNT_OF(wakers), -1);
    }
    return NULL;
}

static void free_reader(struct pinned_reader *reader)
{
    pthread_mutex_destroy(&reader->lock);
    pthread_cond_destroy(&reader->progressed);
    python_camera_free(reader->camera);
    buffer_free(&reader->wrapped);
    buffer_free(&reader->queue);
    free(reader);
}

static bool start_reader(struct pinned_readers *all, const struct cpu_ring *ring)
{
    struct pinned_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct pinned_reader){.all = all,
                                     .ring = ring,
                                     .position = ring->head,
                                     .usual_gap = FIRST_USUAL_GAP,
                                     .memory.read = read_task,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t settings;
    pthread_condattr_init(&settings);
    pthread_condattr_setclock(&settings, CLOCK_MONOTONIC);
    pthread_cond_init(&reader->progressed, &settings);
    pthread_condattr_destroy(&settings);
    int failure = thread_start(&reader->thread, "script-reader", run_reader, reader);
    if (failure != 0) {
        free_reader(reader);
        errno = failure;
        return false;
    }
    VEC_PUSH(&all->started, reader);
    map_put(&all->reader_of_cpu, (uint64_t)ring->cpu + 1, 0, (uint32_t)all->started.count);
    return true;
}

struct pinned_readers *pinned_readers_open(const struct rings *rings, struct error *error)
{
    struct pinned_readers *all = xmalloc(sizeof *all);
    *all = (struct pinned_readers){.ring_size = rings->size,
                                   .stop = eventfd(0, EFD_CLOEXEC),
                                   .filling = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    bool is_open = all->stop >= 0 && all->filling >= 0;
    VEC_EACH (ring, &rings->each)
        is_open = is_open && start_reader(all, ring);
    if (is_open)
        return all;
    (void)FAIL(error, "a thread cannot be started for each CPU: %s", strerror(errno));
    pinned_readers_close(all);
    return NULL;
}

void pinned_readers_add(struct pinned_readers *readers, uint32_t pid,
                        const struct python_probe *probe)
{
    pthread_mutex_lock(&readers->lock);
    readers->processes[readers->added++ % KNOWN_PROCESSES] = (struct known_process){pid, *probe};
    pthread_mutex_unlock(&readers->lock);
}

void pinned_readers_update(struct pinned_readers *readers, const struct perf_layout *layout)
{
    eventfd_t ignored;
    eventfd_read(readers->filling, &ignored);
    pthread_mutex_lock(&readers->lock);
    readers->layout = *layout;
    pthread_mutex_unlock(&readers->lock);
}

int pinned_readers_waker(const struct pinned_readers *readers)
{
    return readers->filling;
}

struct cursor pinned_readers_take(struct pinned_readers *readers, const struct perf_record *record)
{
    uint32_t number = map_get(&readers->reader_of_cpu, record->cpu_plus_one, 0);
    if (number == 0)
        return (struct cursor){0};
    struct pinned_reader *reader = readers->started.items[number - 1];
    uint64_t limit = record->time + LONGEST_READ;
    struct timespec deadline = {(time_t)(limit / SECOND), (long)(limit % SECOND)};
    readers->taken.size = 0;
    pthread_mutex_lock(&reader->lock);
    while (reader->finished < record->time && limit - clock_now() <= LONGEST_READ &&
           pthread_cond_timedwait(&reader->progressed, &reader->lock, &deadline) == 0)
        continue;
    while (reader->queue.size > 0) {
        struct queued_chain head;
        memcpy(&head, reader->queue.bytes, sizeof head);
        if (head.time > record->time)
            break;
        if (head.time == record->time && head.tid == record->tid)
            buffer_add(&readers->taken, reader->queue.bytes + sizeof head, head.size);
        buffer_consume(&reader->queue, sizeof head + head.size);
    }
    pthread_mutex_unlock(&reader->lock);
    return cursor_over(readers->taken.bytes, readers->taken.size);
}

void pinned_readers_close(struct pinned_readers *readers)
{
    if (!readers)
        return;
    eventfd_write(readers->stop, 1);
    VEC_EACH (reader, &readers->started) {
        pthread_join((*reader)->thread, NULL);
        free_reader(*reader);
    }
    VEC_FREE(&readers->started);
    map_free(&readers->reader_of_cpu);
    buffer_free(&readers->taken);
    file_close(&readers->stop);
    file_close(&readers->filling);
    pthread_mutex_destroy(&readers->lock);
    free(readers);
}
