#include "binary/function_exits.h"

#include "binary/disassembly.h"

struct exit_finder {
    const struct elf_file *file;
    const struct symbol_table *table;
};

struct exit_finder *exit_finder_new(const struct elf_file *file, const struct symbol_table *table)
{
    struct exit_finder *finder = xmalloc(sizeof *finder);
    *finder = (struct exit_finder){file, table};
    return finder;
}

void exit_finder_free(struct exit_finder *finder)
{
    free(finder);
}

bool function_exits_find(struct exit_finder *finder, const struct symbol *function,
                         struct function_exits *out, struct error *why_not)
{
    *out = (struct function_exits){.entry = function->address};
    struct disassembler *disassembler = disassembler_new(finder->file->machine, why_not);
    if (!disassembler)
        return false;
    uint8_t bytes[4096];
    size_t size = elf_file_read_address(finder->file, function->address, bytes,
                                        MIN(sizeof bytes, function->size));
    struct cursor code = cursor_over(bytes, size);
    struct instruction instruction;
    bool is_sure = size == function->size;
    for (uint64_t at = out->entry;
         is_sure && disassembler_next(disassembler, &code, at, &instruction);
         at += instruction.size) {
        is_sure = instruction.flow != FLOW_UNKNOWN &&
                  (instruction.flow != FLOW_JUMP || instruction.target - out->entry - 1 < size - 1);
        if (strncmp(instruction.text, "ret", 3) == 0)
            VEC_PUSH(&out->each, (struct function_exit){.address = at, .kind = EXIT_RETURN});
    }
    disassembler_free(disassembler);
    if (is_sure && out->each.count > 0)
        return true;
    VEC_FREE(&out->each);
    return FAIL(why_not, "its exits cannot be found for sure");
}

bool function_exit_is_taken(const struct function_exit *exit, uint16_t machine, uint64_t flags)
{
    /* One bit for each state of the flags: OF SF ZF PF CF on x86, N Z C V on aarch64. */
    uint64_t state = machine == EM_AARCH64
                         ? flags >> 28 & 15
                         : (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
    return !(exit->untaken_when >> state & 1);
}
