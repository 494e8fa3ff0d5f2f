/*
 * An entry gives the size and the stack, and the next return at the same stack pointer gives the
 * address. The probes all share one tracepoint, and say in a value which kind they are.
 */
#include "collect/heap/probes.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/code/disassembly.h"
#include "binary/code/function_exits.h"
#include "perf/event_set.h"
#include "perf/tracefs.h"
#include "process/target_symbol.h"

#include <elf.h>
#include <inttypes.h>

#define IS_LARGE "(size >= 8192 || count >= 512)"
#define IS_SMALL "size < 8192 && count < 512"
#define REVIEW_SPAN (500 * MILLISECOND)

enum {
    SMALL_PERIOD = 13,   /* one in so many small blocks is taken; a prime, for the sake of loops */
    MOST_PERCENT = 50,   /* of a thread's time that the probes may take */
    DEAREST_HIT = 8,     /* times the cheapest */
    MOST_FUNCTIONS = 64, /* in one file, with those that they jump to */
    DUMP_BYTES = 32 * 1024,
};

enum point_role {
    ROLE_ALLOCATES = 1,
    ROLE_FREES = 2,
    ROLE_RETURNS = 4,
};

enum {
    MEMBER_ALL,
    MEMBER_LARGE,
    MEMBER_SMALL,
};

/* The arguments count from 1, and 0 is none. */
static const struct allocator_function {
    const char *name;
    uint8_t size;
    uint8_t count;
    uint8_t block;
} functions[] = {
    {"malloc", 1},
    {"calloc", 2, 1},
    {"realloc", 2, .block = 1},
    {"memalign", 2},
    {"aligned_alloc", 2},
    {"free", .block = 1},
    {"_Znwm", 1},
    {"_Znam", 1},
    {"_ZdlPv", .block = 1},
    {"_ZdlPvm", .block = 1},
    {"_ZdaPv", .block = 1},
    {"_ZdaPvm", .block = 1},
};

struct hit {
    uint64_t role;
    uint64_t size;
    uint64_t count;
    uint64_t block;
    uint64_t frame;
};

struct allocating_thread {
    struct call_chain chain;
    uint64_t frame; /* of the call that is under way, or 0 */
    uint64_t size;
    double scale;
    uint64_t last_hit;
    uint64_t cost; /* of the hits since the review `review` */
    uint64_t review;
};

struct heap_probes {
    struct attachment *attachment;
    struct ledger *ledger;
    struct target_images images;
    struct tracefs tracefs;
    uint64_t tracepoint;
    struct event_set *set;
    struct ingest_handler handlers[HEAP_PROBE_EVENTS];
    struct task_slot slot;
    uint64_t small_period;
    uint64_t lost;

    uint64_t reviewed;
    uint64_t busiest;      /* the highest cost of one thread since then */
    uint64_t shortest_gap; /* between two hits; 0 if unknown */
};

static void release_thread(__attribute__((unused)) struct task_slot *slot, void *state)
{
    VEC_FREE(&((struct allocating_thread *)state)->chain.places);
    free(state);
}

static struct allocating_thread *thread_of(struct heap_probes *probes,
                                           const struct perf_record *record)
{
    struct thread *thread =
        tasks_find(ingest_tasks(probes->attachment->ingest), record->pid, record->tid);
    struct allocating_thread *state = task_state(&thread->states, &probes->slot);
    if (!state)
        task_set_state(&thread->states, &probes->slot, state = xcalloc(1, sizeof *state));
    return state;
}

static struct hit hit_of(const struct perf_record *record)
{
    struct cursor values = record->sample.raw;
    struct hit hit;
    cursor_take(&values, PROBE_HEADER_BYTES);
    cursor_copy(&values, &hit, sizeof hit);
    return hit;
}

/*
 * The shortest gap between two hits is the cost of the cheapest, at an instruction that the kernel
 * emulates. One that it must step through costs several times that, and longer gaps are the
 * program's.
 */
static void count_hit(struct heap_probes *probes, struct allocating_thread *thread, uint64_t time)
{
    if (thread->review != probes->reviewed)
        thread->cost = 0;
    thread->review = probes->reviewed;
    if (thread->last_hit && time > thread->last_hit) {
        uint64_t gap = time - thread->last_hit;
        probes->shortest_gap = probes->shortest_gap ? MIN(probes->shortest_gap, gap) : gap;
        thread->cost += MIN(gap, DEAREST_HIT * probes->shortest_gap);
    }
    probes->busiest = MAX(probes->busiest, thread->cost);
    thread->last_hit = time;
}

static void take_hit(struct ingest_handler *handler, const struct perf_record *record)
{
    struct heap_probes *probes = CONTAINER_OF(handler, struct heap_probes, handlers[MEMBER_ALL]);
    struct allocating_thread *thread = thread_of(probes, record);
    struct hit hit = hit_of(record);
    count_hit(probes, thread, record->time);
    if (hit.role & ROLE_FREES)
        ledger_free_block(probes->ledger, record->pid, hit.block);
    if (!(hit.role & ROLE_RETURNS) || hit.block == 0)
        return;
    if (hit.frame != thread->frame) { /* so any block that was there has gone unseen */
        ledger_free_block(probes->ledger, record->pid, hit.block);
        return;
    }
    thread->frame = 0;
    ledger_allocate(probes->ledger,
                    &(struct allocation){record->pid, record->tid, hit.block, thread->size,
                                         thread->scale, 1, &thread->chain});
}

/* The leaf is the allocator's function, and the bytes are its caller's. */
static void begin_call(struct heap_probes *probes, const struct perf_record *record,
                       uint64_t period)
{
    struct allocating_thread *thread = thread_of(probes, record);
    struct hit hit = hit_of(record);
    place_list *places = &thread->chain.places;
    if (__builtin_mul_overflow(hit.size, hit.count, &thread->size))
        return;
    thread->frame = hit.frame;
    thread->scale = (double)period;
    ingest_unwind(probes->attachment->ingest, record, &thread->chain);
    if (places->count > 1)
        memmove(places->items, places->items + 1, --places->count * sizeof *places->items);
}

static void take_large(struct ingest_handler *handler, const struct perf_record *record)
{
    begin_call(CONTAINER_OF(handler, struct heap_probes, handlers[MEMBER_LARGE]), record, 1);
}

static void take_small(struct ingest_handler *handler, const struct perf_record *record)
{
    struct heap_probes *probes = CONTAINER_OF(handler, struct heap_probes, handlers[MEMBER_SMALL]);
    begin_call(probes, record, probes->small_period);
}

static bool define_point(struct heap_probes *probes, const struct elf_file *file, uint64_t address,
                         const struct allocator_function *function, struct error *error)
{
    bool is_arm = file->machine == EM_AARCH64;
    const char *arguments[] = {"\\1", is_arm ? "%x0" : "%di", is_arm ? "%x1" : "%si"};
    const char *result = is_arm ? "%x0" : "%ax";
    struct allocator_function taken = function ? *function : (struct allocator_function){0};
    unsigned role = (taken.size ? ROLE_ALLOCATES : 0) | (taken.block ? ROLE_FREES : 0);
    char *values = xasprintf("role=\\%u:u64 size=%s:u64 count=%s:u64 block=%s:u64 frame=%%sp:u64",
                             function ? role : ROLE_RETURNS, arguments[taken.size],
                             arguments[taken.count], function ? arguments[taken.block] : result);
    bool is_defined =
        tracefs_define_in_file(&probes->tracefs, file, address, values, &probes->tracepoint, error);
    free(values);
    return is_defined;
}

static bool find_function(struct heap_probes *probes, const struct target_image *image,
                          const char *name, image_symbols *found)
{
    struct image_query query = {.name = name};
    snprintf(query.module, sizeof query.module, "%s", image->path);
    return target_images_find(&probes->images, &query, SYMBOL_FUNCTION, found, &(struct error){0});
}

static void add_jump_target(struct heap_probes *probes, const struct target_image *image,
                            uint64_t address, image_symbols *found)
{
    uint8_t bytes[16];
    struct cursor code =
        cursor_over(bytes, elf_file_read_address(image->file, address, bytes, sizeof bytes));
    struct disassembler *decoder = disassembler_new(image->file->machine, &(struct error){0});
    struct instruction jump = {0};
    if (decoder && disassembler_next(decoder, &code, address, &jump) && jump.target) {
        char *name = xasprintf("0x%" PRIx64, jump.target);
        find_function(probes, image, name, found);
        free(name);
    }
    disassembler_free(decoder);
}

static bool is_first_at_its_address(const image_symbols *list, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (list->items[i].symbol.address == list->items[index].symbol.address)
            return false;
    return true;
}

/* A function may leave the rest of its work, and its return, to another. */
static bool define_returns(struct heap_probes *probes, const struct target_image *image,
                           image_symbols *allocating, struct error *error)
{
    bool is_defined = true;
    size_t named = allocating->count;
    for (size_t i = 0; is_defined && i < MIN(allocating->count, MOST_FUNCTIONS); i++) {
        struct function_exits exits = {0};
        if (!is_first_at_its_address(allocating, i))
            continue;
        if (!function_exits_find(module_exits(image->module), &allocating->items[i].symbol, &exits,
                                 error) &&
            i < named) {
            error_prefix(error, allocating->items[i].symbol.name);
            is_defined = false;
        }
        VEC_EACH (exit, &exits.each) {
            if (exit->kind == EXIT_TAIL_JUMP)
                add_jump_target(probes, image, exit->address, allocating);
            else if (exit->kind == EXIT_RETURN && is_defined)
                is_defined = define_point(probes, image->file, exit->address, NULL, error);
        }
        VEC_FREE(&exits.each);
    }
    return is_defined;
}

/* The loader has a malloc of its own, for its first moments. */
static bool define_in_image(struct heap_probes *probes, const struct target_image *image,
                            struct error *error)
{
    image_symbols entries = {0};
    image_symbols allocating = {0};
    bool is_defined = true;
    bool has_allocator = !text_starts_with(text_base_name(image->path), "ld-linux");
    for (size_t i = 0; i < COUNT_OF(functions) && is_defined && has_allocator; i++) {
        size_t at = entries.count;
        has_allocator = find_function(probes, image, functions[i].name, &entries) || i > 0;
        if (entries.count == at || !is_first_at_its_address(&entries, at))
            continue;
        is_defined = define_point(probes, image->file, entries.items[at].symbol.address,
                                  &functions[i], error);
        if (functions[i].size)
            VEC_PUSH(&allocating, entries.items[at]);
    }
    is_defined = is_defined && define_returns(probes, image, &allocating, error);
    VEC_FREE(&entries);
    VEC_FREE(&allocating);
    return is_defined;
}

static bool define_points(struct heap_probes *probes, struct error *error)
{
    target_images_add_all(&probes->images, probes->attachment->target);
    for (size_t i = 0; i < probes->images.each.count; i++)
        if (!define_in_image(probes, probes->images.each.items[i], error))
            return false;
    return probes->tracepoint != 0 ||
           FAIL(error,
                "the target has no function called malloc; use its runtime's own heap profiler");
}

static bool open_events(struct heap_probes *probes, struct error *error)
{
    static const char *const filters[HEAP_PROBE_EVENTS] = {
        [MEMBER_LARGE] = "role & 1 && " IS_LARGE, [MEMBER_SMALL] = "role & 1 && " IS_SMALL};
    struct set_member members[HEAP_PROBE_EVENTS];
    for (size_t i = 0; i < HEAP_PROBE_EVENTS; i++) {
        members[i] = (struct set_member){
            .attr = {.type = PERF_TYPE_TRACEPOINT,
                     .config = probes->tracepoint,
                     .sample_period = i == MEMBER_SMALL ? probes->small_period : 1,
                     .sample_type = PERF_SAMPLE_RAW,
                     .exclude_callchain_kernel = i != MEMBER_ALL},
            .name = "the allocator's probes",
            .filter = filters[i],
            .needs_kernel = true,
            .is_uprobe = i == MEMBER_ALL,
            .handler = &probes->handlers[i]};
        if (i != MEMBER_ALL)
            ingest_ask_for_stack(&members[i].attr, MIN(probes->attachment->dump_bytes, DUMP_BYTES));
    }
    probes->set = event_set_open(probes->attachment, members, HEAP_PROBE_EVENTS, error);
    return probes->set != NULL;
}

struct heap_probes *heap_probes_open(struct attachment *attachment, struct ledger *ledger,
                                     bool wants_every_allocation, struct error *error)
{
    struct heap_probes *probes = xmalloc(sizeof *probes);
    *probes = (struct heap_probes){
        attachment, ledger, .handlers = {{take_hit}, {take_large}, {take_small}},
        .slot = {release_thread}, .small_period = wants_every_allocation ? 1 : SMALL_PERIOD};
    if (!tracefs_open(&probes->tracefs, error)) {
        FAIL(error,
             "following a running process's allocations needs probes, which only root may set; "
             "use sudo, or launch it with `stacktop --mode heap -- COMMAND`");
    } else if (define_points(probes, error) && open_events(probes, error)) {
        event_set_enable(probes->set);
        probes->reviewed = clock_now();
        return probes;
    }
    heap_probes_close(probes);
    return NULL;
}

static void remove_probes(struct heap_probes *probes)
{
    event_set_close(probes->set);
    probes->set = NULL;
    tracefs_close(&probes->tracefs);
}

/* A block whose free was lost would seem to leak. */
static void follow_losses(struct heap_probes *probes)
{
    uint64_t lost = event_set_lost(probes->set, MEMBER_ALL);
    if (lost == probes->lost)
        return;
    probes->lost = lost;
    ledger_release(probes->ledger, 0);
    emit_notice(probes->attachment->emitter, NOTICE_WARNING, "heap-lost",
                "allocations came too fast and some were lost, so what is in use counts only from "
                "then on; launch the program with `stacktop --mode heap -- COMMAND`");
}

void heap_probes_review(struct heap_probes *probes)
{
    struct emitter *emitter = probes->attachment->emitter;
    uint64_t now = probes->attachment->horizon;
    if (!probes->set)
        return;
    follow_losses(probes);
    if (now < probes->reviewed + REVIEW_SPAN)
        return;
    double percent = units_percent(probes->busiest, now - probes->reviewed);
    probes->reviewed = now;
    probes->busiest = 0;
    emit_notice(emitter, NOTICE_INFO, "heap-cost",
                "the probes take about %.0f%% of the time of the thread that allocates most, and "
                "end at %d%%",
                percent, MOST_PERCENT);
    if (percent < MOST_PERCENT)
        return;
    remove_probes(probes);
    emit_notice(
        emitter, NOTICE_WARNING, "heap-cost",
        "the probes took %.0f%% of a thread's time, above the limit of %d%%, so allocations are "
        "no longer followed; launch the program with `stacktop --mode heap -- COMMAND`",
        percent, MOST_PERCENT);
}

void heap_probes_close(struct heap_probes *probes)
{
    if (!probes)
        return;
    remove_probes(probes);
    tasks_release_slot(ingest_tasks(probes->attachment->ingest), &probes->slot);
    target_images_free(&probes->images);
    free(probes);
}
