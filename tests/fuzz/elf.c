/* Any bytes as a module: its symbols, stubs, DWARF, instructions, and whether it can be probed. */
#include "base/file.h"
#include "binary/code/disassembly.h"
#include "binary/code/function_exits.h"
#include "binary/symbolize/code_file.h"
#include "fuzz/harness.h"
#include "process/live_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ADDRESSES = 24,
    FUNCTIONS = 3,
};

static void describe(struct code_file *file, uint64_t address)
{
    struct frame_list frames;
    REQUIRE(code_file_describe(file, address, &frames) != NAME_NONE);
    REQUIRE(frames.count > 0 && frames.count <= LIMIT_INLINE_DEPTH);
    for (uint32_t i = 0; i < frames.count; i++)
        REQUIRE(strlen(frames.items[i].name) <= LIMIT_NAME_BYTES);
    struct cfi_function bounds;
    code_file_function_at(file, address, &bounds);
}

static void disassemble(const struct elf_file *elf, uint64_t address)
{
    uint8_t bytes[32];
    struct cursor code =
        cursor_over(bytes, elf_file_read_address(elf, address, bytes, sizeof bytes));
    struct disassembler *disassembler = disassembler_new(elf->machine, &(struct error){0});
    struct instruction instruction;
    while (disassembler && disassembler_next(disassembler, &code, address, &instruction))
        REQUIRE(instruction.size > 0);
    disassembler_free(disassembler);
}

static void judge_probes(const struct code_file *file)
{
    struct exit_finder *finder = exit_finder_new(file->elf, &file->symbols);
    symbol_matches functions = {0};
    symbol_table_find(&file->symbols, "*", SYMBOL_CODE, &functions);
    for (size_t i = 0; i < functions.count && i < FUNCTIONS; i++) {
        struct function_exits exits;
        function_exits_find(finder, functions.items[i], &exits, &(struct error){0});
        VEC_EACH (exit, &exits.each)
            function_call_find(finder, exit->address, &(struct call_points){0});
        VEC_FREE(&exits.each);
    }
    VEC_FREE(&functions);
    exit_finder_free(finder);
}

/* Maps the file into our own memory, and rebuilds it from there. */
static void rebuild_from_memory(struct cursor input)
{
    int descriptor = fuzz_memory_file(input);
    struct stat status;
    void *start = mmap(NULL, input.left, PROT_READ, MAP_PRIVATE, descriptor, 0);
    REQUIRE(start != MAP_FAILED && fstat(descriptor, &status) == 0);
    struct memory_mapping mapping = {(uintptr_t)start, input.left, .inode = status.st_ino};
    elf_file_close(live_file_from_memory(&mapping, (uint32_t)getpid()));
    munmap(start, input.left);
    file_close(&descriptor);
}

bool fuzz_elf(struct cursor input)
{
    /* The seeds give this name to their debug links and .dwo files as well. */
    fuzz_detach_elf(&input, "module.dwp");
    struct elf_file *elf = elf_file_from_descriptor(fuzz_memory_file(input));
    if (!elf)
        return false;
    char *path = xasprintf("%s/module", fuzz_folder());
    struct module_record module = {.path = path};
    struct code_file *file = code_file_new(&module, elf, NULL, NULL);
    code_file_load_debug_info(file, UINT64_MAX);
    const struct elf_section *text = elf_file_section(elf, ".text");
    for (uint64_t i = 0; i < ADDRESSES; i++)
        describe(file, text ? text->address + text->size / ADDRESSES * i : elf->entry + i);
    disassemble(elf, text ? text->address : elf->entry);
    judge_probes(file);
    if (elf->lacks_section_headers && input.left % 4 == 0)
        rebuild_from_memory(input);
    code_file_free(file);
    free(path);
    return true;
}
