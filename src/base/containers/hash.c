#include "base/containers/hash.h"

#include <string.h>

static uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *start = bytes;
    uint64_t state = size * 0x9e3779b97f4a7c15U;
    if (size < sizeof(uint64_t)) {
        uint64_t word = 0;
        for (size_t i = 0; i < size; i++)
            word = word << 8 | start[i];
        return hash_pair(state, word);
    }
    size_t last = size - sizeof(uint64_t);
    for (size_t at = 0; at < last; at += sizeof(uint64_t)) {
        state = (state ^ word_at(start + at)) * 0xd6e8feb86659fd93U;
        state ^= state >> 29;
    }
    return hash_pair(state, word_at(start + last));
}
