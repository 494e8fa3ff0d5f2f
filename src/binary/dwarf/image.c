#include "binary/dwarf/image.h"

#include "base/containers/buffer.h"
#include "base/headroom.h"
#include "base/text.h"
#include "binary/elf/packed_section.h"

#include <gelf.h>

static const uint64_t MOST_IMAGE_BYTES = 8 * GIB;

/* Variable locations, macros and name tables, often half of a file, are left out. */
static const char *const NEEDED[] = {"info",     "abbrev", "str",    "str_offsets", "line",
                                     "line_str", "addr",   "ranges", "rnglists"};

struct part {
    struct packed_section source; /* unless it is extra */
    const void *extra;
    Elf64_Shdr header;
};

struct layout {
    VEC(struct part) parts;
    struct buffer names;
    uint64_t size;
};

static void add_part(struct layout *layout, struct part part, const char *name, uint64_t size)
{
    part.header = (Elf64_Shdr){.sh_name = (uint32_t)layout->names.size,
                               .sh_type = SHT_PROGBITS,
                               .sh_offset = layout->size,
                               .sh_size = size,
                               .sh_addralign = 1};
    buffer_add(&layout->names, name, strlen(name) + 1);
    VEC_PUSH(&layout->parts, part);
    /* At least one zero follows, in case the last string has no end. */
    layout->size += (MIN(size, MOST_IMAGE_BYTES) + 8) & ~(uint64_t)7;
}

static void plan_section(struct layout *layout, const struct elf_file *file, const char *kind,
                         const char *suffix)
{
    char name[40], old_name[40];
    snprintf(name, sizeof name, ".debug_%s%s", kind, suffix);
    snprintf(old_name, sizeof old_name, ".zdebug_%s%s", kind, suffix);
    const struct elf_section *section = elf_file_section(file, name);
    if (!section)
        section = elf_file_section(file, old_name);
    struct part part = {0};
    if (section && packed_section_open(&part.source, file, section))
        add_part(layout, part, name, part.source.size);
}

/* Stores a header in the byte order of the DWARF. */
static void store(char *out, void *header, size_t size, Elf_Type type, bool big_endian)
{
    Elf_Data from = {.d_buf = header, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    Elf_Data to = {.d_size = size, .d_version = EV_CURRENT};
    to.d_buf = out;
    elf64_xlatetof(&to, &from, big_endian ? ELFDATA2MSB : ELFDATA2LSB);
}

static void write_headers(char *image, struct layout *layout, const struct elf_file *file)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    file->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = file->machine,
        .e_version = EV_CURRENT,
        .e_shoff = layout->size,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (uint16_t)(layout->parts.count + 1),
        .e_shstrndx = (uint16_t)layout->parts.count,
    };
    store(image, &header, sizeof header, ELF_T_EHDR, file->big_endian);
    char *next = image + layout->size;
    VEC_EACH (part, &layout->parts) {
        next += sizeof part->header;
        store(next, &part->header, sizeof part->header, ELF_T_SHDR, file->big_endian);
    }
}

static bool fill(struct dwarf_image *image, struct layout *layout, const struct elf_file *file,
                 const atomic_bool *cancel)
{
    add_part(layout, (struct part){0}, "", layout->names.size + 1);
    VEC_LAST(&layout->parts).extra = layout->names.bytes;
    VEC_LAST(&layout->parts).header.sh_type = SHT_STRTAB;
    image->size = layout->size + (layout->parts.count + 1) * sizeof(Elf64_Shdr);
    /* Lacking the memory for one debug file, and for libdw's index of it, must not end the run. */
    bool fits = layout->size < MOST_IMAGE_BYTES && headroom_allows(2 * image->size);
    image->bytes = fits ? calloc(1, image->size) : NULL;
    if (!image->bytes)
        return false;
    write_headers(image->bytes, layout, file);
    VEC_EACH (part, &layout->parts) {
        char *out = image->bytes + part->header.sh_offset;
        if (part->extra)
            memcpy(out, part->extra, part->header.sh_size);
        else if (!packed_section_read(&part->source, out, cancel))
            return false;
    }
    return true;
}

bool dwarf_image_load(struct dwarf_image *image, const struct dwarf_source *source)
{
    *image = (struct dwarf_image){0};
    struct layout layout = {.size = sizeof(Elf64_Ehdr)};
    buffer_add_char(&layout.names, '\0');
    for (size_t i = 0; source->suffix && i < COUNT_OF(NEEDED); i++)
        plan_section(&layout, source->file, NEEDED[i], source->suffix);
    for (size_t i = 0; i < source->extra_count; i++) {
        const struct extra_section *extra = &source->extras[i];
        if (extra->size > 0)
            add_part(&layout, (struct part){.extra = extra->bytes}, extra->name, extra->size);
    }
    if (fill(image, &layout, source->file, source->cancel))
        image->elf = elf_memory(image->bytes, image->size);
    if (image->elf)
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    VEC_FREE(&layout.parts);
    buffer_free(&layout.names);
    if (image->dwarf)
        dwarf_new_oom_handler(image->dwarf, (Dwarf_OOM)out_of_memory);
    else
        dwarf_image_free(image);
    return image->dwarf != NULL;
}

struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name)
{
    struct cursor cursor = {0};
    size_t names = 0;
    elf_getshdrstrndx(image->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            text_equal(elf_strptr(image->elf, names, header.sh_name), name))
            cursor = cursor_over(image->bytes + header.sh_offset, header.sh_size);
    }
    cursor_set_big_endian(&cursor, image->bytes[EI_DATA] == ELFDATA2MSB);
    return cursor;
}

void dwarf_image_free(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    free(image->bytes);
    *image = (struct dwarf_image){0};
}
