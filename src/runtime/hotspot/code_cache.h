/*
 * The code that HotSpot generates: which blob held an address at the time of a sample. Blobs are
 * freed and their room is used again, and we look later, so each is checked again and again.
 */
#ifndef STACKTOP_RUNTIME_HOTSPOT_CODE_CACHE_H
#define STACKTOP_RUNTIME_HOTSPOT_CODE_CACHE_H

#include "runtime/hotspot/vm.h"

enum {
    MOST_CODE_HEAPS = 8
};

enum blob_kind {
    BLOB_STUB,
    BLOB_DISPATCH,   /* of virtual and interface calls, and of method handles: it has no frame */
    BLOB_ADAPTER,    /* moves arguments between interpreted and compiled code */
    BLOB_TYPE_CHECK, /* its caller has pushed two classes */
    BLOB_COMPILED,
    BLOB_NATIVE, /* the wrapper of a native method */
};

/* Where a compiled method has a record of its inlined methods and their bytecodes. */
struct code_position {
    uint64_t pc;
    uint32_t scope;
};

struct blob {
    enum blob_kind kind;
    uint32_t number;
    uint64_t start;
    struct cursor bytes; /* a copy, from `start`; of stubs, more may be generated later */
    const char *name;
    uint32_t frame_bytes; /* with the return address; 0 if it does not say */
    uint64_t known_from;  /* before this time, another may have had its address */
    uint64_t first_seen;
    uint64_t checked_at;

    /* Of methods. */
    uint32_t compile_id;
    uint64_t method;
    uint64_t entry; /* past the check of the receiver's class */
    uint64_t stubs;
    uint64_t deopt_handlers[2];
    uint32_t original_pc_slot; /* where a frame keeps the pc that one of those has replaced */
    uint64_t scopes;
    uint64_t metadata;
    struct {
        struct code_position *items;
        size_t count;
    } positions;
};

struct code_heap {
    uint64_t start;
    uint64_t end;
    uint64_t segment_map;
};

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* Starts as `{.vm = vm}`. */
struct code_cache {
    struct vm *vm;
    struct code_heap heaps[MOST_CODE_HEAPS];
    size_t heap_count;
    unsigned segment_shift;
    uint64_t call_stub_return; /* where Java code returns to the VM */
    struct address_range interpreter;
    VEC(struct address_range) method_entries; /* the interpreter's */
    struct map blob_of_segment;
    VEC(struct blob *) blobs;
    struct found_blob {
        struct blob *blob;
        uint64_t address;
        uint64_t time;
    } last;
    struct arena memory;
};

/* Finds the heaps and the interpreter of a known VM. False if it has not made them all yet. */
bool code_cache_open(struct code_cache *cache);

/* The heap that has an address, or NULL. */
const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t address);

static inline bool range_has(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static inline bool blob_is_method(const struct blob *blob)
{
    return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE;
}

/* The blob that had an address at a time, or NULL if that is not certain. */
const struct blob *code_cache_find(struct code_cache *cache, uint64_t address, uint64_t time);

/* Whether a blob is still where it was. */
bool code_cache_still_has(const struct code_cache *cache, const struct blob *blob);

/* A blob's code from an address on. */
struct cursor blob_code_at(const struct blob *blob, uint64_t address);

/* The first position at or after `pc`, or NULL. */
const struct code_position *blob_position_from(const struct blob *blob, uint64_t pc);

/* The memory that is held. */
size_t code_cache_bytes(const struct code_cache *cache);

/* Forgets the blobs. It can be used again. */
void code_cache_clear(struct code_cache *cache);

/* Releases the memory. */
void code_cache_free(struct code_cache *cache);

#endif
