/* Stacks that the kernel or the CPU has walked for us. */
#include "unwind/walk_internal.h"

#include <linux/perf_event.h>

/* Whether a chain that ends in this frame is whole. */
static bool is_entry(struct walked_frame frame)
{
    const struct code_region *region = frame.region;
    if (!region || !region->file)
        return false;
    enum cfi_kind kind = code_rule_at(region, frame.address).kind;
    return kind == CFI_OUTERMOST || (kind == CFI_NONE && step_is_bare_start(frame)) ||
           loaded_file_is_thread_entry(region->file, frame.address - region->bias);
}

/* Whether the next frame pointer in a chain is this frame's own. */
static bool keeps_frame_pointer(const struct arch *arch, struct cfi_rule rule)
{
    return rule.kind == CFI_FROM_FP || rule.kind == CFI_NONE || rule.kind == CFI_SWITCHES_STACK ||
           (rule.flags & CFI_FRAME_IS_LATE) ||
           (arch->has_link_register && (rule.flags & CFI_SAVES_FRAME));
}

/* Moves to the return address that the kernel found at the walk's present frame pointer. */
static bool seek_present_frame(const struct walk *walk, struct cursor *chain)
{
    unsigned number = walk->arch->registers.frame_pointer;
    if (!registers_have(&walk->registers, number) ||
        !registers_have(&walk->input->registers, number))
        return false;
    struct stack_copy stack = *walk->stack;
    cursor_u64(chain);
    for (uint64_t frame = walk->input->registers.values[number], pc;
         frame != walk->registers.values[number];)
        if (!stack_read(&stack, frame + walk->arch->word_size, &pc) ||
            (uint32_t)pc != (uint32_t)cursor_u64(chain) || chain->failed ||
            !stack_read(&stack, frame, &frame))
            return false;
    return chain->left >= sizeof(uint64_t);
}

enum walk_end step_along_chain(struct walk *walk)
{
    struct cursor chain = walk->input->chain;
    if (!seek_present_frame(walk, &chain))
        return WALK_OUT_OF_STACK;
    struct walked_frame frame = walk->frame;
    while (chain.left >= sizeof(uint64_t)) {
        struct walked_frame caller = step_locate(walk->input, cursor_u64(&chain), false);
        if (!caller.region)
            break;
        frame = caller;
        VEC_PUSH(&walk->unwinder->frames, frame);
        if (!keeps_frame_pointer(walk->arch, code_rule_at(frame.region, frame.address)))
            break;
    }
    return is_entry(frame) ? WALK_COMPLETE : WALK_OUT_OF_STACK;
}

/* A function that has not saved its link register is missing from the frame pointers' chain. */
static void add_caller_of_leaf(struct unwinder *unwinder, const struct walk_input *input)
{
    struct walked_frame leaf = unwinder->frames.items[0];
    const struct arch *arch = input->arch;
    if (!leaf.region || !arch || !arch->has_link_register ||
        !registers_have(&input->registers, arch->registers.return_address))
        return;
    struct cfi_rule rule = code_rule_at(leaf.region, leaf.address);
    struct walked_frame caller =
        step_locate(input, input->registers.values[arch->registers.return_address], false);
    if (rule.kind == CFI_FROM_SP && !(rule.flags & CFI_SAVES_RETURN) && caller.region)
        VEC_PUSH(&unwinder->frames, caller);
}

static bool is_outermost(struct walked_frame frame)
{
    return frame.region && code_rule_at(frame.region, frame.address).kind == CFI_OUTERMOST;
}

enum walk_end unwind_chain(struct unwinder *unwinder, const struct walk_input *input)
{
    struct cursor chain = input->chain;
    struct walked_frame leaf = step_locate(input, cursor_u64(&chain), true);
    unwinder->frames.count = 0;
    VEC_PUSH(&unwinder->frames, leaf);
    add_caller_of_leaf(unwinder, input);
    while (chain.left >= sizeof(uint64_t) && !is_outermost(VEC_LAST(&unwinder->frames))) {
        struct walked_frame caller = step_locate(input, cursor_u64(&chain), false);
        if (!caller.region)
            break;
        VEC_PUSH(&unwinder->frames, caller);
    }
    return is_entry(VEC_LAST(&unwinder->frames)) ? WALK_COMPLETE : WALK_OUT_OF_CHAIN;
}

enum walk_end unwind_branches(struct unwinder *unwinder, struct code_map *code, uint64_t leaf,
                              struct cursor branches)
{
    unwinder->frames.count = 0;
    VEC_PUSH(&unwinder->frames, (struct walked_frame){leaf, code->find(code, leaf)});
    while (branches.left >= sizeof(struct perf_branch_entry)) {
        struct cursor entry = cursor_slice(&branches, sizeof(struct perf_branch_entry));
        uint64_t call = cursor_u64(&entry);
        struct walked_frame caller = {call, code->find(code, call)};
        if (!caller.region)
            break;
        VEC_PUSH(&unwinder->frames, caller);
    }
    return is_entry(VEC_LAST(&unwinder->frames)) ? WALK_COMPLETE : WALK_OUT_OF_CHAIN;
}
