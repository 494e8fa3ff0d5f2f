#include "format/perf_data/deferred.h"

#include "base/bounds.h"

static const uint64_t CONTEXT_USER_DEFERRED = (uint64_t)-640; /* older headers lack it */
static const size_t ENDING_BYTES = 2 * sizeof(uint64_t);      /* that mark, and the cookie */
static const size_t MOST_HELD_BYTES = 64 * MIB;

struct held_sample {
    struct ingest_handler *handler;
    struct perf_record record;
    uint8_t bytes[]; /* what the record's cursors point to */
};

/* One stay of a thread in the kernel. All its samples have the same user frames. */
struct visit {
    uint32_t tid;
    uint64_t cookie;
    VEC(struct held_sample *) held;
    struct buffer user_frames; /* kept, as a sample may still come on the way out of the kernel */
    size_t bytes;
};

/* The cookie at the end of a sample's callchain, or 0. Stack bytes and branches need no join. */
static uint64_t cookie_of(const struct perf_sample *sample)
{
    struct cursor chain = sample->callchain;
    if (chain.left < ENDING_BYTES || sample->user_stack_asked > 0 || sample->branches_are_calls)
        return 0;
    cursor_take(&chain, chain.left - ENDING_BYTES);
    return cursor_u64(&chain) == CONTEXT_USER_DEFERRED ? cursor_u64(&chain) : 0;
}

static void pass_joined(struct deferred_chains *chains, const struct visit *visit,
                        struct perf_record record, struct ingest_handler *handler)
{
    struct cursor *chain = &record.sample.callchain;
    uint64_t mark = chain->swapped ? __builtin_bswap64(PERF_CONTEXT_USER) : PERF_CONTEXT_USER;
    chains->joined.size = 0;
    buffer_add(&chains->joined, chain->at, chain->left - ENDING_BYTES);
    buffer_add(&chains->joined, &mark, sizeof mark);
    buffer_add(&chains->joined, visit->user_frames.bytes, visit->user_frames.size);
    chain->at = (const uint8_t *)chains->joined.bytes;
    chain->left = chains->joined.size;
    handler->sample(handler, &record);
}

static void set_bytes(struct deferred_chains *chains, struct visit *visit, size_t bytes)
{
    chains->bytes = chains->bytes - visit->bytes + bytes;
    visit->bytes = bytes;
}

static void drop_held(struct visit *visit)
{
    VEC_EACH (held, &visit->held)
        free(*held);
    VEC_FREE(&visit->held);
}

static void remove_visit(struct deferred_chains *chains, struct visit *visit)
{
    registry_remove(&chains->visits, visit->tid, visit);
    set_bytes(chains, visit, 0);
    drop_held(visit);
    buffer_free(&visit->user_frames);
    free(visit);
}

static void end_visit(struct deferred_chains *chains, struct visit *visit)
{
    if (!visit)
        return;
    VEC_EACH (held, &visit->held)
        (*held)->handler->sample((*held)->handler, &(*held)->record);
    remove_visit(chains, visit);
}

/* A new cookie means that the thread has left the kernel, even if the record of that was lost. */
static struct visit *visit_of(struct deferred_chains *chains, uint32_t tid, uint64_t cookie)
{
    if (chains->bytes > MOST_HELD_BYTES)
        deferred_flush(chains);
    struct visit *visit = registry_get(&chains->visits, tid);
    if (visit && visit->cookie == cookie)
        return visit;
    end_visit(chains, visit);
    visit = xmalloc(sizeof *visit);
    *visit = (struct visit){.tid = tid, .cookie = cookie};
    set_bytes(chains, visit, sizeof *visit);
    registry_put(&chains->visits, tid, visit);
    return visit;
}

/* Makes a cursor point to a copy of its bytes at `room`, and returns the room after that. */
static uint8_t *move_to(uint8_t *room, struct cursor *cursor)
{
    if (cursor->left > 0)
        memcpy(room, cursor->at, cursor->left);
    cursor->at = room;
    return room + cursor->left;
}

static void hold(struct deferred_chains *chains, struct visit *visit,
                 const struct perf_record *record, struct ingest_handler *handler)
{
    const struct perf_sample *given = &record->sample;
    size_t size = sizeof(struct held_sample) + given->callchain.left + given->raw.left +
                  given->user_registers.left;
    struct held_sample *held = xmalloc(size);
    held->handler = handler;
    held->record = *record;
    struct perf_sample *kept = &held->record.sample;
    kept->counters = kept->branches = (struct cursor){0};
    uint8_t *room = move_to(held->bytes, &kept->callchain);
    room = move_to(room, &kept->raw);
    move_to(room, &kept->user_registers);
    VEC_PUSH(&visit->held, held);
    set_bytes(chains, visit, visit->bytes + size);
}

void deferred_take_sample(struct deferred_chains *chains, const struct perf_record *record,
                          struct ingest_handler *handler)
{
    uint64_t cookie = cookie_of(&record->sample);
    if (cookie == 0) {
        handler->sample(handler, record);
        return;
    }
    struct visit *visit = visit_of(chains, record->tid, cookie);
    if (visit->user_frames.size > 0)
        pass_joined(chains, visit, *record, handler);
    else
        hold(chains, visit, record, handler);
}

static void take_user_frames(struct deferred_chains *chains, const struct perf_record *record)
{
    struct visit *visit = visit_of(chains, record->tid, record->deferred.cookie);
    visit->user_frames.size = 0;
    buffer_add(&visit->user_frames, record->deferred.addresses.at, record->deferred.addresses.left);
    VEC_EACH (held, &visit->held)
        pass_joined(chains, visit, (*held)->record, (*held)->handler);
    drop_held(visit);
    set_bytes(chains, visit, sizeof *visit + visit->user_frames.capacity);
}

void deferred_see(struct deferred_chains *chains, const struct perf_record *record)
{
    /* After these, the thread's number stands for another name and other code. */
    bool ends_program = record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK ||
                        perf_record_is_exec(record);
    if (ends_program)
        end_visit(chains, registry_get(&chains->visits, record->tid));
    else if (record->type == DEFERRED_CALLCHAIN_RECORD && record->deferred.addresses.left > 0)
        take_user_frames(chains, record);
}

void deferred_flush(struct deferred_chains *chains)
{
    while (chains->visits.entries.count > 0)
        end_visit(chains, VEC_LAST(&chains->visits.entries).object);
}

void deferred_free(struct deferred_chains *chains)
{
    while (chains->visits.entries.count > 0)
        remove_visit(chains, VEC_LAST(&chains->visits.entries).object);
    registry_free(&chains->visits);
    buffer_free(&chains->joined);
}
