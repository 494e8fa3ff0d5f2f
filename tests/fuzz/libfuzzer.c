/* What libFuzzer calls. FUZZ_TARGET names the target. */
#include "base/text.h"
#include "format/recording/recording.h"
#include "format/recording/recording_layout.h"
#include "fuzz/harness.h"

#include <endian.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const char *target(void)
{
    const char *name = getenv("FUZZ_TARGET");
    return name ? name : "input";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_run(target(), cursor_over(bytes, size)) ? 0 : -1;
}

/* Where a format has offsets and sizes, an inserted byte ruins all that follows it. */
static void mutate_in_place(uint8_t *bytes, size_t size, unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % size;
    size_t length = (size_t)8 << rand_r(seed) % 6;
    length = MIN(length, size - start);
    LLVMFuzzerMutate(bytes + start, length, length);
}

/* Without this, no changed block of a recording would get past its checksum. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    struct cursor rest = cursor_over(bytes, size);
    cursor_set_big_endian(&rest, false);
    if (!cursor_take(&rest, RECORDING_HEADER_BYTES) ||
        memcmp(bytes, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) != 0)
        return;
    for (uint32_t checksum = recording_header_checksum(bytes);;) {
        uint8_t *block = bytes + size - rest.left;
        uint32_t packed = cursor_u32(&rest);
        if (!cursor_take(&rest, (uint64_t)BLOCK_HEADER_BYTES - sizeof packed + packed))
            return;
        checksum = recording_block_checksum(checksum, block, packed);
        memcpy(block + BLOCK_SIZES_BYTES, &(uint32_t){htole32(checksum)}, sizeof checksum);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    bool has_layout = text_list_has("elf,unwind,perf-data,prof,pprof,gmon,gperftools", target());
    if (has_layout && size > 0 && size <= room && rand_r(&seed) % 4 != 0)
        mutate_in_place(bytes, size, &seed);
    else
        size = LLVMFuzzerMutate(bytes, size, room);
    if (rand_r(&seed) % 16 != 0)
        mend_checksums(bytes, size);
    return size;
}
