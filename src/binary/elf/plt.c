/*
 * Linkers order and size their stubs in many ways, so counting entries gives wrong names. Every
 * stub jumps through a slot of the offset table, though, and a relocation names that slot.
 */
#include "binary/elf/plt.h"

#include "base/containers/map.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"

enum {
    X86_STUB_BYTES = 16,
    X86_JUMP_BYTES = 6,
    ARM64_INSTRUCTION_BYTES = 4,
    LONGEST_STUB_NAME = 8 * 1024,
};

struct stub {
    uint64_t address;
    uint32_t size;
    uint64_t slot;
    const char *name;
};

struct plt {
    const struct elf_file *file;
    VEC(struct stub) stubs;
    struct map stub_of_slot; /* to its index plus one */
};

static void add_stub(struct plt *plt, struct stub stub)
{
    VEC_PUSH(&plt->stubs, stub);
    map_put(&plt->stub_of_slot, stub.slot, 0, (uint32_t)plt->stubs.count);
}

/* What 32-bit position-independent stubs have in %ebx. */
static uint64_t i386_table_base(const struct elf_file *file)
{
    const struct elf_section *table = elf_file_section(file, ".got.plt");
    if (!table)
        table = elf_file_section(file, ".got");
    return table ? table->address : 0;
}

/* The slot of the first indirect jump in a stub, or 0. */
static uint64_t x86_slot(const struct elf_file *file, uint64_t address, const uint8_t *code,
                         size_t size)
{
    for (size_t at = 0; at + X86_JUMP_BYTES <= size; at++) {
        bool through_ebx = file->machine == EM_386 && code[at + 1] == 0xa3;
        if (code[at] != 0xff || (code[at + 1] != 0x25 && !through_ebx))
            continue;
        struct cursor operand = elf_file_cursor(file, code + at + 2, sizeof(uint32_t));
        uint64_t displacement = (uint64_t)(int64_t)(int32_t)cursor_u32(&operand);
        if (file->machine == EM_X86_64)
            return address + at + X86_JUMP_BYTES + displacement;
        return (uint32_t)(displacement + (through_ebx ? i386_table_base(file) : 0));
    }
    return 0;
}

/* Eight-byte stubs are a bare jump and padding. */
static uint32_t x86_stub_size(const struct elf_section *section, const uint8_t *code)
{
    bool starts_with_jump =
        section->size >= 2 && code[0] == 0xff && code[1] != 0x35 && code[1] != 0xb3;
    bool is_padded_to_8 =
        section->size >= 8 && code[6] != 0x68 && (section->size < 16 || code[8] == 0xff);
    return starts_with_jump && is_padded_to_8 ? X86_STUB_BYTES / 2 : X86_STUB_BYTES;
}

static void find_x86_stubs(struct plt *plt, const struct elf_section *section, const uint8_t *code)
{
    uint32_t size = x86_stub_size(section, code);
    for (uint64_t at = 0; at + size <= section->size; at += size) {
        uint64_t slot = x86_slot(plt->file, section->address + at, code + at, size);
        if (slot != 0)
            add_stub(plt, (struct stub){section->address + at, size, slot});
    }
}

/* A stub is `[bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add ...; [autia1716;] br x17`. */
static void find_arm64_stubs(struct plt *plt, const struct elf_section *section,
                             const uint8_t *code)
{
    struct cursor words = cursor_over(code, section->size);
    cursor_set_big_endian(&words, false);
    struct stub stub = {0};
    uint32_t previous = 0;
    for (uint64_t address = section->address; words.left >= ARM64_INSTRUCTION_BYTES;
         address += ARM64_INSTRUCTION_BYTES) {
        uint32_t word = cursor_u32(&words);
        if ((word & 0x9f00001f) == 0x90000010) {
            uint64_t pages = ((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) ^ 0x100000;
            stub.slot = (address & ~(uint64_t)0xfff) + ((pages - 0x100000) << 12);
            stub.address = address - (previous == 0xd503245f ? ARM64_INSTRUCTION_BYTES : 0);
        } else if ((word & 0xffc003ff) == 0xf9400211) {
            stub.slot += (word >> 10 & 0xfff) * sizeof(uint64_t);
        } else if (word == 0xd61f0220 && stub.address != 0) {
            stub.size = (uint32_t)(address + ARM64_INSTRUCTION_BYTES - stub.address);
            add_stub(plt, stub);
            stub = (struct stub){0};
        }
        previous = word;
    }
}

static void find_stubs(struct plt *plt)
{
    uint16_t machine = plt->file->machine;
    uint64_t budget = plt->file->size; /* against sections that overlap */
    VEC_EACH (section, &plt->file->sections) {
        if ((!text_starts_with(section->name, ".plt") && strcmp(section->name, ".iplt") != 0) ||
            section->size > budget)
            continue;
        budget -= section->size;
        uint8_t *code = (uint8_t *)elf_file_load_section(plt->file, section);
        if (code && (machine == EM_X86_64 || machine == EM_386))
            find_x86_stubs(plt, section, code);
        else if (code && machine == EM_AARCH64)
            find_arm64_stubs(plt, section, code);
        free(code);
    }
}

/* The name of the function whose resolver fills a slot, for relocations without a symbol. */
static const char *indirect_name(const struct symbol_table *table, uint64_t resolver)
{
    const struct symbol *symbol = symbol_table_at(table, resolver);
    return symbol && symbol->address == resolver ? symbol->name : NULL;
}

static void name_stubs(struct plt *plt, const struct elf_section *section,
                       const struct elf_symbols *imports, const struct symbol_table *table)
{
    const struct elf_file *file = plt->file;
    size_t word = elf_file_word_size(file);
    char *bytes = elf_file_load_section(file, section);
    struct cursor entries = elf_file_cursor(file, bytes, bytes ? section->size : 0);
    while (entries.left > 0) {
        uint32_t stub = map_get(&plt->stub_of_slot, cursor_word(&entries, word), 0);
        uint64_t info = cursor_word(&entries, word);
        uint64_t addend = section->type == SHT_RELA ? cursor_word(&entries, word) : 0;
        uint64_t import = file->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        if (stub != 0 && !entries.failed)
            plt->stubs.items[stub - 1].name =
                import != 0 ? elf_symbols_get(imports, import).name : indirect_name(table, addend);
    }
    free(bytes);
}

bool plt_add_symbols(struct symbol_table *table, const struct elf_file *file)
{
    struct plt plt = {.file = file};
    find_stubs(&plt);
    if (plt.stubs.count == 0)
        return false;
    struct elf_symbols imports = elf_symbols_read(file, SHT_DYNSYM);
    uint64_t budget = file->size;
    VEC_EACH (section, &file->sections) {
        if ((section->type == SHT_RELA || section->type == SHT_REL) &&
            (section->flags & SHF_ALLOC) && section->size <= budget) {
            budget -= section->size;
            name_stubs(&plt, section, &imports, table);
        }
    }
    struct buffer name = {0};
    /* Any number of stubs may share one long name. */
    size_t name_limit = table->names.bytes + 2 * file->size + MIB;
    VEC_EACH (stub, &plt.stubs) {
        if (!stub->name || !stub->name[0] || table->names.bytes > name_limit)
            continue;
        name.size = 0;
        buffer_printf(&name, "%.*s@plt", LONGEST_STUB_NAME, stub->name);
        symbol_table_add(
            table, (struct symbol){stub->address, buffer_text(&name), stub->size, SYMBOL_PLT});
    }
    buffer_free(&name);
    elf_symbols_free(&imports);
    map_free(&plt.stub_of_slot);
    VEC_FREE(&plt.stubs);
    return true;
}
