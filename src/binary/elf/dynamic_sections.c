#include "binary/elf/dynamic_sections.h"

enum {
    MOST_DYNAMIC_BYTES = 64 * 1024,
    MOST_BUCKETS = 1 << 22,
    LONGEST_CHAIN = 4096,
    MOST_SECTIONS = 64, /* each symbol is looked up among them */
    STRINGS_INDEX = 1,
};

/* Addresses, or 0 for a table that is not there. */
struct tables {
    uint64_t symbols;
    uint64_t strings;
    uint64_t strings_size;
    uint64_t versions;
    uint64_t hash;
    uint64_t gnu_hash;
};

static uint64_t *field_of(struct tables *tables, uint64_t tag)
{
    switch (tag) {
    case DT_SYMTAB:
        return &tables->symbols;
    case DT_STRTAB:
        return &tables->strings;
    case DT_STRSZ:
        return &tables->strings_size;
    case DT_VERSYM:
        return &tables->versions;
    case DT_HASH:
        return &tables->hash;
    case DT_GNU_HASH:
        return &tables->gnu_hash;
    default:
        return NULL;
    }
}

bool dynamic_sections_use(uint64_t tag)
{
    return tag != DT_STRSZ && field_of(&(struct tables){0}, tag) != NULL;
}

static struct tables find_tables(const struct elf_file *file)
{
    struct tables tables = {0};
    size_t word = elf_file_word_size(file);
    size_t size = (size_t)MIN(file->dynamic.file_size, MOST_DYNAMIC_BYTES);
    char *bytes = xmalloc(size + 1);
    size = elf_file_read(file, file->dynamic.offset, bytes, size) ? size : 0;
    struct cursor entries = elf_file_cursor(file, bytes, size);
    for (uint64_t tag; (tag = cursor_word(&entries, word)) != DT_NULL;) {
        uint64_t value = cursor_word(&entries, word);
        uint64_t *field = field_of(&tables, tag);
        if (field)
            *field = value;
    }
    free(bytes);
    return tables;
}

/* Entry `index` of an array of 32-bit numbers, or 0 if the file does not hold it. */
static uint32_t number_at(const struct elf_file *file, uint64_t array, uint64_t index)
{
    uint8_t bytes[sizeof(uint32_t)];
    size_t size = elf_file_read_address(file, array + index * sizeof bytes, bytes, sizeof bytes);
    struct cursor cursor = elf_file_cursor(file, bytes, size);
    return cursor_u32(&cursor);
}

static uint32_t largest_number(const struct elf_file *file, uint64_t array, size_t count)
{
    char *bytes = xmalloc(count * sizeof(uint32_t) + 1);
    size_t size = elf_file_read_address(file, array, bytes, count * sizeof(uint32_t));
    uint32_t largest = 0;
    for (struct cursor numbers = elf_file_cursor(file, bytes, size); numbers.left > 0;) {
        uint32_t number = cursor_u32(&numbers);
        largest = MAX(largest, number);
    }
    free(bytes);
    return largest;
}

/* The symbol table has no size of its own. It ends with the last chain of the GNU hash table. */
static uint64_t count_hashed(const struct elf_file *file, uint64_t table)
{
    uint32_t bucket_count = number_at(file, table, 0);
    uint32_t first_hashed = number_at(file, table, 1);
    uint64_t filter_bytes = (uint64_t)number_at(file, table, 2) * elf_file_word_size(file);
    uint64_t buckets = table + 4 * sizeof(uint32_t) + filter_bytes;
    uint64_t chains = buckets + (uint64_t)bucket_count * sizeof(uint32_t);
    uint64_t last = largest_number(file, buckets, MIN(bucket_count, MOST_BUCKETS));
    for (size_t step = 0; last >= first_hashed && step < LONGEST_CHAIN; step++, last++)
        if (number_at(file, chains, last - first_hashed) & 1)
            return last + 1;
    return 0;
}

static void add_table(struct elf_file *file, uint32_t type, uint64_t address, uint64_t size)
{
    struct elf_section section = {.name = "", .type = type, .link = STRINGS_INDEX};
    if (address != 0 && elf_file_offset_of(file, address, &section.offset))
        section.size = size;
    VEC_PUSH(&file->sections, section);
}

void dynamic_sections_add(struct elf_file *file)
{
    struct tables tables = find_tables(file);
    uint64_t count = tables.hash       ? number_at(file, tables.hash, 1)
                     : tables.gnu_hash ? count_hashed(file, tables.gnu_hash)
                                       : 0;
    file->lacks_section_headers = true;
    add_table(file, SHT_NULL, 0, 0);
    add_table(file, SHT_STRTAB, tables.strings, tables.strings_size);
    add_table(file, SHT_DYNSYM, tables.symbols,
              count * (file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
    add_table(file, SHT_GNU_versym, tables.versions, count * sizeof(Elf64_Versym));
    VEC_EACH (segment, &file->segments) {
        if (file->sections.count == MOST_SECTIONS)
            break;
        uint64_t flags = SHF_ALLOC | (segment->executable ? SHF_EXECINSTR : 0);
        VEC_PUSH(&file->sections, (struct elf_section){.name = "",
                                                       .type = SHT_PROGBITS,
                                                       .flags = flags,
                                                       .address = segment->address,
                                                       .offset = segment->offset,
                                                       .size = segment->file_size});
    }
}
