#include "collect/calls/open_calls.h"

enum {
    MOST_OPEN_CALLS = 1 << 18,
    FARTHEST_RECURSION = 1024, /* other calls between two of one function */
};

/*
 * The calls that seem to be under way in a thread or goroutine, the outermost first. It gives only
 * depths and recursion: a call that drops out may be on another stack, and can still end.
 */
struct call_nest {
    uint64_t key;
    VEC(struct open_call *) calls;
};

static uint64_t nest_key(struct call_place place)
{
    return place.goroutine ? hash_pair(place.goroutine, place.pid) : place.tid;
}

static uint64_t place_key(struct call_place place)
{
    return hash_pair(hash_pair(place.frame, (uint64_t)place.pid << 32 | place.function),
                     place.goroutine);
}

static uint64_t call_key(const struct open_call *call)
{
    return call->place.frame ? place_key(call->place) : call->serial;
}

/* Takes the innermost call out of a nest, and passes on its time to the next of its function. */
static void take_innermost(struct call_nest *nest)
{
    struct open_call *call = nest->calls.items[--nest->calls.count];
    size_t count = nest->calls.count;
    call->nest = NULL;
    for (size_t i = 1; call->recursive > 0 && i <= MIN(count, FARTHEST_RECURSION); i++) {
        struct open_call *outer = nest->calls.items[count - i];
        if (outer->place.function == call->place.function) {
            outer->recursive += call->recursive;
            break;
        }
    }
}

static void pop(struct open_calls *open, struct call_nest *nest)
{
    take_innermost(nest);
    if (nest->calls.count > 0)
        return;
    registry_remove(&open->nests, nest->key, nest);
    VEC_FREE(&nest->calls);
    free(nest);
}

static void pop_inner_calls(const struct open_call *call)
{
    while (call->nest && VEC_LAST(&call->nest->calls) != call)
        take_innermost(call->nest);
}

static void release(struct open_calls *open, struct open_call *call)
{
    pop_inner_calls(call);
    if (call->nest)
        pop(open, call->nest);
    registry_remove(&open->calls, call_key(call), call);
    free(call);
}

void open_calls_give_up(struct open_calls *open, struct open_call *call)
{
    if (open->abandon)
        open->abandon(open, call);
    release(open, call);
}

static void give_up_where(struct open_calls *open,
                          bool (*is_meant)(const struct open_call *call, uint64_t value),
                          uint64_t value)
{
    for (size_t i = open->calls.entries.count; i-- > 0;)
        if (is_meant(open->calls.entries.items[i].object, value))
            open_calls_give_up(open, open->calls.entries.items[i].object);
}

static bool is_older(const struct open_call *call, uint64_t serial)
{
    return call->serial < serial;
}

static bool is_of_function(const struct open_call *call, uint64_t function)
{
    return call->place.function == function;
}

/* A goroutine outlives any thread but the main one. */
static bool ends_with_thread(const struct open_call *call, uint64_t tid)
{
    return tid == (call->place.goroutine ? call->place.pid : call->place.tid);
}

static bool encloses(const struct open_call *outer, struct call_place place,
                     uint64_t return_address)
{
    if (place.frame == 0 || outer->place.frame > place.frame)
        return true;
    return outer->place.frame == place.frame && outer->jumped_at &&
           outer->return_address == return_address && outer->place.function != place.function;
}

uint32_t open_calls_depth(struct open_calls *open, struct call_place place, uint64_t return_address)
{
    for (struct call_nest *nest; (nest = registry_get(&open->nests, nest_key(place)));
         pop(open, nest))
        if (encloses(VEC_LAST(&nest->calls), place, return_address))
            return (uint32_t)nest->calls.count;
    return 0;
}

void open_calls_enter(struct open_calls *open, struct open_call call)
{
    struct open_call *earlier = registry_get(&open->calls, place_key(call.place));
    if (earlier)
        open_calls_give_up(open, earlier);
    if (open->calls.entries.count == MOST_OPEN_CALLS)
        give_up_where(open, is_older, open->last_serial - MOST_OPEN_CALLS / 2);
    call.depth = open_calls_depth(open, call.place, call.return_address);
    call.serial = ++open->last_serial;
    call.nest = registry_get(&open->nests, nest_key(call.place));
    if (!call.nest) {
        call.nest = xcalloc(1, sizeof *call.nest);
        call.nest->key = nest_key(call.place);
        registry_put(&open->nests, call.nest->key, call.nest);
    }
    struct open_call *kept = xmalloc(sizeof *kept);
    *kept = call;
    VEC_PUSH(&call.nest->calls, kept);
    registry_put(&open->calls, call_key(kept), kept);
}

struct open_call *open_calls_find(const struct open_calls *open, struct call_place place)
{
    if (place.frame)
        return registry_get(&open->calls, place_key(place));
    const struct call_nest *nest = registry_get(&open->nests, nest_key(place));
    for (size_t i = nest ? nest->calls.count : 0; i-- > 0;)
        if (nest->calls.items[i]->place.function == place.function)
            return nest->calls.items[i];
    return NULL;
}

void open_calls_list_outer(const struct open_call *call)
{
    for (size_t i = call->nest ? call->depth : 0; i-- > 0;) {
        if (i >= call->nest->calls.count || call->nest->calls.items[i]->is_listed)
            return;
        call->nest->calls.items[i]->is_listed = true;
    }
}

uint64_t open_calls_leave(struct open_calls *open, struct open_call *call, uint64_t duration)
{
    pop_inner_calls(call);
    uint64_t recursive = call->recursive;
    call->recursive = duration;
    release(open, call);
    return recursive;
}

void open_calls_forget_function(struct open_calls *open, uint32_t function)
{
    give_up_where(open, is_of_function, function);
}

void open_calls_forget_thread(struct open_calls *open, uint32_t tid)
{
    give_up_where(open, ends_with_thread, tid);
}

void open_calls_forget_all(struct open_calls *open)
{
    give_up_where(open, is_older, UINT64_MAX);
}

void open_calls_free(struct open_calls *open)
{
    while (open->calls.entries.count > 0)
        release(open, VEC_LAST(&open->calls.entries).object);
    registry_free(&open->calls);
    registry_free(&open->nests);
}
