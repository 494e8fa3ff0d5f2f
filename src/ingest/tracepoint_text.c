#include "ingest/tracepoint_text.h"

#include <inttypes.h>

enum {
    MOST_FIELDS = 256,
    MOST_NAMES = 256, /* of values, in all the fields */
    MOST_SHOWN_BYTES = 256,
};

struct value_name {
    uint64_t value;
    struct span text;
};

struct field {
    struct span name;
    uint64_t offset;
    uint64_t size;
    bool is_signed;
    bool is_address;
    bool is_array;
    bool is_text;
    bool is_indirect; /* it holds the length and the offset of its data */
    bool is_relative; /* and that offset counts from its own end */
    bool has_flags;   /* its names are of bits, rather than of whole values */
    VEC(struct value_name) names;
};

struct tracepoint_handler {
    struct ingest_handler base;
    struct ingest *ingest;
    event_id event;
    uint64_t fixed_period;
    char *format; /* which the names point into */
    VEC(struct field) fields;
    size_t name_count;
    struct buffer text;
};

struct span tracepoint_value(struct span text, const char *label, char end)
{
    const char *at = span_find_text(text, label);
    struct span rest = span_between(at ? at + strlen(label) : span_end(text), span_end(text));
    return span_trim(span_take_until(&rest, end));
}

/* From "field:char comm[16];  offset:8;  size:16;  signed:0;". */
static bool parse_field(struct span line, struct field *field)
{
    struct span type = tracepoint_value(line, "field:", ';');
    struct span name = span_take_last_word(&type);
    *field = (struct field){
        .is_signed = span_is(tracepoint_value(line, "signed:", ';'), "1"),
        .is_address = span_find(type, '*') || span_find_text(type, "unsigned long"),
        .is_array = span_find(name, '[') || span_find(type, '['),
        .is_text = span_find_text(type, "char") != NULL,
        .is_relative = span_starts_with(type, "__rel_loc"),
    };
    field->is_indirect = field->is_relative || span_starts_with(type, "__data_loc");
    field->name = span_take_until(&name, '[');
    field->name.size = MIN(field->name.size, MOST_SHOWN_BYTES);
    return field->name.size > 0 && !span_starts_with(field->name, "common_") &&
           span_to_decimal(tracepoint_value(line, "offset:", ';'), &field->offset) &&
           span_to_decimal(tracepoint_value(line, "size:", ';'), &field->size);
}

/* From `{ 0x1, "S" }, { 0x2, "D" })`, as far as the values are plain numbers. */
static void parse_names(struct tracepoint_handler *handler, struct field *field, struct span list)
{
    span_take_until(&list, '{');
    while (list.size > 0 && handler->name_count++ < MOST_NAMES) {
        struct span entry = span_take_until(&list, '}');
        struct span number = span_trim(span_take_until(&entry, ','));
        struct value_name name = {.text = tracepoint_value(entry, "\"", '"')};
        name.text.size = MIN(name.text.size, MOST_SHOWN_BYTES);
        if (!span_to_decimal(number, &name.value) &&
            !(span_starts_with(number, "0x") && span_to_hex(number, &name.value)))
            return;
        VEC_PUSH(&field->names, name);
        if (!span_is(span_trim(span_take_until(&list, '{')), ","))
            return;
    }
}

/* The print format is C, which is not run. Only its lists of names for a field are taken. */
static void find_names(struct tracepoint_handler *handler, const char *call, bool are_flags)
{
    const char *at = handler->format;
    for (int calls = 0; calls < MOST_FIELDS && (at = strstr(at, call)); calls++) {
        at += strlen(call);
        size_t size = strcspn(at, " ,");
        /* A mask only leaves flags out, but any other arithmetic changes what the values mean. */
        if (at[size] != ',' && !(are_flags && strncmp(at + size, " & ", 3) == 0))
            continue;
        VEC_EACH (field, &handler->fields) {
            if (field->names.count == 0 && field->name.size == size &&
                memcmp(field->name.at, at, size) == 0) {
                field->has_flags = are_flags;
                parse_names(handler, field, span_of(at));
                break;
            }
        }
    }
}

static struct cursor bytes_of_field(const struct field *field, struct cursor raw)
{
    struct cursor bytes = raw;
    cursor_take(&bytes, field->offset);
    bytes = cursor_slice(&bytes, field->size ? field->size : bytes.left);
    if (!field->is_indirect)
        return bytes;
    uint32_t place = cursor_u32(&bytes);
    cursor_take(&raw, (place & 0xffff) + (field->is_relative ? field->offset + field->size : 0));
    return cursor_slice(&raw, place >> 16);
}

static void print_names(struct buffer *out, const struct field *field, uint64_t value)
{
    size_t start = out->size;
    VEC_EACH (name, &field->names) {
        bool is_set = field->has_flags && name->value != 0 && (value & name->value) == name->value;
        if (is_set || value == name->value)
            buffer_printf(out, "%c%.*s", out->size > start ? '|' : '(', (int)name->text.size,
                          name->text.at);
    }
    if (out->size > start)
        buffer_add_char(out, ')');
}

static void print_number(struct buffer *out, const struct field *field, struct cursor bytes)
{
    size_t size = bytes.left;
    uint64_t value = size == 1   ? cursor_u8(&bytes)
                     : size == 2 ? cursor_u16(&bytes)
                                 : cursor_word(&bytes, size);
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    if (field->is_signed)
        buffer_printf(out, "%" PRId64, (int64_t)((value ^ sign) - sign));
    else if (field->is_address)
        buffer_printf(out, "0x%" PRIx64, value);
    else
        buffer_printf(out, "%" PRIu64, value);
    print_names(out, field, value);
}

static void print_field(struct buffer *out, const struct field *field, struct cursor raw)
{
    struct cursor bytes = bytes_of_field(field, raw);
    bytes.left = MIN(bytes.left, MOST_SHOWN_BYTES);
    buffer_printf(out, "%s%.*s=", out->size ? " " : "", (int)field->name.size, field->name.at);
    bool is_word = bytes.left == 1 || bytes.left == 2 || bytes.left == 4 || bytes.left == 8;
    if (!field->is_array && is_word)
        print_number(out, field, bytes);
    else if (field->is_text && bytes.left > 0)
        buffer_printf(out, "%.*s", (int)bytes.left, (const char *)bytes.at);
    else
        while (bytes.left > 0)
            buffer_printf(out, "%02x", cursor_u8(&bytes));
}

void tracepoint_handler_emit(struct tracepoint_handler *handler, const struct perf_record *record,
                             uint64_t weight)
{
    handler->text.size = 0;
    VEC_EACH (field, &handler->fields)
        if (record->sample.raw.left > 0 && handler->text.size < LIMIT_NAME_BYTES / 2)
            print_field(&handler->text, field, record->sample.raw);
    handler->text.size = MIN(handler->text.size, (size_t)LIMIT_NAME_BYTES);
    ingest_emit_sample(handler->ingest, record, handler->event, weight,
                       buffer_text(&handler->text));
}

static void take_sample(struct ingest_handler *base, const struct perf_record *record)
{
    struct tracepoint_handler *handler = CONTAINER_OF(base, struct tracepoint_handler, base);
    tracepoint_handler_emit(handler, record,
                            handler->fixed_period ? handler->fixed_period : record->sample.period);
}

struct tracepoint_handler *tracepoint_handler_new(struct ingest *ingest, event_id event,
                                                  const char *format, uint64_t fixed_period)
{
    struct tracepoint_handler *handler = xmalloc(sizeof *handler);
    *handler = (struct tracepoint_handler){.base.sample = take_sample,
                                           .ingest = ingest,
                                           .event = event,
                                           .fixed_period = fixed_period,
                                           .format = xstrdup(format)};
    struct field field;
    for (struct span rest = span_of(handler->format); rest.size > 0;)
        if (parse_field(span_take_until(&rest, '\n'), &field) &&
            handler->fields.count < MOST_FIELDS)
            VEC_PUSH(&handler->fields, field);
    find_names(handler, "__print_symbolic(REC->", false);
    find_names(handler, "__print_flags(REC->", true);
    return handler;
}

struct ingest_handler *tracepoint_handler_base(struct tracepoint_handler *handler)
{
    return &handler->base;
}

void tracepoint_handler_free(struct tracepoint_handler *handler)
{
    if (!handler)
        return;
    VEC_EACH (field, &handler->fields)
        VEC_FREE(&field->names);
    VEC_FREE(&handler->fields);
    buffer_free(&handler->text);
    free(handler->format);
    free(handler);
}
