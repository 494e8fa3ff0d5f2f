#include "binary/elf/packed_section.h"

#include "base/cancel.h"
#include "base/text.h"

#include <limits.h>
#include <zlib.h>
#include <zstd.h>

enum {
    BLOCK_BYTES = 256 * 1024,
    MOST_EXPANSION = 1024,
};

bool packed_section_open(struct packed_section *packed, const struct elf_file *file,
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

bool packed_section_read(const struct packed_section *packed, char *out, const atomic_bool *cancel)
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
