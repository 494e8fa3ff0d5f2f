#include "collect/heap/ledger.h"

#include "base/containers/registry.h"
#include "base/text.h"
#include "collect/heap/library.h"
#include "stream/heap.h"

enum {
    IDLE_SITES = 16 * 1024, /* beyond these, those that hold nothing are forgotten */
    PAGE_MASK = 4095,
};

/* A thread and stack, in a form that outlives the thread and any epoch. */
struct site {
    uint64_t key;
    struct call_chain chain;
    struct thread_record thread; /* owns its strings; has its id in `epoch` */
    stack_id stack;              /* or 0 */
    uint32_t epoch;
    uint64_t untold[HEAP_EVENT_COUNT];
    bool has_news;
    size_t holdings;

    uint64_t height;  /* what it adds to the heap, for finding the peak */
    uint64_t at_peak; /* that at the peak `peak`; at a later one, it was as it is now */
    uint64_t peak;
    uint64_t told_peak;
};

struct holding {
    struct site *site;
    uint64_t address;
    uint64_t bytes;
    uint64_t objects;
    uint64_t height;
    uint32_t pid;
};

typedef VEC(struct holding) holding_list;

struct ledger {
    struct ingest *ingest;
    struct emitter *emitter;
    event_id events[HEAP_EVENT_COUNT];
    struct registry sites;
    size_t sites_after_sweep;
    VEC(struct site *) changed;
    holding_list blocks;
    struct map block_at; /* by address and pid: its place, plus 1 */
    holding_list mappings;
    uint64_t height;
    uint64_t highest;
    uint64_t peak; /* counts the times that `highest` has risen */
    uint64_t told_peak;
    uint64_t draws;
};

struct ledger *ledger_new(struct ingest *ingest, struct emitter *emitter, bool is_sampled)
{
    struct ledger *ledger = xmalloc(sizeof *ledger);
    *ledger = (struct ledger){ingest, emitter};
    for (enum heap_event event = 0; event < HEAP_EVENT_COUNT; event++) {
        const struct heap_event_kind *kind = heap_event_kind(event);
        uint32_t flags = kind->flags | EVENT_MARKS_CUTS | (is_sampled ? EVENT_IS_APPROXIMATE : 0);
        ledger->events[event] = emit_event(
            emitter, (struct event_record){.flags = flags, .name = kind->name, .unit = kind->unit});
    }
    return ledger;
}

static bool is_operator_new(const struct symbol *symbol)
{
    return text_starts_with(symbol->name, "_Znw") || text_starts_with(symbol->name, "_Zna");
}

static bool is_plumbing(struct ledger *ledger, struct code_place place)
{
    struct place_name name = ingest_name_place(ledger->ingest, place, is_operator_new);
    return text_starts_with(text_base_name(name.file), HEAP_LIBRARY_NAME) || name.function[0];
}

static struct site *new_site(struct ledger *ledger, const struct allocation *block, uint64_t key)
{
    struct site *site = xcalloc(1, sizeof *site);
    const place_list *places = &block->chain->places;
    size_t first = 0;
    while (first < places->count && is_plumbing(ledger, places->items[first]))
        first++;
    for (; first < places->count; first++)
        VEC_PUSH(&site->chain.places, places->items[first]);
    site->chain.truncated = block->chain->truncated;
    site->key = key;
    site->peak = ledger->peak;
    struct tasks *tasks = ingest_tasks(ledger->ingest);
    site->thread = tasks_describe_thread(tasks, tasks_find_fresh(tasks, block->pid, block->tid));
    site->thread.name = xstrdup(site->thread.name);
    site->thread.process = xstrdup(site->thread.process);
    site->thread.command = xstrdup(site->thread.command ? site->thread.command : "");
    registry_put(&ledger->sites, key, site);
    return site;
}

static void free_site(struct site *site)
{
    VEC_FREE(&site->chain.places);
    free((void *)site->thread.name);
    free((void *)site->thread.process);
    free((void *)site->thread.command);
    free(site);
}

static struct site *site_of(struct ledger *ledger, const struct allocation *block)
{
    uint64_t key = hash_pair((uint64_t)block->pid << 32 | block->tid, block->chain->truncated);
    VEC_EACH (place, &block->chain->places)
        key = hash_pair(key, place->address ^ (uint64_t)place->module << 40);
    struct site *site = registry_get(&ledger->sites, key);
    return site ? site : new_site(ledger, block, key);
}

static void add_news(struct ledger *ledger, struct site *site, enum heap_event event,
                     uint64_t weight)
{
    if (!site->has_news)
        VEC_PUSH(&ledger->changed, site);
    site->has_news = true;
    site->untold[event] += weight;
}

static uint64_t height_at_peak(const struct ledger *ledger, const struct site *site)
{
    return site->peak == ledger->peak ? site->at_peak : site->height;
}

/* `change` wraps around for a fall. */
static void change_height(struct ledger *ledger, struct site *site, uint64_t change)
{
    site->at_peak = height_at_peak(ledger, site);
    site->peak = ledger->peak;
    site->height += change;
    ledger->height += change;
    ledger->peak += ledger->height > ledger->highest;
    ledger->highest = MAX(ledger->highest, ledger->height);
}

static uint64_t round_fairly(struct ledger *ledger, double value)
{
    return (uint64_t)(value + (double)(hash_pair(++ledger->draws, 0) >> 11) * 0x1p-53);
}

/*
 * A lone block that stands for a busy caller's thousands is right on average, but at its highest it
 * would be a peak that never was.
 */
static struct holding enter(struct ledger *ledger, const struct allocation *block, uint64_t size)
{
    struct site *site = site_of(ledger, block);
    double bytes = (double)size * block->scale;
    struct holding holding = {site,
                              block->address,
                              (uint64_t)bytes,
                              round_fairly(ledger, block->scale),
                              (uint64_t)(site->holdings > 0 ? bytes : bytes / block->thinning),
                              block->pid};
    site->holdings++;
    add_news(ledger, site, HEAP_ALLOC_SPACE, holding.bytes);
    add_news(ledger, site, HEAP_ALLOC_OBJECTS, holding.objects);
    change_height(ledger, site, holding.height);
    return holding;
}

static void leave(struct ledger *ledger, const struct holding *holding)
{
    holding->site->holdings--;
    add_news(ledger, holding->site, HEAP_FREED_SPACE, holding->bytes);
    add_news(ledger, holding->site, HEAP_FREED_OBJECTS, holding->objects);
    change_height(ledger, holding->site, 0 - holding->height);
}

void ledger_allocate(struct ledger *ledger, const struct allocation *block)
{
    ledger_free_block(ledger, block->pid, block->address);
    struct holding holding = enter(ledger, block, block->size);
    VEC_PUSH(&ledger->blocks, holding);
    map_put(&ledger->block_at, block->address, block->pid, (uint32_t)ledger->blocks.count);
}

void ledger_free_block(struct ledger *ledger, uint32_t pid, uint64_t address)
{
    uint32_t number = map_get(&ledger->block_at, address, pid);
    if (number == 0)
        return;
    struct holding *holding = &ledger->blocks.items[number - 1];
    leave(ledger, holding);
    *holding = ledger->blocks.items[--ledger->blocks.count];
    map_put(&ledger->block_at, holding->address, holding->pid, number);
    map_remove(&ledger->block_at, address, pid);
}

static uint64_t whole_pages(uint64_t size)
{
    return (size + PAGE_MASK) & ~(uint64_t)PAGE_MASK;
}

void ledger_map(struct ledger *ledger, const struct allocation *mapping)
{
    struct holding holding = enter(ledger, mapping, whole_pages(mapping->size));
    VEC_PUSH(&ledger->mappings, holding);
}

/* Takes the part from `start` to `end` off a mapping, as a holding of its own. */
static struct holding split_off(struct holding *whole, uint64_t start, uint64_t end)
{
    whole->site->holdings++;
    whole->bytes = whole->height = whole->bytes - (end - start);
    return (struct holding){whole->site, start, end - start, 0, end - start, whole->pid};
}

bool ledger_unmap(struct ledger *ledger, uint32_t pid, uint64_t start, uint64_t size)
{
    holding_list *mappings = &ledger->mappings;
    uint64_t end = start + whole_pages(size);
    bool was_mapped = false;
    for (size_t i = mappings->count; i-- > 0;) {
        struct holding gone = mappings->items[i];
        uint64_t last = gone.address + gone.bytes;
        if (gone.pid != pid || gone.address >= end || last <= start)
            continue;
        mappings->items[i] = mappings->items[--mappings->count];
        struct holding rests[] = {split_off(&gone, gone.address, MAX(gone.address, start)),
                                  split_off(&gone, MIN(end, last), last)};
        for (struct holding *rest = rests; rest < rests + COUNT_OF(rests); rest++) {
            if (rest->bytes == 0) {
                rest->site->holdings--;
                continue;
            }
            rest->objects = gone.objects;
            gone.objects = 0;
            VEC_PUSH(mappings, *rest);
        }
        leave(ledger, &gone);
        was_mapped = true;
    }
    return was_mapped;
}

void ledger_release(struct ledger *ledger, uint32_t pid)
{
    for (size_t i = ledger->blocks.count; i-- > 0;)
        if (pid == 0 || ledger->blocks.items[i].pid == pid)
            ledger_free_block(ledger, ledger->blocks.items[i].pid, ledger->blocks.items[i].address);
    if (pid != 0)
        ledger_unmap(ledger, pid, 0, INT64_MAX);
}

static void tell_peak(struct ledger *ledger)
{
    ledger->told_peak = ledger->peak;
    VEC_EACH (entry, &ledger->sites.entries) {
        struct site *site = entry->object;
        uint64_t height = height_at_peak(ledger, site);
        if (height > site->told_peak)
            add_news(ledger, site, HEAP_PEAK_ADDED, height - site->told_peak);
        else if (height < site->told_peak)
            add_news(ledger, site, HEAP_PEAK_REMOVED, site->told_peak - height);
        site->told_peak = height;
    }
}

static void tell_news(struct ledger *ledger, struct site *site, uint64_t time)
{
    if (site->stack == 0 || site->epoch != ledger->emitter->epoch) {
        site->stack = ingest_chain_stack(ledger->ingest, &site->chain);
        site->thread.id = emit_thread(ledger->emitter, site->thread);
        site->epoch = ledger->emitter->epoch;
    }
    for (enum heap_event event = 0; event < HEAP_EVENT_COUNT; event++) {
        if (site->untold[event] > 0)
            emit_sample(ledger->emitter,
                        (struct sample_record){ledger->events[event], site->thread.id, site->stack,
                                               .time = time, .weight = site->untold[event]});
        site->untold[event] = 0;
    }
    site->has_news = false;
}

static void forget_idle_sites(struct ledger *ledger)
{
    for (size_t i = ledger->sites.entries.count; i-- > 0;) {
        struct site *site = ledger->sites.entries.items[i].object;
        if (site->holdings == 0 && site->told_peak == 0) {
            registry_remove(&ledger->sites, site->key, site);
            free_site(site);
        }
    }
    ledger->sites_after_sweep = ledger->sites.entries.count;
}

void ledger_flush(struct ledger *ledger, uint64_t time)
{
    if (ledger->told_peak != ledger->peak)
        tell_peak(ledger);
    VEC_EACH (site, &ledger->changed)
        tell_news(ledger, *site, time);
    ledger->changed.count = 0;
    if (ledger->sites.entries.count > ledger->sites_after_sweep + IDLE_SITES)
        forget_idle_sites(ledger);
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    VEC_EACH (entry, &ledger->sites.entries)
        free_site(entry->object);
    registry_free(&ledger->sites);
    VEC_FREE(&ledger->changed);
    VEC_FREE(&ledger->blocks);
    VEC_FREE(&ledger->mappings);
    map_free(&ledger->block_at);
    free(ledger);
}
