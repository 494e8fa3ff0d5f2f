/* Any bytes as a module: its symbols, stubs, DWARF and instructions. */
#include "binary/code_file.h"
#include "binary/disassembly.h"

enum {
    PROBES = 48
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void describe(struct code_file *file, uint64_t address)
{
    struct frame_list frames;
    if (code_file_describe(file, address, &frames) == NAME_NONE || frames.count == 0 ||
        frames.count > LIMIT_INLINE_DEPTH)
        abort();
    for (uint32_t i = 0; i < frames.count; i++)
        if (strlen(frames.items[i].name) > LIMIT_NAME_BYTES)
            abort();
    struct cfi_function bounds;
    code_file_function_at(file, address, &bounds);
}

static void disassemble(const struct elf_file *elf, uint64_t address)
{
    uint8_t bytes[64];
    struct cursor code =
        cursor_over(bytes, elf_file_read_address(elf, address, bytes, sizeof bytes));
    struct disassembler *disassembler = disassembler_new(elf->machine, &(struct error){0});
    struct instruction instruction;
    while (disassembler && disassembler_next(disassembler, &code, address, &instruction))
        if (instruction.size == 0)
            abort();
    disassembler_free(disassembler);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct elf_file *elf = elf_file_from_memory(bytes, size);
    if (!elf)
        return 0;
    struct module_record module = {.path = "/nonexistent/module"};
    struct code_file *file = code_file_new(&module, elf, NULL, NULL);
    code_file_load_debug_info(file, UINT64_MAX);
    const struct elf_section *text = elf_file_section(elf, ".text");
    for (uint64_t i = 0; i < PROBES; i++)
        describe(file, text ? text->address + text->size / PROBES * i : elf->entry + i);
    disassemble(elf, text ? text->address : elf->entry);
    code_file_free(file);
    return 0;
}
