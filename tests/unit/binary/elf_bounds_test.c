/* What a hostile program can make indexing cost, on files that are made up section by section. */
#include "support/unit.h"

#include "binary/cfi/entries.h"
#include "binary/cfi/functions.h"
#include "binary/dwarf/image.h"
#include "binary/dwarf/range_tree.h"
#include "binary/elf/symbol_table.h"

#include <dwarf.h>

enum {
    BASE = 0x10000, /* the address of the file's first byte */
    SHARERS = 4000, /* of one long name */
    LONG_NAME_BYTES = 4000,
};

struct draft {
    struct buffer bytes;
    struct buffer names;
    VEC(Elf64_Shdr) sections;
    VEC(Elf64_Phdr) segments;
};

#define ADD(buffer, type, ...) buffer_add(buffer, &(type){__VA_ARGS__}, sizeof(type))

static void add_repeated(struct buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->size += count;
}

/* Starts a section, which holds whatever is added to the bytes until the next one starts. */
static Elf64_Shdr *start_section(struct draft *draft, const char *name, uint32_t type)
{
    if (draft->sections.count > 0 && VEC_LAST(&draft->sections).sh_size == 0)
        VEC_LAST(&draft->sections).sh_size =
            draft->bytes.size - VEC_LAST(&draft->sections).sh_offset;
    add_repeated(&draft->bytes, 0, -draft->bytes.size % 8);
    VEC_PUSH(&draft->sections, (Elf64_Shdr){.sh_name = (uint32_t)draft->names.size,
                                            .sh_type = type,
                                            .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                            .sh_addr = BASE + draft->bytes.size,
                                            .sh_offset = draft->bytes.size});
    buffer_add(&draft->names, name, strlen(name) + 1);
    return &VEC_LAST(&draft->sections);
}

static struct draft draft_new(void)
{
    struct draft draft = {0};
    add_repeated(&draft.bytes, 0, sizeof(Elf64_Ehdr));
    start_section(&draft, "", SHT_NULL);
    return draft;
}

/* Ends the draft with the names of its sections, and returns their header. */
static Elf64_Shdr *add_names(struct draft *draft)
{
    Elf64_Shdr *names = start_section(draft, ".shstrtab", SHT_STRTAB);
    add_repeated(&draft->names, 0, -draft->names.size % 8);
    buffer_add(&draft->bytes, draft->names.bytes, draft->names.size);
    names->sh_size = draft->names.size;
    return names;
}

/* Releases a draft that has its names. The counts are in the first section, as in a huge file. */
static struct elf_file *open_named(struct draft *draft)
{
    size_t section_bytes = draft->sections.count * sizeof(Elf64_Shdr);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_shoff = draft->bytes.size,
        .e_phoff = draft->bytes.size + section_bytes,
        .e_phnum = PN_XNUM,
        .e_shstrndx = (uint16_t)(draft->sections.count - 1)};
    draft->sections.items[0].sh_size = MAX(draft->sections.items[0].sh_size, draft->sections.count);
    draft->sections.items[0].sh_info = (uint32_t)draft->segments.count;
    memcpy(draft->bytes.bytes, &header, sizeof header);
    buffer_add(&draft->bytes, draft->sections.items, section_bytes);
    buffer_add(&draft->bytes, draft->segments.items, draft->segments.count * sizeof(Elf64_Phdr));
    add_repeated(&draft->bytes, 0, draft->sections.items[0].sh_size * sizeof(Elf64_Shdr));
    struct elf_file *file = elf_file_from_memory(draft->bytes.bytes, draft->bytes.size);
    buffer_free(&draft->bytes);
    buffer_free(&draft->names);
    VEC_FREE(&draft->sections);
    VEC_FREE(&draft->segments);
    return file;
}

static struct elf_file *open_draft(struct draft *draft)
{
    add_names(draft);
    struct elf_file *file = open_named(draft);
    assert_non_null(file);
    return file;
}

static bool opens(struct draft *draft)
{
    struct elf_file *file = open_named(draft);
    elf_file_close(file);
    return file != NULL;
}

static bool opens_with_sections(uint64_t claimed)
{
    struct draft draft = draft_new();
    add_names(&draft);
    draft.sections.items[0].sh_size = claimed;
    return opens(&draft);
}

TEST(a_file_may_not_claim_over_a_million_sections)
{
    assert_true(opens_with_sections(70000));
    assert_false(opens_with_sections(MIB + 1));
}

static size_t segments_read(size_t count)
{
    struct draft draft = draft_new();
    VEC_EXTEND(&draft.segments, count);
    draft.segments.items[0].p_type = PT_LOAD;
    struct elf_file *file = open_draft(&draft);
    size_t found = file->segments.count;
    elf_file_close(file);
    return found;
}

TEST(over_a_million_segments_are_not_read)
{
    assert_int_equal(segments_read(70000), 1);
    assert_int_equal(segments_read(MIB + 1), 0);
}

static bool opens_with_names(uint64_t size, uint64_t flags)
{
    struct draft draft = draft_new();
    Elf64_Shdr *names = add_names(&draft);
    names->sh_size = size;
    names->sh_flags = flags;
    return opens(&draft);
}

TEST(the_names_of_sections_may_not_be_huge_or_packed)
{
    assert_true(opens_with_names(64 * MIB, 0));
    assert_false(opens_with_names(64 * MIB + 1, 0));
    assert_false(opens_with_names(16, SHF_COMPRESSED));
}

static size_t size_of_build_id_in_note(size_t number, bool in_segments)
{
    struct draft draft = draft_new();
    for (size_t i = 1; i <= number; i++) {
        Elf64_Phdr segment = {.p_type = in_segments ? PT_NOTE : PT_NULL, .p_filesz = 24};
        segment.p_offset =
            start_section(&draft, ".note", in_segments ? SHT_PROGBITS : SHT_NOTE)->sh_offset;
        VEC_PUSH(&draft.segments, segment);
        ADD(&draft.bytes, Elf64_Nhdr, 4, 8, i == number ? NT_GNU_BUILD_ID : NT_GNU_ABI_TAG);
        buffer_add(&draft.bytes, "GNU\0identity", 12);
    }
    struct elf_file *file = open_draft(&draft);
    size_t size = file->build_id.size;
    elf_file_close(file);
    return size;
}

TEST(only_the_first_notes_are_searched)
{
    for (int in_segments = 0; in_segments < 2; in_segments++) {
        assert_int_equal(size_of_build_id_in_note(64, in_segments), 8);
        assert_int_equal(size_of_build_id_in_note(65, in_segments), 0);
    }
}

/* An .eh_frame of one function, whose CIE has this length. */
static void add_frames(struct draft *draft, uint32_t common_bytes)
{
    static const char common[] = "\0\0\0\0\1\0\1\x78\x10"; /* version 1, without augmentation */
    start_section(draft, ".eh_frame", SHT_PROGBITS);
    ADD(&draft->bytes, uint32_t, common_bytes);
    buffer_add(&draft->bytes, common, sizeof common);
    add_repeated(&draft->bytes, DW_CFA_nop, common_bytes - sizeof common);
    ADD(&draft->bytes, uint32_t[2], 20, common_bytes + 8);
    ADD(&draft->bytes, uint64_t[2], BASE, 16);
}

/* Whether libdw would get the frames of a file, which this closes. */
static bool passes_guard(struct elf_file *file)
{
    struct cfi_guard guard;
    bool passes = cfi_guard_eh_frame(&guard, file) != NULL;
    cfi_guard_free(&guard);
    elf_file_close(file);
    return passes;
}

TEST(the_part_that_functions_share_must_be_short)
{
    for (uint32_t size = 512; size <= 516; size += 4) {
        struct draft draft = draft_new();
        add_frames(&draft, size);
        struct elf_file *file = open_draft(&draft);
        cfi_function_list functions = {0};
        cfi_functions_read(file, &functions);
        assert_int_equal(functions.count, size == 512);
        assert_int_equal(passes_guard(file), size == 512);
        VEC_FREE(&functions);
    }
}

/* A file that really is longer than its sections claim, in pages that are never touched. */
static bool passes_with_sizes(uint64_t table_bytes, uint64_t frame_bytes)
{
    struct draft draft = draft_new();
    start_section(&draft, ".eh_frame_hdr", SHT_PROGBITS)->sh_size = table_bytes;
    ADD(&draft.bytes, uint8_t[8], 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_omit);
    add_frames(&draft, 12);
    VEC_LAST(&draft.sections).sh_size = frame_bytes;
    struct elf_file *file = open_draft(&draft);
    size_t size = file->size + MOST_FRAME_BYTES;
    char *longer = memcpy(xcalloc(1, size), file->image, file->size);
    elf_end(file->elf);
    file->elf = elf_memory(longer, size);
    bool passes = passes_guard(file);
    free(longer);
    return passes;
}

TEST(huge_unwind_tables_are_not_read)
{
    assert_true(passes_with_sizes(8, 40));
    assert_false(passes_with_sizes(8, MOST_FRAME_BYTES + 1));
    assert_false(passes_with_sizes(MOST_FRAME_BYTES + 1, 40));
}

TEST(a_huge_file_is_not_loaded_for_its_segment)
{
    struct draft draft = draft_new();
    VEC_PUSH(&draft.segments, (Elf64_Phdr){.p_type = PT_GNU_EH_FRAME});
    struct elf_file *file = open_draft(&draft);
    assert_true(cfi_guard_goes_by_segment(file));
    file->size = MOST_FRAME_BYTES + 1;
    assert_false(cfi_guard_goes_by_segment(file));
    elf_file_close(file);
}

TEST(discarded_ranges_count_towards_the_limit)
{
    static const uint8_t shapes[] = {
        1, DW_TAG_compile_unit, 0, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data1, 0, 0,
        0};
    static const uint8_t unit[] = {17, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, /* the header of DWARF 4 */
                                   1,  0, 0, 0, 0, 0, 0, 0, 0, 16};  /* 16 bytes at address 0 */
    struct extra_section extras[] = {{".debug_abbrev", shapes, sizeof shapes},
                                     {".debug_info", unit, sizeof unit}};
    struct draft draft = draft_new();
    struct elf_file *file = open_draft(&draft);
    struct dwarf_image image;
    assert_true(dwarf_image_load(&image, &(struct dwarf_source){file, NULL, extras, 2}));
    Dwarf_Die entry;
    assert_non_null(dwarf_offdie(image.dwarf, 11, &entry));
    struct range_tree tree = {.ranges_read = 32 * MIB - 2};
    assert_int_equal(range_tree_add_entry(&tree, &entry, BASE, 1), BASE);
    assert_int_equal(range_tree_add_entry(&tree, &entry, 0, 2), 0);
    assert_int_equal(range_tree_add_entry(&tree, &entry, BASE, 3), 0);
    assert_int_equal(tree.ranges.count, 1);
    VEC_FREE(&tree.ranges);
    dwarf_image_free(&image);
    elf_file_close(file);
}

/* Section 1 is code, and the symbols that follow have `name` at offset 1 of their strings. */
static struct draft draft_with_symbols(uint32_t type, const char *name)
{
    struct draft draft = draft_new();
    start_section(&draft, ".text", SHT_PROGBITS);
    add_repeated(&draft.bytes, 0, SHARERS);
    start_section(&draft, ".strtab", SHT_STRTAB);
    buffer_add_char(&draft.bytes, 0);
    buffer_add(&draft.bytes, name, strlen(name) + 1);
    start_section(&draft, ".symbols", type)->sh_link = 2;
    ADD(&draft.bytes, Elf64_Sym, 0);
    return draft;
}

/* Checks that some long names were made, but that the rest were given up on. */
static void assert_names_are_bounded(struct draft *draft)
{
    struct elf_file *file = open_draft(draft);
    struct symbol_table table = {0};
    symbol_table_load(&table, file, SYMBOL_CODE);
    assert_in_range(table.names.bytes, MIB, 4 * MIB);
    symbol_table_free(&table);
    elf_file_close(file);
}

TEST(stubs_that_share_a_long_name_are_not_all_named)
{
    struct buffer name = {0};
    add_repeated(&name, 'f', LONG_NAME_BYTES);
    struct draft draft = draft_with_symbols(SHT_DYNSYM, buffer_text(&name));
    ADD(&draft.bytes, Elf64_Sym, .st_name = 1);
    uint64_t stubs = start_section(&draft, ".plt", SHT_PROGBITS)->sh_addr;
    for (size_t i = 0; i < SHARERS; i++)
        ADD(&draft.bytes, uint8_t[8], 0xff, 0x25); /* jumps through the word that follows it */
    start_section(&draft, ".rela.plt", SHT_RELA);
    for (size_t i = 0; i < SHARERS; i++)
        ADD(&draft.bytes, Elf64_Rela, stubs + 8 * i + 6, ELF64_R_INFO(1, R_X86_64_JUMP_SLOT));
    assert_names_are_bounded(&draft);
    buffer_free(&name);
}

TEST(closures_whose_names_swell_are_not_all_numbered)
{
    /* Each S_ repeats the long name of the first parameter. */
    struct buffer name = {0};
    buffer_add_text(&name, "_Z1f60closure$u7d$$u7d$17h");
    add_repeated(&name, 'x', 40);
    for (int i = 0; i < 60; i++)
        buffer_add_text(&name, "S_");
    struct draft draft = draft_with_symbols(SHT_SYMTAB, buffer_text(&name));
    for (size_t i = 0; i < SHARERS / 2; i++)
        ADD(&draft.bytes, Elf64_Sym, 1, STT_FUNC, 0, 1, draft.sections.items[1].sh_addr + i, 1);
    assert_names_are_bounded(&draft);
    buffer_free(&name);
}

TEST(go_functions_that_share_a_long_name_are_not_all_named)
{
    enum {
        NAMES_AT = 72,
        FUNCTIONS_AT = NAMES_AT + LONG_NAME_BYTES + 1,
        DESCRIPTION_BYTES = 44,
    };
    struct draft draft = draft_new();
    start_section(&draft, ".gopclntab", SHT_PROGBITS);
    ADD(&draft.bytes, uint64_t[9], 0xfffffff1, SHARERS, 0, BASE, NAMES_AT, 0, 0, 0, FUNCTIONS_AT);
    add_repeated(&draft.bytes, 'f', LONG_NAME_BYTES);
    buffer_add_char(&draft.bytes, 0);
    for (uint32_t i = 0; i <= SHARERS; i++)
        ADD(&draft.bytes, uint32_t[2], i, 8 * (SHARERS + 1));
    add_repeated(&draft.bytes, 0, DESCRIPTION_BYTES);
    assert_names_are_bounded(&draft);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_may_not_claim_over_a_million_sections),
        cmocka_unit_test(over_a_million_segments_are_not_read),
        cmocka_unit_test(the_names_of_sections_may_not_be_huge_or_packed),
        cmocka_unit_test(only_the_first_notes_are_searched),
        cmocka_unit_test(the_part_that_functions_share_must_be_short),
        cmocka_unit_test(huge_unwind_tables_are_not_read),
        cmocka_unit_test(a_huge_file_is_not_loaded_for_its_segment),
        cmocka_unit_test(discarded_ranges_count_towards_the_limit),
        cmocka_unit_test(stubs_that_share_a_long_name_are_not_all_named),
        cmocka_unit_test(closures_whose_names_swell_are_not_all_numbered),
        cmocka_unit_test(go_functions_that_share_a_long_name_are_not_all_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
