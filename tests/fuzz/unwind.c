/*
 * Walks arbitrary stacks by arbitrary call frame information. The input is an ELF file, of which
 * the last bytes also serve as the registers and the stack.
 */
#include "fuzz/harness.h"
#include "unwind/walk.h"

enum {
    STACK_WORDS = 64,
    WALKS = 16,
    CHOICE_BYTES = sizeof(uint16_t) * (STACK_WORDS + MOST_REGISTERS + WALKS),
};

static const uint64_t CODE_START = 0x555500000000;
static const uint64_t STACK_START = 0x7fff00000000;

struct one_region {
    struct code_map map;
    struct code_region region;
};

static const struct code_region *find(struct code_map *map, uint64_t address)
{
    const struct code_region *region = &CONTAINER_OF(map, struct one_region, map)->region;
    return address >= region->start && address < region->end ? region : NULL;
}

/* Mostly addresses in the code or the stack, since a walk ends at any other. */
static uint64_t next_word(struct cursor *choices, const struct elf_section *text)
{
    uint16_t choice = cursor_u16(choices);
    if (choice % 4 == 0)
        return choice;
    if (choice % 4 == 1)
        return STACK_START + (uint64_t)choice / 4 % STACK_WORDS * sizeof(uint64_t);
    return CODE_START + text->address + choice / 4 % (text->size | 1);
}

static void walk_from_many_places(struct loaded_file *file, const struct elf_section *text,
                                  struct cursor choices)
{
    struct one_region code = {{find, 1}, {CODE_START, CODE_START + GIB, CODE_START, file}};
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = next_word(&choices, text);
    struct walk_input input = {.arch = file->arch, .code = &code.map};
    input.chain = cursor_over(stack, sizeof stack);
    input.stack = (struct stack_copy){STACK_START, input.chain, file->arch->word_size};
    for (unsigned number = 0; number < file->arch->registers.count; number++)
        registers_set(&input.registers, number, next_word(&choices, text));
    registers_set(&input.registers, file->arch->registers.stack_pointer, STACK_START);
    struct unwinder unwinder = {0};
    for (unsigned walk = 0; walk < WALKS; walk++) {
        input.registers.pc = CODE_START + text->address + cursor_u16(&choices) % (text->size | 1);
        unwinder.libunwind_only = walk % 4 == 1;
        if (walk == WALKS - 2)
            registers_forget(&input.registers, file->arch->registers.frame_pointer);
        enum walk_end end =
            walk ? unwind_stack(&unwinder, &input) : unwind_chain(&unwinder, &input);
        REQUIRE(end != WALK_GOES_ON && unwinder.frames.count > 0);
    }
    unwinder_free(&unwinder);
}

/* Walks derive rules only where the tables have none. */
static void derive_at_many_places(struct derived_rules *rules, const struct elf_section *text,
                                  struct cursor choices)
{
    for (unsigned i = 0; rules && i < WALKS; i++) {
        uint64_t address = text->address + cursor_u16(&choices) % (text->size | 1);
        struct cfi_rule rule =
            i % 4 == 0 ? derived_rule_from(rules, text->address, address)
                       : derived_rule_at(rules, (struct resumption){address, i % 2 == 1});
        REQUIRE(rule.kind <= CFI_FROM_FP || rule.kind == CFI_OUTERMOST);
    }
}

bool fuzz_unwind(struct cursor input)
{
    struct elf_file *elf = elf_file_from_descriptor(fuzz_memory_file(input));
    if (!elf)
        return false;
    cursor_take(&input, input.left - MIN(input.left, CHOICE_BYTES));
    struct loaded_file *file = loaded_file_new(elf);
    const struct elf_section *text = elf_file_section(elf, ".text");
    if (!text)
        text = elf_file_section_of_type(elf, SHT_PROGBITS);
    if (file->arch && text) {
        walk_from_many_places(file, text, input);
        derive_at_many_places(loaded_file_derived_rules(file), text, input);
    }
    loaded_file_free(file);
    return true;
}
