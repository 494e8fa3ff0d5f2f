#include "binary/elf/elf_file.h"

#include "base/containers/hash.h"
#include "base/file.h"
#include "binary/elf/build_id.h"

#include <errno.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_NOTE_BYTES = 64 * 1024,
    MOST_NOTES = 64,
    MOST_HEADERS = 1 << 20,
    MOST_HOLE_BYTES = 64 * 1024 * 1024,
    MOST_HOLE_RATIO = 16,
};

static const uint64_t MOST_SECTION_BYTES = 1 * GIB;
static const uint64_t MOST_SECTION_NAME_BYTES = 64 * MIB;

static uint64_t stamp_of(const struct stat *status)
{
    uint64_t time = hash_pair((uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec);
    return hash_pair(hash_pair(status->st_ino, (uint64_t)status->st_size), time) | 1;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat status;
    return !file->image && fstat(file->descriptor, &status) == 0 &&
           stamp_of(&status) != file->stamp;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    if (file->image) {
        memcpy(out, file->image + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

struct cursor elf_file_cursor(const struct elf_file *file, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor_set_big_endian(&cursor, file->big_endian);
    return cursor;
}

static void look_for_build_id(struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (file->build_id.size > 0 || size > MOST_NOTE_BYTES)
        return;
    char *notes = xmalloc(size + 1);
    if (elf_file_read(file, offset, notes, size))
        file->build_id = build_id_in_notes(elf_file_cursor(file, notes, size));
    free(notes);
}

static void read_sections(struct elf_file *file)
{
    size_t count, names, notes = 0;
    if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_getscn(file->elf, i), &header))
            return;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        VEC_PUSH(&file->sections, (struct elf_section){.name = name ? name : "",
                                                       .type = header.sh_type,
                                                       .link = header.sh_link,
                                                       .flags = header.sh_flags,
                                                       .address = header.sh_addr,
                                                       .offset = header.sh_offset,
                                                       .size = header.sh_size});
        if (header.sh_type == SHT_NOTE && notes++ < MOST_NOTES)
            look_for_build_id(file, header.sh_offset, header.sh_size);
    }
}

static void read_segments(struct elf_file *file)
{
    size_t count, notes = 0;
    if (elf_getphdrnum(file->elf, &count) != 0 || count > MOST_HEADERS)
        return;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(file->elf, (int)i, &header))
            return;
        struct elf_segment segment = {.address = header.p_vaddr,
                                      .offset = header.p_offset,
                                      .file_size = header.p_filesz,
                                      .memory_size = header.p_memsz,
                                      .executable = header.p_flags & PF_X,
                                      .writable = header.p_flags & PF_W};
        if (header.p_type == PT_NOTE && notes++ < MOST_NOTES)
            look_for_build_id(file, header.p_offset, header.p_filesz);
        else if (header.p_type == PT_INTERP)
            file->has_interpreter = true;
        else if (header.p_type == PT_DYNAMIC)
            file->dynamic = segment;
        else if (header.p_type == PT_LOAD)
            VEC_PUSH(&file->segments, segment);
    }
}

/*
 * The first section header may claim billions of others, which a sparse file holds at no cost, and
 * libelf allocates for them all as it opens the file.
 */
static bool claims_too_many_sections(const struct elf_file *file)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)] = {0};
    elf_file_read(file, 0, bytes, (size_t)MIN(file->size, sizeof bytes));
    bool is_64_bit = bytes[EI_CLASS] == ELFCLASS64;
    size_t word = is_64_bit ? sizeof(Elf64_Off) : sizeof(Elf32_Off);
    struct cursor header = cursor_over(bytes, sizeof bytes);
    cursor_set_big_endian(&header, bytes[EI_DATA] == ELFDATA2MSB);
    cursor_take(&header, is_64_bit ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
    uint64_t table = cursor_word(&header, word);
    uint64_t count_at = is_64_bit ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size);
    struct cursor count = {.at = bytes, .left = word, .swapped = header.swapped};
    return table != 0 && elf_file_read(file, table + count_at, bytes, word) &&
           cursor_word(&count, word) > MOST_HEADERS;
}

/* libelf reads the names of the sections whole, and would unpack them too. */
static bool has_too_many_name_bytes(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    return elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(elf_getscn(elf, names), &header) &&
           (header.sh_size > MOST_SECTION_NAME_BYTES || (header.sh_flags & SHF_COMPRESSED));
}

/* Finishes opening a file that has its descriptor or image, or releases it. */
/* Sections for a file without section headers, worked out from what the dynamic loader reads. */

enum {
    MOST_DYNAMIC_BYTES = 64 * 1024,
    MOST_BUCKETS = 1 << 22,
    LONGEST_CHAIN = 4096,
    MOST_SECTIONS = 64, /* each symbol is looked up among them */
    STRINGS_INDEX = 1,
};

/* Addresses, or 0 for a table that is not there. */
struct dynamic_tables {
    uint64_t symbols;
    uint64_t strings;
    uint64_t strings_size;
    uint64_t versions;
    uint64_t hash;
    uint64_t gnu_hash;
};

static uint64_t *field_of(struct dynamic_tables *tables, uint64_t tag)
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

bool elf_file_uses_dynamic_tag(uint64_t tag)
{
    return tag != DT_STRSZ && field_of(&(struct dynamic_tables){0}, tag) != NULL;
}

static struct dynamic_tables find_tables(const struct elf_file *file)
{
    struct dynamic_tables tables = {0};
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

/*
 * Gives a file that has segments but no sections its dynamic symbols with their strings and
 * versions, and an unnamed section for each segment.
 */
static void make_up_sections(struct elf_file *file)
{
    struct dynamic_tables tables = find_tables(file);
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

static struct elf_file *read_headers(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    if (!claims_too_many_sections(file))
        file->elf = file->image ? elf_memory(file->image, file->size)
                                : elf_begin(file->descriptor, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header) ||
        has_too_many_name_bytes(file->elf)) {
        elf_file_close(file);
        return NULL;
    }
    file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    file->machine = header.e_machine;
    file->type = header.e_type;
    file->entry = header.e_entry;
    read_sections(file);
    read_segments(file);
    if (file->sections.count == 0 && file->segments.count > 0)
        make_up_sections(file);
    return file;
}

/* Holes cost nothing on disk, and would let anyone give a program gigabytes of headers. */
static bool is_mostly_holes(int descriptor, const struct stat *status)
{
    uint64_t size = (uint64_t)status->st_size;
    uint64_t stored = (uint64_t)status->st_blocks * 512; /* stat's unit, on any file system */
    if (size <= MOST_HOLE_BYTES + stored * MOST_HOLE_RATIO)
        return false;
    /* Some file systems count no blocks at all. */
    off_t hole = lseek(descriptor, 0, SEEK_HOLE);
    return hole >= 0 && hole < status->st_size;
}

struct elf_file *elf_file_from_descriptor(int descriptor)
{
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < EI_NIDENT || is_mostly_holes(descriptor, &status)) {
        file_close(&descriptor);
        return NULL;
    }
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->descriptor = descriptor;
    file->size = (uint64_t)status.st_size;
    file->stamp = stamp_of(&status);
    return read_headers(file);
}

struct elf_file *elf_file_open(int root, const char *path)
{
    return elf_file_from_descriptor(file_open_regular(root, path));
}

/* Takes over `image`, also on failure. */
static struct elf_file *from_image(char *image, size_t size)
{
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->descriptor = -1;
    file->image = image;
    file->size = size;
    return read_headers(file);
}

struct elf_file *elf_file_from_memory(const void *bytes, size_t size)
{
    return size < EI_NIDENT ? NULL : from_image(memcpy(xmalloc(size), bytes, size), size);
}

struct elf_file *elf_file_copy(const struct elf_file *file)
{
    struct elf_section whole = {.size = file->size};
    char *image = headroom_allows(file->size) ? elf_file_load_section(file, &whole) : NULL;
    return image ? from_image(image, file->size) : NULL;
}

struct elf_file *elf_file_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    /* The section headers are the last thing in the image. */
    return elf_file_from_memory(header,
                                header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    file_close(&file->descriptor);
    free(file->image);
    VEC_FREE(&file->segments);
    VEC_FREE(&file->sections);
    free(file);
}

static const struct elf_segment *segment_at(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

size_t elf_file_read_address(const struct elf_file *file, uint64_t address, void *out, size_t size)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (!segment)
        return 0;
    uint64_t within = address - segment->address;
    size = (size_t)MIN(size, segment->file_size - within);
    return elf_file_read(file, segment->offset + within, out, size) ? size : 0;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    return elf_file_mapping_address(file, offset, 1, address);
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (segment)
        *offset = address - segment->address + segment->offset;
    return segment != NULL;
}

static uint64_t overlap(const struct elf_segment *segment, uint64_t offset, uint64_t length)
{
    if (offset >= segment->offset) {
        uint64_t skipped = offset - segment->offset;
        return skipped < segment->file_size ? MIN(length, segment->file_size - skipped) : 0;
    }
    uint64_t lead = segment->offset - offset;
    return lead < length ? MIN(length - lead, segment->file_size) : 0;
}

bool elf_file_mapping_address(const struct elf_file *file, uint64_t offset, uint64_t length,
                              uint64_t *address)
{
    const struct elf_segment *best = NULL;
    VEC_EACH (segment, &file->segments) {
        uint64_t shared = overlap(segment, offset, length);
        if (shared == 0)
            continue;
        if (!best || segment->executable > best->executable ||
            (segment->executable == best->executable && shared > overlap(best, offset, length)))
            best = segment;
    }
    if (best)
        *address = offset - best->offset + best->address;
    return best != NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VEC_EACH (section, &file->sections)
        if (section->type != SHT_NOBITS && section->size > 0 && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (section, &file->sections)
        if (section->type == type)
            return section;
    return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (section, &file->sections)
        if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
            address - section->address < section->size)
            return section;
    return NULL;
}

char *elf_file_load_section(const struct elf_file *file, const struct elf_section *section)
{
    if (!section || section->type == SHT_NOBITS ||
        section->size > MIN(file->size, MOST_SECTION_BYTES))
        return NULL;
    char *bytes = xmalloc(section->size + 1);
    if (!elf_file_read(file, section->offset, bytes, section->size) || elf_file_has_changed(file)) {
        free(bytes);
        return NULL;
    }
    bytes[section->size] = '\0';
    return bytes;
}
