#include "runtime/python/objects.h"

#include "base/text.h"

enum {
    TYPE_NAME = 24,
    STRING_STATE = 32,
    STRING_KIND_SHIFT = 2,
    STRING_IS_COMPACT = 0x20,
    STRING_IS_ASCII = 0x40,
    FIRST_SURROGATE = 0xd800,
    LAST_CHARACTER = 0x10ffff,
    MOST_CHARACTERS = 1024,
    TYPE_DICT_OFFSET = 288,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    DICT_BEFORE_OBJECT = 24,
    VALUES_BEFORE_OBJECT = 32, /* in 3.11 */
    VALUES_IN_OBJECT = 16,     /* from 3.13 on, and they then begin with a word of sizes */
    KEYS_ARE_SHARED = 2,
    MOST_ATTRIBUTES = 64,
    WORD = 8,
};

/* Where a class has the keys that its instances share, as the type object has grown. */
static const uint16_t CACHED_KEYS[] = {872, 880, 888};

/* The head of a table of keys, from 3.11 on. */
struct keys_head {
    uint64_t references;
    uint8_t log_size;
    uint8_t log_index_bytes;
    uint8_t kind;
    uint32_t version;
    uint64_t usable;
    uint64_t count;
};

struct old_keys_head {
    uint64_t references;
    uint64_t size;
    uint64_t lookup;
    uint64_t usable;
    uint64_t count;
};

/* Each entry ends with its key and its value. */
struct entries {
    uint64_t start;
    uint64_t count;
    size_t words;
};

/* Without values, they are in the entries of the keys. */
struct attributes {
    uint64_t keys;
    uint64_t values;
};

bool python_type_is(struct python_heap heap, uint64_t type, const char *name)
{
    char found[16];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    return target_read(heap.memory, target_word(heap.memory, type + TYPE_NAME), found, size) &&
           memcmp(found, name, size) == 0;
}

bool python_read_string(struct python_heap heap, uint64_t address, struct buffer *out)
{
    struct target_memory *memory = heap.memory;
    uint8_t head[STRING_STATE + 1];
    if (!target_read(memory, address, head, sizeof head))
        return false;
    uint8_t state = head[STRING_STATE];
    size_t width = state >> STRING_KIND_SHIFT & 7;
    size_t length = 0;
    memcpy(&length, head + OBJECT_SIZE, sizeof length);
    length = MIN(length, MOST_CHARACTERS);
    uint64_t data =
        address + (state & STRING_IS_ASCII ? heap.layout->ascii_size : heap.layout->compact_size);
    /* An instance of a subclass of str keeps its characters apart. */
    if (!(state & STRING_IS_COMPACT))
        data = target_word(memory, address + heap.layout->compact_size);
    uint8_t units[MOST_CHARACTERS * sizeof(uint32_t)];
    if ((width != 1 && width != 2 && width != 4) ||
        !target_read(memory, data, units, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, units + i * width, width);
        bool is_valid = character <= LAST_CHARACTER && (character & ~0x7ffU) != FIRST_SURROGATE;
        text_add_character(out, is_valid ? character : TEXT_REPLACEMENT_CHARACTER);
    }
    return true;
}

static uint64_t shared_keys_of(struct python_heap heap, uint64_t type)
{
    for (size_t i = 0; i < COUNT_OF(CACHED_KEYS); i++) {
        uint64_t keys = target_word(heap.memory, type + CACHED_KEYS[i]);
        struct keys_head head;
        if (target_read(heap.memory, keys, &head, sizeof head) && head.kind == KEYS_ARE_SHARED &&
            head.log_size == head.log_index_bytes && head.count <= MOST_ATTRIBUTES)
            return keys;
    }
    return 0;
}

/* From 3.11 on, an instance has no dictionary until one is asked for. */
static struct attributes attributes_of(struct python_heap heap, uint64_t object)
{
    struct target_memory *memory = heap.memory;
    unsigned minor = heap.layout->minor;
    uint64_t type = target_word(memory, object + OBJECT_TYPE);
    uint64_t dict =
        target_word(memory, minor < 11 ? object + target_word(memory, type + TYPE_DICT_OFFSET)
                                       : object - DICT_BEFORE_OBJECT);
    if (dict != 0 && dict % WORD == 0) {
        uint64_t values = target_word(memory, dict + DICT_VALUES);
        return (struct attributes){target_word(memory, dict + DICT_KEYS),
                                   values && minor >= 13 ? values + WORD : values};
    }
    uint64_t values = minor == 11   ? target_word(memory, object - VALUES_BEFORE_OBJECT)
                      : minor == 12 ? dict + 1
                                    : object + VALUES_IN_OBJECT + WORD;
    return (struct attributes){minor < 11 ? 0 : shared_keys_of(heap, type), values};
}

/* An index takes one byte in tables as small as those that we search. */
static struct entries entries_of(struct python_heap heap, uint64_t keys)
{
    struct old_keys_head old;
    struct keys_head head;
    if (heap.layout->minor < 11 && target_read(heap.memory, keys, &old, sizeof old))
        return (struct entries){keys + sizeof old + old.size, old.count, 3};
    if (heap.layout->minor >= 11 && target_read(heap.memory, keys, &head, sizeof head))
        return (struct entries){keys + sizeof head + (UINT64_C(1) << head.log_index_bytes % 32),
                                head.count, head.kind == 0 ? 3 : 2};
    return (struct entries){0};
}

uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name)
{
    struct attributes attributes = attributes_of(heap, object);
    struct entries entries = entries_of(heap, attributes.keys);
    size_t count = (size_t)MIN(entries.count, MOST_ATTRIBUTES);
    uint64_t words[3 * MOST_ATTRIBUTES];
    if (count == 0 || !target_read(heap.memory, entries.start, words, count * entries.words * WORD))
        return 0;
    struct buffer key = {0};
    uint64_t value = 0;
    for (size_t i = 0; i < count && !value; i++) {
        const uint64_t *pair = words + (i + 1) * entries.words - 2;
        key.size = 0;
        if (target_word(heap.memory, pair[0] + OBJECT_SIZE) == strlen(name) &&
            python_read_string(heap, pair[0], &key) && text_equal(buffer_text(&key), name))
            value = attributes.values ? target_word(heap.memory, attributes.values + i * WORD)
                                      : pair[1];
    }
    buffer_free(&key);
    return value;
}
