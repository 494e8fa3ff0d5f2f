#include "runtime/v8/heap.h"

#include "base/text.h"

enum {
    MAP_TYPE = 12,
    FIRST_NON_STRING = 128,
    FIRST_JS_OBJECT = 1024, /* the maps of lower types never move or die */

    STRING_LENGTH = 12,
    STRING_FIRST = 16, /* the characters, or the string that has them */
    STRING_SECOND = 24,
    FORM_MASK = 7,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16, /* an external string that does not say where its characters are */

    MOST_ARRAY_BYTES = 1 << 20,
    MOST_NAME_UNITS = 1024,
    MOST_PIECES = 4096,
    UNITS_AT_ONCE = 8192,
};

enum string_form {
    FORM_FLAT = 0,
    FORM_JOINED = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICE = 3,
    FORM_FORWARDED = 5,
};

static bool find_type(struct v8_heap *heap, v8_value map, uint16_t *type)
{
    if (!v8_is_pointer(map))
        return false;
    size_t slot = map % V8_REMEMBERED_MAPS;
    if (heap->maps[slot].map != map) {
        /* The map of all maps is its own. */
        v8_value meta = v8_peek(heap, map, 0);
        uint16_t found = (uint16_t)v8_peek(heap, map, MAP_TYPE);
        if (!v8_is_pointer(meta) || v8_peek(heap, meta, 0) != meta || found >= FIRST_JS_OBJECT)
            return false;
        heap->maps[slot].map = map;
        heap->maps[slot].type = found;
    }
    *type = heap->maps[slot].type;
    return true;
}

bool v8_map_is(struct v8_heap *heap, v8_value map, enum v8_type type)
{
    uint16_t found;
    return find_type(heap, map, &found) && found == heap->layout->types[type];
}

bool v8_read_any(struct v8_heap *heap, v8_value value, struct v8_object *object)
{
    *object = (struct v8_object){.self = value};
    return v8_is_pointer(value) &&
           heap->memory->read(heap->memory, value - 1, object->bytes, sizeof object->bytes) > 0 &&
           find_type(heap, v8_field(object, 0), &object->type);
}

bool v8_read(struct v8_heap *heap, v8_value value, enum v8_type type, struct v8_object *object)
{
    return v8_read_any(heap, value, object) && object->type == heap->layout->types[type];
}

struct cursor v8_read_bytes(struct v8_heap *heap, v8_value array, struct buffer *out)
{
    const uint16_t *types = heap->layout->types;
    struct v8_object head;
    if (!v8_read_any(heap, array, &head))
        return (struct cursor){0};
    bool is_bytecode = head.type == types[V8_BYTECODE];
    uint32_t size = (uint32_t)v8_integer(v8_field(&head, V8_ARRAY_LENGTH));
    if (size == 0 || size > MOST_ARRAY_BYTES ||
        !(is_bytecode || head.type == types[V8_BYTES] || head.type == types[V8_TRUSTED_BYTES]))
        return (struct cursor){0};
    out->size = 0;
    char *bytes = buffer_reserve(out, size);
    uint64_t start = array - 1 + (is_bytecode ? heap->layout->at.bytecode_start : V8_ARRAY_ITEMS);
    return cursor_over(bytes, target_read(heap->memory, start, bytes, size) ? size : 0);
}

static bool read_string(struct v8_heap *heap, v8_value value, struct v8_object *string)
{
    return v8_read_any(heap, value, string) && string->type < FIRST_NON_STRING;
}

static uint32_t length_of(const struct v8_object *string)
{
    return (uint32_t)v8_field(string, STRING_LENGTH);
}

uint32_t v8_string_length(struct v8_heap *heap, v8_value string)
{
    struct v8_object head;
    return read_string(heap, string, &head) ? length_of(&head) : 0;
}

struct piece {
    v8_value string;
    uint32_t start;
    uint32_t count;
};

typedef VEC(struct piece) piece_stack;

static bool send_units(struct v8_heap *heap, uint64_t characters, bool is_one_byte,
                       struct piece piece, struct v8_text_sink *sink)
{
    size_t width = is_one_byte ? 1 : 2;
    uint16_t units[UNITS_AT_ONCE];
    uint8_t bytes[UNITS_AT_ONCE];
    for (size_t done = 0, count; done < piece.count; done += count) {
        count = MIN(piece.count - done, (size_t)UNITS_AT_ONCE);
        if (!target_read(heap->memory, characters + (piece.start + done) * width,
                         is_one_byte ? (void *)bytes : units, count * width))
            return false;
        for (size_t i = 0; is_one_byte && i < count; i++)
            units[i] = bytes[i];
        sink->take(sink, units, count);
    }
    return true;
}

static void push_halves(piece_stack *pending, struct piece piece, const struct v8_object *string,
                        uint32_t middle)
{
    uint32_t left = piece.start < middle ? MIN(piece.count, middle - piece.start) : 0;
    if (left < piece.count)
        VEC_PUSH(pending, (struct piece){v8_field(string, STRING_SECOND),
                                         piece.start + left - middle, piece.count - left});
    if (left > 0)
        VEC_PUSH(pending, (struct piece){v8_field(string, STRING_FIRST), piece.start, left});
}

static bool send_piece(struct v8_heap *heap, struct piece piece, piece_stack *pending,
                       struct v8_text_sink *sink)
{
    struct v8_object string;
    if (!read_string(heap, piece.string, &string) ||
        (uint64_t)piece.start + piece.count > length_of(&string))
        return false;
    bool is_one_byte = string.type & IS_ONE_BYTE;
    v8_value first = v8_field(&string, STRING_FIRST), second = v8_field(&string, STRING_SECOND);
    switch (string.type & FORM_MASK) {
    case FORM_FLAT:
        return send_units(heap, piece.string - 1 + STRING_FIRST, is_one_byte, piece, sink);
    case FORM_EXTERNAL:
        return !(string.type & IS_UNCACHED) && send_units(heap, second, is_one_byte, piece, sink);
    case FORM_JOINED:
        push_halves(pending, piece, &string, v8_string_length(heap, first));
        return true;
    case FORM_SLICE:
        piece.start += (uint32_t)v8_integer(second);
        VEC_PUSH(pending, (struct piece){first, piece.start, piece.count});
        return true;
    case FORM_FORWARDED:
        VEC_PUSH(pending, (struct piece){first, piece.start, piece.count});
        return true;
    default:
        return false;
    }
}

bool v8_read_text(struct v8_heap *heap, v8_value string, uint32_t most, struct v8_text_sink *sink)
{
    uint32_t length = v8_string_length(heap, string);
    piece_stack pending = {0};
    VEC_PUSH(&pending, (struct piece){string, 0, MIN(length, most)});
    bool is_good = true;
    for (size_t pieces = 0; is_good && pending.count > 0; pieces++) {
        struct piece piece = pending.items[--pending.count];
        is_good = pieces < MOST_PIECES && send_piece(heap, piece, &pending, sink);
    }
    VEC_FREE(&pending);
    return is_good;
}

struct name_writer {
    struct v8_text_sink sink;
    struct buffer *out;
    uint32_t high; /* the first half of a surrogate pair, or 0 */
};

static void write_name(struct v8_text_sink *sink, const uint16_t *units, size_t count)
{
    struct name_writer *writer = CONTAINER_OF(sink, struct name_writer, sink);
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = units[i], high = writer->high;
        bool is_low = (unit & 0xfc00) == 0xdc00;
        writer->high = (unit & 0xfc00) == 0xd800 ? unit : 0;
        if (is_low && high)
            text_add_character(writer->out, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
        else if (!writer->high)
            text_add_character(writer->out, is_low || !unit ? TEXT_REPLACEMENT_CHARACTER : unit);
    }
}

bool v8_add_name(struct v8_heap *heap, v8_value string, struct buffer *out)
{
    struct v8_object head;
    if (!v8_read_any(heap, string, &head))
        return !v8_is_pointer(string);
    struct name_writer writer = {{write_name}, out};
    return head.type >= FIRST_NON_STRING ||
           v8_read_text(heap, string, MOST_NAME_UNITS, &writer.sink);
}
