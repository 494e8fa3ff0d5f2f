/*
 * What runs at an address: machine code or bytecode. The heap is read after the sample, and the
 * collector may have given the address to something else in between. So each tenant of an address
 * has the times at which it was first and last seen there, and is certain only between them.
 */
#ifndef STACKTOP_RUNTIME_V8_CODE_H
#define STACKTOP_RUNTIME_V8_CODE_H

#include "runtime/v8/functions.h"

enum v8_kind {
    V8_KIND_NONE, /* nothing that V8's heap knows */
    V8_KIND_STUB,
    V8_KIND_REGEXP,
    V8_KIND_BYTECODE,
    V8_KIND_BASELINE,
    V8_KIND_OPTIMIZED, /* by TurboFan or Maglev */
};

struct v8_tenant {
    enum v8_kind kind;
    uint32_t size;
    uint64_t start;       /* of the instructions; for bytecode, the object */
    uint64_t fingerprint; /* differs between the tenants of an address */
    uint64_t first_seen, last_seen;
    bool is_suspect;    /* it may well have taken the address, and its closure another's, of late */
    bool is_among_code; /* of V8_KIND_NONE: the page has other code, so this was collected */
    int32_t script;     /* the id of its function's; ids rise with time */
    int32_t newest_script; /* among the functions in it, when it was first seen */
    v8_value code;         /* the Code object, if it is machine code */
    v8_value data;         /* baseline code's bytecode, or optimized code's deoptimization data */
    v8_value shared;       /* the function, for bytecode and optimized code */
};

struct v8_owner {
    v8_value shared;
    int32_t script;
};

/* Starts zeroed but for its first field. */
struct v8_tenants {
    struct v8_functions *functions;
    VEC(struct v8_tenant) all;
    struct map by_start;
    struct map by_pc;
    /* While scripts keep dying and newer ones take their addresses: the first that was lost. */
    int32_t lost_script;
    uint64_t churns_until;
    /* Which function has which bytecode or baseline code, as a search of the scripts found. */
    struct map owner_numbers;
    VEC(struct v8_owner) owners;
    uint64_t searched_at, next_search;
};

/* The machine code around `pc`, as seen at `time` or later. */
struct v8_tenant v8_code_at(struct v8_tenants *tenants, uint64_t pc, uint64_t time);

/* What a frame has that may lead from its bytecode to its function. Any but the first may be 0. */
struct v8_clues {
    v8_value bytecode;
    v8_value closure;
    v8_value baseline_code;
};

/* Bytecode and its function, as seen at `time` or later. */
struct v8_tenant v8_bytecode_at(struct v8_tenants *tenants, struct v8_clues clues, uint64_t time);

/* The id of the script of a SharedFunctionInfo. */
int32_t v8_script_of(struct v8_heap *heap, v8_value shared);

/* The bytecode of a SharedFunctionInfo, or 0. */
v8_value v8_bytecode_of(struct v8_heap *heap, v8_value shared);

/* Releases the memory, and leaves them ready for use. */
void v8_tenants_clear(struct v8_tenants *tenants);

#endif
