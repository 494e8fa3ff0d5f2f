#include "perf/counter_places.h"

#include "base/file.h"

#include <errno.h>

enum {
    COUNTER_ATTEMPTS = 8
};

size_t counter_places_count(struct target *target)
{
    size_t cpus = target->cpus.numbers.count;
    if (!target_is_per_thread(target))
        return cpus;
    struct thread_list list = {0};
    target_list_threads(target, &list);
    size_t threads = list.threads.count;
    VEC_FREE(&list.threads);
    return target->has_cpu_filter ? threads * cpus : threads;
}

/* One call of counter_places_open(). */
struct counter_job {
    struct target *target;
    counter_opener *open;
    void *context;
    struct descriptor_list *out;
    struct perf_place *refused;
};

static bool open_place(const struct counter_job *job, struct perf_place place)
{
    size_t before = job->out->descriptors.count;
    if (job->open(job->context, place, job->out))
        return true;
    while (job->out->descriptors.count > before)
        file_close(&job->out->descriptors.items[--job->out->descriptors.count]);
    *job->refused = place;
    return false;
}

static bool open_on_cpus(const struct counter_job *job, int task, bool is_cgroup)
{
    VEC_EACH (cpu, &job->target->cpus.numbers) {
        if (!open_place(job, (struct perf_place){task, *cpu, is_cgroup}))
            return false;
    }
    return true;
}

static bool open_on_threads(const struct counter_job *job, const struct thread_list *list)
{
    bool any = false;
    errno = ESRCH;
    VEC_EACH (thread, &list->threads) {
        if (job->target->has_cpu_filter
                ? open_on_cpus(job, thread->tid, false)
                : open_place(job, (struct perf_place){.task = thread->tid, .cpu = PERF_ANY}))
            any = true;
        else if (!target_may_skip(job->target, errno))
            return false;
    }
    return any;
}

static bool has_newcomer(struct target *target, const struct thread_list *before)
{
    struct map known = {0};
    VEC_EACH (thread, &before->threads)
        map_put(&known, (uint64_t)thread->tid, 0, 1);
    struct thread_list now = {0};
    target_list_threads(target, &now);
    bool found = false;
    VEC_EACH (thread, &now.threads)
        found |= !map_get(&known, (uint64_t)thread->tid, 0);
    VEC_FREE(&now.threads);
    map_free(&known);
    return found;
}

/*
 * A thread born meanwhile may or may not have inherited a counter, and nothing tells which, so we
 * start again. If threads never stop coming, their parent is old, and was among the first opened.
 */
static bool open_until_stable(const struct counter_job *job)
{
    struct thread_list list = {0};
    bool opened;
    int attempts = 0;
    do {
        descriptor_list_close(job->out);
        target_list_threads(job->target, &list);
        opened = open_on_threads(job, &list);
    } while (opened && ++attempts < COUNTER_ATTEMPTS && has_newcomer(job->target, &list));
    int number = errno;
    VEC_FREE(&list.threads);
    errno = number;
    return opened;
}

bool counter_places_open(struct target *target, counter_opener *open, void *context,
                         struct descriptor_list *out, struct perf_place *refused)
{
    const struct counter_job job = {target, open, context, out, refused};
    *refused = (struct perf_place){.cpu = PERF_ANY};
    bool is_cgroup = target->kind == TARGET_CGROUP;
    bool opened = target_is_per_thread(target)
                      ? open_until_stable(&job)
                      : open_on_cpus(&job, is_cgroup ? target->cgroup : PERF_ANY, is_cgroup);
    if (!opened)
        descriptor_list_close(out);
    return opened;
}

void descriptor_list_close(struct descriptor_list *list)
{
    VEC_EACH (descriptor, &list->descriptors)
        file_close(descriptor);
    VEC_FREE(&list->descriptors);
}
