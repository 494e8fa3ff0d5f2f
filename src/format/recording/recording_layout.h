/*
 * The container of a recording, as stacktop(5) specifies it: a header, blocks that continue one
 * zstd stream, and an empty block at the end. Integers are little-endian.
 */
#ifndef STACKTOP_FORMAT_RECORDING_RECORDING_LAYOUT_H
#define STACKTOP_FORMAT_RECORDING_RECORDING_LAYOUT_H

#include "base/bounds.h"
#include "format/io/input.h"

#include <zlib.h>

enum {
    RECORDING_MAJOR = 1, /* rises only if older readers would misread the file */
    RECORDING_MINOR = 1,
    RECORDING_HEADER_BYTES = RECORDING_MAGIC_SIZE + 2 * sizeof(uint16_t),
    RECORDING_LARGEST_WINDOW_LOG = 23,

    BLOCK_SIZES_BYTES = 2 * sizeof(uint32_t), /* packed, then unpacked */
    BLOCK_HEADER_BYTES = BLOCK_SIZES_BYTES + sizeof(uint32_t),
    BLOCK_MOST_BYTES = LIMIT_RECORD_BYTES + MIB, /* packed or unpacked */
};

/* The header's checksum, which the first block continues. */
static inline uint32_t recording_header_checksum(const uint8_t *header)
{
    return (uint32_t)crc32(0, header, RECORDING_HEADER_BYTES);
}

/*
 * The checksum of the block at `block`, whose payload has `packed` bytes. It continues the one
 * before, so a block that is missing, repeated or out of place is noticed too.
 */
static inline uint32_t recording_block_checksum(uint32_t previous, const uint8_t *block,
                                                uint32_t packed)
{
    uLong sizes = crc32(previous, block, BLOCK_SIZES_BYTES);
    return (uint32_t)crc32(sizes, block + BLOCK_HEADER_BYTES, packed);
}

#endif
