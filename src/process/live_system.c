/* Makes up from /proc what the records of the running system leave out. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "process/kernel_code.h"
#include "process/live_file.h"
#include "process/tasks.h"

#include <errno.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

/* Runtimes map many files that are not ELF, and looking for each in memory would be slow. */
static bool is_out_of_reach(const struct module *module)
{
    const char *path = module->record.path;
    if (path[0] != '/' || text_starts_with(path, "/memfd:"))
        return false;
    int descriptor = file_open_regular(root_descriptor(module->root), path);
    bool is_missing = descriptor < 0;
    file_close(&descriptor);
    return is_missing;
}

static void open_mapped(struct modules *modules, struct module *module,
                        const struct memory_mapping *mapping, uint32_t tid)
{
    errno = 0;
    struct elf_file *elf = module->record.kind == MODULE_VDSO
                               ? live_file_open_vdso(mapping, tid)
                               : live_file_open(mapping, tid, root_descriptor(module->root));
    if (!elf)
        modules_explain_shortage(modules);
    if (!elf && is_out_of_reach(module)) {
        elf = live_file_from_memory(mapping, tid);
        module->is_from_memory = elf != NULL;
    }
    module_adopt_file(module, elf);
    module->record.flags |= MODULE_IS_LIVE;
    module->is_nameless = !module->file && mapping->build_id.size == 0;
}

/* Its file was out of reach then, or has been overwritten since. */
static bool is_outdated(const struct module *module)
{
    return !module->file || elf_file_has_changed(module->file->elf);
}

/* /proc puts a chrooted process's root in front of its paths; the kernel's records do not. */
static const char *path_inside(const char *root, const char *path)
{
    size_t length = strlen(root);
    return length > 1 && text_starts_with(path, root) && path[length] == '/' ? path + length : path;
}

static bool read_program(uint32_t tid, char *out, size_t size)
{
    char root[PATH_MAX], program[PATH_MAX];
    proc_read_link((pid_t)tid, "root", root, sizeof root);
    return proc_read_link((pid_t)tid, "exe", program, sizeof program) &&
           snprintf(out, size, "%s", path_inside(root, program)) > 0;
}

/* The offset of the code that a file, whose first page is at `header`, has under `mapping`. */
static bool find_code_under(const struct elf_file *elf, const struct memory_mapping *header,
                            const struct memory_mapping *mapping, uint64_t *offset)
{
    uint64_t in_page = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    VEC_EACH (segment, &elf->segments) {
        uint64_t bias = header->start - (elf->segments.items[0].address & ~in_page);
        uint64_t start = bias + segment->address;
        if (segment->executable && mapping->start >= (start & ~in_page) &&
            mapping->start + mapping->size <= ((start + segment->file_size + in_page) & ~in_page)) {
            *offset = segment->offset + mapping->start - start;
            return true;
        }
    }
    return false;
}

/*
 * Code that was moved to other pages lies between the mappings of its file, in the place of its
 * segment. Makes its mapping one of that file again.
 */
static void restore_moved_code(const struct proc_maps *maps, const struct memory_mapping *header,
                               struct memory_mapping *mapping, const struct thread *thread)
{
    const struct memory_mapping *next = mapping + 1;
    const struct memory_mapping *end = maps->each.items + maps->each.count;
    while (next < end && next->inode == mapping->inode)
        next++;
    if (next == end || next->inode != header->inode || next->offset == 0)
        return;
    struct elf_file *elf =
        live_file_open(header, thread->tid, root_descriptor(thread->process->root));
    uint64_t offset;
    if (elf && find_code_under(elf, header, mapping, &offset))
        *mapping = (struct memory_mapping){mapping->start, mapping->size,    offset, header->device,
                                           header->inode,  header->build_id, true,   header->path};
    elf_file_close(elf);
}

/* False if the thread shows no mappings, as a main thread that has exited does. */
static bool read_mappings(struct tasks *tasks, struct thread *thread)
{
    struct proc_maps maps = {0};
    char root[PATH_MAX];
    bool has_some = proc_read_maps((pid_t)thread->tid, &maps);
    proc_read_link((pid_t)thread->tid, "root", root, sizeof root);
    const struct memory_mapping *header = NULL; /* the last first page of a file */
    VEC_EACH (mapping, &maps.each) {
        mapping->path = path_inside(root, mapping->path);
        if (header && mapping->executable && mapping->inode != header->inode)
            restore_moved_code(&maps, header, mapping, thread);
        if (mapping->inode != 0 && mapping->offset == 0)
            header = mapping;
        if (mapping->executable)
            tasks_map(tasks, thread, mapping);
    }
    proc_maps_free(&maps);
    return has_some;
}

static void read_name(struct thread *thread)
{
    char name[TASK_NAME_BYTES + 1];
    if (!proc_read_task_file((pid_t)thread->process->pid, (pid_t)thread->tid, "comm", name,
                             sizeof name))
        return;
    name[strlen(name) - 1] = '\0';
    if (!text_equal(thread->name.text, name))
        thread_rename(thread, name);
}

/* /proc rounds a start down, and the kernel stamps the record of a fork after it. */
static bool started_after(const struct proc_stat *stat, uint64_t time)
{
    struct timespec boot;
    uint64_t now = clock_now();
    clock_gettime(CLOCK_BOOTTIME, &boot);
    uint64_t uptime = (uint64_t)boot.tv_sec * SECOND + (uint64_t)boot.tv_nsec;
    return stat->started + now > time + uptime;
}

/*
 * The records lag, so the process may have called exec again, or left its number to another. An
 * exec changes the name before the new arguments can be read, so the name is checked afterwards.
 */
static void read_command(struct process *process)
{
    struct buffer line = {0};
    struct proc_stat stat;
    bool is_same = proc_read_command((pid_t)process->pid, &line) &&
                   proc_read_stat((pid_t)process->pid, (pid_t)process->pid, &stat) &&
                   text_equal(stat.name, process->name.text) &&
                   !(process->started && started_after(&stat, process->started));
    if (is_same && !process->parent)
        process->parent = (uint32_t)stat.parent;
    if (is_same && line.size > 0)
        process_set_command(process, buffer_text(&line));
    process->awaits_command = is_same && line.size == 0 && process->is_in_exec && !stat.is_exiting;
    buffer_free(&line);
}

/* Arguments are apart by NULs. A title has blanks instead, as a program's path may too. */
static void read_title(uint32_t pid, char *out, size_t size)
{
    char line[PATH_MAX];
    char program[PATH_MAX];
    bool is_title = proc_read_task_file((pid_t)pid, 0, "cmdline", line, sizeof line) &&
                    strchr(line, ' ') &&
                    proc_read_link((pid_t)pid, "exe", program, sizeof program) &&
                    !text_equal(text_base_name(line), text_base_name(program));
    size_t length = is_title ? MIN(strlen(line), size - 1) : 0;
    while (length > 0 && line[length - 1] == ' ')
        length--;
    memcpy(out, line, length);
    out[length] = '\0';
}

static void read_process(struct tasks *tasks, struct process *process)
{
    process->knows_root = false;
    process->read_at = clock_now();
    struct pid_list threads = {0};
    struct task_name earlier = process->name;
    bool has_mappings = false;
    proc_list_threads((pid_t)process->pid, &threads);
    VEC_EACH (tid, &threads.ids) {
        struct thread *thread = tasks_find(tasks, process->pid, (uint32_t)*tid);
        read_name(thread);
        has_mappings = has_mappings || read_mappings(tasks, thread);
    }
    VEC_FREE(&threads.ids);
    /* The record of an exec may have been lost. */
    if (!text_equal(earlier.text, process->name.text))
        process_set_command(process, NULL);
    if (has_mappings)
        read_command(process);
}

static void read_root(struct tasks *tasks, struct thread *thread)
{
    roots_update(&tasks->roots, &thread->process->root, thread->tid);
}

static void describe_jit(struct module_record *record, uint32_t tid)
{
    struct proc_status status;
    record->flags = MODULE_IS_LIVE;
    if (!proc_read_status((pid_t)tid, &status))
        return;
    record->inner_pid = (uint32_t)status.inner_pid;
    record->owner = status.file_user;
}

/* Lines are "name size users dependents state address"; a hidden address reads 0. */
static void read_loaded_modules(struct kernel_code *kernel)
{
    struct buffer text = {0};
    char *rest = file_read(&text, "/proc/modules") ? buffer_text(&text) : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        struct memory_mapping mapping = {.start = address ? strtoull(address, NULL, 16) : 0,
                                         .size = strtoull(line + length, NULL, 10)};
        if (mapping.start == 0)
            continue;
        /* The size includes data, which newer kernels put elsewhere, so stop at the next module. */
        VEC_EACH (other, &kernel->space.mappings)
            if (other->region.start > mapping.start)
                mapping.size = MIN(mapping.size, other->region.start - mapping.start);
        kernel_code_add_module(kernel, &mapping, line, length);
    }
    buffer_free(&text);
}

static void read_kernel(struct kernel_code *kernel)
{
    kernel->module_flags = MODULE_IS_LIVE;
    if (kernel->build_id.size == 0)
        kernel->build_id = build_id_of_running_kernel();
    read_loaded_modules(kernel);
}

const struct profiled_system live_system = {
    .open_mapped = open_mapped,
    .is_outdated = is_outdated,
    .is_copy = live_file_is_copied_to,
    .nameless_advice = "is deleted, replaced or unreadable, so its code has no names; run as root, "
                       "or restart the process",
    .read_process = read_process,
    .read_command = read_command,
    .read_root = read_root,
    .is_gone = proc_thread_is_gone,
    .describe_jit = describe_jit,
    .read_program = read_program,
    .read_title = read_title,
    .read_kernel = read_kernel,
};
