#include "process/jit_code.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/jit/jitdump.h"

#include <limits.h>
#include <unistd.h>

/* The last number on a line of a status file, which for NSpid is the innermost namespace's. */
static uint32_t last_number_of(const char *status, const char *label, uint32_t otherwise)
{
    const char *line = strstr(status, label);
    if (!line)
        return otherwise;
    const char *last = strchrnul(line + 1, '\n');
    while (last > line && last[-1] != '\t')
        last--;
    return (uint32_t)strtoul(last, NULL, 10);
}

static struct module_record describe_as_ours(uint32_t pid)
{
    return (struct module_record){.pid = pid, .inner_pid = pid, .owner = geteuid()};
}

struct module_record generated_describe_live(uint32_t pid, uint32_t tid)
{
    struct module_record record = describe_as_ours(pid);
    struct buffer status = {0};
    if (file_read(&status, "/proc/%u/status", tid)) {
        record.inner_pid = last_number_of(buffer_text(&status), "\nNStgid:", pid);
        record.owner = last_number_of(buffer_text(&status), "\nUid:", record.owner);
    }
    record.flags = MODULE_IS_LIVE;
    buffer_free(&status);
    return record;
}

static struct module_record describe(const struct tasks *tasks, const struct thread *thread,
                                     enum module_kind kind, const char *path)
{
    uint32_t pid = thread->process->pid;
    struct module_record record =
        tasks->modules->live ? generated_describe_live(pid, thread->tid) : describe_as_ours(pid);
    record.kind = kind;
    record.path = path;
    return record;
}

/* Named after the program, since that tells which runtime it is. */
static char *label_of(const struct tasks *tasks, const struct thread *thread)
{
    char program[PATH_MAX];
    if (tasks->modules->live &&
        file_read_link(program, sizeof program, "/proc/%u/exe", thread->tid))
        return xasprintf("[jit:%s]", text_base_name(program));
    return xasprintf("[jit:%s]", thread->process->name.text);
}

void generated_expect(struct tasks *tasks, const struct thread *thread)
{
    struct process *process = thread->process;
    if (!process->generated)
        process->generated = module_new(
            describe(tasks, thread, MODULE_ANONYMOUS, label_of(tasks, thread)), process->root);
}

void generated_use_dump(struct tasks *tasks, const struct thread *thread, const char *path)
{
    struct process *process = thread->process;
    if (process->dump && text_equal(process->generated->record.path, path))
        return;
    struct module_record record = describe(tasks, thread, MODULE_JITDUMP, path);
    record.root = MAX(root_descriptor(process->root), 0);
    struct jitdump *dump = jitdump_open(&record, tasks->modules->symfs);
    if (!dump)
        return;
    generated_forget(tasks, process);
    record.path = xstrdup(path);
    process->generated = module_new(record, process->root);
    process->dump = dump;
}

struct code_place generated_place(struct tasks *tasks, const struct thread *thread,
                                  uint64_t address, uint64_t time)
{
    const struct process *process = thread->process;
    generated_expect(tasks, thread);
    return (struct code_place){process->dump ? jitdump_key(process->dump, address, time) : address,
                               modules_id(tasks->modules, process->generated)};
}

void generated_forget(struct tasks *tasks, struct process *process)
{
    modules_release(tasks->modules, process->generated);
    jitdump_close(process->dump);
    process->generated = NULL;
    process->dump = NULL;
}
