/* The text of `perf script -F +pid`, kept to what its readers' regular expressions accept. */
#include "base/clock.h"
#include "base/text.h"
#include "format/measure.h"
#include "format/writers.h"
#include "profile/query/replay.h"

#include <inttypes.h>

struct script {
    struct profile *profile;
    FILE *out;
    struct buffer event; /* as the header of a sample names it */
    struct buffer text;
    /* The same few frames recur in every sample, so each is formatted once. */
    struct intern frame_keys;
    VEC(struct interned) frame_lines; /* by the id of a key, less one */
    struct arena storage;
};

/* Appends a field that must stay one word. */
static void add_word(struct buffer *out, const char *text)
{
    size_t start = out->size;
    text_add_safe(out, text);
    for (size_t i = start; i < out->size; i++)
        if (out->bytes[i] == ' ')
            out->bytes[i] = '_';
}

static void add_thread(struct buffer *out, const struct thread_record *thread)
{
    size_t start = out->size;
    if (*thread->name)
        text_add_safe(out, thread->name);
    else
        buffer_printf(out, ":%" PRIu32, thread->tid);
    /* These would start a comment, a frame or a JSON file. */
    if (strchr("# {", out->bytes[start]))
        out->bytes[start] = '_';
    buffer_printf(out, " %5" PRIu32 "/%-5" PRIu32, thread->pid ? thread->pid : thread->tid,
                  thread->tid);
}

static void add_header(struct script *script, const struct sample_record *sample)
{
    struct buffer *out = &script->text;
    add_thread(out, profile_thread(script->profile, sample->thread));
    if (sample->cpu_plus_one > 0)
        buffer_printf(out, " [%03" PRIu32 "]", sample->cpu_plus_one - 1);
    buffer_printf(out, " %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s: ", sample->time / SECOND,
                  sample->time % SECOND / MICROSECOND, sample->weight, buffer_text(&script->event));
    if (sample->detail)
        text_add_safe(out, sample->detail);
    buffer_add_char(out, '\n');
}

/* Readers drop one trailing +0xOFFSET, which must not be the one that is part of module+0xSTART. */
static void add_symbol(struct buffer *out, const char *name, uint64_t address)
{
    const char *plus = strrchr(name, '+');
    uint64_t start;
    text_add_safe(out, *name ? name : "[unknown]");
    if (plus && text_starts_with(plus, "+0x") && text_to_u64(plus + 1, &start))
        buffer_printf(out, "+0x%" PRIx64, address > start ? address - start : 0);
}

static const char *module_name(const struct profile *profile, const struct visible_frame *frame)
{
    const char *path = profile_module(profile, frame->module)->path;
    if (frame->flags & FRAME_INLINED)
        return "inlined";
    /* Given a module, readers would rename the frame after it. */
    if (text_equal(profile_function(profile, frame->function)->name, "[unknown]"))
        return "[unknown]";
    if (frame->flags & FRAME_KERNEL)
        return text_ends_with(path, ".ko") ? path : "[kernel.kallsyms]";
    return *path ? path : "[unknown]";
}

static void add_frame(struct script *script, const struct visible_frame *frame)
{
    struct buffer *out = &script->text;
    const uint64_t key[] = {frame->address, frame->module, frame->function, frame->flags};
    uint32_t index = intern_add(&script->frame_keys, key, sizeof key) - 1;
    if (index < script->frame_lines.count) {
        buffer_add(out, script->frame_lines.items[index].bytes,
                   script->frame_lines.items[index].size);
        return;
    }
    size_t start = out->size;
    buffer_printf(out, "\t%16" PRIx64 " ", frame->address);
    add_symbol(out, profile_function(script->profile, frame->function)->name, frame->address);
    buffer_add_text(out, " (");
    add_word(out, module_name(script->profile, frame));
    buffer_add_text(out, ")\n");
    size_t size = out->size - start;
    struct interned line = {arena_copy(&script->storage, out->bytes + start, size), size};
    VEC_PUSH(&script->frame_lines, line);
}

static bool write_sample(void *context, const struct visible_sample *sample)
{
    struct script *script = context;
    struct buffer *out = &script->text;
    out->size = 0;
    add_header(script, &sample->sample);
    for (size_t i = sample->depth; i-- > 0;)
        add_frame(script, &sample->frames[i]);
    buffer_add_char(out, '\n');
    return fwrite(out->bytes, 1, out->size, script->out) == out->size;
}

static void write_event(struct script *script, struct query query, const struct event_record *event)
{
    script->event.size = 0;
    add_word(&script->event, *event->name ? event->name : "samples");
    if (event->decimals > 0)
        buffer_printf(&script->event, "/scale=%s/", measure_step(event).text);
    query.event = event->name;
    profile_each_sample(script->profile, &query, write_sample, script);
}

bool perf_script_write(const struct export_request *request, FILE *out, struct error *error)
{
    event_id *events = measure_list_events(request->profile, &request->query, error);
    if (!events)
        return false;
    struct script script = {.profile = request->profile, .out = out};
    bool wrote_wall = false;
    for (const event_id *id = events; *id != 0; id++) {
        const struct event_record *event = profile_event(request->profile, *id);
        /* Wall time has printed those samples already. */
        if (!wrote_wall || event->kind == EVENT_OTHER)
            write_event(&script, request->query, event);
        wrote_wall |= event->kind == EVENT_WALL;
    }
    buffer_free(&script.event);
    buffer_free(&script.text);
    intern_free(&script.frame_keys);
    VEC_FREE(&script.frame_lines);
    arena_free(&script.storage);
    free(events);
    return true;
}
