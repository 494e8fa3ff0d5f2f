#include "runtime/v8/v8.h"

#include "base/clock.h"
#include "runtime/v8/sites.h"
#include "runtime/v8/step.h"

#include <errno.h>

#define TOPIC "node"
#define UNKNOWN_FUNCTION "(unknown JavaScript)"
#define PERF_MAP_CURE "start node with --perf-basic-prof"

enum {
    /* How far below the frame pointer. */
    SLOT_CONTEXT = 8, /* other frames than JavaScript's have an even marker here */
    SLOT_CLOSURE = 16,
    SLOT_BYTECODE = 32,
    SLOT_BYTECODE_OFFSET = 40,

    /* Registers. */
    CALLED_CLOSURE = 5,
    CURRENT_OFFSET = 9,
    CURRENT_BYTECODE = 12,

    MOST_INTERPRETER_RETURNS = 1 << 16,
};

/* A dead function stays intact for a while, and seems to own bytecode that is now another's. */
static const uint64_t PROBATION = 500 * MILLISECOND;

struct v8 {
    const struct runtime_host *host; /* NULL if nothing can be read */
    struct v8_layout layout;
    struct v8_heap heap;
    struct v8_functions functions;
    struct v8_tenants tenants;
    struct v8_sites sites;
    struct map interpreter_returns; /* learned, for a stripped file and for copies of the builtin */
};

/* A walked frame, and what the copy of the stack has of it. Slots that it lacks are 0. */
struct js_frame {
    struct runtime_sample *sample;
    size_t index;
    uint64_t pc;
    bool has_slots;
    v8_value context, closure, bytecode, bytecode_offset;
};

static bool is_builtin(const struct v8 *v8, const struct walked_frame *frame)
{
    if (frame->region->file != v8->host->module->file)
        return false;
    uint64_t address = frame->address - frame->region->bias;
    if (v8->layout.builtins_end == 0)
        return code_rule_at(frame->region, frame->address).kind == CFI_NONE;
    return address >= v8->layout.builtins_start && address < v8->layout.builtins_end;
}

static v8_value slot_of(const struct walk_input *input, const struct walked_frame *frame,
                        uint64_t depth)
{
    struct stack_copy stack = input->stack;
    uint64_t value;
    return frame->fp >= frame->sp + depth && stack_read(&stack, frame->fp - depth, &value) ? value
                                                                                           : 0;
}

static enum walk_end step_frame(void *state, struct runtime_sample *sample, struct frame_step *step)
{
    struct v8 *v8 = state;
    if (!v8->host)
        return WALK_BAD_RULE;
    if (step->frame.region->file)
        return v8->layout.builtins_end && is_builtin(v8, &step->frame)
                   ? v8_step_builtin(sample->input->code, step)
                   : WALK_BAD_RULE;
    if (step->index > 1 && !step->was_interrupted)
        return v8_step_whole(step);
    if (slot_of(sample->input, &step->frame, SLOT_CONTEXT) == v8->layout.wasm_marker)
        return WALK_BAD_RULE;
    struct v8_tenant code = v8_code_at(&v8->tenants, step->frame.address, sample->time);
    if (code.kind == V8_KIND_NONE)
        return WALK_BAD_RULE;
    return step->was_interrupted || code.kind == V8_KIND_BASELINE
               ? v8_step_anywhere(&v8->heap, &code, sample->input->code, step)
               : v8_step_whole(step);
}

static struct js_frame frame_at(struct runtime_sample *sample, size_t index)
{
    const struct walked_frame *walked = &sample->frames[index];
    const struct walk_input *input = sample->input;
    struct js_frame frame = {sample, index, walked->address};
    /* A function that has built no frame still has its caller's frame pointer. */
    bool is_frameless = index + 1 < sample->frame_count && walked[1].fp == walked->fp;
    if (!is_frameless)
        frame.context = slot_of(input, walked, SLOT_CONTEXT);
    frame.has_slots = frame.context != 0;
    if (v8_is_pointer(frame.context)) {
        frame.closure = slot_of(input, walked, SLOT_CLOSURE);
        frame.bytecode = slot_of(input, walked, SLOT_BYTECODE);
        frame.bytecode_offset = slot_of(input, walked, SLOT_BYTECODE_OFFSET);
    }
    if (!frame.closure && index <= 1 && registers_have(&input->registers, CALLED_CLOSURE))
        frame.closure = input->registers.values[CALLED_CLOSURE];
    return frame;
}

static v8_value function_of_closure(struct v8 *v8, const struct js_frame *frame)
{
    return v8_peek(&v8->heap, frame->closure, v8->layout.at.closure_shared);
}

/*
 * A closure alone names nothing, since young ones move within milliseconds and others take their
 * addresses. But it can vouch for a tenant that was first seen only after the sample,
 * unless the two addresses may have been reused together.
 */
static bool is_confirmed(struct v8 *v8, const struct js_frame *frame,
                         const struct v8_tenant *tenant)
{
    uint64_t time = frame->sample->time;
    if (tenant->shared == 0 || (tenant->is_suspect && time < tenant->first_seen))
        return false;
    return time >= tenant->first_seen + (tenant->is_suspect ? PROBATION : 0) ||
           function_of_closure(v8, frame) == tenant->shared;
}

static enum frame_fate add_nameless(struct v8 *v8, const struct js_frame *frame, const char *name,
                                    uint32_t flags)
{
    runtime_add(frame->sample,
                script_place(v8->host->names, &(struct script_site){name, "(v8)", .flags = flags}));
    return FATE_REPLACED;
}

static enum frame_fate add_unknown(struct v8 *v8, const struct js_frame *frame)
{
    return add_nameless(v8, frame, UNKNOWN_FUNCTION, FRAME_UNNAMED);
}

/* The interpreter saves its offset only before calls. In between, a register has it. */
static uint32_t bytecode_offset(const struct v8 *v8, const struct js_frame *frame)
{
    const struct registers *registers = &frame->sample->input->registers;
    uint64_t offset = (uint64_t)v8_integer(frame->bytecode_offset);
    if (frame->index <= 1 && registers_have(registers, CURRENT_BYTECODE) &&
        registers->values[CURRENT_BYTECODE] == frame->bytecode &&
        registers->values[CURRENT_OFFSET] <= UINT16_MAX)
        offset = registers->values[CURRENT_OFFSET];
    return (uint32_t)(offset + 1 - v8->layout.at.bytecode_start);
}

/* `code` is the baseline code that runs in place of the bytecode, or NULL. */
static bool add_unoptimized(struct v8 *v8, const struct js_frame *frame,
                            const struct v8_tenant *code, uint32_t offset)
{
    struct v8_clues clues = {frame->bytecode, frame->closure, code ? code->code : 0};
    struct v8_tenant bytecode = v8_bytecode_at(&v8->tenants, clues, frame->sample->time);
    return is_confirmed(v8, frame, &bytecode) &&
           v8_sites_add(&v8->sites, code ? code : &bytecode, code ? &bytecode : NULL, offset,
                        frame->sample);
}

/* An interrupt comes after the instruction that took the time, as a return address does. */
static uint32_t code_offset(const struct js_frame *frame, const struct v8_tenant *code)
{
    return (uint32_t)(frame->pc - code->start) - (frame->index == 0 && frame->pc > code->start);
}

static bool add_baseline(struct v8 *v8, struct js_frame frame, const struct v8_tenant *code)
{
    if (!frame.bytecode &&
        (code->first_seen <= frame.sample->time ||
         v8_bytecode_of(&v8->heap, function_of_closure(v8, &frame)) == code->data))
        frame.bytecode = code->data;
    return frame.bytecode == code->data
               ? add_unoptimized(v8, &frame, code, code_offset(&frame, code))
               : add_unoptimized(v8, &frame, NULL, V8_ANY_OFFSET);
}

/* Whether the frame is that of its closure's bytecode, as only an unoptimized function's is. */
static bool runs_own_bytecode(struct v8 *v8, const struct js_frame *frame)
{
    return v8_is_pointer(frame->bytecode) &&
           v8_bytecode_of(&v8->heap, function_of_closure(v8, frame)) == frame->bytecode;
}

static bool is_in_interpreter(struct v8 *v8, const struct js_frame *frame)
{
    const struct code_region *region = frame->sample->frames[frame->index].region;
    uint64_t address = frame->pc - region->bias;
    if (region->file && v8->layout.interpreter_end)
        return address >= v8->layout.interpreter_start && address < v8->layout.interpreter_end;
    if (map_get(&v8->interpreter_returns, frame->pc, 0))
        return true;
    if (frame->index == 0 || (uint32_t)frame->bytecode_offset != 0 || !runs_own_bytecode(v8, frame))
        return false;
    if (v8->interpreter_returns.count < MOST_INTERPRETER_RETURNS)
        map_put(&v8->interpreter_returns, frame->pc, 0, 1);
    return true;
}

static enum frame_fate expand_builtin(struct v8 *v8, const struct js_frame *frame)
{
    bool is_entering = frame->index == 0 && !frame->bytecode_offset;
    if (is_in_interpreter(v8, frame)) {
        if (is_entering || (frame->has_slots && !v8_is_pointer(frame->context)))
            return FATE_HIDDEN;
        return add_unoptimized(v8, frame, NULL, bytecode_offset(v8, frame))
                   ? FATE_REPLACED
                   : add_unknown(v8, frame);
    }
    /* Some builtins run in the frame of an unoptimized function, to enter or leave it. */
    if (frame->index <= 1 && runs_own_bytecode(v8, frame) &&
        add_unoptimized(v8, frame, NULL, V8_ANY_OFFSET))
        return FATE_REPLACED;
    /* Those that a program calls as functions, such as Array.prototype.map, are worth seeing. */
    bool has_name = frame->sample->frames[frame->index].region->file != NULL;
    return has_name && v8_is_pointer(frame->context) && frame->bytecode ? FATE_SHOWN : FATE_HIDDEN;
}

static enum frame_fate expand_generated(struct v8 *v8, const struct js_frame *frame)
{
    if (frame->context == v8->layout.wasm_marker)
        return FATE_SHOWN;
    struct v8_tenant code = v8_code_at(&v8->tenants, frame->pc, frame->sample->time);
    switch (code.kind) {
    case V8_KIND_OPTIMIZED:
        if (is_confirmed(v8, frame, &code) &&
            v8_sites_add(&v8->sites, &code, NULL, code_offset(frame, &code), frame->sample))
            return FATE_REPLACED;
        return add_unknown(v8, frame);
    case V8_KIND_BASELINE:
        return add_baseline(v8, *frame, &code) ? FATE_REPLACED : add_unknown(v8, frame);
    case V8_KIND_REGEXP:
        return add_nameless(v8, frame, "(regular expression)", 0);
    case V8_KIND_STUB:
        return expand_builtin(v8, frame);
    default:
        /* The code has been collected, or it is WebAssembly's, which only a perf map can name. */
        if (!v8_is_pointer(frame->context) && !code.is_among_code)
            return FATE_SHOWN;
        return add_unoptimized(v8, frame, NULL, V8_ANY_OFFSET) ? FATE_REPLACED
                                                               : add_unknown(v8, frame);
    }
}

static enum frame_fate expand(void *state, struct runtime_sample *sample, size_t index)
{
    struct v8 *v8 = state;
    const struct walked_frame *walked = &sample->frames[index];
    if (!v8->host || !walked->region || (walked->region->file && !is_builtin(v8, walked)))
        return FATE_SHOWN;
    struct js_frame frame = frame_at(sample, index);
    return walked->region->file ? expand_builtin(v8, &frame) : expand_generated(v8, &frame);
}

void *v8_state_new(const struct runtime_host *host, const struct v8_layout *layout)
{
    struct v8 *v8 = xcalloc(1, sizeof *v8);
    v8->host = host;
    v8->layout = *layout;
    v8->heap.memory = host->memory;
    v8->heap.layout = &v8->layout;
    v8->functions.heap = &v8->heap;
    v8->functions.names = host->names;
    v8->tenants.functions = v8->sites.functions = &v8->functions;
    return v8;
}

static bool is_forbidden(const struct runtime_host *host)
{
    uint8_t byte;
    errno = 0;
    return !target_read(host->memory, runtime_symbol(host, v8_runtime.symbol), &byte, 1) &&
           errno == EPERM;
}

static void *detect(const struct runtime_host *host)
{
    struct v8_layout layout;
    if (!v8_layout_read(host->module, host->symbols, &layout))
        emit_notice(host->emitter, NOTICE_WARNING, TOPIC,
                    "this build of V8 %u.%u is not known, so JavaScript is named only from a perf "
                    "map; use node " V8_KNOWN_NODES " on x86-64, or " PERF_MAP_CURE,
                    layout.at.major, layout.at.minor);
    else if (is_forbidden(host))
        emit_notice(host->emitter, NOTICE_WARNING, TOPIC,
                    "the memory of process %u may not be read, so JavaScript is named only from a "
                    "perf map; use sudo, or let stacktop start the command",
                    host->process->pid);
    else
        return v8_state_new(host, &layout);
    return xcalloc(1, sizeof(struct v8));
}

static void release(void *state)
{
    struct v8 *v8 = state;
    v8_sites_clear(&v8->sites);
    v8_tenants_clear(&v8->tenants);
    v8_functions_free(&v8->functions);
    map_free(&v8->interpreter_returns);
    free(v8);
}

const struct runtime v8_runtime = {
    .symbol = "v8dbg_TaggedSize",
    .needs_symbol = v8_layout_needs_symbol,
    .detect = detect,
    .step = step_frame,
    .expand = expand,
    .release = release,
};
