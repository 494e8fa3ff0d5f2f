#include "format/perf_data/tracing.h"

#include "ingest/tracepoint_text.h"

enum {
    MOST_SHOWN_BYTES = 256
};

static void add_format(struct tracing_data *tracing, const char *system, struct cursor bytes)
{
    struct span text = {(const char *)bytes.at, bytes.left};
    struct tracing_format format = {.system = system};
    if (bytes.failed || !span_to_decimal(tracepoint_value(text, "\nID:", '\n'), &format.id))
        return;
    struct span name = tracepoint_value(text, "name:", '\n');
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
