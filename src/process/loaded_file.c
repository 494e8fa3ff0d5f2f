#include "process/loaded_file.h"

#include "base/text.h"
#include "binary/elf/symbol_table.h"

enum {
    BLOCK_BYTES = 256,
    MOST_BLOCKS = 8192,
    START_BYTES = 96, /* the loader's _start with _dl_start_user */
};

static struct cfi_function range_of(const struct elf_section *section)
{
    return section ? (struct cfi_function){section->address, section->address + section->size}
                   : (struct cfi_function){0};
}

static bool any_holds(const struct cfi_function *ranges, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (address >= ranges[i].start && address < ranges[i].end)
            return true;
    return false;
}

struct loaded_file *loaded_file_new(struct elf_file *elf)
{
    struct loaded_file *file = xcalloc(1, sizeof *file);
    file->elf = elf;
    file->init_code[0] = range_of(elf_file_section(elf, ".init"));
    file->init_code[1] = range_of(elf_file_section(elf, ".fini"));
    file->arch = arch_of_machine(elf->machine);
    if (file->arch)
        file->cfi = cfi_new(elf, file->arch->registers);
    return file;
}

void loaded_file_free(struct loaded_file *file)
{
    if (!file)
        return;
    cfi_free(file->cfi);
    derived_rules_free(file->derived);
    elf_file_close(file->elf);
    map_free(&file->block_at);
    VEC_FREE(&file->blocks);
    VEC_FREE(&file->entries);
    free(file);
}

/* One block of the file, by file offset. What lies past the end reads as zeroes. */
static const uint8_t *block_of(struct loaded_file *file, uint64_t number)
{
    uint32_t known = map_get(&file->block_at, number, 0);
    if (known)
        return file->blocks.items + (known - 1) * (size_t)BLOCK_BYTES;
    if (file->block_at.count == MOST_BLOCKS) {
        map_clear(&file->block_at);
        file->blocks.count = 0;
    }
    VEC_EXTEND(&file->blocks, file->blocks.count + BLOCK_BYTES);
    uint8_t *block = file->blocks.items + file->blocks.count - BLOCK_BYTES;
    uint64_t offset = number * BLOCK_BYTES;
    elf_file_read(file->elf, offset, block, (size_t)MIN(file->elf->size - offset, BLOCK_BYTES));
    map_put(&file->block_at, number, 0, (uint32_t)file->block_at.count + 1);
    return block;
}

size_t loaded_file_read(struct loaded_file *file, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    uint64_t offset;
    while (done < size && elf_file_offset_of(file->elf, address + done, &offset)) {
        size_t part = MIN(size - done, BLOCK_BYTES - (size_t)(offset % BLOCK_BYTES));
        memcpy((uint8_t *)out + done, block_of(file, offset / BLOCK_BYTES) + offset % BLOCK_BYTES,
               part);
        done += part;
    }
    return done;
}

struct call_instruction loaded_file_call_before(struct loaded_file *file, uint64_t address)
{
    uint8_t code[CALL_WINDOW_BYTES];
    if (!file->arch ||
        loaded_file_read(file, address - sizeof code, code, sizeof code) < sizeof code)
        return (struct call_instruction){0};
    return file->arch->call_before(code);
}

uint64_t loaded_file_callee_before(struct loaded_file *file, uint64_t address)
{
    struct call_instruction call = loaded_file_call_before(file, address);
    return call.is_direct ? address + (uint64_t)call.displacement : 0;
}

struct derived_rules *loaded_file_derived_rules(struct loaded_file *file)
{
    if (!file->derived)
        file->derived = derived_rules_new(file->elf);
    return file->derived;
}

bool loaded_file_is_init_code(const struct loaded_file *file, uint64_t address)
{
    return any_holds(file->init_code, COUNT_OF(file->init_code), address);
}

bool loaded_file_is_bare_start(struct loaded_file *file, uint64_t address)
{
    uint64_t entry = file->elf->entry;
    return file->cfi && entry != 0 && address - entry < START_BYTES &&
           cfi_rule_at(file->cfi, entry).kind == CFI_NONE;
}

static void add_entry_before(struct loaded_file *file, const struct symbol *symbol)
{
    const cfi_function_list *functions = cfi_functions(file->cfi);
    const struct cfi_function *function = cfi_functions_find(functions, symbol->address);
    if (function && function > functions->items)
        VEC_PUSH(&file->entries, function[-1]);
}

static void find_entries(struct loaded_file *file)
{
    static const char entries[] = "__libc_start_main,__libc_start_main_impl,__libc_start_call_main,"
                                  "libc_start_main_stage2,start_thread,__start_context";
    struct symbol_table table = {0};
    symbol_table_load(&table, file->elf, SYMBOL_FUNCTION);
    VEC_EACH (symbol, &table.symbols) {
        if (text_list_has(entries, symbol->name))
            VEC_PUSH(&file->entries,
                     (struct cfi_function){symbol->address, symbol->address + symbol->size});
        /* Stripping takes the names of glibc's two, but each lies just before a public function. */
        if (!table.is_complete && text_list_has("__libc_start_main,pthread_create", symbol->name))
            add_entry_before(file, symbol);
    }
    symbol_table_free(&table);
}

/* Loading the symbols of a large program is slow, and one that has a loader has no C library. */
static bool may_hold_c_library(const struct elf_file *elf)
{
    return !elf->has_interpreter || elf_file_section(elf, ".gnu.version_d");
}

bool loaded_file_is_thread_entry(struct loaded_file *file, uint64_t address)
{
    if (!file->has_entries && file->cfi && may_hold_c_library(file->elf))
        find_entries(file);
    file->has_entries = true;
    return any_holds(file->entries.items, file->entries.count, address);
}
