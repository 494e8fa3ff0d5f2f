/* The steps that are not plain, and not left to libunwind. */
#include "unwind/walk_internal.h"

enum {
    RED_ZONE_BYTES = 128,
    MOST_ASSEMBLY_FRAME_BYTES = 4096,
};

struct walked_frame step_locate(const struct walk_input *input, uint64_t pc, bool is_exact)
{
    /* A signature fills the bits above the kernel's address size, which samples do not give. */
    static const uint8_t address_bits[] = {48, 47, 42, 39};
    uint64_t address = is_exact ? pc : pc - 1;
    const struct code_region *region = input->code->find(input->code, address);
    if (region || !input->arch || !input->arch->signs_pointers)
        return (struct walked_frame){address, region};
    for (size_t i = 0; i < COUNT_OF(address_bits); i++) {
        uint64_t stripped = address & (((uint64_t)1 << address_bits[i]) - 1);
        region = input->code->find(input->code, stripped);
        if (region)
            return (struct walked_frame){stripped, region};
    }
    return (struct walked_frame){address, NULL};
}

static bool find_cfa(const struct walk *walk, struct cfi_rule rule, uint64_t *cfa)
{
    const struct registers *registers = &walk->registers;
    struct cfi_registers numbers = walk->arch->registers;
    unsigned base = rule.kind == CFI_FROM_SP ? numbers.stack_pointer : numbers.frame_pointer;
    if (registers_have(registers, base)) {
        *cfa = registers->values[base] + (uint64_t)rule.cfa_offset;
        return true;
    }
    /* After a step by frame pointer, sp may be unknown; the frame pointer is at its own slot. */
    *cfa = registers->values[numbers.frame_pointer] - (uint64_t)rule.frame_offset;
    return (rule.flags & CFI_SAVES_FRAME) && registers_have(registers, numbers.frame_pointer);
}

/* In an epilogue, the rule still names slots that have been popped into their registers. */
static bool is_popped(const struct walk *walk, uint64_t slot)
{
    return walk->was_interrupted && slot < walk->floor;
}

static void restore_frame_pointer(struct walk *walk, struct cfi_rule rule, uint64_t cfa)
{
    unsigned number = walk->arch->registers.frame_pointer;
    uint64_t slot = cfa + (uint64_t)rule.frame_offset;
    uint64_t value;
    if (!(rule.flags & CFI_SAVES_FRAME) || is_popped(walk, slot) ||
        ((rule.flags & CFI_FRAME_IS_LATE) && walk->registers.values[number] != slot))
        return;
    if (stack_read(walk->stack, slot, &value))
        registers_set(&walk->registers, number, value);
    else
        registers_forget(&walk->registers, number);
}

enum walk_end step_by_rule(struct walk *walk, struct cfi_rule rule)
{
    struct registers *registers = &walk->registers;
    struct cfi_registers numbers = walk->arch->registers;
    uint64_t cfa;
    if (!find_cfa(walk, rule, &cfa))
        return WALK_UNKNOWN_REGISTER;
    uint64_t slot = cfa + (uint64_t)rule.return_offset;
    uint64_t pc = registers->values[numbers.return_address];
    if ((rule.flags & CFI_SAVES_RETURN) &&
        !(walk->arch->has_link_register && is_popped(walk, slot))) {
        if (!stack_read(walk->stack, slot, &pc))
            return WALK_OUT_OF_STACK;
    } else if (!walk->was_interrupted || !walk->arch->has_link_register ||
               !registers_have(registers, numbers.return_address)) {
        return WALK_UNKNOWN_REGISTER;
    }
    restore_frame_pointer(walk, rule, cfa);
    registers->known &= 1U << numbers.frame_pointer;
    registers_set(registers, numbers.stack_pointer, cfa);
    registers->pc = pc;
    return WALK_GOES_ON;
}

static enum walk_end restore_register(struct walk *walk, const struct expression_context *context,
                                      const struct cfi_saved_register *saved,
                                      struct registers *caller)
{
    struct expression_result place;
    enum walk_end status = expression_evaluate(saved->location, context, &place);
    if (status == WALK_GOES_ON && place.is_address &&
        !stack_read(walk->stack, place.value, &place.value)) {
        if (is_popped(walk, walk->stack->missed))
            return WALK_GOES_ON;
        status = WALK_OUT_OF_STACK;
    }
    if (status == WALK_GOES_ON)
        registers_set(caller, saved->number, place.value);
    else
        registers_forget(caller, saved->number);
    return status;
}

static size_t read_code(struct walked_frame frame, uint64_t address, void *out, size_t size)
{
    const struct code_region *region = frame.region;
    return region->file ? loaded_file_read(region->file, address - region->bias, out, size) : 0;
}

static bool has_signal_code(const struct arch *arch, struct walked_frame frame, uint64_t pc)
{
    const struct signal_return *signal = &arch->signal_return;
    uint8_t code[16];
    return signal->code && read_code(frame, pc, code, signal->code_size) == signal->code_size &&
           memcmp(code, signal->code, signal->code_size) == 0;
}

bool step_is_return_address(const struct walk *walk, uint64_t word)
{
    struct walked_frame frame = step_locate(walk->input, word, false);
    if (!frame.region || !frame.region->file)
        return frame.region != NULL;
    if (loaded_file_call_before(frame.region->file, frame.address + 1 - frame.region->bias).is_call)
        return true;
    /* The kernel and language runtimes plant some without a call. */
    uint64_t pc = frame.address + 1;
    return code_rule_at(frame.region, frame.address).kind == CFI_OUTERMOST ||
           (code_rule_at(frame.region, pc).flags & CFI_SIGNAL_FRAME) ||
           has_signal_code(walk->arch, frame, pc);
}

/*
 * OpenSSL's assembly keeps its caller's stack pointer in the red zone, which is not copied. It
 * has put the same value higher up in its frame, above words that it has all written itself. So
 * the value is the lowest word that points up the stack at a return address.
 */
static bool find_cfa_without_red_zone(const struct walk *walk, const struct cfi_row *row,
                                      struct expression_result *cfa)
{
    struct stack_copy stack = *walk->stack;
    uint64_t word = walk->arch->word_size;
    if (!walk->was_interrupted || walk->arch->has_link_register ||
        walk->floor - stack.missed > RED_ZONE_BYTES)
        return false;
    for (uint64_t slot = walk->floor; slot - walk->floor < MOST_ASSEMBLY_FRAME_BYTES;
         slot += word) {
        uint64_t value, pc;
        if (!stack_read(&stack, slot, &value))
            return false;
        if (value <= slot || value - slot > MOST_ASSEMBLY_FRAME_BYTES)
            continue;
        struct stack_copy red_zone = {walk->stack->missed, stack.bytes, stack.word_size};
        cursor_take(&red_zone.bytes, slot - stack.base);
        struct expression_context context = {&walk->registers, &red_zone};
        if (expression_evaluate(row->cfa, &context, cfa) == WALK_GOES_ON &&
            stack_read(&stack, cfa->value - word, &pc) && step_is_return_address(walk, pc))
            return true;
    }
    return false;
}

enum walk_end step_by_row(struct walk *walk)
{
    const struct code_region *region = walk->frame.region;
    const struct cfi_row *row = cfi_row_at(region->file->cfi, walk->frame.address - region->bias);
    if (!row || region->file->arch != walk->arch)
        return WALK_BAD_RULE;
    struct cfi_registers numbers = walk->arch->registers;
    if (!walk->arch->has_link_register)
        registers_set(&walk->registers, numbers.return_address, walk->registers.pc);
    struct expression_context context = {&walk->registers, walk->stack};
    struct expression_result cfa;
    enum walk_end status = expression_evaluate(row->cfa, &context, &cfa);
    if (status != WALK_GOES_ON &&
        !(status == WALK_OUT_OF_STACK && find_cfa_without_red_zone(walk, row, &cfa)))
        return status;

    struct registers caller = walk->registers;
    context.cfa = cfa.value;
    registers_set(&caller, numbers.stack_pointer, cfa.value);
    if (!walk->was_interrupted || !walk->arch->has_link_register)
        registers_forget(&caller, numbers.return_address);
    for (uint32_t i = 0; i < row->saved_count; i++) {
        status = restore_register(walk, &context, &row->saved[i], &caller);
        if (status != WALK_GOES_ON && row->saved[i].number == row->return_address)
            return status;
    }
    if (!registers_have(&caller, row->return_address))
        return WALK_UNKNOWN_REGISTER;
    caller.pc = caller.values[row->return_address];
    walk->registers = caller;
    return WALK_GOES_ON;
}

enum walk_end step_by_frame_pointer(struct walk *walk)
{
    static const uint64_t largest_frame = 8 * MIB;
    struct registers *registers = &walk->registers;
    struct cfi_registers numbers = walk->arch->registers;
    uint64_t word = walk->arch->word_size;
    uint64_t frame = registers->values[numbers.frame_pointer];
    uint64_t caller_frame, pc;
    if (!registers_have(registers, numbers.frame_pointer))
        return WALK_UNKNOWN_REGISTER;
    if (frame % word != 0 || frame - walk->floor > largest_frame)
        return WALK_BAD_FRAME_POINTER;
    if (step_may_skip_caller(walk))
        return WALK_BAD_FRAME_POINTER;
    if (!stack_read(walk->stack, frame, &caller_frame) ||
        !stack_read(walk->stack, frame + word, &pc))
        return WALK_OUT_OF_STACK;
    if (!step_is_return_address(walk, pc))
        return WALK_BAD_FRAME_POINTER;
    registers->known = 0;
    registers->pc = pc;
    registers_set(registers, numbers.frame_pointer, caller_frame);
    registers->values[numbers.stack_pointer] = frame + 2 * word;
    if (!walk->arch->has_link_register)
        registers->known |= 1U << numbers.stack_pointer;
    return WALK_GOES_ON;
}

static struct cfi_rule rule_by_shape(const struct walk *walk)
{
    const struct code_region *region = walk->frame.region;
    struct cfi_rule rule = {.kind = CFI_NONE};
    uint8_t code[16];
    if (!region->file)
        return rule;
    if (walk->was_interrupted) {
        size_t size = read_code(walk->frame, walk->frame.address, code, sizeof code);
        rule = walk->arch->rule_outside_frame(cursor_over(code, size), &walk->registers);
    }
    bool is_init = loaded_file_is_init_code(region->file, walk->frame.address - region->bias);
    return rule.kind == CFI_NONE && is_init ? walk->arch->init_rule : rule;
}

enum walk_end step_by_known_code(struct walk *walk)
{
    struct cfi_rule rule = rule_by_shape(walk);
    if (rule.kind != CFI_FROM_SP)
        return rule.kind == CFI_OUTERMOST ? WALK_COMPLETE : WALK_BAD_RULE;
    struct walk trial = *walk;
    if (step_by_rule(&trial, rule) != WALK_GOES_ON ||
        !step_is_return_address(walk, trial.registers.pc))
        return WALK_BAD_RULE;
    *walk = trial;
    return WALK_GOES_ON;
}

bool step_out_of_probe(struct walk *walk)
{
    struct probe_passage *passage = walk->unwinder->passage;
    if (!passage || !walk->frame.region->is_probe_page || !walk->was_interrupted)
        return false;
    struct return_point caller = passage->find(passage, walk->input->tid);
    if (caller.pc == 0 || caller.cfa < walk->floor)
        return false;
    /* So near to a call's edge, the registers that it must preserve are still the caller's. */
    walk->registers.pc = caller.pc;
    registers_set(&walk->registers, walk->arch->registers.stack_pointer, caller.cfa);
    return true;
}

bool step_is_signal_return(const struct walk *walk)
{
    return has_signal_code(walk->arch, walk->frame, walk->frame.address + !walk->was_interrupted);
}

enum walk_end step_over_signal(struct walk *walk)
{
    const struct signal_return *signal = &walk->arch->signal_return;
    unsigned stack_pointer = walk->arch->registers.stack_pointer;
    if (!registers_have(&walk->registers, stack_pointer))
        return WALK_UNKNOWN_REGISTER;
    uint64_t frame = walk->registers.values[stack_pointer];
    struct registers interrupted = {0};
    if (!stack_read(walk->stack, frame + signal->pc_slot, &interrupted.pc))
        return WALK_OUT_OF_STACK;
    for (unsigned number = 0; number < MOST_REGISTERS; number++) {
        uint64_t value;
        if (signal->slots[number] && stack_read(walk->stack, frame + signal->slots[number], &value))
            registers_set(&interrupted, number, value);
    }
    walk->registers = interrupted;
    return WALK_GOES_ON;
}

/* Whether the call before a return address can have entered the function at `start`. */
static bool can_have_called(const struct walk *walk, uint64_t pc, uint64_t start)
{
    struct walked_frame caller = step_locate(walk->input, pc, false);
    if (!caller.region || !caller.region->file)
        return false;
    uint64_t address = caller.address + 1 - caller.region->bias;
    struct call_instruction site = loaded_file_call_before(caller.region->file, address);
    if (!site.is_direct || caller.region->file != walk->frame.region->file)
        return site.is_call;
    uint64_t target = address + (uint64_t)site.displacement;
    const struct elf_section *section = elf_file_section_at(caller.region->file->elf, target);
    return target == start || (section && strstr(section->name, "plt"));
}

bool step_recover_frame_pointer(struct walk *walk)
{
    const struct code_region *region = walk->frame.region;
    if (!walk->arch->frame_size)
        return false;
    uint64_t address = walk->frame.address - region->bias;
    const struct cfi_function *function =
        cfi_functions_find(cfi_functions(region->file->cfi), address);
    if (!function)
        return false;
    uint8_t code[PROLOGUE_WINDOW_BYTES];
    size_t length = (size_t)MIN(sizeof code, address - function->start);
    length = loaded_file_read(region->file, function->start, code, length);
    int64_t size = walk->arch->frame_size(cursor_over(code, length));
    if (size < 0)
        return false;
    /* A call's arguments may have been pushed since. More than that, as by alloca(), is refused. */
    uint64_t word = walk->arch->word_size;
    for (uint64_t pushed = 0, pc; pushed <= 4 * word; pushed += 2 * word) {
        uint64_t frame = walk->floor + (uint64_t)size + pushed;
        if (stack_read(walk->stack, frame + word, &pc) &&
            can_have_called(walk, pc, function->start)) {
            registers_set(&walk->registers, walk->arch->registers.frame_pointer, frame);
            VEC_LAST(&walk->unwinder->frames).fp = frame;
            return true;
        }
    }
    return false;
}

bool step_is_context_start(const struct walk *walk)
{
    const struct code_region *region = walk->frame.region;
    if (!region->file || !region->file->cfi || walk->was_interrupted)
        return false;
    uint64_t pc = walk->frame.address + 1 - region->bias;
    const struct cfi_function *function = cfi_functions_find(cfi_functions(region->file->cfi), pc);
    return function && function->start == pc && !loaded_file_call_before(region->file, pc).is_call;
}

bool step_is_context_return(const struct walk *walk)
{
    struct walk caller = *walk;
    caller.frame = step_locate(walk->input, walk->registers.pc, false);
    caller.was_interrupted = false;
    return caller.frame.region && step_is_context_start(&caller);
}

bool step_is_bare_start(struct walked_frame frame)
{
    const struct code_region *region = frame.region;
    return region->file && loaded_file_is_bare_start(region->file, frame.address - region->bias);
}
