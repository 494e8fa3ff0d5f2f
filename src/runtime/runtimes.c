#include "runtime/runtimes.h"

#include "base/text.h"

#include <errno.h>

enum {
    NO_RUNTIME = 1,
    FIRST_ROW = 2,
};

static const uint64_t MOST_STRING_TABLE_BYTES = 32 * MIB;

struct watched_process {
    struct hosted_runtime hosted; /* its state is NULL until one is found */
    struct runtimes *runtimes;
    uint64_t version; /* of the mappings when they were last searched */
    struct target_memory memory;
    pid_t task; /* a thread that was alive lately; the main one may have exited */
};

static const struct symbol *symbol_named(const struct symbol_table *table, const char *name)
{
    VEC_EACH (symbol, &table->symbols)
        if (symbol->kind != SYMBOL_PLT && text_equal(symbol->name, name))
            return symbol;
    return NULL;
}

uint64_t runtime_symbol(const struct runtime_host *host, const char *name)
{
    const struct symbol *symbol = symbol_named(host->symbols, name);
    return symbol ? symbol->address + host->bias : 0;
}

/* Few files mention a runtime's symbol, and the others are spared the loading of their symbols. */
static uint32_t row_by_strings(struct module *module, const char *section_name)
{
    const struct elf_section *section = elf_file_section(module->file->elf, section_name);
    if (!section || section->size > MOST_STRING_TABLE_BYTES)
        return NO_RUNTIME;
    char *strings = elf_file_load_section(module->file->elf, section);
    uint32_t found = NO_RUNTIME;
    for (uint32_t row = 0; strings && runtime_table[row] && found == NO_RUNTIME; row++) {
        const char *name = runtime_table[row]->symbol;
        if (memmem(strings, (size_t)section->size, name, strlen(name) + 1) &&
            symbol_named(module_some_symbols(module, runtime_table[row]->needs_symbol), name))
            found = FIRST_ROW + row;
    }
    free(strings);
    return found;
}

static const struct runtime *runtime_in(struct runtimes *runtimes, struct module *module)
{
    if (!module || !module->file || module->record.kind != MODULE_FILE)
        return NULL;
    const struct elf_file *elf = module->file->elf;
    uint64_t key = hash_pair(module->key, elf->stamp);
    uint32_t row = map_get(&runtimes->row_of_module, key, 0);
    if (row == 0) {
        row = row_by_strings(module, ".dynstr");
        /* A program that has a runtime linked in need not export it. */
        if (row == NO_RUNTIME && (elf->has_interpreter || elf->type == ET_EXEC))
            row = row_by_strings(module, ".strtab");
        map_put(&runtimes->row_of_module, key, 0, row);
    }
    return row == NO_RUNTIME ? NULL : runtime_table[row - FIRST_ROW];
}

static size_t read_process(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    const struct watched_process *watched = CONTAINER_OF(memory, struct watched_process, memory);
    ssize_t count = proc_read_memory(watched->task, address, out, size);
    pid_t pid = (pid_t)watched->hosted.host.process->pid;
    if (count < 0 && errno == ESRCH && watched->task != pid)
        count = proc_read_memory(pid, address, out, size);
    return (size_t)MAX(count, 0);
}

static enum walk_end step_by_runtime(struct frame_stepper *stepper, struct frame_step *step)
{
    struct hosted_runtime *hosted = CONTAINER_OF(stepper, struct hosted_runtime, stepper);
    return hosted->kind->step(hosted->state, &hosted->sample, step);
}

static void search(struct watched_process *watched, struct process *process)
{
    struct runtimes *runtimes = watched->runtimes;
    struct hosted_runtime *hosted = &watched->hosted;
    struct code_map *code = &process->space.code;
    watched->version = code->version;
    VEC_EACH (mapping, &process->space.mappings) {
        hosted->kind = runtime_in(runtimes, mapping->module);
        if (!hosted->kind)
            continue;
        const struct symbol_table *symbols =
            module_some_symbols(mapping->module, hosted->kind->needs_symbol);
        hosted->host = (struct runtime_host){.process = process,
                                             .module = mapping->module,
                                             .bias = code->find(code, mapping->region.start)->bias,
                                             .memory = &watched->memory,
                                             .names = &runtimes->names,
                                             .emitter = runtimes->names.emitter,
                                             .symbols = symbols};
        hosted->state = hosted->kind->detect(&hosted->host);
        if (hosted->state) {
            mapping->module->users++;
            return;
        }
    }
}

static void release_process(struct task_slot *slot, void *state)
{
    struct watched_process *watched = state;
    if (watched->hosted.state) {
        watched->hosted.kind->release(watched->hosted.state);
        modules_release(&CONTAINER_OF(slot, struct runtimes, slot)->tasks->modules,
                        watched->hosted.host.module);
    }
    free(watched);
}

void runtimes_open(struct runtimes *runtimes, struct tasks *tasks)
{
    runtimes->tasks = tasks;
    runtimes->slot.release = release_process;
    runtimes->names.emitter = tasks->modules.emitter;
}

struct hosted_runtime *runtimes_find(struct runtimes *runtimes, const struct thread *thread)
{
    if (!runtimes->tasks)
        return NULL;
    struct process *process = thread->process;
    struct watched_process *watched = task_state(&process->states, &runtimes->slot);
    if (!watched) {
        watched = xmalloc(sizeof *watched);
        *watched = (struct watched_process){.hosted.stepper.step = step_by_runtime,
                                            .runtimes = runtimes,
                                            .memory.read = read_process};
        task_set_state(&process->states, &runtimes->slot, watched);
    }
    watched->task = (pid_t)thread->tid;
    if (!watched->hosted.state && watched->version != process->space.code.version)
        search(watched, process);
    return watched->hosted.state ? &watched->hosted : NULL;
}

void runtimes_offer(struct runtimes *runtimes, struct frame_capture capture)
{
    runtimes->offered = capture;
}

struct hosted_runtime *runtimes_begin(struct runtimes *runtimes, struct runtime_sample sample)
{
    struct hosted_runtime *hosted = runtimes_find(runtimes, sample.thread);
    if (!hosted)
        return NULL;
    if (runtimes->offered.tid == sample.thread->tid && runtimes->offered.time == sample.time)
        sample.capture = runtimes->offered.bytes;
    hosted->sample = sample;
    if (hosted->kind->step)
        sample.input->stepper = &hosted->stepper;
    return hosted;
}

static struct code_place native_place(struct runtimes *runtimes,
                                      const struct runtime_sample *sample, size_t index)
{
    const struct walked_frame *frame = &sample->frames[index];
    return tasks_place(runtimes->tasks, sample->thread, frame->region, frame->address,
                       sample->time);
}

static struct code_place hidden_place(struct runtimes *runtimes,
                                      const struct runtime_sample *sample, size_t index)
{
    const struct walked_frame *frame = &sample->frames[index];
    const struct module *module = frame->region ? mapping_of(frame->region)->module : NULL;
    if (!module)
        return script_stub(&runtimes->names, "[generated code]");
    struct code_place place = native_place(runtimes, sample, index);
    module_id twin = map_get(&runtimes->twin_of_module, place.module, 0);
    if (twin == 0) {
        struct module copy = *module;
        copy.record.flags |= MODULE_IS_RUNTIME;
        modules_emit(&runtimes->tasks->modules, &copy);
        twin = copy.record.id;
        map_put(&runtimes->twin_of_module, place.module, 0, twin);
    }
    return (struct code_place){place.address, twin};
}

/* Where no script function takes their place, a runtime's own frames are all that there is. */
static void hide_own_frames(struct runtimes *runtimes, const struct runtime_sample *sample,
                            size_t first)
{
    struct code_place *places = sample->places->items;
    bool has_script = false;
    for (size_t i = first; i < sample->places->count && !has_script; i++)
        has_script = places[i].is_script && places[i].module != 0 &&
                     places[i].module != runtimes->names.stubs;
    VEC_EACH (own, &runtimes->own) {
        uint8_t hint = places[own->place].lock_hint;
        places[own->place] =
            (has_script ? hidden_place : native_place)(runtimes, sample, own->frame);
        places[own->place].lock_hint = hint;
    }
}

void runtimes_expand(struct runtimes *runtimes, struct hosted_runtime *hosted,
                     const struct unwinder *unwinder, place_list *places, bool *is_truncated)
{
    const struct runtime *kind = hosted->kind;
    struct runtime_sample *sample = &hosted->sample;
    size_t count = unwinder->frames.count;
    size_t first = places->count;
    runtimes->own.count = 0;
    sample->frames = unwinder->frames.items;
    sample->frame_count = count;
    sample->is_truncated = *is_truncated;
    sample->places = places;
    if (kind->survey)
        kind->survey(hosted->state, sample);
    for (size_t i = 0; i < count; i++) {
        enum frame_fate fate = kind->expand(hosted->state, sample, i);
        if (fate == FATE_REPLACED)
            continue;
        struct code_place place = {0};
        if (fate == FATE_HIDDEN)
            VEC_PUSH(&runtimes->own, (struct own_frame){places->count, i});
        else
            place = native_place(runtimes, sample, i);
        place.lock_hint = kind->hint ? (uint8_t)kind->hint(hosted->state, sample, i) : 0;
        VEC_PUSH(places, place);
    }
    if (kind->conclude)
        kind->conclude(hosted->state, sample);
    hide_own_frames(runtimes, sample, first);
    *is_truncated = sample->is_truncated || places->count > LIMIT_STACK_DEPTH;
    places->count = MIN(places->count, LIMIT_STACK_DEPTH);
}

void runtimes_close(struct runtimes *runtimes)
{
    if (runtimes->tasks)
        tasks_release_slot(runtimes->tasks, &runtimes->slot);
    script_names_free(&runtimes->names);
    map_free(&runtimes->row_of_module);
    map_free(&runtimes->twin_of_module);
    VEC_FREE(&runtimes->own);
}
