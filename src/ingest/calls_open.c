#include "ingest/calls_open.h"

enum {
    MOST_OPEN_CALLS = 256, /* the kernel itself follows no more than 64 */
    SMALLEST_PAGE = 4096,
    TRAMPOLINE_STACK_BYTES = 24, /* that of x86-64 saves three registers */
};

struct calling_thread *open_calls_thread(struct open_calls *open, uint32_t tid)
{
    struct calling_thread *thread = registry_get(&open->threads, tid);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        registry_put(&open->threads, tid, thread);
    }
    return thread;
}

void open_calls_settle(struct calling_thread *thread, struct open_call *call)
{
    for (; call->frame != 0 && thread->calls.count > 0; thread->calls.count--) {
        const struct open_call *inner = &VEC_LAST(&thread->calls);
        if (inner->frame > call->frame)
            return;
        /* The trampoline is at the start of a page of its own. */
        if (inner->frame == call->frame && call->return_address % SMALLEST_PAGE == 0) {
            call->return_address = inner->return_address;
            return;
        }
    }
}

void open_calls_enter(struct calling_thread *thread, struct open_call call, bool is_timed)
{
    thread->latest = call;
    thread->latest_has_ended = false;
    if (is_timed && thread->calls.count < MOST_OPEN_CALLS)
        VEC_PUSH(&thread->calls, call);
}

/* Of the calls whose frames are gone, the outermost returns; after tail calls, the last of them. */
bool open_calls_leave(struct calling_thread *thread, uint32_t function, uint64_t sp,
                      struct open_call *call)
{
    const struct open_call *found = NULL;
    for (size_t i = thread->calls.count; i-- > 0 && thread->calls.items[i].frame <= sp;) {
        const struct open_call *candidate = &thread->calls.items[i];
        if (candidate->function == function && (!found || candidate->frame > found->frame))
            found = candidate;
    }
    if (!found)
        return false;
    *call = thread->latest = *found;
    thread->latest_has_ended = true;
    thread->calls.count = (size_t)(found - thread->calls.items);
    return true;
}

void open_calls_note_recursion(struct calling_thread *thread, uint32_t function, uint64_t duration)
{
    for (size_t i = thread->calls.count; i-- > 0;) {
        if (thread->calls.items[i].function == function) {
            thread->calls.items[i].recursive += duration;
            return;
        }
    }
}

uint64_t open_calls_return_address(const struct open_calls *open, uint32_t tid, uint64_t frame)
{
    const struct calling_thread *thread = registry_get(&open->threads, tid);
    if (!thread)
        return 0;
    VEC_EACH (call, &thread->calls)
        if (call->frame == frame)
            return call->return_address;
    return 0;
}

static bool is_returning(const struct open_call *call, uint64_t sp)
{
    return sp <= call->frame && call->frame - sp <= TRAMPOLINE_STACK_BYTES;
}

const struct open_call *open_calls_in_passage(const struct open_calls *open, uint32_t tid,
                                              uint64_t sp)
{
    const struct calling_thread *thread = registry_get(&open->threads, tid);
    if (!thread)
        return NULL;
    const struct open_call *latest = &thread->latest;
    /* A function's first instruction runs in that page too, and may make a frame of any size. */
    if (thread->latest_has_ended ? !is_returning(latest, sp) : sp > latest->frame)
        latest = NULL;
    if (thread->calls.count == 0 || !is_returning(&VEC_LAST(&thread->calls), sp))
        return latest;
    const struct open_call *innermost = &VEC_LAST(&thread->calls);
    return !latest || latest->frame == innermost->frame ? innermost : NULL;
}

void open_calls_clear(struct calling_thread *thread)
{
    thread->calls.count = 0;
    thread->latest = (struct open_call){0};
}

void open_calls_distrust(struct open_calls *open, bool functions_too)
{
    VEC_EACH (entry, &open->threads.entries) {
        struct calling_thread *thread = entry->object;
        thread->system_call_time = 0;
        if (functions_too)
            open_calls_clear(thread);
    }
}

void open_calls_forget(struct open_calls *open, uint32_t tid)
{
    struct calling_thread *thread = registry_get(&open->threads, tid);
    if (!thread)
        return;
    registry_remove(&open->threads, tid, thread);
    VEC_FREE(&thread->calls);
    free(thread);
}

void open_calls_free(struct open_calls *open)
{
    while (open->threads.entries.count > 0)
        open_calls_forget(open, (uint32_t)VEC_LAST(&open->threads.entries).key);
    registry_free(&open->threads);
}
