/* The loop in which nearly all frames are unwound. Whatever is unusual is left to step.c. */
#include "base/prefetch.h"
#include "unwind/walk_internal.h"

enum {
    WORD = sizeof(uint64_t),
    AHEAD_BYTES = 768,
};

struct plain_frame {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
};

/* The copy of the stack, in a form that stays in the CPU's registers. */
struct plain_stack {
    const uint8_t *bytes;
    uint64_t base;
    size_t last_word; /* the highest offset at which one can be read */
    size_t fetched;   /* the offset up to which the bytes have been asked for */
};

/* Each frame's place depends on the one before, so the CPU would wait for each in turn. */
static void fetch_ahead(struct plain_stack *stack, uint64_t sp)
{
    size_t offset = (size_t)MIN(sp - stack->base, stack->last_word);
    size_t end = MIN(offset + AHEAD_BYTES, stack->last_word);
    size_t start = MAX(stack->fetched, offset);
    if (start < end)
        stack->fetched = start + prefetch_bytes(stack->bytes + start, end - start);
}

static bool read_slot(const struct plain_stack *stack, uint64_t address, uint64_t *value)
{
    if (address - stack->base > stack->last_word)
        return false;
    memcpy(value, stack->bytes + (address - stack->base), WORD);
    return true;
}

static bool find_caller(const struct plain_stack *stack, struct cfi_rule rule,
                        struct plain_frame frame, struct plain_frame *caller)
{
    if ((rule.kind != CFI_FROM_SP && rule.kind != CFI_FROM_FP) ||
        (rule.flags & ~CFI_SAVES_FRAME) != CFI_SAVES_RETURN)
        return false;
    caller->sp = (rule.kind == CFI_FROM_SP ? frame.sp : frame.fp) + (uint64_t)rule.cfa_offset;
    caller->fp = frame.fp;
    return caller->sp > frame.sp &&
           read_slot(stack, caller->sp + (uint64_t)rule.return_offset, &caller->pc) &&
           (!(rule.flags & CFI_SAVES_FRAME) ||
            read_slot(stack, caller->sp + (uint64_t)rule.frame_offset, &caller->fp));
}

static bool is_plain_start(const struct walk *walk)
{
    const struct stack_copy *stack = walk->stack;
    return walk->frame.region->file && !walk->was_interrupted && stack->word_size == WORD &&
           !stack->bytes.swapped && stack->bytes.left >= WORD &&
           registers_have(&walk->registers, walk->arch->registers.stack_pointer) &&
           registers_have(&walk->registers, walk->arch->registers.frame_pointer);
}

static void stop_at(struct walk *walk, struct plain_frame frame)
{
    walk->registers.known = 0;
    walk->registers.pc = frame.pc;
    registers_set(&walk->registers, walk->arch->registers.stack_pointer, frame.sp);
    registers_set(&walk->registers, walk->arch->registers.frame_pointer, frame.fp);
    walk->floor = frame.sp;
    walk->frame = VEC_LAST(&walk->unwinder->frames);
}

bool step_while_plain(struct walk *walk)
{
    if (!is_plain_start(walk))
        return false;
    struct unwinder *unwinder = walk->unwinder;
    struct code_map *code = walk->input->code;
    struct plain_stack stack = {walk->stack->bytes.at, walk->stack->base,
                                walk->stack->bytes.left - WORD};
    struct plain_frame frame = {walk->registers.pc, walk->floor,
                                walk->registers.values[walk->arch->registers.frame_pointer]};
    const struct code_region *region = walk->frame.region;
    uint64_t address = walk->frame.address;
    uint64_t ruled = ~address;
    struct cfi_rule rule = {0};
    size_t before = unwinder->frames.count;
    for (struct plain_frame caller; unwinder->frames.count < MOST_FRAMES; frame = caller) {
        fetch_ahead(&stack, frame.sp);
        struct cfi *cfi = region->file ? region->file->cfi : NULL;
        if (cfi && address != ruled) /* a recursion keeps its rule */
            rule = cfi_rule_at_call(cfi, address - region->bias);
        ruled = address;
        if (!cfi || !find_caller(&stack, rule, frame, &caller))
            break;
        address = caller.pc - 1;
        if (address < region->start || address >= region->end)
            region = code->find(code, address);
        if (!region)
            break;
        VEC_PUSH(&unwinder->frames, (struct walked_frame){address, region, caller.sp, caller.fp});
    }
    if (unwinder->frames.count == before)
        return false;
    stop_at(walk, frame);
    return true;
}
