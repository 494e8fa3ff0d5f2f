#include "format/callgrind/graph.h"

#include "format/reading.h"

callgrind_name callgrind_graph_name(struct callgrind_graph *graph, struct span text)
{
    bool is_unknown = text.size == 0 || span_is(text, "???");
    return is_unknown ? 0 : intern_add(&graph->names, text.at, text.size);
}

static const char *text_of(const struct callgrind_graph *graph, callgrind_name name)
{
    return name != 0 ? intern_text(&graph->names, name) : "";
}

static location_id define_location(struct callgrind_graph *graph, struct callgrind_place place)
{
    const char *path = text_of(graph, place.object);
    enum module_kind kind = reading_module_kind(span_of(path));
    struct frame frame = {.file = text_of(graph, place.file), .line = place.line};
    frame.name = place.function != 0 ? text_of(graph, place.function) : "[unknown]";
    frame.flags = reading_name_flags(span_of(frame.name)) | reading_module_flags(kind);
    module_id module = *path ? emit_module_path(graph->emitter, kind, path) : 0;
    return emit_named(graph->emitter, module, place.address, (struct frame_list){&frame, 1});
}

static location_id location_of(struct callgrind_graph *graph, struct callgrind_place place)
{
    uint32_t id = intern_add(&graph->places, &place, sizeof place);
    VEC_EXTEND(&graph->locations, (size_t)id + 1);
    if (graph->locations.items[id] == 0)
        graph->locations.items[id] = define_location(graph, place);
    return graph->locations.items[id];
}

location_id callgrind_graph_locate(struct callgrind_graph *graph, struct callgrind_place place)
{
    map_put(&graph->homes, place.function, place.object, 1);
    if (map_get(&graph->first_homes, place.function, 0) == 0)
        map_put(&graph->first_homes, place.function, 0, place.object + 1);
    return location_of(graph, place);
}

bool callgrind_graph_add_call(struct callgrind_graph *graph, const struct callgrind_call *call)
{
    uint32_t callee = intern_add(&graph->places, &call->callee, sizeof call->callee);
    uint64_t ends = (uint64_t)call->caller << 32 | callee;
    uint32_t position = map_get(&graph->call_ids, ends, call->event);
    if (position == 0) {
        VEC_PUSH(&graph->calls, *call);
        map_put(&graph->call_ids, ends, call->event, (uint32_t)graph->calls.count);
        return true;
    }
    struct callgrind_call *sum = &graph->calls.items[position - 1];
    return !__builtin_add_overflow(sum->weight, call->weight, &sum->weight) &&
           !__builtin_add_overflow(sum->count, call->count, &sum->count);
}

void callgrind_graph_emit_calls(struct callgrind_graph *graph)
{
    VEC_EACH (call, &graph->calls) {
        if (graph->emitter->refused)
            return;
        /* pprof and some converters never state the object of a callee. */
        struct callgrind_place callee = call->callee;
        uint32_t home = map_get(&graph->first_homes, callee.function, 0);
        if (!call->names_object && home && !map_get(&graph->homes, callee.function, callee.object))
            callee.object = home - 1;
        struct edge_record edge = {call->event, call->caller, location_of(graph, callee),
                                   call->weight, call->count};
        emit_record(graph->emitter, &(struct record){.kind = RECORD_EDGE, .edge = edge});
    }
}

size_t callgrind_graph_bytes(const struct callgrind_graph *graph)
{
    return intern_bytes(&graph->names) + intern_bytes(&graph->places) +
           map_bytes(&graph->call_ids) + graph->calls.count * sizeof *graph->calls.items;
}

void callgrind_graph_free(struct callgrind_graph *graph)
{
    intern_free(&graph->names);
    map_free(&graph->homes);
    map_free(&graph->first_homes);
    intern_free(&graph->places);
    VEC_FREE(&graph->locations);
    map_free(&graph->call_ids);
    VEC_FREE(&graph->calls);
}
