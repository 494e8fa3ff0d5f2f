#include "os/process_list.h"

#include "base/clock.h"
#include "base/containers/map.h"
#include "base/units.h"
#include "os/machine.h"
#include "os/users.h"

#include <unistd.h>

/* What one refresh works with. */
struct survey {
    struct process_list *list;
    const struct process_list *previous;
    struct map previous_index; /* pid to position + 1 */
    struct map user_index;     /* uid to the position + 1 of an entry with that user */
    struct buffer command;
    bool privileged;
};

static const char *owner_name(struct survey *survey, uid_t user)
{
    struct process_list *list = survey->list;
    uint32_t known = map_get(&survey->user_index, user, 0);
    if (known)
        return list->entries.items[known - 1].user;
    char name[PROC_NAME_BYTES];
    user_name(user, name, sizeof name);
    map_put(&survey->user_index, user, 0, (uint32_t)list->entries.count + 1);
    return arena_strdup(&list->strings, name);
}

static double cpu_percent(const struct survey *survey, pid_t pid, const struct proc_stat *stat)
{
    uint64_t used = stat->own.user + stat->own.kernel;
    uint64_t since = stat->started;
    uint32_t known = map_get(&survey->previous_index, (uint64_t)pid, 0);
    if (known && since <= survey->previous->refreshed) {
        used -= MIN(used, survey->previous->entries.items[known - 1].cpu_time);
        since = survey->previous->refreshed;
    }
    uint64_t now = survey->list->refreshed;
    return now > since ? units_percent(used, now - since) : 0;
}

static void add_process(struct survey *survey, pid_t pid)
{
    struct proc_stat stat;
    struct proc_status status;
    if (!proc_read_stat(pid, 0, &stat) || (stat.state == 'Z' && stat.threads <= 1) ||
        !proc_read_status(pid, &status))
        return;
    proc_read_command(pid, &survey->command);
    struct process_list *list = survey->list;
    struct process_entry entry = {
        .pid = pid,
        .name = arena_strdup(&list->strings, stat.name),
        .command = arena_strdup(&list->strings, buffer_text(&survey->command)),
        .user = owner_name(survey, status.effective_user),
        .threads = stat.threads,
        .resident_bytes = stat.resident_bytes,
        .cpu_time = stat.own.user + stat.own.kernel,
        .cpu_percent = cpu_percent(survey, pid, &stat),
        .is_kernel_thread = stat.is_kernel_thread,
        .is_permitted = survey->privileged ||
                        (status.real_user == getuid() && status.effective_user == getuid()),
    };
    VEC_PUSH(&list->entries, entry);
}

static int busiest_first(const void *first, const void *second)
{
    const struct process_entry *a = first;
    const struct process_entry *b = second;
    int order = COMPARE(b->cpu_percent, a->cpu_percent);
    if (order == 0)
        order = COMPARE(b->cpu_time, a->cpu_time);
    return order != 0 ? order : COMPARE(a->pid, b->pid);
}

void process_list_refresh(struct process_list *list)
{
    struct process_list previous = *list;
    *list = (struct process_list){.refreshed = clock_read(CLOCK_BOOTTIME)};
    struct machine machine = machine_inspect();
    struct survey survey = {.list = list,
                            .previous = &previous,
                            .privileged = machine.privileged || machine.may_trace_others};
    for (uint32_t i = 0; i < previous.entries.count; i++)
        map_put(&survey.previous_index, (uint64_t)previous.entries.items[i].pid, 0, i + 1);

    struct pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids.ids) {
        if (*pid != getpid())
            add_process(&survey, *pid);
    }
    VEC_SORT(&list->entries, busiest_first);

    VEC_FREE(&pids.ids);
    map_free(&survey.previous_index);
    map_free(&survey.user_index);
    buffer_free(&survey.command);
    process_list_free(&previous);
}

void process_list_free(struct process_list *list)
{
    VEC_FREE(&list->entries);
    arena_free(&list->strings);
    list->refreshed = 0;
}
