#include "collect/scripts/in_kernel.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/scripts/program_key.h"
#include "perf/bpf_loader.h"
#include "perf/perf_open.h"

#include <errno.h>
#include <sys/ioctl.h>

/* Older kernels stamp a sample after its chain, and newer ones before. */
#define LONGEST_LAG (200 * MICROSECOND)

enum {
    STAT_START_CODE = 26 /* the field of a stat file, which the other two of a key follow */
};

static const uint8_t compiled[] = {
#ifdef HAVE_LIBBPF
#include "collect/scripts/python_chain.bpf.inc"
#endif
    0};

/* A chain goes into the ring of its sample, just ahead of it. */
struct outlet {
    int descriptor; /* or 0 */
    uint32_t tid;   /* of the chain that awaits its sample, or 0 */
    uint64_t time;
    struct buffer chain;
};

struct kernel_capture {
    struct ingest *ingest;
    struct bpf_object *object;
    struct ingest_handler handler;
    struct ingest_event *event;
    VEC(struct outlet) outlets; /* by CPU */
    uint64_t arrivals;          /* the attachment's, when the outlets were opened */
};

static struct outlet *outlet_of(struct kernel_capture *capture, const struct perf_record *record)
{
    uint32_t cpu = record->cpu_plus_one - 1;
    return cpu < capture->outlets.count ? &capture->outlets.items[cpu] : NULL;
}

static void keep_chain(struct ingest_handler *handler, const struct perf_record *record)
{
    struct outlet *outlet =
        outlet_of(CONTAINER_OF(handler, struct kernel_capture, handler), record);
    if (!outlet)
        return;
    outlet->tid = record->tid;
    outlet->time = record->time;
    outlet->chain.size = 0;
    buffer_add(&outlet->chain, record->sample.raw.at, record->sample.raw.left);
}

struct cursor kernel_capture_take(struct kernel_capture *capture, const struct perf_record *record)
{
    struct outlet *outlet = outlet_of(capture, record);
    if (!outlet)
        return (struct cursor){0};
    bool is_pair = outlet->tid == record->tid && record->time <= outlet->time + LONGEST_LAG;
    outlet->tid = 0;
    return cursor_over(outlet->chain.bytes, is_pair ? outlet->chain.size : 0);
}

static bool open_outlet(struct kernel_capture *capture, const struct cpu_ring *ring)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.config = PERF_COUNT_SW_BPF_OUTPUT;
    attr.disabled = attr.exclude_kernel = 0;
    attr.sample_period = attr.sample_id_all = 1;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
    int descriptor = perf_open(&attr, (struct perf_place){PERF_ANY, ring->cpu}, -1);
    VEC_EXTEND(&capture->outlets, (size_t)ring->cpu + 1);
    if (capture->outlets.items[ring->cpu].descriptor)
        file_close(&capture->outlets.items[ring->cpu].descriptor);
    capture->outlets.items[ring->cpu].descriptor = MAX(descriptor, 0);
    uint64_t id;
    if (descriptor < 0 || ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
        ioctl(descriptor, PERF_EVENT_IOC_ID, &id) != 0)
        return false;
    if (!capture->event)
        capture->event = ingest_add_event(capture->ingest, &attr, 0, &capture->handler);
    ingest_add_id(capture->ingest, capture->event, id);
    return bpf_loader_put(capture->object, "outlets", &ring->cpu, &descriptor);
}

void kernel_capture_follow_cpus(struct kernel_capture *capture, const struct attachment *attachment)
{
    if (capture->arrivals == attachment->arrivals)
        return;
    capture->arrivals = attachment->arrivals;
    VEC_EACH (ring, &attachment->rings.each)
        open_outlet(capture, ring);
}

static bool start(struct kernel_capture *capture, struct attachment *attachment,
                  struct error *error)
{
    const struct sample_filter *filter = attachment_filter(attachment, error);
    if (!filter || !(capture->object =
                         bpf_loader_open((struct bpf_image){compiled, sizeof compiled - 1}, error)))
        return false;
    VEC_EACH (ring, &attachment->rings.each)
        if (!open_outlet(capture, ring))
            return FAIL(error, "BPF cannot write to the sample buffers: %s", strerror(errno));
    return sample_filter_chain(filter, bpf_loader_program(capture->object, "capture_chain"), error);
}

struct kernel_capture *kernel_capture_open(struct attachment *attachment, struct error *error)
{
    struct kernel_capture *capture = xmalloc(sizeof *capture);
    *capture = (struct kernel_capture){attachment->ingest, .handler.sample = keep_chain};
    if (start(capture, attachment, error))
        return capture;
    kernel_capture_close(capture);
    return NULL;
}

static bool read_key(const struct thread *thread, struct program_key *key)
{
    char stat[1024];
    proc_read_task_file((pid_t)thread->process->pid, (pid_t)thread->tid, "stat", stat, sizeof stat);
    char *field = strrchr(stat, ')');
    for (int number = 2; field && number < STAT_START_CODE; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    key->start_code = strtoull(field, &field, 10);
    key->end_code = strtoull(field, &field, 10);
    key->start_stack = strtoull(field, &field, 10);
    return key->start_stack != 0;
}

void kernel_capture_add(struct kernel_capture *capture, const struct thread *thread,
                        const struct python_probe *probe)
{
    struct program_key key;
    if (read_key(thread, &key))
        bpf_loader_put(capture->object, "probes", &key, probe);
}

void kernel_capture_close(struct kernel_capture *capture)
{
    if (!capture)
        return;
    VEC_EACH (outlet, &capture->outlets) {
        if (outlet->descriptor)
            file_close(&outlet->descriptor);
        buffer_free(&outlet->chain);
    }
    VEC_FREE(&capture->outlets);
    if (capture->event)
        ingest_remove_event(capture->ingest, capture->event);
    bpf_loader_close(capture->object);
    free(capture);
}
