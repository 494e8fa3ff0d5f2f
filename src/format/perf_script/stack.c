#include "format/perf_script/stack.h"

#include "base/text.h"
#include "format/perf_script/frame.h"
#include "format/reading.h"

#include <inttypes.h>

#define FIRST_KERNEL_ADDRESS 0xffff000000000000U

bool script_stack_add_known(struct script_stack *stack, struct span line)
{
    uint32_t *guess = stack->places.count > 0
                          ? &stack->frames.items[VEC_LAST(&stack->places).frame - 1].last_caller
                          : &stack->last_leaf;
    if (!span_is_interned_as(line, &stack->frame_lines, *guess))
        *guess = intern_find(&stack->frame_lines, line.at, line.size);
    if (*guess == 0 || stack->places.count >= LIMIT_STACK_DEPTH)
        return false;
    VEC_PUSH(&stack->places, (struct script_place){.frame = *guess});
    return true;
}

bool script_stack_add(struct script_stack *stack, struct span line, struct error *error)
{
    if (!reading_check_depth(stack->places.count + 1, error))
        return false;
    uint32_t id = intern_find(&stack->frame_lines, line.at, line.size);
    if (id == 0) {
        struct script_frame frame = {0};
        script_parse_frame(line, &frame);
        if (!reading_check_name(MAX(frame.symbol.size, frame.module.size + strlen("[]")), error))
            return false;
        id = intern_add(&stack->frame_lines, line.at, line.size);
        VEC_PUSH(&stack->frames,
                 (struct script_known_frame){frame.address, .inlined = frame.inlined});
    }
    VEC_PUSH(&stack->places, (struct script_place){.frame = id});
    return true;
}

bool script_stack_add_source(struct script_stack *stack, struct span line, struct error *error)
{
    if (!reading_check_name(line.size, error))
        return false;
    VEC_LAST(&stack->places).source = intern_add(&stack->source_lines, line.at, line.size);
    return true;
}

/* A location while its frames are gathered, outermost first. */
struct open_location {
    struct frame frames[LIMIT_INLINE_DEPTH];
    uint32_t count;
    module_id module;
    uint32_t module_flags;
    const char *module_name; /* "" if unknown */
    struct arena texts;
};

static void choose_module(struct open_location *location, struct emitter *emitter,
                          struct script_frame frame)
{
    bool is_unknown = frame.module.size == 0 || span_is(frame.module, "[unknown]");
    const char *path =
        is_unknown ? "" : arena_copy(&location->texts, frame.module.at, frame.module.size);
    enum module_kind kind = reading_module_kind(frame.module);
    /* Kernel modules go by labels such as [nf_tables], and some kernels by any name at all. */
    if (kind == MODULE_FILE && frame.address >= FIRST_KERNEL_ADDRESS)
        kind = MODULE_KERNEL;
    location->module_name = text_base_name(path);
    location->module_flags = reading_module_flags(kind);
    if (!is_unknown || kind == MODULE_KERNEL)
        location->module = emit_module_path(emitter, kind, is_unknown ? "[kernel]" : path);
}

static void add_frame(struct open_location *location, struct span name, uint32_t flags)
{
    flags |= reading_name_flags(name) | (location->count > 0 ? FRAME_INLINED : 0);
    flags |= flags & FRAME_MARKER ? 0 : location->module_flags;
    if (location->count < LIMIT_INLINE_DEPTH)
        location->frames[location->count++] = (struct frame){
            .name = arena_copy(&location->texts, name.at, name.size), .flags = flags};
}

/* Without symbols, an unknown place is its address. Among symbols, it is all its module's rest. */
static void add_unnamed(struct open_location *location, struct script_frame frame)
{
    const char *module = location->module_name;
    char *name = frame.symbol.size == 0
                     ? xasprintf("%.255s%s0x%" PRIx64, module, *module ? "+" : "", frame.address)
                     : xasprintf("[%s]", *module ? module : "unknown");
    add_frame(location, span_of(name), FRAME_UNNAMED);
    free(name);
}

static void add_symbol(struct open_location *location, struct script_frame frame)
{
    struct span name = frame.symbol;
    if (name.size == 0 || span_is(name, "[unknown]")) {
        add_unnamed(location, frame);
        return;
    }
    /* Java's map agents write inlined calls as Outer::method->Inner::method. */
    while (location->module_flags & FRAME_JIT) {
        const char *arrow = span_find_text(name, "->");
        struct span outer = span_between(name.at, arrow ? arrow : name.at);
        if (!span_find_text(outer, "::") || span_ends_with(outer, "operator"))
            break;
        add_frame(location, outer, 0);
        name = span_after(name, outer.size + strlen("->"));
    }
    add_frame(location, name, 0);
}

static struct script_source source_of(const struct script_stack *stack, struct script_place place)
{
    struct script_source source = {0};
    if (place.source != 0)
        script_parse_source(span_of_interned(&stack->source_lines, place.source), &source);
    return source;
}

/*
 * The location of `count` places at one address, innermost first. The outermost counts as a real
 * function even if it says "inlined", as perf's does when debug and symbol names differ.
 */
static location_id define_location(struct script_stack *stack, const struct script_place *places,
                                   size_t count)
{
    struct open_location location = {0};
    struct script_frame frame = {0};
    for (size_t i = count; i-- > 0;) {
        script_parse_frame(span_of_interned(&stack->frame_lines, places[i].frame), &frame);
        if (location.count == 0)
            choose_module(&location, stack->emitter, frame);
        add_symbol(&location, frame);
        struct script_source source = source_of(stack, places[i]);
        struct frame *added = &location.frames[location.count - 1];
        added->line = source.line;
        if (source.file.size > 0)
            added->file = arena_copy(&location.texts, source.file.at, source.file.size);
    }
    location_id id = emit_named(stack->emitter, location.module, frame.address,
                                (struct frame_list){location.frames, location.count});
    arena_free(&location.texts);
    return id;
}

static location_id location_of(struct script_stack *stack, const struct script_place *places,
                               size_t count)
{
    if (count == 1 && places->source == 0) {
        struct script_known_frame *known = &stack->frames.items[places->frame - 1];
        if (known->location == 0)
            known->location = define_location(stack, places, 1);
        return known->location;
    }
    uint32_t id = intern_add(&stack->groups, places, count * sizeof *places);
    if (id > stack->group_locations.count) {
        location_id location = define_location(stack, places, count);
        VEC_PUSH(&stack->group_locations, location);
    }
    return stack->group_locations.items[id - 1];
}

static bool is_inlined_into(const struct script_stack *stack, struct script_place inner,
                            struct script_place outer)
{
    const struct script_known_frame *frame = &stack->frames.items[inner.frame - 1];
    if (!frame->inlined &&
        !(inner.source &&
          span_ends_with(span_of_interned(&stack->source_lines, inner.source), "(inlined)")))
        return false;
    return frame->address == stack->frames.items[outer.frame - 1].address;
}

stack_id script_stack_finish(struct script_stack *stack)
{
    const struct script_place *places = stack->places.items;
    stack_id id = 0;
    for (size_t end = stack->places.count; end > 0;) {
        size_t start = end - 1;
        while (start > 0 && end - start < LIMIT_INLINE_DEPTH &&
               is_inlined_into(stack, places[start - 1], places[start]))
            start--;
        location_id location = location_of(stack, places + start, end - start);
        struct stack_record *last = &stack->frames.items[places[start].frame - 1].last_stack;
        if (last->parent != id || last->location != location)
            *last = (struct stack_record){emit_stack(stack->emitter, id, location), id, location};
        id = last->id;
        end = start;
    }
    stack->places.count = 0;
    return id;
}

void script_stack_free(struct script_stack *stack)
{
    VEC_FREE(&stack->places);
    intern_free(&stack->frame_lines);
    VEC_FREE(&stack->frames);
    intern_free(&stack->source_lines);
    intern_free(&stack->groups);
    VEC_FREE(&stack->group_locations);
}
