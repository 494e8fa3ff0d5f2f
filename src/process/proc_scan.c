#include "process/proc_scan.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

/* Reads a number and the one character after it, which must be `separator`. */
static bool take_number(const char **text, int base, char separator, uint64_t *value)
{
    char *end;
    *value = strtoull(*text, &end, base);
    bool found = end != *text && (*end == separator || *end == '\0');
    *text = *end ? end + 1 : end;
    return found;
}

bool proc_scan_mapping(const char *line, struct perf_mapping *mapping)
{
    uint64_t end, major, minor;
    *mapping = (struct perf_mapping){0};
    if (!take_number(&line, 16, '-', &mapping->start) || !take_number(&line, 16, ' ', &end) ||
        strnlen(line, 5) < 5)
        return false;
    mapping->size = end - mapping->start;
    mapping->executable = line[2] == 'x';
    line += 5;
    if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &mapping->inode))
        return false;
    mapping->device = major << 32 | minor;
    mapping->path = line + strspn(line, " ");
    return true;
}

/* /proc puts a chrooted process's root in front of its paths; the kernel's records do not. */
static const char *path_inside(const char *root, const char *path)
{
    size_t length = strlen(root);
    return length > 1 && text_starts_with(path, root) && path[length] == '/' ? path + length : path;
}

/* False if the thread shows no mappings, as a main thread that has exited does. */
static bool read_mappings(struct tasks *tasks, struct thread *thread, struct buffer *text)
{
    if (!file_read(text, "/proc/%u/task/%u/maps", thread->process->pid, thread->tid) ||
        text->size == 0)
        return false;
    char root[PATH_MAX];
    file_read_link(root, sizeof root, "/proc/%u/task/%u/root", thread->process->pid, thread->tid);
    char *rest = buffer_text(text);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct perf_mapping mapping;
        if (!proc_scan_mapping(line, &mapping) || !mapping.executable)
            continue;
        mapping.path = path_inside(root, mapping.path);
        tasks_map(tasks, thread, &mapping);
    }
    return true;
}

static void read_name(struct thread *thread, struct buffer *text)
{
    if (!file_read(text, "/proc/%u/task/%u/comm", thread->process->pid, thread->tid) ||
        text->size == 0)
        return;
    text->size--;
    if (!text_equal(thread->name.text, buffer_text(text)))
        thread_rename(thread, buffer_text(text));
}

struct process *proc_scan_process(struct tasks *tasks, uint32_t pid)
{
    struct process *process = registry_get(&tasks->processes, pid);
    if (!process)
        process = tasks_find(tasks, pid, pid)->process;
    process->is_stale = process->knows_root = false;
    process->read_at = clock_now();

    char path[64];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return process;
    struct buffer text = {0};
    bool has_mappings = false;
    uint64_t tid;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!text_to_u64(entry->d_name, &tid))
            continue;
        struct thread *thread = tasks_find(tasks, pid, (uint32_t)tid);
        read_name(thread, &text);
        has_mappings = has_mappings || read_mappings(tasks, thread, &text);
    }
    buffer_free(&text);
    closedir(directory);
    return process;
}

void proc_scan_exits(struct tasks *tasks)
{
    VEC_EACH (entry, &tasks->threads.entries) {
        struct thread *thread = entry->object;
        char path[64];
        snprintf(path, sizeof path, "/proc/%u/task/%u", thread->process->pid, thread->tid);
        if (!thread->has_exited && access(path, F_OK) != 0 && errno == ENOENT)
            thread->has_exited = true;
    }
}
