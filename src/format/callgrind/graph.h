/* The functions and calls of a callgrind file, on their way into the stream. */
#ifndef STACKTOP_FORMAT_CALLGRIND_GRAPH_H
#define STACKTOP_FORMAT_CALLGRIND_GRAPH_H

#include "base/span.h"
#include "stream/emitter.h"

/* A name, as an id of `callgrind_graph.names`; 0 if unknown. */
typedef uint32_t callgrind_name;

struct callgrind_place {
    callgrind_name object;
    callgrind_name file;
    callgrind_name function;
    uint32_t line;
    uint64_t address;
};

struct callgrind_call {
    event_id event;
    location_id caller;
    struct callgrind_place callee;
    bool names_object; /* else the callee's object is a guess: the caller's */
    uint64_t weight;
    uint64_t count;
};

/* Starts as `{.emitter = emitter}`. */
struct callgrind_graph {
    struct emitter *emitter;
    struct intern names;
    struct map homes;       /* holds each (function, object) that has costs */
    struct map first_homes; /* function to the first such object, plus one */
    struct intern places;
    VEC(location_id) locations; /* by id of `places`; 0 until it is needed */
    struct map call_ids;        /* (caller and callee, event) to a position in `calls`, plus one */
    VEC(struct callgrind_call) calls;
};

/* The id of a name. "???", which is how the tools say that they do not know, gives 0. */
callgrind_name callgrind_graph_name(struct callgrind_graph *graph, struct span text);

/* The location of a place that has costs, or makes calls. */
location_id callgrind_graph_locate(struct callgrind_graph *graph, struct callgrind_place place);

/* Adds a call to those like it, since Xdebug lists each on its own. False if a sum overflows. */
bool callgrind_graph_add_call(struct callgrind_graph *graph, const struct callgrind_call *call);

/* Sends the calls. They wait for the end because a callee's object may be stated only later. */
void callgrind_graph_emit_calls(struct callgrind_graph *graph);

/* The memory that the tables hold. */
size_t callgrind_graph_bytes(const struct callgrind_graph *graph);

/* Releases the tables. */
void callgrind_graph_free(struct callgrind_graph *graph);

#endif
