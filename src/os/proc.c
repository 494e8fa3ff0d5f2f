#include "os/proc.h"

#include "base/clock.h"
#include "base/containers/map.h"
#include "base/file.h"
#include "base/portable.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The fields of a stat file, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER = 14,
    FIELD_KERNEL = 15,
    FIELD_CHILDREN_USER = 16,
    FIELD_CHILDREN_KERNEL = 17,
    FIELD_THREADS = 20,
    FIELD_STARTED = 22,
    FIELD_RESIDENT = 24,
};

enum {
    FLAG_EXITING = 0x4,
    FLAG_KERNEL_THREAD = 0x00200000,
    LIMIT_COMMAND_BYTES = 4096
};

static bool list_numbers(const char *path, struct pid_list *list)
{
    list->ids.count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t number;
        if (text_to_u64(entry->d_name, &number))
            VEC_PUSH(&list->ids, (pid_t)number);
    }
    closedir(folder);
    return true;
}

void proc_list_processes(struct pid_list *list)
{
    list_numbers("/proc", list);
}

bool proc_list_threads(pid_t pid, struct pid_list *list)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbers(path, list);
}

/* Reads into a C string, and returns its length or -1. */
static ssize_t read_start(pid_t pid, pid_t tid, const char *file, char *out, size_t size)
{
    int descriptor = tid ? file_open(O_RDONLY, "/proc/%d/task/%d/%s", pid, tid, file)
                         : file_open(O_RDONLY, "/proc/%d/%s", pid, file);
    ssize_t length = descriptor < 0 ? -1 : read(descriptor, out, size - 1);
    file_close(&descriptor);
    out[MAX(length, 0)] = '\0';
    return length;
}

bool proc_read_task_file(pid_t pid, pid_t tid, const char *file, char *out, size_t size)
{
    return read_start(pid, tid, file, out, size) > 0;
}

void proc_list_children(pid_t pid, struct pid_list *list)
{
    char text[4096];
    list->ids.count = 0;
    read_start(pid, pid, "children", text, sizeof text);
    /* A space follows each number, unless it was cut. */
    for (char *at = text, *end;; at = end) {
        long child = strtol(at, &end, 10);
        if (end == at || *end != ' ')
            return;
        VEC_PUSH(&list->ids, (pid_t)child);
    }
}

static bool parse_numbers(const char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(text, &end, 10);
        if (end == text)
            return false;
        text = end;
    }
    return true;
}

uint64_t proc_clock_tick(void)
{
    return SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
    /* A name may hold anything, parentheses and spaces too. */
    const char *name = strchr(text, '(');
    const char *rest = strrchr(text, ')');
    uint64_t fields[FIELD_RESIDENT + 1];
    if (!name || !rest || rest < name || strlen(rest) < 4 ||
        !parse_numbers(rest + 3, fields + FIELD_PARENT, COUNT_OF(fields) - FIELD_PARENT))
        return false;
    uint64_t tick = proc_clock_tick();
    *stat = (struct proc_stat){
        .state = rest[2],
        .is_kernel_thread = fields[FIELD_FLAGS] & FLAG_KERNEL_THREAD,
        .is_exiting = fields[FIELD_FLAGS] & FLAG_EXITING,
        .parent = (pid_t)fields[FIELD_PARENT],
        .threads = (uint32_t)fields[FIELD_THREADS],
        .own = {fields[FIELD_USER] * tick, fields[FIELD_KERNEL] * tick},
        .children = {fields[FIELD_CHILDREN_USER] * tick, fields[FIELD_CHILDREN_KERNEL] * tick},
        .started = fields[FIELD_STARTED] * tick,
        .resident_bytes = fields[FIELD_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
    };
    memcpy(stat->name, name + 1, MIN((size_t)(rest - name - 1), sizeof stat->name - 1));
    return true;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    char text[2048];
    return proc_read_task_file(pid, tid, "stat", text, sizeof text) && proc_parse_stat(text, stat);
}

static bool parse_labelled(const char *text, const char *label, uint64_t *numbers, size_t count)
{
    const char *found = strstr(text, label);
    return found && parse_numbers(found + strlen(label), numbers, count);
}

/* The last number on a labelled line, which for NStgid is the innermost namespace's. */
static uint64_t last_labelled(const char *text, const char *label, uint64_t otherwise)
{
    const char *line = strstr(text, label);
    if (!line)
        return otherwise;
    const char *last = strchrnul(line + 1, '\n');
    while (last > line && last[-1] != '\t')
        last--;
    return strtoull(last, NULL, 10);
}

bool proc_read_status(pid_t task, struct proc_status *status)
{
    struct buffer file = {0};
    const char *text = file_read(&file, "/proc/%d/status", task) ? buffer_text(&file) : "";
    uint64_t process;
    uint64_t users[4];
    bool found = parse_labelled(text, "\nTgid:", &process, 1) &&
                 parse_labelled(text, "\nUid:", users, COUNT_OF(users));
    if (found)
        *status = (struct proc_status){(pid_t)process,
                                       (uid_t)users[0],
                                       (uid_t)users[1],
                                       (uid_t)users[3],
                                       (pid_t)last_labelled(text, "\nNStgid:", process),
                                       (pid_t)last_labelled(text, "\nNSpid:", (uint64_t)task)};
    buffer_free(&file);
    return found;
}

bool proc_read_runnable(pid_t pid, pid_t tid, uint64_t *runnable)
{
    enum {
        RUNNING,
        RUNNABLE,
        COLUMNS
    };
    char text[96];
    uint64_t times[COLUMNS];
    if (!proc_read_task_file(pid, tid, "schedstat", text, sizeof text) ||
        !parse_numbers(text, times, COLUMNS))
        return false;
    *runnable = times[RUNNABLE];
    return true;
}

struct cpu_times proc_read_cpu_times(const struct cpu_list *cpus)
{
    struct buffer text = {0};
    file_read(&text, "/proc/stat");
    uint64_t tick = proc_clock_tick();
    struct cpu_times sum = {0};
    for (char *line = buffer_text(&text); (line = strstr(line, "\ncpu"));) {
        int cpu = (int)strtol(line + strlen("\ncpu"), &line, 10);
        enum {
            USER,
            NICE,
            SYSTEM,
            IDLE,
            IOWAIT,
            IRQ,
            SOFTIRQ,
            COLUMNS
        };
        uint64_t spent[COLUMNS];
        for (size_t i = 0; i < COLUMNS; i++)
            spent[i] = strtoull(line, &line, 10) * tick;
        if (cpu_list_has(cpus, cpu)) {
            sum.user += spent[USER] + spent[NICE];
            sum.kernel += spent[SYSTEM] + spent[IRQ] + spent[SOFTIRQ];
        }
    }
    buffer_free(&text);
    return sum;
}

bool proc_read_call(pid_t pid, pid_t tid, struct proc_call *call)
{
    *call = (struct proc_call){0};
    char text[256];
    if (!proc_read_task_file(pid, tid, "syscall", text, sizeof text))
        return false;
    char *rest;
    call->number = strtol(text, &rest, 10);
    call->is_running = rest == text;
    for (int i = 0; call->number >= 0 && i < SYSTEM_CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->sp = strtoull(rest, &rest, 16);
    call->pc = strtoull(rest, &rest, 16);
    return true;
}

bool proc_read_descriptor(pid_t pid, pid_t tid, int descriptor, char *out, size_t size)
{
    return file_read_link(out, size, "/proc/%d/task/%d/fd/%d", pid, tid, descriptor);
}

bool proc_read_command(pid_t pid, struct buffer *out)
{
    out->size = 0;
    char *text = buffer_reserve(out, LIMIT_COMMAND_BYTES);
    ssize_t length = read_start(pid, 0, "cmdline", text, LIMIT_COMMAND_BYTES);
    if (length < 0)
        return false;
    while (length > 0 && text[length - 1] == '\0')
        length--;
    for (ssize_t i = 0; i < length; i++) {
        if (text[i] == '\0')
            text[i] = ' ';
    }
    out->size = (size_t)length;
    return true;
}

bool proc_read_link(pid_t task, const char *link, char *out, size_t size)
{
    return file_read_link(out, size, "/proc/%d/%s", task, link);
}

/* Reads a number and the one character after it, which must be `separator`. */
static bool take_number(const char **text, int base, char separator, uint64_t *value)
{
    char *end;
    *value = strtoull(*text, &end, base);
    bool found = end != *text && (*end == separator || *end == '\0');
    *text = *end ? end + 1 : end;
    return found;
}

bool proc_parse_mapping(const char *line, struct memory_mapping *mapping)
{
    uint64_t end, major, minor;
    *mapping = (struct memory_mapping){0};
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

bool proc_read_maps(pid_t task, struct proc_maps *maps)
{
    maps->each.count = 0;
    char *rest = file_read(&maps->text, "/proc/%d/maps", task) ? buffer_text(&maps->text) : NULL;
    struct memory_mapping mapping;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (proc_parse_mapping(line, &mapping))
            VEC_PUSH(&maps->each, mapping);
    return maps->each.count > 0;
}

void proc_maps_free(struct proc_maps *maps)
{
    VEC_FREE(&maps->each);
    buffer_free(&maps->text);
}

char *proc_path_of_file(pid_t task, const struct memory_mapping *mapping)
{
    return mapping ? xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, task, mapping->start,
                               mapping->start + mapping->size)
                   : xasprintf("/proc/%d/exe", task);
}

int proc_open_root(pid_t task)
{
    return file_open(O_PATH | O_DIRECTORY, "/proc/%d/root", task);
}

uint64_t proc_root_identity(pid_t task)
{
    char path[64];
    struct stat directory, namespace;
    snprintf(path, sizeof path, "/proc/%d/root", task);
    if (stat(path, &directory) != 0)
        return 0;
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", task);
    if (stat(path, &namespace) != 0)
        return 0;
    return hash_pair(hash_pair(directory.st_dev, directory.st_ino), namespace.st_ino) | 1;
}

ssize_t proc_read_memory(pid_t task, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(task, &local, 1, &remote, 1, 0);
}

ssize_t proc_read_code(pid_t task, uint64_t address, void *out, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", task);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = pread(memory, out, size, (off_t)address);
    file_close(&memory);
    return got;
}

bool proc_is_in_pid_namespace(void)
{
    static const ino_t first = 0xeffffffc; /* PROC_PID_INIT_INO */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first;
}

bool proc_thread_is_alive(pid_t pid, pid_t tid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

bool proc_thread_is_gone(pid_t pid, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d", pid, tid);
    return access(path, F_OK) != 0 && errno == ENOENT;
}

pid_t proc_live_thread(pid_t pid)
{
    if (proc_thread_is_alive(pid, pid))
        return pid;
    struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    pid_t found = 0;
    for (size_t i = 0; !found && i < threads.ids.count; i++) {
        if (proc_thread_is_alive(pid, threads.ids.items[i]))
            found = threads.ids.items[i];
    }
    VEC_FREE(&threads.ids);
    return found;
}

int proc_open_exit_descriptor(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}
