#include "runtime/script_names.h"

/* A program can make up functions without end, as template engines do. */
static const size_t MOST_BYTES = 64 * MIB;

struct frame_key {
    uint32_t name;
    uint32_t file;
    module_id module;
    uint32_t line;
    uint32_t flags;
};

static uint32_t string_id(struct script_names *names, const char *text)
{
    text = text ? text : "";
    return intern_add(&names->strings, text, strnlen(text, LIMIT_NAME_BYTES));
}

static struct code_place place_of(struct script_names *names, struct frame_key key)
{
    uint32_t index = intern_add(&names->keys, &key, sizeof key) - 1;
    if (index == names->frames.count) {
        struct frame frame = {intern_text(&names->strings, key.name),
                              intern_text(&names->strings, key.file), key.line, key.flags};
        VEC_PUSH(&names->frames, (struct named_frame){frame});
    }
    return (struct code_place){.address = index, .module = key.module, .is_script = true};
}

struct code_place script_marker(struct script_names *names, const char *name)
{
    return place_of(names, (struct frame_key){.name = string_id(names, name),
                                              .file = string_id(names, NULL),
                                              .flags = FRAME_MARKER});
}

struct code_place script_place(struct script_names *names, const struct script_site *frame)
{
    if (intern_bytes(&names->strings) + intern_bytes(&names->keys) > MOST_BYTES) {
        return script_marker(names, MARKER_OTHER);
    }
    const char *module = intern_text(&names->strings, string_id(names, frame->module));
    return place_of(names,
                    (struct frame_key){string_id(names, frame->name), string_id(names, frame->file),
                                       emit_module_path(names->emitter, MODULE_FILE, module),
                                       frame->line, frame->flags | FRAME_JIT});
}

struct code_place script_stub(struct script_names *names, const char *name)
{
    if (!names->stubs)
        names->stubs =
            emit_module(names->emitter,
                        (struct module_record){.flags = MODULE_IS_RUNTIME, .path = "[runtime]"});
    return place_of(
        names, (struct frame_key){string_id(names, name), string_id(names, NULL), names->stubs});
}

location_id script_location(struct script_names *names, struct code_place place)
{
    struct named_frame *named = &names->frames.items[place.address];
    if (named->location == 0 || named->epoch != names->emitter->epoch) {
        named->location =
            emit_named(names->emitter, place.module, 0, (struct frame_list){&named->frame, 1});
        named->epoch = names->emitter->epoch;
    }
    return named->location;
}

void script_names_free(struct script_names *names)
{
    intern_free(&names->strings);
    intern_free(&names->keys);
    VEC_FREE(&names->frames);
}
