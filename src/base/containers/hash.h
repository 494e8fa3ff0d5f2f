/* Fast hashes for tables in memory. They are never stored. */
#ifndef STACKTOP_BASE_CONTAINERS_HASH_H
#define STACKTOP_BASE_CONTAINERS_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Mixes two words so that every bit of each affects every bit of the result. */
static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = first * 0x9e3779b97f4a7c15U + second;
    mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93U;
    mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93U;
    return mixed ^ (mixed >> 32);
}

/* Hashes `size` bytes. */
uint64_t hash_bytes(const void *bytes, size_t size);

#endif
