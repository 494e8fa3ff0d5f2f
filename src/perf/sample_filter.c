#include "perf/sample_filter.h"

#include "base/alloc.h"
#include "perf/bpf_loader.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample_filter {
    struct bpf_object *object;
};

static const uint8_t compiled[] = {
#ifdef HAVE_LIBBPF
#include "perf/sample_filter.bpf.inc"
#endif
    0};

struct sample_filter *sample_filter_open(uint64_t mark, struct error *error)
{
    struct bpf_object *object =
        bpf_loader_open((struct bpf_image){compiled, sizeof compiled, &mark, sizeof mark}, error);
    if (!object)
        return NULL;
    struct sample_filter *filter = xmalloc(sizeof *filter);
    filter->object = object;
    return filter;
}

bool sample_filter_attach(const struct sample_filter *filter, int event)
{
    int program = bpf_loader_program(filter->object, "keep_target");
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0;
}

bool sample_filter_chain(const struct sample_filter *filter, int program, struct error *error)
{
    uint32_t slot = 0;
    union bpf_attr update;
    memset(&update, 0, sizeof update);
    update.map_fd = (uint32_t)bpf_loader_map(filter->object, "follower");
    update.key = (uintptr_t)&slot;
    update.value = (uintptr_t)&program;
    return syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof update) == 0 ||
           FAIL(error, "the kernel will not chain BPF programs (%s); use a newer one",
                strerror(errno));
}

void sample_filter_close(struct sample_filter *filter)
{
    if (filter)
        bpf_loader_close(filter->object);
    free(filter);
}
