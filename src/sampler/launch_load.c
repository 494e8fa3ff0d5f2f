#include "sampler/launch_load.h"

#include "base/clock.h"
#include "base/file.h"
#include "perf/counter_places.h"
#include "perf/events/spec.h"
#include "process/target_symbol.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <sys/wait.h>

#define LOADING_PATIENCE (20 * SECOND)

/* The dynamic loader calls this for debuggers: before it maps the libraries, and after. */
#define LOADER_HOOK "_dl_debug_state"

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
