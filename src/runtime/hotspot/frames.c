#include "runtime/hotspot/frames.h"

#include "binary/code/x86_encoding.h"

/* DWARF's numbers. The interpreter has rules for each of these. */
enum {
    RAX = 0,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13,
};

enum {
    WORD = 8,
    /* How far below its frame pointer an interpreted frame keeps these. */
    SLOT_CALLER_SP = 1 * WORD,
    SLOT_METHOD = 3 * WORD,
    SLOT_BYTECODE = 8 * WORD,
    FIXED_FRAME_BYTES = 9 * WORD,

    MOST_STUB_FRAME_BYTES = 4096,
    MOST_PUSHED_BYTES = 24 * WORD,
    MOST_ARGUMENT_BYTES = 256 * WORD,
    LOOK_AHEAD = 12, /* instructions; more than a prologue or an epilogue has */
};

struct caller {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp; /* 0 if unknown */
};

/* How much of a frame there is. */
struct extent {
    uint64_t return_slot; /* in bytes above sp */
    bool holds_fp;        /* the caller's is just below that slot, and no longer in its register */
};

static uint64_t value_of(const struct java_walk *walk, unsigned number)
{
    const struct registers *registers = walk->step->registers;
    return registers_have(registers, number) ? registers->values[number] : 0;
}

/* Only a frame that was interrupted still has its scratch registers. */
static uint64_t live_value(const struct java_walk *walk, unsigned number)
{
    return walk->step->was_interrupted ? value_of(walk, number) : 0;
}

/* A word of the stack, or 0. For guesses, whose misses must not count as a short copy. */
static uint64_t peek(const struct java_walk *walk, uint64_t address)
{
    struct stack_copy stack = *walk->step->stack;
    uint64_t value;
    return stack_read(&stack, address, &value) ? value : 0;
}

static bool is_deopt_handler(const struct blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

static bool has_position(const struct blob *blob, uint64_t pc)
{
    const struct code_position *position = blob_position_from(blob, pc);
    return position && position->pc == pc;
}

static struct call_instruction call_before(const struct blob *blob, uint64_t pc)
{
    struct cursor code = blob_code_at(blob, pc - CALL_WINDOW_BYTES);
    return code.left >= CALL_WINDOW_BYTES ? arch_x86_64.call_before(code.at)
                                          : (struct call_instruction){0};
}

/* Whether a Java method can return to this address. */
static bool is_java_return(const struct java_walk *walk, uint64_t pc)
{
    if (range_has(walk->cache->interpreter, pc) || (pc && pc == walk->cache->call_stub_return))
        return true;
    const struct blob *blob = code_cache_find(walk->cache, pc, walk->time);
    return blob && (has_position(blob, pc) || is_deopt_handler(blob, pc) ||
                    (blob->kind == BLOB_NATIVE && call_before(blob, pc).is_call));
}

/* Stubs are also called where nothing is recorded, and by each other and the VM. */
static bool is_stub_return(const struct java_walk *walk, uint64_t pc)
{
    if (code_cache_heap(walk->cache, pc)) {
        const struct blob *blob = code_cache_find(walk->cache, pc, walk->time);
        return is_java_return(walk, pc) || (blob && call_before(blob, pc).is_call);
    }
    const struct code_region *region = walk->code->find(walk->code, pc);
    return region && region->file &&
           loaded_file_call_before(region->file, pc - region->bias).is_call;
}

static enum walk_end go_to(const struct java_walk *walk, struct caller caller)
{
    struct registers *registers = walk->step->registers;
    registers->known = 0;
    registers->pc = caller.pc;
    registers_set(registers, RSP, caller.sp);
    if (caller.fp)
        registers_set(registers, RBP, caller.fp);
    return WALK_GOES_ON;
}

static struct caller caller_beyond(const struct java_walk *walk, struct extent extent)
{
    uint64_t slot = walk->step->frame.sp + extent.return_slot;
    return (struct caller){peek(walk, slot), slot + WORD,
                           extent.holds_fp ? peek(walk, slot - WORD) : walk->step->frame.fp};
}

/* Ends a walk whose next return address should have been at `slot`. */
static enum walk_end give_up(const struct java_walk *walk, uint64_t slot)
{
    uint64_t value;
    return stack_read(walk->step->stack, slot, &value) ? WALK_BAD_FRAME_POINTER : WALK_OUT_OF_STACK;
}

static bool adjusts_sp(const struct x86_encoding *instruction, uint8_t operation)
{
    return (instruction->opcode == 0x81 || instruction->opcode == 0x83) &&
           instruction->operand == X86_IN_REGISTER && instruction->rm == 4 &&
           instruction->reg == operation && instruction->immediate > 0;
}

static bool leaves_the_line(const struct x86_encoding *instruction)
{
    uint8_t opcode = instruction->opcode;
    return opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb || opcode == 0xf4 || opcode == 0xcc ||
           opcode == 0xc9 || (opcode == 0xff && instruction->reg >= 2);
}

/*
 * In a prologue or an epilogue a frame is only partly there, and the next few instructions tell how
 * much. False, with `extent` untouched, if they are neither.
 */
static bool look_ahead(struct cursor code, uint32_t frame_bytes, struct extent *extent)
{
    enum {
        ADD = 0,
        SUB = 5,
        ENCODED_RBP = 5
    };
    struct extent popped = {0};
    struct x86_encoding next;
    for (size_t i = 0; i < LOOK_AHEAD && x86_encoding_read(code, &next); i++) {
        cursor_take(&code, next.size);
        uint64_t amount = (uint64_t)next.immediate;
        if (next.map != 0)
            continue;
        if (next.opcode == 0xc3 || ((next.opcode & 0xf8) == 0x50 && next.rm == ENCODED_RBP)) {
            *extent = popped;
            return true;
        }
        if (adjusts_sp(&next, SUB)) {
            if (amount + WORD != frame_bytes && amount + 2 * (uint64_t)WORD != frame_bytes)
                return false;
            *extent = (struct extent){frame_bytes - WORD - amount};
            return true;
        }
        /* C2 may make room first, and then store the frame pointer. */
        if (next.opcode == 0x89 && next.reg == ENCODED_RBP && next.operand == X86_AT_REGISTER &&
            next.rm == 4 && next.displacement + 2 * (int64_t)WORD == frame_bytes) {
            *extent = (struct extent){frame_bytes - WORD};
            return true;
        }
        if (leaves_the_line(&next) || (next.opcode & 0xf8) == 0x50)
            return false;
        if (adjusts_sp(&next, ADD)) {
            popped.return_slot += amount;
        } else if ((next.opcode & 0xf8) == 0x58) {
            popped.return_slot += WORD;
            popped.holds_fp = next.rm == ENCODED_RBP;
        }
    }
    return false;
}

static struct extent whole_frame(const struct blob *blob)
{
    return blob->frame_bytes ? (struct extent){blob->frame_bytes - WORD, true} : (struct extent){0};
}

/* The compilers push and pop a word to copy a slot, and to have a stub convert a number. */
static uint64_t bytes_popped_at(const struct blob *blob, uint64_t pc)
{
    struct x86_encoding next;
    bool is_pop = x86_encoding_read(blob_code_at(blob, pc), &next) && next.map == 0 &&
                  (next.opcode == 0x8f || (next.opcode & 0xf8) == 0x58);
    return is_pop ? WORD : 0;
}

static enum walk_end step_compiled(const struct java_walk *walk, struct java_frame *frame)
{
    const struct blob *blob = frame->blob;
    uint64_t sp = walk->step->frame.sp;
    struct extent extent = whole_frame(blob);
    if (is_deopt_handler(blob, frame->pc)) {
        frame->pc = peek(walk, sp + blob->original_pc_slot);
        frame->was_interrupted = false;
    } else if (!frame->was_interrupted) {
        if (!has_position(blob, frame->pc)) {
            if (!call_before(blob, frame->pc).is_call)
                return WALK_BAD_FRAME_POINTER;
            extent.return_slot += bytes_popped_at(blob, frame->pc);
        }
    } else if (frame->pc <= blob->entry) {
        extent = (struct extent){0};
    } else if (blob->stubs && frame->pc >= blob->stubs) {
        /* On the way from this very method to an interpreted callee. */
        frame->kind = JAVA_GLUE;
        return is_java_return(walk, peek(walk, sp))
                   ? go_to(walk, caller_beyond(walk, (struct extent){0}))
                   : WALK_BAD_FRAME_POINTER;
    } else if (!look_ahead(blob_code_at(blob, frame->pc), blob->frame_bytes, &extent)) {
        extent.return_slot += bytes_popped_at(blob, frame->pc);
    }
    frame->kind = JAVA_COMPILED;
    struct caller caller = caller_beyond(walk, extent);
    /* A wrapper keeps a frame pointer, and may have pushed more. */
    uint64_t fp = walk->step->frame.fp;
    if (!is_java_return(walk, caller.pc) && blob->kind == BLOB_NATIVE &&
        fp - sp < MOST_STUB_FRAME_BYTES)
        caller = caller_beyond(walk, (struct extent){fp - sp + WORD, true});
    return is_java_return(walk, caller.pc) ? go_to(walk, caller)
                                           : give_up(walk, sp + extent.return_slot);
}

/* Whether the caller is compiled code, and has a return address where its frame would end. */
static bool fits_compiled_frame(const struct java_walk *walk, struct caller caller)
{
    const struct blob *blob = code_cache_find(walk->cache, caller.pc, walk->time);
    return blob && blob_is_method(blob) &&
           is_java_return(walk, peek(walk, caller.sp + whole_frame(blob).return_slot));
}

/*
 * While arguments are being moved, the return address may be in rax, and r13 has the caller's sp.
 * Early in an adapter, r13 may still be that of an older call.
 */
static enum walk_end step_without_frame(const struct java_walk *walk, uint64_t pushed,
                                        bool is_adapter)
{
    struct caller caller = caller_beyond(walk, (struct extent){pushed});
    if (!is_java_return(walk, caller.pc)) {
        caller.pc = live_value(walk, RAX);
        caller.sp = walk->step->frame.sp;
    }
    if (live_value(walk, R13) - walk->step->frame.sp < MOST_ARGUMENT_BYTES &&
        !(is_adapter && fits_compiled_frame(walk, caller)))
        caller.sp = live_value(walk, R13);
    return is_java_return(walk, caller.pc) ? go_to(walk, caller) : WALK_BAD_FRAME_POINTER;
}

static bool try_stub_caller(const struct java_walk *walk, const struct blob *blob,
                            struct caller caller)
{
    if (blob->kind == BLOB_TYPE_CHECK)
        caller.sp += 2 * (uint64_t)WORD;
    return is_stub_return(walk, caller.pc) && go_to(walk, caller) == WALK_GOES_ON;
}

/* The barrier at a method's entry pushes a word of its own before the frame pointer. */
static bool try_frame_pointer(const struct java_walk *walk, const struct blob *blob)
{
    uint64_t fp = walk->step->frame.fp;
    uint64_t slot = fp + (peek(walk, fp + WORD) == UINT64_MAX ? 2 * WORD : WORD);
    return blob->kind != BLOB_DISPATCH && fp - walk->step->frame.sp < MOST_STUB_FRAME_BYTES &&
           try_stub_caller(walk, blob,
                           (struct caller){peek(walk, slot), slot + WORD, peek(walk, fp)});
}

static bool try_stub_extent(const struct java_walk *walk, const struct blob *blob,
                            struct extent extent)
{
    return try_stub_caller(walk, blob, caller_beyond(walk, extent));
}

/* Whether the frame pointer leads to a call of this blob: a near one, or a far one through r10. */
static bool owns_frame_pointer(const struct java_walk *walk, const struct blob *blob)
{
    enum {
        FAR_TARGET_BEFORE = 11
    };
    uint64_t pc = peek(walk, walk->step->frame.fp + WORD);
    const struct blob *caller =
        code_cache_heap(walk->cache, pc) ? code_cache_find(walk->cache, pc, walk->time) : NULL;
    if (!caller)
        return false;
    struct cursor far = blob_code_at(caller, pc - FAR_TARGET_BEFORE);
    struct call_instruction call = call_before(caller, pc);
    return cursor_u64(&far) - blob->start < blob->bytes.left ||
           (call.is_direct && pc + (uint64_t)call.displacement - blob->start < blob->bytes.left);
}

/* Stubs are written by hand, each in its own way, so the likely shapes are tried in turn. */
static enum walk_end step_stub(const struct java_walk *walk, struct java_frame *frame)
{
    const struct blob *blob = frame->blob;
    struct extent extent = {0};
    bool is_call_stub = frame->pc == walk->cache->call_stub_return;
    frame->kind = is_call_stub ? JAVA_GLUE : JAVA_STUB;
    if (blob->kind == BLOB_ADAPTER && frame->was_interrupted)
        return step_without_frame(walk, 0, true);
    if (frame->was_interrupted && !is_call_stub) {
        /* The top of a frame's unused room may hold the return address of an earlier call. */
        if (!look_ahead(blob_code_at(blob, frame->pc), blob->frame_bytes, &extent) &&
            owns_frame_pointer(walk, blob) && try_frame_pointer(walk, blob))
            return WALK_GOES_ON;
        if (try_stub_extent(walk, blob, extent))
            return WALK_GOES_ON;
    }
    if (blob->frame_bytes > 0 && try_stub_extent(walk, blob, whole_frame(blob)))
        return WALK_GOES_ON;
    if (try_frame_pointer(walk, blob))
        return WALK_GOES_ON;
    for (uint64_t pushed = 0; !is_call_stub && pushed <= MOST_PUSHED_BYTES; pushed += WORD)
        if (code_cache_heap(walk->cache, peek(walk, walk->step->frame.sp + pushed)) &&
            try_stub_extent(walk, blob, (struct extent){pushed}))
            return WALK_GOES_ON;
    return give_up(walk, walk->step->frame.sp + MAX(blob->frame_bytes, MOST_PUSHED_BYTES));
}

static void name_interpreted(const struct java_walk *walk, struct java_frame *frame,
                             uint64_t method)
{
    frame->method = methods_find(walk->methods, method, walk->time);
    frame->kind = frame->method ? JAVA_INTERPRETED : JAVA_UNKNOWN;
    frame->bytecode = NO_BYTECODE;
}

/* The bytecode that a frame is at also confirms its method. A native method has none. */
static void name_whole_frame(const struct java_walk *walk, struct java_frame *frame, uint64_t fp)
{
    name_interpreted(walk, frame, peek(walk, fp - SLOT_METHOD));
    const struct java_method *method = frame->method;
    if (!method || method->code_size == 0)
        return;
    uint64_t index = live_value(walk, R13) - method->code;
    if (index >= method->code_size)
        index = peek(walk, fp - SLOT_BYTECODE) - method->code;
    if (index < method->code_size)
        frame->bytecode = (uint32_t)index;
    else
        frame->kind = JAVA_UNKNOWN;
}

/*
 * Where a method's entry sets the frame pointer, if `pc` is in an entry; else 0. Those of
 * intrinsics never do, so for them it is past their end.
 */
static uint64_t find_frame_setup(const struct java_walk *walk, const struct java_frame *frame)
{
    static const uint8_t push_rax_push_rbp[] = {0x50, 0x55, 0x48};
    VEC_EACH (entry, &walk->cache->method_entries) {
        if (frame->pc < entry->start)
            break;
        if (frame->pc >= entry->end)
            continue;
        struct cursor code = blob_code_at(frame->blob, entry->start);
        size_t size = (size_t)MIN(code.left, entry->end - entry->start);
        const uint8_t *found =
            size ? memmem(code.at, size, push_rax_push_rbp, sizeof push_rax_push_rbp) : NULL;
        return found ? entry->start + (uint64_t)(found - code.at) + 2 : entry->end;
    }
    return 0;
}

/* After `leave`, the return address is on the stack and then in r13, and rbx has the caller's sp.
 */
static bool step_after_leave(const struct java_walk *walk, const struct java_frame *frame)
{
    struct cursor before = blob_code_at(frame->blob, frame->pc - 1);
    uint64_t sp = walk->step->frame.sp;
    struct caller caller = {cursor_u8(&before) == 0xc9 ? peek(walk, sp) : value_of(walk, R13),
                            value_of(walk, RBX), walk->step->frame.fp};
    if (caller.sp + WORD - sp > MOST_ARGUMENT_BYTES || !is_java_return(walk, caller.pc))
        return false;
    go_to(walk, caller);
    return true;
}

/* No native function need have saved a sleeper's frame pointer. It is just above the arguments. */
static uint64_t find_lost_frame(const struct java_walk *walk)
{
    uint64_t first = walk->step->frame.sp + FIXED_FRAME_BYTES;
    for (uint64_t fp = first; fp - first < MOST_ARGUMENT_BYTES; fp += WORD)
        if (peek(walk, fp - SLOT_CALLER_SP) - fp - 1 < MOST_ARGUMENT_BYTES &&
            is_java_return(walk, peek(walk, fp + WORD)) &&
            methods_find(walk->methods, peek(walk, fp - SLOT_METHOD), walk->time))
            return fp;
    return 0;
}

static enum walk_end step_interpreted(const struct java_walk *walk, struct java_frame *frame)
{
    uint64_t setup = find_frame_setup(walk, frame);
    uint64_t sp = walk->step->frame.sp;
    if (frame->pc <= setup) {
        name_interpreted(walk, frame, live_value(walk, RBX));
        if (frame->kind == JAVA_UNKNOWN)
            frame->kind = JAVA_GLUE;
        return step_without_frame(walk, frame->pc == setup ? WORD : 0, false);
    }
    if (frame->was_interrupted && step_after_leave(walk, frame)) {
        frame->kind = JAVA_GLUE;
        return WALK_GOES_ON;
    }
    uint64_t fp = walk->step->frame.fp ? walk->step->frame.fp : find_lost_frame(walk);
    if (fp < sp)
        return WALK_BAD_FRAME_POINTER;
    if (setup && fp - sp < FIXED_FRAME_BYTES)
        name_interpreted(walk, frame, live_value(walk, RBX));
    else
        name_whole_frame(walk, frame, fp);
    struct caller caller = {peek(walk, fp + WORD),
                            fp == sp ? live_value(walk, R13) : peek(walk, fp - SLOT_CALLER_SP),
                            peek(walk, fp)};
    return caller.sp > fp && is_java_return(walk, caller.pc) ? go_to(walk, caller)
                                                             : give_up(walk, fp + WORD);
}

enum walk_end java_step(const struct java_walk *walk, struct java_frame *frame)
{
    const struct frame_step *step = walk->step;
    *frame =
        (struct java_frame){.was_interrupted = step->was_interrupted,
                            .blob = code_cache_find(walk->cache, step->frame.address, walk->time),
                            .pc = step->frame.address + !step->was_interrupted};
    if (!frame->blob || step->frame.sp == 0)
        return WALK_UNMAPPED;
    if (range_has(walk->cache->interpreter, step->frame.address))
        return step_interpreted(walk, frame);
    return blob_is_method(frame->blob) ? step_compiled(walk, frame) : step_stub(walk, frame);
}
