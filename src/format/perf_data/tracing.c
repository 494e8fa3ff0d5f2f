#include "format/perf_data/tracing.h"

#include "base/file.h"
#include "base/span.h"
#include "base/text.h"
#include "ingest/tracepoint_text.h"
#include "ingest/tracepoint_vetting.h"

#include <inttypes.h>

enum {
    MOST_FIELDS = 256,
    MOST_SHOWN_BYTES = 256,
};

/* What follows `label` in the text, up to the byte `end`. */
static struct span value_after(struct span text, const char *label, char end)
{
    const char *at = span_find_text(text, label);
    struct span rest = span_between(at ? at + strlen(label) : span_end(text), span_end(text));
    return span_trim(span_take_until(&rest, end));
}

static void add_format(struct tracing_data *tracing, const char *system, struct cursor bytes)
{
    struct span text = {(const char *)bytes.at, bytes.left};
    struct tracing_format format = {.system = system};
    if (bytes.failed || !span_to_decimal(value_after(text, "\nID:", '\n'), &format.id))
        return;
    struct span name = value_after(text, "name:", '\n');
    format.name = arena_copy(&tracing->storage, name.at, MIN(name.size, MOST_SHOWN_BYTES));
    format.text = arena_copy(&tracing->storage, text.at, text.size);
    VEC_PUSH(&tracing->formats, format);
}

static void add_system(struct tracing_data *tracing, const char *name, struct cursor *bytes)
{
    const char *system = arena_copy(&tracing->storage, name, strnlen(name, MOST_SHOWN_BYTES));
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--)
        add_format(tracing, system, cursor_slice(bytes, cursor_u64(bytes)));
}

void tracing_read(struct tracing_data *tracing, struct cursor bytes)
{
    static const char magic[] = "\x17\x08\x44tracing";
    const uint8_t *start = cursor_take(&bytes, strlen(magic));
    if (!start || memcmp(start, magic, strlen(magic)) != 0)
        return;
    cursor_string(&bytes); /* the version */
    cursor_set_big_endian(&bytes, cursor_u8(&bytes) != 0);
    cursor_take(&bytes, 5); /* the sizes of a long and a page */
    for (int header = 0; header < 2; header++) {
        cursor_string(&bytes); /* "header_page", "header_event" */
        cursor_take(&bytes, cursor_u64(&bytes));
    }
    add_system(tracing, "ftrace", &bytes);
    for (uint32_t count = cursor_u32(&bytes); count > 0 && !bytes.failed; count--)
        add_system(tracing, cursor_string(&bytes), &bytes);
}

const struct tracing_format *tracing_find(const struct tracing_data *tracing, uint64_t id)
{
    VEC_EACH (format, &tracing->formats)
        if (format->id == id)
            return format;
    return NULL;
}

void tracing_free(struct tracing_data *tracing)
{
    VEC_FREE(&tracing->formats);
    arena_free(&tracing->storage);
}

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
};

struct tracing_printer {
    struct ingest *ingest;
    event_id event;
    struct tracepoint_handler *library; /* NULL if we print the fields ourselves */
    VEC(struct field) fields;
    struct buffer text;
};

/* From "field:char comm[16];  offset:8;  size:16;  signed:0;". */
static bool parse_field(struct span line, struct field *field)
{
    struct span type = value_after(line, "field:", ';');
    struct span name = span_take_last_word(&type);
    *field = (struct field){
        .is_signed = span_is(value_after(line, "signed:", ';'), "1"),
        .is_address = span_find(type, '*') || span_find_text(type, "unsigned long"),
        .is_array = span_find(name, '[') || span_find(type, '['),
        .is_text = span_find_text(type, "char") != NULL,
        .is_relative = span_starts_with(type, "__rel_loc"),
    };
    field->is_indirect = field->is_relative || span_starts_with(type, "__data_loc");
    field->name = span_take_until(&name, '[');
    field->name.size = MIN(field->name.size, MOST_SHOWN_BYTES);
    return field->name.size > 0 && !span_starts_with(field->name, "common_") &&
           span_to_decimal(value_after(line, "offset:", ';'), &field->offset) &&
           span_to_decimal(value_after(line, "size:", ';'), &field->size);
}

static bool running_kernel_has(const struct tracing_format *format)
{
    struct buffer ours = {0};
    bool same =
        !strpbrk(format->system, "/.") && !strpbrk(format->name, "/.") &&
        file_read(&ours, "/sys/kernel/tracing/events/%s/%s/format", format->system, format->name) &&
        text_equal(buffer_text(&ours), format->text);
    buffer_free(&ours);
    return same;
}

/* NULL unless the library is safe from both the format and its samples. */
static struct tracepoint_handler *open_library(const struct tracing_format *format,
                                               struct ingest *ingest, event_id event)
{
    if (!running_kernel_has(format))
        return NULL;
    struct tracepoint_handler *library = tracepoint_handler_new(ingest, event, format->text, 0);
    if (tracepoint_handler_is_safe(library))
        return library;
    tracepoint_handler_free(library);
    return NULL;
}

struct tracing_printer *tracing_printer_new(const struct tracing_format *format,
                                            struct ingest *ingest, event_id event)
{
    struct tracing_printer *printer = xmalloc(sizeof *printer);
    *printer = (struct tracing_printer){ingest, event, open_library(format, ingest, event)};
    struct field field;
    for (struct span rest = span_of(format->text); rest.size > 0;)
        if (parse_field(span_take_until(&rest, '\n'), &field) &&
            printer->fields.count < MOST_FIELDS)
            VEC_PUSH(&printer->fields, field);
    return printer;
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

/* The library follows the offsets in a sample unchecked, so it gets a copy that covers them all. */
static void emit_through_library(struct tracing_printer *printer, struct perf_record record,
                                 uint64_t weight)
{
    struct buffer *padded = &printer->text;
    if (!padded->bytes)
        memset(buffer_reserve(padded, TRACEPOINT_REACH_BYTES), 0, TRACEPOINT_REACH_BYTES);
    record.sample.raw.at = memcpy(padded->bytes, record.sample.raw.at, record.sample.raw.left);
    /* A field without a size takes the rest of the sample, which must not be less than nothing. */
    VEC_EACH (field, &printer->fields)
        record.sample.raw.left = MAX(record.sample.raw.left, field->offset + field->size);
    record.sample.period = weight;
    struct ingest_handler *handler = tracepoint_handler_base(printer->library);
    handler->sample(handler, &record);
}

void tracing_printer_emit(struct tracing_printer *printer, const struct perf_record *record,
                          uint64_t weight)
{
    if (printer->library) {
        emit_through_library(printer, *record, weight);
        return;
    }
    printer->text.size = 0;
    VEC_EACH (field, &printer->fields)
        if (printer->text.size < LIMIT_NAME_BYTES / 2)
            print_field(&printer->text, field, record->sample.raw);
    ingest_emit_sample(printer->ingest, record, printer->event, weight,
                       buffer_text(&printer->text));
}

void tracing_printer_free(struct tracing_printer *printer)
{
    if (!printer)
        return;
    tracepoint_handler_free(printer->library);
    VEC_FREE(&printer->fields);
    buffer_free(&printer->text);
    free(printer);
}
