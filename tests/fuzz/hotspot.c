/*
 * Walks and names the frames of a JVM whose memory is the input. It begins with the exported
 * variables, and ends with the registers and the stack.
 */
#include "runtime/hotspot/hotspot.h"
#include "fuzz/harness.h"
#include "fuzz/walks.h"

enum {
    MEMORY_START = 0x10000
};

struct input_memory {
    struct target_memory base;
    struct cursor bytes;
};

static size_t read_input(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    struct cursor bytes = CONTAINER_OF(memory, struct input_memory, base)->bytes;
    cursor_take(&bytes, address - MEMORY_START);
    size = MIN(size, bytes.left);
    cursor_copy(&bytes, out, size);
    return size;
}

bool fuzz_hotspot(struct cursor input)
{
    if (input.left < TAIL_BYTES)
        return false;
    struct input_memory memory = {{read_input}, input};
    struct emitter emitter = {.sink = &(struct sink){.put = sink_discard}};
    struct script_names names = {.emitter = &emitter};
    struct process process = {0};
    struct runtime_host host = {&process, .memory = &memory.base, .names = &names,
                                .emitter = &emitter};
    uint64_t exports[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        exports[i] = MEMORY_START + i * sizeof(uint64_t);
    void *state = hotspot_open(&host, exports);
    size_t before_tail = input.left - TAIL_BYTES;
    cursor_take(&input, before_tail);
    fuzz_walk(&hotspot_runtime, &host, state, input, MEMORY_START + before_tail);
    hotspot_runtime.release(state);
    script_names_free(&names);
    emitter_free(&emitter);
    return true;
}
