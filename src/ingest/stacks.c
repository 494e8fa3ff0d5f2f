/* From a sample to its stack: picks the way to unwind, and turns addresses into places. */
#include "base/clock.h"
#include "ingest/ingest_internal.h"

static const uint64_t REREAD_INTERVAL = SECOND;

struct callchain_parts {
    struct cursor kernel;
    struct cursor user;
    bool lacks_a_part; /* a guest's, a deferred one that never came, or one past the depth limit */
};

static unsigned mode_of(const struct perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Steps over the addresses up to the next PERF_CONTEXT_ mark, and returns them. */
static struct cursor take_addresses(struct cursor *chain)
{
    size_t size = 0;
    for (struct cursor ahead = *chain; ahead.left > 0 && cursor_u64(&ahead) < PERF_CONTEXT_MAX;)
        size += sizeof(uint64_t);
    return cursor_slice(chain, size);
}

static struct callchain_parts split_callchain(const struct perf_record *record)
{
    struct callchain_parts parts = {0};
    struct cursor chain = record->sample.callchain;
    *(mode_of(record) == PERF_RECORD_MISC_KERNEL ? &parts.kernel : &parts.user) =
        take_addresses(&chain);
    while (chain.left > 0) {
        uint64_t context = cursor_u64(&chain);
        struct cursor addresses = take_addresses(&chain);
        if (context == PERF_CONTEXT_KERNEL)
            parts.kernel = addresses;
        else if (context == PERF_CONTEXT_USER)
            parts.user = addresses;
        else
            parts.lacks_a_part = true;
        /* Kernel frames that use up the depth limit leave the user's mark with nothing after it. */
        if (context == PERF_CONTEXT_USER && addresses.left == 0 && parts.kernel.left > 0)
            parts.lacks_a_part = true;
    }
    return parts;
}

/* With precise events, the sample's own address is more exact than the callchain's first. */
static void add_kernel_frames(struct ingest *ingest, uint64_t ip, struct cursor addresses,
                              struct call_chain *chain)
{
    uint64_t leaf = cursor_u64(&addresses);
    if (ip || leaf)
        VEC_PUSH(&chain->places, kernel_code_place(&ingest->kernel, ip ? ip : leaf));
    while (addresses.left > 0)
        VEC_PUSH(&chain->places, kernel_code_place(&ingest->kernel, cursor_u64(&addresses) - 1));
}

static void add_user_frames(struct ingest *ingest, const struct thread *thread, uint64_t time,
                            struct hosted_runtime *runtime, struct call_chain *chain)
{
    if (runtime) {
        runtimes_expand(&ingest->runtimes, runtime, &ingest->unwinder, &chain->places,
                        &chain->truncated);
        return;
    }
    VEC_RESERVE(&chain->places, chain->places.count + ingest->unwinder.frames.count);
    struct code_place *place = chain->places.items + chain->places.count;
    const struct code_region *same_file = NULL;
    VEC_EACH (frame, &ingest->unwinder.frames) {
        *place = same_file && frame->region == same_file
                     ? (struct code_place){frame->address - same_file->bias, place[-1].module}
                     : tasks_place(&ingest->tasks, thread, frame->region, frame->address, time);
        same_file = frame->region && frame->region->file ? frame->region : NULL;
        place++;
    }
    chain->places.count += ingest->unwinder.frames.count;
}

static void load_registers(const struct ingest *ingest, const struct perf_sample *sample,
                           struct walk_input *input)
{
    const struct arch *arch = ingest->arch;
    if (arch && sample->user_abi == PERF_SAMPLE_REGS_ABI_32 && arch->word_size != 4)
        arch = arch->compatible;
    input->arch = arch;
    if (!arch || sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    uint64_t by_perf_number[64];
    struct cursor words = sample->user_registers;
    for (uint64_t mask = sample->user_mask; mask; mask &= mask - 1)
        by_perf_number[__builtin_ctzll(mask)] =
            arch->word_size == 4 ? (uint32_t)cursor_u64(&words) : cursor_u64(&words);
    for (unsigned number = 0; number < arch->registers.count; number++)
        if (sample->user_mask >> arch->perf_numbers[number] & 1)
            registers_set(&input->registers, number, by_perf_number[arch->perf_numbers[number]]);
    if (sample->user_mask >> arch->perf_pc & 1)
        input->registers.pc = by_perf_number[arch->perf_pc];
    input->stack = (struct stack_copy){input->registers.values[arch->registers.stack_pointer],
                                       sample->user_stack, arch->word_size};
}

static bool can_walk_stack(const struct perf_sample *sample, const struct walk_input *input)
{
    return sample->user_stack_asked > 0 && input->arch && input->registers.pc != 0 &&
           registers_have(&input->registers, input->arch->registers.stack_pointer);
}

/* Where the thread was in user code, or 0. */
static uint64_t user_leaf(const struct perf_record *record, const struct walk_input *input)
{
    struct cursor chain = input->chain;
    struct cursor branches = record->sample.branches;
    if (mode_of(record) == PERF_RECORD_MISC_USER && record->sample.ip != 0)
        return record->sample.ip;
    if (input->registers.pc != 0)
        return input->registers.pc;
    if (chain.left > 0 || !record->sample.branches_are_calls)
        return cursor_u64(&chain);
    cursor_u64(&branches);
    return cursor_u64(&branches); /* where the newest call went */
}

/* In exec and exit, the registers outlast the memory that they speak of. */
static bool has_left_its_program(const struct perf_record *record, struct process *process,
                                 const struct walk_input *input, bool is_mapped)
{
    if (mode_of(record) != PERF_RECORD_MISC_KERNEL) {
        process->is_in_exec = false;
        return false;
    }
    if (process->is_in_exec && !is_mapped)
        return true;
    return can_walk_stack(&record->sample, input) && input->stack.bytes.left == 0 &&
           input->arch->may_be_leaving && input->arch->may_be_leaving(&input->registers);
}

static enum walk_end walk_stack(struct ingest *ingest, const struct perf_record *record,
                                struct walk_input *input)
{
    enum walk_end end = unwind_stack(&ingest->unwinder, input);
    cuts_count(&ingest->cuts, &(struct ended_walk){end, &ingest->unwinder, input,
                                                   record->sample.user_stack_asked});
    uint64_t depth = input->stack.missed - input->stack.base;
    if (end == WALK_OUT_OF_STACK && depth < record->sample.user_stack_asked &&
        input->stack.bytes.left < record->sample.user_stack_asked && ingest->hooks &&
        ingest->hooks->stack_gap)
        ingest->hooks->stack_gap(ingest->hooks, record->pid, record->tid,
                                 input->stack.base + input->stack.bytes.left);
    return end;
}

/* Fills the unwinder's frames, and returns whether the stack is known to be cut. */
static bool walk_user_frames(struct ingest *ingest, const struct perf_record *record,
                             struct walk_input *input, uint64_t leaf)
{
    const struct perf_sample *sample = &record->sample;
    struct unwinder *unwinder = &ingest->unwinder;
    if (can_walk_stack(sample, input))
        return walk_stack(ingest, record, input) != WALK_COMPLETE;
    enum walk_end end;
    if (sample->branches_are_calls)
        end = unwind_branches(unwinder, input->code, leaf, sample->branches);
    else if (input->chain.left > 0)
        end = unwind_chain(unwinder, input);
    else
        end = unwind_branches(unwinder, input->code, leaf, (struct cursor){0});
    /* Without the file of the last frame, we cannot tell an entry from a cut. */
    const struct code_region *last = VEC_LAST(&unwinder->frames).region;
    if (end != WALK_COMPLETE && !ingest->is_live &&
        (!last || (!last->file && mapping_of(last)->module))) {
        ingest->met_unjudged_stack = true;
        return false;
    }
    cuts_count(&ingest->cuts, &(struct ended_walk){end, unwinder, input,
                                                   .by_branches = sample->branches_are_calls});
    return end != WALK_COMPLETE;
}

/* A mapping may have been made where we were not listening, as on another CPU. */
static struct thread *thread_at(struct ingest *ingest, const struct perf_record *record)
{
    struct thread *thread = tasks_find_fresh(&ingest->tasks, record->pid, record->tid);
    struct process *process = thread->process;
    if (!ingest->is_live || mode_of(record) != PERF_RECORD_MISC_USER ||
        record->time < process->read_at + REREAD_INTERVAL || record->sample.ip == 0 ||
        process->space.code.find(&process->space.code, record->sample.ip))
        return thread;
    process->is_stale = true;
    return tasks_find_fresh(&ingest->tasks, record->pid, record->tid);
}

static void add_user_part(struct ingest *ingest, const struct perf_record *record,
                          struct cursor addresses, struct call_chain *chain)
{
    const struct perf_sample *sample = &record->sample;
    struct thread *thread = thread_at(ingest, record);
    struct walk_input input = {
        .code = &thread->process->space.code, .tid = record->tid, .chain = addresses};
    load_registers(ingest, sample, &input);
    uint64_t pc = user_leaf(record, &input);
    struct walked_frame leaf = {pc, input.code->find(input.code, pc)};
    if (pc == 0 || has_left_its_program(record, thread->process, &input, leaf.region != NULL))
        return;
    struct hosted_runtime *runtime = runtimes_begin(
        &ingest->runtimes, (struct runtime_sample){thread, record->time, .input = &input});
    if (sample->callchain.at || sample->user_stack_asked > 0 || sample->branches_are_calls) {
        chain->truncated |= walk_user_frames(ingest, record, &input, pc);
        ingest->unwinder.frames.items[0].address = leaf.address;
        ingest->unwinder.frames.items[0].region = leaf.region;
    } else {
        ingest->unwinder.frames.count = 0;
        VEC_PUSH(&ingest->unwinder.frames, leaf);
    }
    add_user_frames(ingest, thread, record->time, runtime, chain);
}

void ingest_unwind(struct ingest *ingest, const struct perf_record *record,
                   struct call_chain *chain)
{
    struct callchain_parts parts = split_callchain(record);
    unsigned mode = mode_of(record);
    chain->places.count = 0;
    chain->truncated = parts.lacks_a_part;
    if (mode == PERF_RECORD_MISC_KERNEL)
        add_kernel_frames(ingest, record->sample.ip, parts.kernel, chain);
    if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_USER)
        add_user_part(ingest, record, parts.user, chain);
    else
        VEC_PUSH(&chain->places, (struct code_place){0}); /* in a guest or the hypervisor */
}

void ingest_unwind_sleeper(struct ingest *ingest, const struct sleeping_thread *sleeper,
                           struct call_chain *chain)
{
    struct process *process = registry_get(&ingest->tasks.processes, sleeper->pid);
    if (!process || process->is_stale)
        process = tasks_read_process(&ingest->tasks, sleeper->pid);
    struct thread *known = tasks_known_thread(&ingest->tasks, sleeper->tid);
    struct thread stranger = {sleeper->tid ? sleeper->tid : sleeper->pid, process};
    struct thread *thread = known && known->process == process ? known : &stranger;
    struct walk_input input = {
        .code = &process->space.code, .tid = sleeper->tid, .registers.pc = sleeper->pc};
    const struct code_region *region = process->space.code.find(input.code, sleeper->pc);
    input.arch = region && region->file ? region->file->arch : ingest->arch;
    chain->places.count = 0;
    chain->truncated = true;
    if (!input.arch)
        return;
    registers_set(&input.registers, input.arch->registers.stack_pointer, sleeper->sp);
    input.stack = (struct stack_copy){sleeper->sp, sleeper->stack, input.arch->word_size};
    uint64_t now = clock_now();
    struct hosted_runtime *runtime =
        runtimes_begin(&ingest->runtimes,
                       (struct runtime_sample){thread, now, .is_asleep = true, .input = &input});
    enum walk_end end = unwind_stack(&ingest->unwinder, &input);
    chain->truncated = end != WALK_COMPLETE;
    cuts_count(&ingest->cuts, &(struct ended_walk){end, &ingest->unwinder, &input, UINT16_MAX});
    add_user_frames(ingest, thread, now, runtime, chain);
}

/* How many frames from the root the chain has in common with the last one. */
static size_t shared_depth(const struct ingest *ingest, const struct call_chain *chain)
{
    if (ingest->last_epoch != ingest->emitter->epoch ||
        ingest->last_was_truncated != chain->truncated)
        return 0;
    size_t depth = 0;
    for (size_t most = MIN(chain->places.count, ingest->last_places.count); depth < most; depth++) {
        const struct code_place *place = &chain->places.items[chain->places.count - 1 - depth];
        const struct code_place *last = &ingest->last_places.items[depth];
        if (place->address != last->address || place->module != last->module ||
            place->is_script != last->is_script)
            break;
    }
    return depth;
}

struct place_name ingest_name_place(struct ingest *ingest, struct code_place place,
                                    symbol_filter *filter)
{
    if (place.is_script) {
        const struct frame *frame = &ingest->runtimes.names.frames.items[place.address].frame;
        return (struct place_name){frame->name, frame->file ? frame->file : ""};
    }
    VEC_EACH (entry, &ingest->tasks.modules.by_key.entries) {
        struct module *module = entry->object;
        if (place.module == 0 || module->record.id != place.module || !module->file)
            continue;
        const struct symbol *symbol =
            symbol_table_at(module_some_symbols(module, filter), place.address);
        return (struct place_name){symbol && filter(symbol) ? symbol->name : "",
                                   module->record.path};
    }
    return (struct place_name){"", ""};
}

static location_id location_of(struct ingest *ingest, struct code_place place)
{
    return place.is_script ? script_location(&ingest->runtimes.names, place)
                           : modules_location(&ingest->tasks.modules, place.module, place.address);
}

stack_id ingest_chain_stack(struct ingest *ingest, const struct call_chain *chain)
{
    struct emitter *emitter = ingest->emitter;
    if (chain->places.count == 0)
        return emit_stack(emitter, 0, emit_marker(emitter, MARKER_NO_STACK));
    size_t depth = shared_depth(ingest, chain);
    stack_id stack = depth > 0 ? ingest->last_stacks.items[depth - 1] : 0;
    if (depth == 0 && chain->truncated)
        stack = emit_stack(emitter, 0, emit_marker(emitter, MARKER_TRUNCATED));
    ingest->last_places.count = ingest->last_stacks.count = depth;
    ingest->last_was_truncated = chain->truncated;
    ingest->last_epoch = emitter->epoch;
    for (size_t i = chain->places.count - depth; i-- > 0;) {
        struct code_place place = chain->places.items[i];
        stack = emit_stack(emitter, stack, location_of(ingest, place));
        VEC_PUSH(&ingest->last_places, place);
        VEC_PUSH(&ingest->last_stacks, stack);
    }
    return stack;
}

stack_id ingest_stack(struct ingest *ingest, const struct perf_record *record)
{
    ingest_unwind(ingest, record, &ingest->chain);
    return ingest_chain_stack(ingest, &ingest->chain);
}
