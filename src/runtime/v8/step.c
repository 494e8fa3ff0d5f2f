#include "runtime/v8/step.h"

#define ENTER "\x55\x48\x89\xe5"   /* push %rbp; mov %rsp,%rbp */
#define LEAVE "\x48\x8b\xe5\x5d"   /* mov %rbp,%rsp; pop %rbp */
#define LATE_RETURN "\x41\x52\xc3" /* push %r10; ret: after dropping surplus arguments */
#define LOAD_BYTECODE "\x49\xbc"   /* movabs $bytecode,%r12 */

enum {
    RBP = 6,
    RSP = 7,
    R10 = 10,
    PROLOGUE_BYTES = 96,
    EPILOGUE_BYTES = 40,
    BASELINE_PROLOGUE_BYTES = 32,
    LOAD_AND_CALL_BYTES = 15,
    RETURN_AND_DROP = 0xc2,
};

static enum walk_end arrive(struct frame_step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    step->registers->known = 0;
    step->registers->pc = pc;
    registers_set(step->registers, RSP, sp);
    registers_set(step->registers, RBP, fp);
    return WALK_GOES_ON;
}

enum walk_end v8_step_whole(struct frame_step *step)
{
    struct stack_copy stack = *step->stack;
    uint64_t fp = step->frame.fp, caller_fp, pc;
    if (fp < step->frame.sp || fp % V8_WORD != 0 || !stack_read(&stack, fp, &caller_fp) ||
        !stack_read(&stack, fp + V8_WORD, &pc))
        return WALK_BAD_RULE;
    return arrive(step, pc, fp + 2 * (uint64_t)V8_WORD, caller_fp);
}

/* Steps a function whose return address is `words` above the stack pointer, if one is there. */
static enum walk_end step_frameless(struct code_map *mappings, struct frame_step *step, int words)
{
    struct stack_copy stack = *step->stack;
    uint64_t slot = step->frame.sp + (uint64_t)words * V8_WORD, pc;
    return stack_read(&stack, slot, &pc) && mappings->find(mappings, pc)
               ? arrive(step, pc, slot + V8_WORD, step->frame.fp)
               : WALK_BAD_RULE;
}

enum walk_end v8_step_builtin(struct code_map *mappings, struct frame_step *step)
{
    if (!step->was_interrupted)
        return v8_step_whole(step);
    /* The machine code tells, unless it moves the return address, as those that make calls do. */
    const struct code_region *region = step->frame.region;
    struct derived_rules *rules = loaded_file_derived_rules(region->file);
    struct resumption place = {step->frame.address - region->bias};
    if (!rules || derived_rule_at(rules, place).kind != CFI_NONE)
        return WALK_BAD_RULE;
    return step_frameless(mappings, step, 0) == WALK_GOES_ON ? WALK_GOES_ON : v8_step_whole(step);
}

/* How many words lie above the return address of a function without a frame; negative if it has. */
static int words_in_prologue(struct v8_heap *heap, const struct v8_tenant *code, uint64_t offset)
{
    uint8_t bytes[PROLOGUE_BYTES];
    bool is_baseline = code->kind == V8_KIND_BASELINE;
    size_t size = is_baseline ? BASELINE_PROLOGUE_BYTES : PROLOGUE_BYTES;
    if (offset >= size || !target_read(heap->memory, code->start, bytes, size))
        return -1;
    const char *mark = is_baseline ? LOAD_BYTECODE : ENTER;
    const uint8_t *found = memmem(bytes, MIN(size, code->size), mark, strlen(mark));
    if (!found)
        return code->kind == V8_KIND_STUB && code->size <= size ? 0 : -1;
    uint64_t at = (uint64_t)(found - bytes);
    /* Baseline code loads its bytecode and calls a builtin, which builds the frame. */
    if (is_baseline)
        return offset < at + LOAD_AND_CALL_BYTES ? 0 : -1;
    return offset <= at ? 0 : offset == at + 1 ? 1 : -1;
}

static bool is_in_epilogue(struct v8_heap *heap, uint64_t pc)
{
    uint8_t bytes[EPILOGUE_BYTES];
    if (!target_read(heap->memory, pc - sizeof bytes, bytes, sizeof bytes))
        return false;
    for (size_t after = 0; after + strlen(LEAVE) <= sizeof bytes; after++) {
        const uint8_t *rest = bytes + sizeof bytes - after;
        if (memcmp(rest - strlen(LEAVE), LEAVE, strlen(LEAVE)) == 0)
            return after == 0 || (*rest != RETURN_AND_DROP &&
                                  !memmem(rest, after, LATE_RETURN, strlen(LATE_RETURN)));
    }
    return false;
}

/* Nearly every sample is in a body, and to ask costs a system call. */
static bool is_leaving_at(struct v8_heap *heap, const struct v8_tenant *code, uint64_t pc)
{
    uint64_t key = hash_pair(code->fingerprint, pc);
    uint64_t *known = &heap->in_bodies[key % V8_REMEMBERED_PLACES];
    if (*known != key && is_in_epilogue(heap, pc))
        return true;
    *known = key;
    return false;
}

enum walk_end v8_step_anywhere(struct v8_heap *heap, const struct v8_tenant *code,
                               struct code_map *mappings, struct frame_step *step)
{
    const struct registers *registers = step->registers;
    int words = words_in_prologue(heap, code, step->frame.address - code->start);
    bool is_leaving =
        words < 0 && step->was_interrupted && is_leaving_at(heap, code, registers->pc);
    if (words < 0 && !is_leaving)
        return v8_step_whole(step);
    if (step_frameless(mappings, step, MAX(words, 0)) == WALK_GOES_ON)
        return WALK_GOES_ON;
    if (is_leaving && registers_have(registers, R10) &&
        mappings->find(mappings, registers->values[R10]))
        return arrive(step, registers->values[R10], step->frame.sp, step->frame.fp);
    return v8_step_whole(step);
}
