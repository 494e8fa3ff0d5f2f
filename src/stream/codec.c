#include "stream/codec.h"

/* Each record's fields are listed once, in a function that serves both directions. */
struct coder {
    struct codec *codec;
    struct buffer *out; /* NULL when decoding */
    struct cursor in;
};

/* Inlined, so that each field has branches of its own, which are then easy to predict. */
static ALWAYS_INLINE uint64_t code_number(struct coder *coder, uint64_t value, uint64_t largest)
{
    if (coder->out) {
        buffer_add_uleb(coder->out, value);
        return value;
    }
    value = coder->in.left > 0 ? cursor_uleb(&coder->in) : 0;
    if (value <= largest)
        return value;
    cursor_fail(&coder->in);
    return 0;
}

static ALWAYS_INLINE void code_u64(struct coder *coder, uint64_t *value)
{
    *value = code_number(coder, *value, UINT64_MAX);
}

static ALWAYS_INLINE void code_u32(struct coder *coder, uint32_t *value)
{
    *value = (uint32_t)code_number(coder, *value, UINT32_MAX);
}

/* A value from a later version reads as 0, the plainest member of each enumeration. */
static unsigned code_enum(struct coder *coder, unsigned value, unsigned last)
{
    uint64_t coded = code_number(coder, value, UINT64_MAX);
    return coded <= last ? (unsigned)coded : 0;
}

static void code_text(struct coder *coder, const char **text)
{
    if (coder->out) {
        if (*text && **text)
            buffer_add(coder->out, *text, strnlen(*text, LIMIT_NAME_BYTES));
        buffer_add_char(coder->out, '\0');
        return;
    }
    size_t before = coder->in.left;
    if (before == 0 || *coder->in.at == '\0') {
        cursor_take(&coder->in, MIN(before, 1));
        *text = "";
        return;
    }
    *text = cursor_string(&coder->in);
    if (before - coder->in.left > LIMIT_NAME_BYTES + 1)
        cursor_fail(&coder->in);
}

/* The difference from the last sample, zigzag coded, plus one; 0 stands for an unknown time. */
static void code_sample_time(struct coder *coder, uint64_t *time)
{
    uint64_t *last = &coder->codec->last_time;
    uint64_t step = *time - *last;
    uint64_t coded = *time == 0 ? 0 : ((step << 1) ^ (0 - (step >> 63))) + 1;
    code_u64(coder, &coded);
    if (coded-- == 0)
        return;
    *last += (coded >> 1) ^ (0 - (coded & 1));
    *time = *last;
}

static void code_frames(struct coder *coder, struct frame_list *list)
{
    list->count =
        (uint32_t)code_number(coder, MIN(list->count, LIMIT_INLINE_DEPTH), LIMIT_INLINE_DEPTH);
    VEC_RESERVE(&coder->codec->frames, list->count);
    for (uint32_t i = 0; i < list->count; i++) {
        struct frame *frame = &coder->codec->frames.items[i];
        *frame = coder->out ? list->items[i] : (struct frame){0};
        code_text(coder, &frame->name);
        code_text(coder, &frame->file);
        code_u32(coder, &frame->line);
        code_u32(coder, &frame->flags);
    }
    list->items = coder->codec->frames.items;
}

static void code_tallies(struct coder *coder, struct tally_list *list, struct tally *scratch)
{
    list->count = (uint32_t)code_number(coder, MIN(list->count, LIMIT_TALLIES), LIMIT_TALLIES);
    for (uint32_t i = 0; i < list->count; i++) {
        scratch[i] = coder->out ? list->items[i] : (struct tally){0};
        code_u32(coder, &scratch[i].key);
        code_u64(coder, &scratch[i].count);
    }
    list->items = scratch;
}

static void code_meta(struct coder *coder, struct record *record)
{
    code_text(coder, &record->meta.key);
    code_text(coder, &record->meta.value);
}

static void code_notice(struct coder *coder, struct record *record)
{
    record->notice.level = code_enum(coder, record->notice.level, NOTICE_WARNING);
    code_text(coder, &record->notice.topic);
    code_text(coder, &record->notice.text);
}

static void code_event(struct coder *coder, struct record *record)
{
    enum {
        MOST_DECIMALS = 19
    };
    struct event_record *event = &record->event;
    code_u32(coder, &event->id);
    event->kind = code_enum(coder, event->kind, EVENT_WALL);
    code_u32(coder, &event->flags);
    code_text(coder, &event->name);
    code_text(coder, &event->unit);
    event->decimals = (uint32_t)code_number(coder, event->decimals, MOST_DECIMALS);
    code_u32(coder, &event->frequency);
    code_u64(coder, &event->period);
    code_u64(coder, &event->since);
}

static void code_thread(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->thread.id);
    code_u32(coder, &record->thread.pid);
    code_u32(coder, &record->thread.tid);
    code_text(coder, &record->thread.name);
    code_text(coder, &record->thread.process);
    code_u32(coder, &record->thread.parent);
    code_u64(coder, &record->thread.started);
    code_text(coder, &record->thread.command);
}

static void code_module(struct coder *coder, struct record *record)
{
    struct module_record *module = &record->module;
    uint32_t hidden_flags = coder->codec->in_process ? 0 : MODULE_IS_LIVE;
    code_u32(coder, &module->id);
    module->kind = code_enum(coder, module->kind, MODULE_JITDUMP);
    module->flags =
        (uint32_t)code_number(coder, module->flags & ~hidden_flags, UINT32_MAX) & ~hidden_flags;
    code_text(coder, &module->path);
    struct build_id *build_id = &module->build_id;
    build_id->size = (uint8_t)code_number(coder, build_id->size, LIMIT_BUILD_ID_BYTES);
    if (coder->out)
        buffer_add(coder->out, build_id->bytes, build_id->size);
    else
        cursor_copy(&coder->in, build_id->bytes, build_id->size);
    code_u32(coder, &module->pid);
    code_u32(coder, &module->inner_pid);
    code_u32(coder, &module->owner);
    code_u64(coder, &module->text_address);
    if (coder->codec->in_process) {
        module->file = (int32_t)code_number(coder, (uint32_t)MAX(module->file, 0), INT32_MAX);
        module->root = (int32_t)code_number(coder, (uint32_t)MAX(module->root, 0), INT32_MAX);
        code_u64(coder, &module->stamp);
    }
}

static void code_location(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->location.id);
    code_u32(coder, &record->location.module);
    code_u64(coder, &record->location.address);
    code_frames(coder, &record->location.frames);
}

static void code_names(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->names.module);
    code_u64(coder, &record->names.address);
    record->names.quality = code_enum(coder, record->names.quality, NAME_DEBUG);
    code_frames(coder, &record->names.frames);
}

static void code_stack(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->stack.id);
    /* A new stack mostly sits on the one just before it, so the distance compresses best. */
    uint32_t distance = record->stack.id - record->stack.parent;
    code_u32(coder, &distance);
    record->stack.parent = record->stack.id - distance;
    code_u32(coder, &record->stack.location);
}

static void code_sample(struct coder *coder, struct record *record)
{
    struct sample_record *sample = &record->sample;
    code_u32(coder, &sample->event);
    code_u32(coder, &sample->thread);
    code_u32(coder, &sample->cpu_plus_one);
    code_u64(coder, &sample->weight);
    code_u64(coder, &sample->count);
    code_sample_time(coder, &sample->time);
    code_u32(coder, &sample->stack);
    code_text(coder, &sample->detail);
}

static void code_edge(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->edge.event);
    code_u32(coder, &record->edge.caller);
    code_u32(coder, &record->edge.callee);
    code_u64(coder, &record->edge.weight);
    code_u64(coder, &record->edge.calls);
}

static void code_lost(struct coder *coder, struct record *record)
{
    code_u32(coder, &record->lost.event);
    record->lost.cause = code_enum(coder, record->lost.cause, LOST_TO_THROTTLE);
    code_u64(coder, &record->lost.time);
    code_u64(coder, &record->lost.count);
}

static void code_usage(struct coder *coder, struct record *record)
{
    code_u64(coder, &record->usage.time);
    code_u64(coder, &record->usage.span);
    code_u64(coder, &record->usage.user);
    code_u64(coder, &record->usage.kernel);
    code_u64(coder, &record->usage.runnable);
    code_u32(coder, &record->usage.threads);
    code_u64(coder, &record->usage.resident);
}

static void code_counter(struct coder *coder, struct record *record)
{
    code_text(coder, &record->counter.name);
    code_u64(coder, &record->counter.time);
    code_u64(coder, &record->counter.span);
    code_u64(coder, &record->counter.value);
}

static void code_tick(struct coder *coder, struct record *record)
{
    code_u64(coder, &record->tick.time);
}

static void code_end(struct coder *coder, struct record *record)
{
    code_u64(coder, &record->end.time);
    record->end.cause = code_enum(coder, record->end.cause, END_COMMAND_EXITED);
    code_u32(coder, &record->end.status);
}

static void code_calls(struct coder *coder, struct record *record)
{
    struct calls_record *calls = &record->calls;
    code_text(coder, &calls->name);
    code_u32(coder, &calls->flags);
    code_u32(coder, &calls->callers);
    code_u64(coder, &calls->time);
    code_u64(coder, &calls->count);
    code_u64(coder, &calls->total);
    code_u64(coder, &calls->longest);
    VEC_RESERVE(&coder->codec->latencies, LIMIT_TALLIES);
    VEC_RESERVE(&coder->codec->errors, LIMIT_TALLIES);
    code_tallies(coder, &calls->latencies, coder->codec->latencies.items);
    code_tallies(coder, &calls->errors, coder->codec->errors.items);
}

static void code_call(struct coder *coder, struct record *record)
{
    code_text(coder, &record->call.name);
    code_u32(coder, &record->call.thread);
    code_u32(coder, &record->call.depth);
    code_u64(coder, &record->call.time);
    code_u64(coder, &record->call.duration);
}

static void code_fields(struct coder *coder, struct record *record)
{
    static void (*const coders[RECORD_KIND_END])(struct coder *, struct record *) = {
        [RECORD_META] = code_meta,       [RECORD_NOTICE] = code_notice,
        [RECORD_EVENT] = code_event,     [RECORD_THREAD] = code_thread,
        [RECORD_MODULE] = code_module,   [RECORD_LOCATION] = code_location,
        [RECORD_NAMES] = code_names,     [RECORD_STACK] = code_stack,
        [RECORD_SAMPLE] = code_sample,   [RECORD_EDGE] = code_edge,
        [RECORD_LOST] = code_lost,       [RECORD_USAGE] = code_usage,
        [RECORD_COUNTER] = code_counter, [RECORD_TICK] = code_tick,
        [RECORD_END] = code_end,         [RECORD_CALLS] = code_calls,
        [RECORD_CALL] = code_call,
    };
    if (coders[record->kind])
        coders[record->kind](coder, record);
}

void codec_encode(struct codec *codec, const struct record *record, struct buffer *out)
{
    struct record copy = *record;
    buffer_add_uleb(out, record->kind);
    /* The length comes first, and nearly always takes one byte. */
    buffer_add_char(out, 0);
    size_t start = out->size;
    code_fields(&(struct coder){.codec = codec, .out = out}, &copy);
    size_t size = out->size - start;
    if (size < 0x80) {
        out->bytes[start - 1] = (char)size;
        return;
    }
    codec->fields.size = 0;
    buffer_add(&codec->fields, out->bytes + start, size);
    out->size = start - 1;
    buffer_add_uleb(out, size);
    buffer_add(out, codec->fields.bytes, size);
}

enum decode_result codec_decode(struct codec *codec, struct cursor *in, struct record *record)
{
    enum {
        LONGEST_HEADER = 20
    };
    struct cursor rest = *in;
    uint64_t kind = cursor_uleb(&rest);
    uint64_t size = cursor_uleb(&rest);
    if (rest.failed)
        return in->left < LONGEST_HEADER ? DECODE_NEEDS_MORE : DECODE_MALFORMED;
    if (kind == 0 || size > LIMIT_RECORD_BYTES)
        return DECODE_MALFORMED;
    if (size > rest.left)
        return DECODE_NEEDS_MORE;
    struct coder coder = {.codec = codec, .in = cursor_slice(&rest, size)};
    *in = rest;
    if (kind >= RECORD_KIND_END)
        return DECODE_UNKNOWN_KIND;
    memset(record, 0, sizeof *record);
    record->kind = (enum record_kind)kind;
    code_fields(&coder, record);
    return coder.in.failed ? DECODE_MALFORMED : DECODE_RECORD;
}

void codec_free(struct codec *codec)
{
    buffer_free(&codec->fields);
    VEC_FREE(&codec->frames);
    VEC_FREE(&codec->latencies);
    VEC_FREE(&codec->errors);
}
