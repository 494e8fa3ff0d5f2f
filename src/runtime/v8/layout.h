/*
 * Where one version of V8 keeps things. Its v8dbg_ symbols give the numbers of its types, but leave
 * out several fields that are needed, so offsets come from a table of the versions that were tried.
 */
#ifndef STACKTOP_RUNTIME_V8_LAYOUT_H
#define STACKTOP_RUNTIME_V8_LAYOUT_H

#include "runtime/runtime.h"

#define V8_KNOWN_NODES "18, 20, 22 or 26"

enum v8_type {
    V8_BYTECODE,
    V8_BYTES,
    V8_TRUSTED_BYTES,
    V8_CODE,
    V8_INSTRUCTIONS, /* before V8 11, a Code holds its own */
    V8_INTERPRETER_DATA,
    V8_SCOPE,
    V8_SCRIPT,
    V8_SHARED, /* SharedFunctionInfo: what all closures of a function have in common */
    V8_TYPE_COUNT,
};

enum {
    V8_OPERAND_SCALES = 3,
    V8_MOST_OPCODES = 256,
};

struct v8_offsets {
    uint8_t major, minor;
    uint8_t closure_shared;
    uint8_t shared_scope, shared_script;
    uint8_t bytecode_positions, bytecode_start;
    uint8_t instructions_start;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t regexp_kind, baseline_kind;
    uint8_t deopt_literals;     /* an index, which the later ones follow at fixed distances */
    bool has_early_scope_range; /* a scope's range precedes its variables, and its flags are raw */
    bool has_flagged_positions; /* two flags lie under a code offset, in place of its sign */
};

struct v8_layout {
    struct v8_offsets at;
    uint16_t types[V8_TYPE_COUNT];
    uint64_t wasm_marker; /* what a frame of WebAssembly has in place of a context */
    uint8_t opcode_sizes[V8_OPERAND_SCALES][V8_MOST_OPCODES]; /* zeros if they are not known */
    uint64_t builtins_start, builtins_end;       /* in the file; zeros if it is stripped */
    uint64_t interpreter_start, interpreter_end; /* the builtin that calls bytecode handlers */
};

/* The offsets of the known versions, oldest first; NULL past the last. */
const struct v8_offsets *v8_known_offsets(size_t index);

/* Whether the layout is read from a symbol. */
bool v8_layout_needs_symbol(const struct symbol *symbol);

/* Reads the layout from V8's file. False if it is not known, but the version is set even then. */
bool v8_layout_read(struct module *module, const struct symbol_table *table,
                    struct v8_layout *layout);

#endif
