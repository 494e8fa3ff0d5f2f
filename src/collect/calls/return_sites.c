#include "collect/calls/return_sites.h"

#include "binary/code/direct_calls.h"
#include "binary/elf/go_table.h"
#include "collect/calls/callers.h"
#include "collect/calls/uprobe.h"

#include <sys/stat.h>

enum {
    MOST_SITES = 1024,
    MOST_FORESEEN_SITES = 256, /* of one module */
    MOST_BATCHES = 32,
    PROBES_PER_SITE = 2,
    /* Hits that no probed call explains. At this rate they take under 1% of a CPU. */
    STRAYS_PER_SECOND = 1000,
    STRAYS_AT_ONCE = 500,
};

/* The kernel is slow to remove each batch, so the pause after the nth is n squared times this. */
#define BATCH_PAUSE (25 * MILLISECOND)

enum site_state {
    SITE_WANTED,
    SITE_ARMED,
    SITE_CROWDED, /* and still armed */
    SITE_GIVEN_UP,
};

struct return_site {
    struct module *module; /* with a reference; NULL for a foreseen site until it is used */
    dev_t device;
    ino_t inode;
    uint64_t address; /* ELF: the return address */
    struct call_points call;
    enum site_state state;
    uint64_t tracepoint; /* of its batch */
    uint64_t armed_at;
    uint64_t expected_hits;
    struct rate_limit strays;
};

/* The sites that were armed together share their events. */
struct site_batch {
    uint64_t tracepoint;
    struct event_set *set;
};

/* The module that has a return address, which becomes an ELF address. NULL in generated code. */
static struct module *locate(struct return_sites *sites, const struct perf_record *record,
                             uint64_t *address)
{
    struct tasks *tasks = ingest_tasks(sites->log->ingest);
    struct code_map *code = &tasks_find(tasks, record->pid, record->tid)->process->space.code;
    const struct code_region *region = code->find(code, *address);
    struct module *module = region ? mapping_of(region)->module : NULL;
    if (!module || module->record.kind != MODULE_FILE || !modules_file(&tasks->modules, module) ||
        module->is_from_memory)
        return NULL;
    *address -= region->bias;
    return module;
}

static struct return_site *find_site(const struct return_sites *sites, const struct module *module,
                                     uint64_t address)
{
    uint32_t number = map_get(&sites->number_of, address, (uint32_t)(uintptr_t)module);
    struct return_site *site = number ? &sites->each.items[number - 1] : NULL;
    return site && module && site->module == module ? site : NULL;
}

/* The site at an address of a file, whichever module stands for that. It is added if need be. */
static struct return_site *obtain_site(struct return_sites *sites, const struct module *module,
                                       uint64_t address)
{
    struct stat file;
    if (fstat(module->file->elf->descriptor, &file) != 0)
        return NULL;
    VEC_EACH (site, &sites->each)
        if (site->address == address && site->inode == file.st_ino && site->device == file.st_dev)
            return site;
    if (sites->each.count == MOST_SITES)
        return NULL;
    VEC_PUSH(&sites->each, (struct return_site){NULL, file.st_dev, file.st_ino, address,
                                                .strays = {STRAYS_PER_SECOND, STRAYS_AT_ONCE}});
    return &VEC_LAST(&sites->each);
}

void return_sites_expect(struct return_sites *sites, const struct perf_record *record,
                         uint64_t return_address)
{
    struct module *module = locate(sites, record, &return_address);
    struct return_site *site = find_site(sites, module, return_address);
    if (!site && module && (site = obtain_site(sites, module, return_address)))
        map_put(&sites->number_of, return_address, (uint32_t)(uintptr_t)module,
                (uint32_t)(site - sites->each.items) + 1);
    if (site && !site->module) {
        site->module = module;
        module->users++;
    }
    if (site && site->state == SITE_ARMED && record->time > site->armed_at)
        site->expected_hits += PROBES_PER_SITE;
}

bool return_sites_watch(struct return_sites *sites, const struct perf_record *record,
                        uint64_t return_address, uint64_t since)
{
    const struct module *module = locate(sites, record, &return_address);
    const struct return_site *site = find_site(sites, module, return_address);
    return site && site->state == SITE_ARMED && since > site->armed_at;
}

static void take_hit(struct ingest_handler *handler, const struct perf_record *record)
{
    struct return_sites *sites = CONTAINER_OF(handler, struct return_sites, handler);
    struct cursor values = uprobe_values(record);
    uint64_t number = cursor_u64(&values);
    uint64_t link = cursor_u64(&values);
    if (values.failed || number / PROBES_PER_SITE >= sites->each.count)
        return;
    struct return_site *site = &sites->each.items[number / PROBES_PER_SITE];
    bool is_after = number % PROBES_PER_SITE;
    if (site->expected_hits > 0)
        site->expected_hits--;
    else if (!rate_limit_take(&site->strays, record->time) && site->state == SITE_ARMED)
        site->state = SITE_CROWDED;

    struct call_position position = callers_position(&record->sample);
    uint64_t bias = position.pc - (is_after ? site->call.after : site->call.address);
    struct site_visit visit = {uprobe_place(record, values, position.sp), site->address + bias,
                               record->time, site->armed_at};
    /* A handler of exceptions may jump here too, but its own calls have changed the link. */
    visit.is_return = is_after && (uint32_t)link == (uint32_t)visit.return_address;
    call_log_note_probe(sites->log, record, position.sp, visit.return_address);
    sites->visit(sites, &visit);
}

/* The call is probed too, or the return of the next one could end a call that never returned. */
static void define_site(struct return_sites *sites, size_t index, struct module *module,
                        uint64_t *tracepoint)
{
    struct return_site *site = &sites->each.items[index];
    const struct elf_file *file = module->file->elf;
    bool is_defined = function_call_find(module_exits(module), site->address, &site->call);
    for (size_t i = 0; is_defined && i < PROBES_PER_SITE; i++) {
        char *values = xasprintf("site=\\%zu:u64 link=%s:u64", index * PROBES_PER_SITE + i,
                                 file->machine == EM_AARCH64 ? "%x30" : "-8(%sp)");
        is_defined = uprobe_define(sites->tracefs, file, i ? site->call.after : site->call.address,
                                   values, tracepoint, &(struct error){0});
        free(values);
    }
    site->state = SITE_GIVEN_UP; /* until its batch is open */
    site->tracepoint = is_defined ? *tracepoint : 0;
}

static struct event_set *open_batch(struct return_sites *sites, uint64_t tracepoint)
{
    sites->handler = (struct ingest_handler){take_hit};
    struct set_member member = {.attr = {.size = sizeof member.attr,
                                         .type = PERF_TYPE_TRACEPOINT,
                                         .config = tracepoint,
                                         .sample_period = 1,
                                         .sample_type = PERF_SAMPLE_RAW},
                                .name = "call sites",
                                .is_uprobe = true,
                                .handler = &sites->handler};
    callers_ask_for_position(&member.attr);
    struct event_set *set = event_set_open(sites->attachment, &member, 1, &(struct error){0});
    if (set)
        event_set_enable(set);
    else
        tracefs_undefine(sites->tracefs, tracepoint);
    return set;
}

static void arm_batch(struct return_sites *sites, uint64_t tracepoint)
{
    struct site_batch batch = {tracepoint};
    batch.set = batch.tracepoint ? open_batch(sites, batch.tracepoint) : NULL;
    uint64_t now = clock_now();
    VEC_EACH (site, &sites->each) {
        if (site->tracepoint != batch.tracepoint || !batch.tracepoint)
            continue;
        site->state = batch.set ? SITE_ARMED : SITE_GIVEN_UP;
        site->tracepoint = batch.set ? batch.tracepoint : 0;
        site->armed_at = now;
    }
    if (!batch.set)
        return;
    VEC_PUSH(&sites->batches, batch);
    sites->next_batch_at = now + sites->batches.count * sites->batches.count * BATCH_PAUSE;
}

/* Probes in Go bring more values, so they cannot share a tracepoint with others. */
static void arm_wanted(struct return_sites *sites, bool in_go)
{
    uint64_t tracepoint = 0;
    for (size_t i = 0; i < sites->each.count; i++) {
        struct module *module = sites->each.items[i].module;
        if (sites->each.items[i].state == SITE_WANTED && module &&
            go_built(module->file->elf) == in_go)
            define_site(sites, i, module, &tracepoint);
    }
    arm_batch(sites, tracepoint);
}

void return_sites_foresee(struct return_sites *sites, struct module *module,
                          const address_list *functions)
{
    address_list found = {0};
    direct_calls_find(module->file->elf, functions, MOST_FORESEEN_SITES, &found);
    uint64_t tracepoint = 0;
    VEC_EACH (address, &found) {
        /* Where other paths join, a probe could be busy although the call is never made. */
        struct call_points call;
        if (!function_call_find(module_exits(module), *address, &call) || call.is_shared)
            continue;
        struct return_site *site = obtain_site(sites, module, *address);
        if (site && site->state == SITE_WANTED)
            define_site(sites, (size_t)(site - sites->each.items), module, &tracepoint);
    }
    VEC_FREE(&found);
    arm_batch(sites, tracepoint);
}

/* Its sites that were not crowded are wanted again. */
static void close_batch(struct return_sites *sites, size_t index)
{
    struct site_batch batch = sites->batches.items[index];
    sites->batches.items[index] = sites->batches.items[--sites->batches.count];
    event_set_close(batch.set);
    tracefs_undefine(sites->tracefs, batch.tracepoint);
    VEC_EACH (site, &sites->each) {
        if (site->tracepoint != batch.tracepoint)
            continue;
        site->state = site->state == SITE_ARMED ? SITE_WANTED : SITE_GIVEN_UP;
        site->tracepoint = site->expected_hits = 0;
    }
}

static bool is_crowded(const struct return_sites *sites, const struct site_batch *batch)
{
    VEC_EACH (site, &sites->each)
        if (site->state == SITE_CROWDED && site->tracepoint == batch->tracepoint)
            return true;
    return false;
}

void return_sites_update(struct return_sites *sites)
{
    for (size_t i = sites->batches.count; i-- > 0;)
        if (is_crowded(sites, &sites->batches.items[i]))
            close_batch(sites, i);
    if (sites->batches.count >= MOST_BATCHES || clock_now() < sites->next_batch_at)
        return;
    arm_wanted(sites, false);
    arm_wanted(sites, true);
}

void return_sites_disable(struct return_sites *sites)
{
    VEC_EACH (batch, &sites->batches)
        event_set_disable(batch->set);
}

void return_sites_clear(struct return_sites *sites)
{
    while (sites->batches.count > 0)
        close_batch(sites, sites->batches.count - 1);
    VEC_EACH (site, &sites->each)
        modules_release(&ingest_tasks(sites->log->ingest)->modules, site->module);
    VEC_FREE(&sites->each);
    VEC_FREE(&sites->batches);
    map_free(&sites->number_of);
    sites->next_batch_at = 0;
}
