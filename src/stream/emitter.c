#include "stream/emitter.h"

#include "base/containers/hash.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void emit_record(struct emitter *emitter, const struct record *record)
{
    if (emitter->refused)
        record_close_descriptors(record);
    else
        emitter->refused = !sink_put(emitter->sink, record);
}

PRINTF_LIKE(1, 0) static char *formatted(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

void emit_meta(struct emitter *emitter, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *value = formatted(format, arguments);
    va_end(arguments);
    emit_record(emitter, &(struct record){.kind = RECORD_META, .meta = {key, value}});
    free(value);
}

void emit_notice(struct emitter *emitter, enum notice_level level, const char *topic,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = formatted(format, arguments);
    va_end(arguments);
    emit_record(emitter, &(struct record){.kind = RECORD_NOTICE, .notice = {level, topic, text}});
    free(text);
}

event_id emit_event(struct emitter *emitter, struct event_record event)
{
    if (event.id == 0)
        event.id = ++emitter->last_event;
    emit_record(emitter, &(struct record){.kind = RECORD_EVENT, .event = event});
    return event.id;
}

module_id emit_module(struct emitter *emitter, struct module_record module)
{
    module.id = ++emitter->last_module;
    emit_record(emitter, &(struct record){.kind = RECORD_MODULE, .module = module});
    return module.id;
}

/* Appends numbers and a string to the key under which a definition is interned. */
static void add_to_key(struct emitter *emitter, uint64_t first, uint64_t second, const char *text)
{
    buffer_add_uleb(&emitter->key, first);
    buffer_add_uleb(&emitter->key, second);
    if (text)
        buffer_add_text(&emitter->key, text);
    buffer_add_char(&emitter->key, '\0');
}

static uint32_t intern_key(struct emitter *emitter, struct intern *table)
{
    uint32_t id = intern_add(table, emitter->key.bytes, emitter->key.size);
    emitter->key.size = 0;
    return id;
}

module_id emit_module_path(struct emitter *emitter, enum module_kind kind, const char *path)
{
    add_to_key(emitter, kind, 0, path);
    uint32_t index = intern_key(emitter, &emitter->module_paths) - 1;
    if (index == emitter->module_of_path.count) {
        module_id id = emit_module(emitter, (struct module_record){.kind = kind, .path = path});
        VEC_PUSH(&emitter->module_of_path, id);
    }
    return emitter->module_of_path.items[index];
}

thread_id emit_thread(struct emitter *emitter, struct thread_record thread)
{
    uint32_t known = intern_count(&emitter->threads);
    add_to_key(emitter, thread.pid, thread.tid, thread.name);
    add_to_key(emitter, thread.parent, thread.started, thread.process);
    /* A command line can be long, and is the same for all the threads of a process. */
    const char *command = thread.command ? thread.command : "";
    add_to_key(emitter, hash_bytes(command, strlen(command)), 0, NULL);
    thread.id = intern_key(emitter, &emitter->threads);
    if (thread.id > known)
        emit_record(emitter, &(struct record){.kind = RECORD_THREAD, .thread = thread});
    return thread.id;
}

static location_id define_location(struct emitter *emitter, module_id module, uint64_t address,
                                   struct frame_list frames)
{
    struct location_record location = {++emitter->last_location, module, address, frames};
    emit_record(emitter, &(struct record){.kind = RECORD_LOCATION, .location = location});
    return location.id;
}

location_id emit_address(struct emitter *emitter, module_id module, uint64_t address)
{
    location_id id = map_get(&emitter->addresses, address, module);
    if (id == 0) {
        id = define_location(emitter, module, address, (struct frame_list){0});
        map_put(&emitter->addresses, address, module, id);
    }
    return id;
}

location_id emit_named(struct emitter *emitter, module_id module, uint64_t address,
                       struct frame_list frames)
{
    for (uint32_t i = 0; i < frames.count; i++) {
        const struct frame *frame = &frames.items[i];
        add_to_key(emitter, frame->line, frame->flags, frame->name);
        add_to_key(emitter, module, address, frame->file);
    }
    uint32_t index = intern_key(emitter, &emitter->named_keys) - 1;
    if (index == emitter->location_of_key.count) {
        location_id id = define_location(emitter, module, address, frames);
        VEC_PUSH(&emitter->location_of_key, id);
    }
    return emitter->location_of_key.items[index];
}

location_id emit_marker(struct emitter *emitter, const char *name)
{
    struct frame marker = {.name = name, .flags = FRAME_MARKER};
    return emit_named(emitter, 0, 0, (struct frame_list){&marker, 1});
}

stack_id emit_stack(struct emitter *emitter, stack_id parent, location_id location)
{
    if (emitter->stacks.nodes.count == 0)
        trie_reset(&emitter->stacks);
    size_t known = emitter->stacks.nodes.count;
    stack_id id = trie_child(&emitter->stacks, parent, location);
    if (id >= known)
        emit_record(emitter,
                    &(struct record){.kind = RECORD_STACK, .stack = {id, parent, location}});
    return id;
}

void emit_sample(struct emitter *emitter, struct sample_record sample)
{
    emit_record(emitter, &(struct record){.kind = RECORD_SAMPLE, .sample = sample});
}

void emit_calls(struct emitter *emitter, struct calls_record calls,
                const struct histogram *latencies)
{
    VEC(struct tally) used = {0};
    for (uint32_t bucket = 0; bucket < latencies->buckets.count; bucket++)
        if (latencies->buckets.items[bucket] > 0)
            VEC_PUSH(&used, (struct tally){bucket, latencies->buckets.items[bucket]});
    calls.latencies = (struct tally_list){used.items, (uint32_t)used.count};
    emit_record(emitter, &(struct record){.kind = RECORD_CALLS, .calls = calls});
    VEC_FREE(&used);
}

void emitter_flush(struct emitter *emitter)
{
    emitter->refused = emitter->refused || !sink_flush(emitter->sink);
}

size_t emitter_bytes(const struct emitter *emitter)
{
    return intern_bytes(&emitter->threads) + map_bytes(&emitter->addresses) +
           intern_bytes(&emitter->named_keys) + trie_bytes(&emitter->stacks);
}

static void forget_epoch(struct emitter *emitter)
{
    intern_free(&emitter->threads);
    map_free(&emitter->addresses);
    intern_free(&emitter->named_keys);
    VEC_FREE(&emitter->location_of_key);
    trie_free(&emitter->stacks);
    emitter->last_location = 0;
}

void emit_epoch(struct emitter *emitter)
{
    forget_epoch(emitter);
    emitter->epoch++;
    emit_record(emitter, &(struct record){.kind = RECORD_EPOCH});
}

void emitter_free(struct emitter *emitter)
{
    forget_epoch(emitter);
    intern_free(&emitter->module_paths);
    VEC_FREE(&emitter->module_of_path);
    buffer_free(&emitter->key);
}
