/* A running HotSpot, as the tables that it exports for debuggers describe it. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_VM_H
#define STACKTOP_RUNTIME_HOTSPOT_VM_H

#include "runtime/runtime.h"

/* Where the variables are that lead to the tables, and that give the shape of their rows. */
enum vm_export {
    EXPORT_FIELDS,
    EXPORT_FIELD_STRIDE,
    EXPORT_FIELD_TYPE,
    EXPORT_FIELD_NAME,
    EXPORT_FIELD_IS_STATIC,
    EXPORT_FIELD_OFFSET,
    EXPORT_FIELD_ADDRESS,
    EXPORT_TYPES,
    EXPORT_TYPE_STRIDE,
    EXPORT_TYPE_NAME,
    EXPORT_TYPE_SIZE,
    EXPORT_STUB_LIST, /* only where libjvm is not stripped */
    EXPORT_COUNT,
};

/* The offset of a member, the address of a static one, or the size of a type. */
enum vm_fact {
    VM_VERSION,
    VM_HEAPS,
    VM_INTERPRETER,
    VM_CALL_STUB_RETURN,
    ARRAY_LENGTH,
    ARRAY_DATA,
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_SHIFT,
    HEAP_BLOCK_SIZEOF,
    HEAP_BLOCK_IS_USED,
    SPACE_LOW,
    SPACE_HIGH,
    QUEUE_BUFFER,
    QUEUE_END,
    CODELET_SIZE,
    CODELET_DESCRIPTION,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_FRAME_WORDS,
    BLOB_CODE,
    NMETHOD_METHOD,
    NMETHOD_ID,
    NMETHOD_ENTRY,
    NMETHOD_STUBS,
    NMETHOD_DEOPT,
    NMETHOD_DEOPT_HANDLE,
    NMETHOD_ORIGINAL_PC,
    NMETHOD_POSITIONS,
    NMETHOD_POSITIONS_END,
    NMETHOD_SCOPES,
    NMETHOD_METADATA,
    POSITION_PC,
    POSITION_SCOPE,
    POSITION_SIZEOF,
    METHOD_BODY,
    BODY_POOL,
    BODY_FLAGS,
    BODY_CODE_SIZE,
    BODY_NAME,
    BODY_WORDS,
    BODY_SIZEOF,
    POOL_CLASS,
    POOL_SIZEOF,
    CLASS_NAME,
    SYMBOL_LENGTH,
    SYMBOL_TEXT,

    FIRST_OPTIONAL_FACT,
    NMETHOD_IMMUTABLE_DATA = FIRST_OPTIONAL_FACT,
    BLOB_MUTABLE_DATA,
    POOL_SOURCE,
    CLASS_SOURCE,
    VM_COUNTERS,
    VM_FLAGS,
    VM_FLAG_COUNT,
    FLAG_NAME,
    FLAG_ADDRESS,
    FLAG_SIZEOF,
    VM_THREAD_LIST,
    LIST_LENGTH,
    LIST_THREADS,
    VM_FIRST_THREAD,
    THREAD_NEXT,
    THREAD_OBJECT,
    THREAD_OS_THREAD,
    OS_THREAD_ID,
    HANDLE_OBJECT,
    VM_OOP_BASE,
    VM_OOP_SHIFT,
    FACT_COUNT,
};

enum vm_state {
    VM_UNREAD, /* it has not started yet, or its memory is closed to us */
    VM_KNOWN,
    VM_UNKNOWN, /* a version whose structures we cannot follow */
};

/* Starts zeroed, but for `memory`, `names` and `exports`. */
struct vm {
    struct target_memory *memory;
    struct script_names *names;
    uint64_t exports[EXPORT_COUNT];
    enum vm_state state;
    uint32_t version;
    uint64_t facts[FACT_COUNT];
    bool has[FACT_COUNT];
    bool maps_every_instruction; /* -XX:+DebugNonSafepoints */

    uint64_t unload_counter; /* the address of its count of unloaded classes, or 0 */
    uint64_t unloads;
    uint64_t polled_at;
    uint64_t unloaded_by; /* the time when that count was last found changed */
};

/* The name of the symbol. */
const char *vm_export_name(enum vm_export which);

/* Reads the tables, and sets `state`. */
void vm_read_tables(struct vm *vm);

/* Brings `unloaded_by` up to date. */
void vm_poll_unloads(struct vm *vm);

/* Copies a C string, cut to fit. It is empty if it cannot be read. */
void vm_string(const struct vm *vm, uint64_t address, char *out, size_t size);

/* An unsigned member of `size` bytes, or with 0 for `object` a static one. 0 if unreadable. */
uint64_t vm_member(const struct vm *vm, uint64_t object, enum vm_fact member, size_t size);

static inline uint64_t vm_pointer(const struct vm *vm, uint64_t object, enum vm_fact member)
{
    return vm_member(vm, object, member, sizeof(uint64_t));
}

/* As vm_member(), in a copy of the object. */
uint64_t vm_copied_member(const struct vm *vm, struct cursor object, enum vm_fact member,
                          size_t size);

/* The next integer of one of HotSpot's compressed streams. */
uint32_t vm_next_packed(const struct vm *vm, struct cursor *stream);

#endif
