/* Steps out of code in files that has no rules, by what its instructions do to the stack. */
#include "unwind/walk_internal.h"

enum {
    MOST_SCANNED_WORDS = 64
};

/* The function that the call before a return address enters, if it is in this frame's file. */
static uint64_t callee_before(const struct walk *walk, uint64_t pc)
{
    struct walked_frame caller = step_locate(walk->input, pc, false);
    if (!caller.region || caller.region->file != walk->frame.region->file)
        return 0;
    return loaded_file_callee_before(caller.region->file, caller.address + 1 - caller.region->bias);
}

static uint64_t next_instruction(const struct walk *walk)
{
    return walk->frame.address + !walk->was_interrupted - walk->frame.region->bias;
}

/* Whether `pc` follows the call of a function that gets here and by its own rule returns there. */
static bool rule_from_call(const struct walk *walk, uint64_t pc, struct cfi_rule *rule)
{
    uint64_t entry = callee_before(walk, pc);
    if (entry == 0)
        return false;
    *rule = derived_rule_from(loaded_file_derived_rules(walk->frame.region->file), entry,
                              next_instruction(walk));
    struct stack_copy stack = *walk->stack;
    struct walk trial = *walk;
    trial.stack = &stack;
    return rule->kind != CFI_NONE && step_by_rule(&trial, *rule) == WALK_GOES_ON &&
           trial.registers.pc == pc;
}

/* For code that neither returns nor calls, as an endless loop: the stack knows its entry. */
static struct cfi_rule rule_from_stack(const struct walk *walk)
{
    struct cfi_rule rule;
    struct stack_copy stack = *walk->stack;
    unsigned link = walk->arch->registers.return_address;
    if (walk->arch->has_link_register && registers_have(&walk->registers, link) &&
        rule_from_call(walk, walk->registers.values[link], &rule))
        return rule;
    for (uint64_t i = 0, pc;
         i < MOST_SCANNED_WORDS && stack_read(&stack, walk->floor + i * stack.word_size, &pc); i++)
        if (rule_from_call(walk, pc, &rule))
            return rule;
    return (struct cfi_rule){.kind = CFI_NONE};
}

struct cfi_rule step_derive_rule(const struct walk *walk)
{
    struct loaded_file *file = walk->frame.region->file;
    if (!file || file->arch != walk->arch || !loaded_file_derived_rules(file))
        return (struct cfi_rule){.kind = CFI_NONE};
    struct resumption place = {next_instruction(walk), !walk->was_interrupted};
    if (place.follows_call)
        place.callee = loaded_file_callee_before(file, place.address);
    struct cfi_rule rule = derived_rule_at(file->derived, place);
    return rule.kind == CFI_NONE ? rule_from_stack(walk) : rule;
}

enum walk_end step_by_derived_rule(struct walk *walk, struct cfi_rule rule)
{
    struct walk trial = *walk;
    enum walk_end status = step_by_rule(&trial, rule);
    if (status != WALK_GOES_ON)
        return status;
    if (!step_is_return_address(walk, trial.registers.pc) && !step_is_context_return(&trial))
        return WALK_BAD_RULE;
    *walk = trial;
    return WALK_GOES_ON;
}

bool step_may_skip_caller(const struct walk *walk)
{
    if (!walk->frame.region->file)
        return false;
    if (walk->arch->has_link_register)
        return walk->was_interrupted;
    struct stack_copy stack = *walk->stack;
    uint64_t frame = walk->registers.values[walk->arch->registers.frame_pointer];
    for (uint64_t slot = walk->floor, word; slot < frame && stack_read(&stack, slot, &word);
         slot += stack.word_size) {
        const struct code_region *region = step_locate(walk->input, word, false).region;
        if (region && region->file && step_is_return_address(walk, word))
            return true;
    }
    return false;
}
