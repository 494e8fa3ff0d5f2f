/*
 * Walks and names the frames of a node whose heap the input describes. Plain bytes would hardly
 * ever form an object, so each place on the heap has a fixed type, and two bytes stand for each
 * word of its head. The same goes for the stack. The first byte chooses the version.
 */
#include "runtime/v8/v8.h"
#include "fuzz/harness.h"
#include "fuzz/walks.h"
#include "runtime/v8/heap.h"

enum {
    MAPS = 0x80000,
    HEAP = 0x100000,
    STACK = 0x200000,
    KINDS = 16, /* V8's types that we know, and then forms of strings */
    OBJECTS = 2 * KINDS,
    OBJECT_BYTES = 512,
    HEAD_WORDS = 16,
    WORDS = OBJECTS * HEAD_WORDS + TAIL_BYTES / V8_WORD,
    FIRST_TYPE = 128,
};

struct made_up_heap {
    struct target_memory base;
    struct v8_layout layout;
    struct cursor words;
};

static uint64_t object_at(uint8_t number)
{
    return HEAP + (uint64_t)(number % OBJECTS) * OBJECT_BYTES;
}

static uint64_t decoded_word(const struct made_up_heap *heap, size_t index)
{
    uint8_t value = heap->words.at[2 * index + 1];
    uint64_t header = heap->layout.at.instructions_start;
    const uint64_t forms[] = {
        object_at(value) + 1 + (32 - header % 32) % 32,
        (uint64_t)value << 32,
        value | (uint64_t)value << 32,
        object_at(value) + (header + 31) / 32 * 32 + value / OBJECTS * 5U,
        STACK + (uint64_t)value * V8_WORD,
        (uint64_t)value << 8 | (uint64_t)value << 40,
        (uint64_t)(int8_t)value << 32,
    };
    return forms[heap->words.at[2 * index] % COUNT_OF(forms)];
}

/* The map of a kind is 32 bytes. The last is that of all maps. */
static uint64_t map_word(const struct made_up_heap *heap, uint64_t offset)
{
    static const uint8_t strings[KINDS + 1 - V8_TYPE_COUNT] = {8, 0, 9, 10, 11, 13, 26};
    uint64_t kind = offset / 32;
    if (offset % 32 == 0)
        return MAPS + KINDS * 32 + 1;
    uint64_t type = kind < V8_TYPE_COUNT ? heap->layout.types[kind] : strings[kind - V8_TYPE_COUNT];
    return offset % 32 == V8_WORD ? type << 32 : 0;
}

static uint64_t word_at(const struct made_up_heap *heap, uint64_t address)
{
    if (address - MAPS < (KINDS + 1) * 32ULL)
        return map_word(heap, address - MAPS);
    uint64_t offset = address - HEAP - (32U - heap->layout.at.instructions_start % 32) % 32;
    uint64_t number = offset / OBJECT_BYTES % OBJECTS;
    uint64_t field = offset % OBJECT_BYTES / V8_WORD;
    uint64_t kind = number % KINDS;
    if (field == 0)
        return MAPS + kind * 32 + 1;
    bool is_bytes = (kind == V8_BYTES || kind == V8_TRUSTED_BYTES) && field > 1;
    if (field < HEAD_WORDS && !is_bytes)
        return decoded_word(heap, number * HEAD_WORDS + field);
    uint64_t raw;
    memcpy(&raw, heap->words.at + offset % (heap->words.left - sizeof raw), sizeof raw);
    return raw;
}

static size_t read_heap(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    const struct made_up_heap *heap = CONTAINER_OF(memory, struct made_up_heap, base);
    if (address - MAPS > 4096 && address - HEAP > (uint64_t)OBJECTS * OBJECT_BYTES)
        return 0;
    for (size_t done = 0, part; done < size; done += part) {
        size_t skipped = (address + done) % V8_WORD;
        uint64_t word = word_at(heap, address + done - skipped) >> 8 * skipped;
        part = MIN(size - done, V8_WORD - skipped);
        memcpy((char *)out + done, &word, part);
    }
    return size;
}

bool fuzz_v8(struct cursor input)
{
    const struct v8_offsets *offsets = v8_known_offsets(cursor_u8(&input));
    if (!offsets || input.left < 2 * (size_t)WORDS)
        return false;
    struct made_up_heap heap = {{read_heap}, {*offsets, .wasm_marker = 8}, input};
    for (size_t type = 0; type < V8_TYPE_COUNT; type++)
        heap.layout.types[type] = (uint16_t)(FIRST_TYPE + type);
    if (offsets == v8_known_offsets(0))
        heap.layout.types[V8_INSTRUCTIONS] = heap.layout.types[V8_CODE];
    for (size_t opcode = 0; opcode < V8_MOST_OPCODES; opcode++)
        for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
            heap.layout.opcode_sizes[scale][opcode] = (uint8_t)(opcode % 4 + scale);
    uint64_t tail[TAIL_BYTES / V8_WORD];
    for (size_t i = 0; i < COUNT_OF(tail); i++)
        tail[i] = decoded_word(&heap, (size_t)OBJECTS * HEAD_WORDS + i);

    struct emitter emitter = {.sink = &(struct sink){.put = sink_discard}};
    struct script_names names = {.emitter = &emitter};
    struct runtime_host host = {&(struct process){0}, .memory = &heap.base, .names = &names,
                                .emitter = &emitter};
    void *state = v8_state_new(&host, &heap.layout);
    fuzz_walk(&v8_runtime, &host, state, cursor_over(tail, sizeof tail), STACK);
    v8_runtime.release(state);
    script_names_free(&names);
    emitter_free(&emitter);
    return true;
}
