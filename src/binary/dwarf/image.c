#include "binary/dwarf/image.h"

#include "base/cancel.h"
#include "base/containers/buffer.h"
#include "base/text.h"

#include <gelf.h>
#include <limits.h>
#include <stdatomic.h>
#include <zlib.h>
#include <zstd.h>

/* Reads a section that may be compressed: with zlib or zstd, or in the older .zdebug form. */

enum packing {
    PACKING_NONE = 0,
    PACKING_ZLIB = 1, /* the numbers of ELF's compression header */
    PACKING_ZSTD = 2,
};

struct packed_section {
    const struct elf_file *file;
    enum packing packing;
    uint64_t offset; /* of the stored bytes, after any header */
    uint64_t stored_size;
    uint64_t size; /* once unpacked */
};

enum {
    BLOCK_BYTES = 256 * 1024,
    MOST_EXPANSION = 1024,
};

/* Reads the header. False if it is damaged, of an unknown kind, or claims an absurd size. */
static bool packed_section_open(struct packed_section *packed, const struct elf_file *file,
                                const struct elf_section *section)
{
    uint8_t bytes[sizeof(Elf64_Chdr)];
    size_t available = (size_t)MIN(section->size, sizeof bytes);
    if (section->size > file->size || !elf_file_read(file, section->offset, bytes, available))
        return false;
    struct cursor header = elf_file_cursor(file, bytes, available);
    uint32_t packing = PACKING_NONE;
    uint64_t size = section->size;
    if (section->flags & SHF_COMPRESSED) {
        packing = cursor_u32(&header);
        cursor_take(&header, file->is_64_bit ? sizeof(uint32_t) : 0);
        size = cursor_word(&header, elf_file_word_size(file));
        cursor_word(&header, elf_file_word_size(file)); /* alignment */
        if (packing != PACKING_ZLIB && packing != PACKING_ZSTD)
            return false;
    } else if (text_starts_with(section->name, ".zdebug")) {
        packing = PACKING_ZLIB;
        cursor_take(&header, strlen("ZLIB"));
        cursor_set_big_endian(&header, true);
        size = cursor_u64(&header);
    }
    size_t header_size = available - header.left;
    *packed = (struct packed_section){file, packing, section->offset + header_size,
                                      section->size - header_size, size};
    return !header.failed && size / MOST_EXPANSION <= packed->stored_size;
}

struct unpacker {
    z_stream zlib;
    ZSTD_DStream *zstd;
    ZSTD_outBuffer out;
};

static bool feed_zlib(struct unpacker *unpacker, char *block, size_t size)
{
    z_stream *stream = &unpacker->zlib;
    stream->next_in = (Bytef *)block;
    stream->avail_in = (uInt)size;
    stream->next_out = (Bytef *)unpacker->out.dst + unpacker->out.pos;
    stream->avail_out = (uInt)MIN(unpacker->out.size - unpacker->out.pos, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    unpacker->out.pos = (size_t)(stream->next_out - (Bytef *)unpacker->out.dst);
    return status == Z_OK || status == Z_STREAM_END;
}

static bool feed_zstd(struct unpacker *unpacker, const char *block, size_t size)
{
    ZSTD_inBuffer in = {block, size, 0};
    while (in.pos < in.size && unpacker->out.pos < unpacker->out.size)
        if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &unpacker->out, &in)))
            return false;
    return true;
}

static bool feed(struct unpacker *unpacker, enum packing packing, char *block, size_t size)
{
    if (packing == PACKING_ZLIB)
        return feed_zlib(unpacker, block, size);
    if (packing == PACKING_ZSTD)
        return feed_zstd(unpacker, block, size);
    memcpy((char *)unpacker->out.dst + unpacker->out.pos, block, size);
    unpacker->out.pos += size;
    return true;
}

/* Unpacks into `size` bytes at `out`. False if the data is damaged or `cancel` (or NULL) is set. */
static bool packed_section_read(const struct packed_section *packed, char *out,
                                const atomic_bool *cancel)
{
    struct unpacker unpacker = {.out.size = packed->size};
    unpacker.out.dst = out;
    bool sound = true;
    if (packed->packing == PACKING_ZLIB) {
        sound = inflateInit(&unpacker.zlib) == Z_OK;
    } else if (packed->packing == PACKING_ZSTD) {
        unpacker.zstd = ZSTD_createDStream();
        sound = unpacker.zstd != NULL;
    }
    char *block = xmalloc(BLOCK_BYTES);
    for (uint64_t at = 0; sound && at < packed->stored_size && unpacker.out.pos < packed->size;
         at += BLOCK_BYTES) {
        size_t size = (size_t)MIN(packed->stored_size - at, BLOCK_BYTES);
        sound = !is_cancelled(cancel) &&
                elf_file_read(packed->file, packed->offset + at, block, size) &&
                feed(&unpacker, packed->packing, block, size);
    }
    free(block);
    if (packed->packing == PACKING_ZLIB)
        inflateEnd(&unpacker.zlib);
    ZSTD_freeDStream(unpacker.zstd);
    return sound && unpacker.out.pos == packed->size;
}

/* The image: a small ELF file in memory, made of those sections. */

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
