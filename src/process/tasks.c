#include "process/tasks.h"

#include "base/text.h"

#include <limits.h>
#include <unistd.h>

void *task_state(const struct task_states *states, const struct task_slot *slot)
{
    VEC_EACH (entry, &states->entries)
        if (entry->slot == slot)
            return entry->state;
    return NULL;
}

void task_set_state(struct task_states *states, struct task_slot *slot, void *state)
{
    VEC_EACH (entry, &states->entries)
        if (entry->slot == slot) {
            *entry = states->entries.items[--states->entries.count];
            break;
        }
    if (state)
        VEC_PUSH(&states->entries, ((struct slot_entry){slot, state}));
}

static void release_state(struct task_states *states, struct task_slot *slot)
{
    void *state = task_state(states, slot);
    task_set_state(states, slot, NULL);
    if (state)
        slot->release(slot, state);
}

static void release_states(struct task_states *states)
{
    while (states->entries.count > 0)
        release_state(states, VEC_LAST(&states->entries).slot);
    VEC_FREE(&states->entries);
}

void tasks_release_slot(struct tasks *tasks, struct task_slot *slot)
{
    VEC_EACH (entry, &tasks->threads.entries) {
        struct thread *thread = entry->object;
        release_state(&thread->states, slot);
        release_state(&thread->process->states, slot);
    }
}

static void forget_jit(struct tasks *tasks, struct process *process)
{
    jit_code_release(&tasks->modules, process->jit_code);
    jit_code_release(&tasks->modules, process->jit_heritage.code);
    process->jit_code = NULL;
    process->jit_heritage.code = NULL;
}

static void forget_program(struct tasks *tasks, struct process *process)
{
    release_states(&process->states);
    address_space_clear(&process->space);
    forget_jit(tasks, process);
    process->knows_root = false;
    process_set_command(process, NULL);
}

static struct process *add_process(struct tasks *tasks, uint32_t pid)
{
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){.pid = pid,
                                .space = address_space_new(&tasks->modules, &tasks->totals),
                                .is_stale = tasks->modules.system->read_process && pid != 0};
    registry_put(&tasks->processes, pid, process);
    return process;
}

static void remove_thread(struct tasks *tasks, struct thread *thread)
{
    struct process *process = thread->process;
    release_states(&thread->states);
    if (process->threads == 1)
        forget_program(tasks, process);
    registry_remove(&tasks->threads, thread->tid, thread);
    free(thread);
    if (--process->threads > 0)
        return;
    registry_remove(&tasks->processes, process->pid, process);
    root_release(process->root);
    free(process);
}

/* A new thread, in the place of any that had its number. */
static struct thread *add_thread(struct tasks *tasks, struct process *process, uint32_t tid)
{
    struct thread *earlier = registry_get(&tasks->threads, tid);
    struct thread *thread = xmalloc(sizeof *thread);
    *thread = (struct thread){.tid = tid, .process = process, .name = process->name};
    process->threads++;
    if (earlier)
        remove_thread(tasks, earlier);
    registry_put(&tasks->threads, tid, thread);
    return thread;
}

struct thread *tasks_find(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct thread *thread = registry_get(&tasks->threads, tid);
    /* The kernel gives -1 for what a task that has been reaped no longer has. */
    if (thread && (thread->process->pid == pid || pid == UINT32_MAX || tid == UINT32_MAX))
        return thread;
    if (tid == UINT32_MAX)
        pid = UINT32_MAX;
    struct process *process = registry_get(&tasks->processes, pid);
    thread = add_thread(tasks, process ? process : add_process(tasks, pid), tid);
    if (tid == 0 || tid == UINT32_MAX) {
        thread_rename(thread, tid == 0 ? "swapper" : "[exited]");
        thread->process->is_stale = false;
    }
    return thread;
}

struct process *tasks_read_process(struct tasks *tasks, uint32_t pid)
{
    struct process *process = registry_get(&tasks->processes, pid);
    if (!process)
        process = tasks_find(tasks, pid, pid)->process;
    process->is_stale = false;
    if (tasks->modules.system->read_process)
        tasks->modules.system->read_process(tasks, process);
    return process;
}

struct thread *tasks_find_fresh(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct thread *thread = tasks_find(tasks, pid, tid);
    if (!thread->process->is_stale)
        return thread;
    tasks_read_process(tasks, thread->process->pid);
    return tasks_find(tasks, pid, tid);
}

void tasks_distrust(struct tasks *tasks)
{
    VEC_EACH (entry, &tasks->processes.entries)
        ((struct process *)entry->object)->is_stale = true;
}

struct thread *tasks_known_thread(const struct tasks *tasks, uint32_t tid)
{
    return registry_get(&tasks->threads, tid);
}

size_t tasks_thread_count(const struct tasks *tasks)
{
    return tasks->threads.entries.count;
}

struct thread *tasks_thread_at(const struct tasks *tasks, size_t index)
{
    return tasks->threads.entries.items[index].object;
}

struct thread_record process_describe(const struct process *process)
{
    return (struct thread_record){.pid = process->pid == UINT32_MAX ? 0 : process->pid,
                                  .name = process->name.text,
                                  .process = process->title.text[0] ? process->title.text
                                                                    : process->name.text,
                                  .parent = process->parent,
                                  .started = process->started,
                                  .command = process->command};
}

void process_set_command(struct process *process, const char *command)
{
    free(process->command);
    process->command = command ? xstrdup(command) : NULL;
    process->awaits_command = false;
    process->renames++;
}

static void seek_command(const struct tasks *tasks, struct process *process)
{
    if (!process->command && tasks->modules.system->read_command)
        tasks->modules.system->read_command(process);
}

/* Reports keep only the first word of a title, so that must be the process's own name. */
static void update_title(const struct profiled_system *system, struct process *process)
{
    char written[TASK_NAME_BYTES];
    struct task_name title = {0};
    process->knows_title = true;
    system->read_title(process->pid, written, sizeof written);
    const char *name = process->name.text;
    size_t length = strlen(name);
    bool has_name =
        text_starts_with(written, name) && (strpbrk(name, " :") || strchr(" :", written[length]));
    if (*written && *name) {
        char *whole = has_name ? xstrdup(written) : xasprintf("%s: %s", name, written);
        memcpy(title.text, whole, MIN(strlen(whole), sizeof title.text - 1));
        free(whole);
    }
    /* A process that has gone has no command line, and keeps its last title. */
    if (*title.text && !text_equal(title.text, process->title.text)) {
        process->title = title;
        process->renames++;
    }
}

static void refresh_names(const struct tasks *tasks, const struct thread *thread)
{
    struct process *process = thread->process;
    /* One that renamed itself at once is recognised only under its new name. */
    if (process->awaits_command || !thread->id)
        seek_command(tasks, process);
    if (!process->knows_title && tasks->modules.system->read_title)
        update_title(tasks->modules.system, process);
}

static struct thread_record describe_thread(const struct thread *thread)
{
    struct thread_record record = process_describe(thread->process);
    record.tid = thread->tid == UINT32_MAX ? 0 : thread->tid;
    record.name = thread->alias.text[0] ? thread->alias.text : thread->name.text;
    return record;
}

struct thread_record tasks_describe_thread(struct tasks *tasks, const struct thread *thread)
{
    refresh_names(tasks, thread);
    return describe_thread(thread);
}

thread_id tasks_thread_id(struct tasks *tasks, struct thread *thread)
{
    struct emitter *emitter = tasks->modules.emitter;
    const struct process *process = thread->process;
    refresh_names(tasks, thread);
    if (thread->id && thread->epoch == emitter->epoch && thread->renames == process->renames)
        return thread->id;
    char number[16];
    snprintf(number, sizeof number, ":%u", thread->tid);
    struct thread_record record = describe_thread(thread);
    record.name = *record.name ? record.name : number;
    record.process = *record.process ? record.process : record.name;
    thread->id = emit_thread(emitter, record);
    thread->epoch = emitter->epoch;
    thread->renames = process->renames;
    return thread->id;
}

void thread_rename(struct thread *thread, const char *name)
{
    snprintf(thread->name.text, sizeof thread->name.text, "%s", name);
    thread->id = 0;
    if (thread->tid == thread->process->pid) {
        thread->process->name = thread->name;
        thread->process->title.text[0] = '\0';
        thread->process->knows_title = false;
        thread->process->renames++;
    }
}

void thread_set_alias(struct thread *thread, const char *alias)
{
    if (strncmp(thread->alias.text, alias, sizeof thread->alias.text - 1) == 0)
        return;
    snprintf(thread->alias.text, sizeof thread->alias.text, "%s", alias);
    thread->id = 0;
}

static struct process *fork_process(struct tasks *tasks, const struct task_birth *birth,
                                    const struct process *parent)
{
    struct process *child = add_process(tasks, birth->pid);
    child->parent = birth->parent_pid == UINT32_MAX ? 0 : birth->parent_pid;
    if (birth->is_made_up)
        return child;
    child->started = birth->time;
    process_set_command(child, parent->command);
    address_space_copy(&child->space, &parent->space);
    child->root = root_hold(parent->root);
    child->jit_heritage =
        jit_heritage_hold(parent->jit_code ? (struct jit_heritage){parent->jit_code, birth->time}
                                           : parent->jit_heritage);
    child->is_stale = parent->is_stale;
    return child;
}

void tasks_fork(struct tasks *tasks, const struct task_birth *birth)
{
    /* The child may be gone before it is sampled, so it needs what its parent has. */
    struct thread *parent = tasks_find_fresh(tasks, birth->parent_pid, birth->parent_tid);
    const struct process *known = registry_get(&tasks->processes, birth->pid);
    /* What was read from /proc after the fork is newer than the parent's state. */
    if (known && known->read_at > birth->time && tasks_known_thread(tasks, birth->tid))
        return;
    struct task_name name = parent->name;
    struct process *process = birth->pid != birth->parent_pid
                                  ? fork_process(tasks, birth, parent->process)
                                  : parent->process;
    thread_rename(add_thread(tasks, process, birth->tid), name.text);
}

void tasks_exec(struct tasks *tasks, struct thread *thread)
{
    /* Whichever thread calls exec takes the number of the main one, which has exited. */
    thread->has_exited = thread->is_due = false;
    forget_program(tasks, thread->process);
    thread->process->is_stale = false;
    thread->process->is_in_exec = true;
    seek_command(tasks, thread->process);
}

void tasks_exit(struct tasks *tasks, uint32_t tid)
{
    struct thread *thread = tasks_known_thread(tasks, tid);
    if (thread)
        thread->has_exited = true;
}

struct module_record system_describe_jit(const struct profiled_system *system, uint32_t pid,
                                         uint32_t tid)
{
    struct module_record record = {.pid = pid, .inner_pid = pid, .owner = geteuid()};
    if (system->describe_jit)
        system->describe_jit(&record, tid);
    return record;
}

/* Notes, while the process is still there, what is needed to find its perf map later. */
static void expect_jit(struct tasks *tasks, const struct thread *thread)
{
    const struct profiled_system *system = tasks->modules.system;
    struct process *process = thread->process;
    if (process->jit_code)
        return;
    struct module_record record = system_describe_jit(system, process->pid, thread->tid);
    /* It is named after the program, since that tells which runtime it is. */
    char program[PATH_MAX];
    bool is_read =
        system->read_program && system->read_program(thread->tid, program, sizeof program);
    record.kind = MODULE_ANONYMOUS;
    record.path = xasprintf("[jit:%s]", is_read ? text_base_name(program) : process->name.text);
    process->jit_code =
        jit_code_new(module_new(record, process->root), NULL, process->jit_heritage);
}

static void use_jitdump(struct tasks *tasks, const struct thread *thread, const char *path)
{
    struct process *process = thread->process;
    if (process->jit_code && text_equal(process->jit_code->module->record.path, path))
        return;
    struct module_record record =
        system_describe_jit(tasks->modules.system, process->pid, thread->tid);
    record.kind = MODULE_JITDUMP;
    record.path = path;
    record.root = MAX(root_descriptor(process->root), 0);
    struct jitdump *dump = jitdump_open(&record, tasks->modules.symfs);
    if (!dump)
        return;
    jit_code_release(&tasks->modules, process->jit_code);
    record.path = xstrdup(path);
    process->jit_code =
        jit_code_new(module_new(record, process->root), dump, process->jit_heritage);
}

struct code_place tasks_place(struct tasks *tasks, const struct thread *thread,
                              const struct code_region *region, uint64_t address, uint64_t time)
{
    if (!region)
        return (struct code_place){0};
    struct module *module = mapping_of(region)->module;
    if (!module || !region->file)
        expect_jit(tasks, thread);
    struct jit_code *jit = thread->process->jit_code;
    if (module && (region->file || !jit_code_is_named(&tasks->modules, jit, address, time)))
        return (struct code_place){address - region->bias, modules_id(&tasks->modules, module)};
    return jit_code_place(&tasks->modules, jit, region->start, address, time);
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return path[0] != '/' && !text_list_has("[vdso],[vsyscall],[uprobes],[vectors]", path);
}

static struct module *open_module(struct tasks *tasks, struct thread *thread,
                                  const struct memory_mapping *mapping)
{
    struct process *process = thread->process;
    struct module *module = modules_acquire(&tasks->modules, mapping, thread->tid, process->root);
    if (!tasks->modules.system->read_root || module->file)
        return module;
    /* The process may have entered another root since we looked. */
    const struct root *tried = process->root;
    tasks->modules.system->read_root(tasks, thread);
    if (process->root == tried)
        return module;
    modules_release(&tasks->modules, module);
    return modules_acquire(&tasks->modules, mapping, thread->tid, process->root);
}

void tasks_map(struct tasks *tasks, struct thread *thread, const struct memory_mapping *mapping)
{
    struct process *process = thread->process;
    if (tasks->modules.system->read_root && !process->knows_root)
        tasks->modules.system->read_root(tasks, thread);
    process->knows_root = true;
    if (jitdump_is_path(mapping->path)) {
        use_jitdump(tasks, thread, mapping->path);
        return;
    }
    struct module *module =
        is_anonymous(mapping->path) ? NULL : open_module(tasks, thread, mapping);
    if ((!module || (module->was_sought && !module->file)) &&
        address_space_is_moving_code(&process->space, mapping, thread->tid)) {
        modules_release(&tasks->modules, module);
        return;
    }
    /* A memfd holds either a whole program or the code of a JIT. */
    if (module && !module->file && text_starts_with(mapping->path, "/memfd:")) {
        modules_release(&tasks->modules, module);
        module = NULL;
    }
    if (!module)
        expect_jit(tasks, thread);
    address_space_map(&process->space, mapping, module);
}

void tasks_find_exits(struct tasks *tasks)
{
    const struct profiled_system *system = tasks->modules.system;
    VEC_EACH (entry, &tasks->threads.entries) {
        struct thread *thread = entry->object;
        if (!thread->has_exited && system->is_gone)
            thread->has_exited = system->is_gone((pid_t)thread->process->pid, (pid_t)thread->tid);
    }
}

void tasks_sweep(struct tasks *tasks)
{
    for (size_t i = tasks->threads.entries.count; i-- > 0;) {
        struct thread *thread = tasks->threads.entries.items[i].object;
        thread->process->knows_title = false;
        if (thread->is_due)
            remove_thread(tasks, thread);
        else
            thread->is_due = thread->has_exited;
    }
}

void tasks_free(struct tasks *tasks)
{
    for (size_t i = tasks->threads.entries.count; i-- > 0;)
        remove_thread(tasks, tasks->threads.entries.items[i].object);
    registry_free(&tasks->threads);
    registry_free(&tasks->processes);
    modules_free(&tasks->modules);
    registry_free(&tasks->roots.by_identity);
}
