#include "collect/calls/callers.h"

#include "base/clock.h"

#if defined(__x86_64__)
#include <asm/perf_regs.h>
#define REGISTER_PC PERF_REG_X86_IP
#define REGISTER_SP PERF_REG_X86_SP
#define REGISTER_FP PERF_REG_X86_BP
#elif defined(__aarch64__)
#include <asm/perf_regs.h>
#define REGISTER_PC PERF_REG_ARM64_PC
#define REGISTER_SP PERF_REG_ARM64_SP
#define REGISTER_FP PERF_REG_ARM64_X29
#define REGISTER_LINK PERF_REG_ARM64_LR
#endif

enum {
    MOST_SITES = 8192,
    SITE_STACK_BYTES =
        96 /* holds the return addresses of the nearest callers, if their frames are small */
};

enum site_knowledge {
    SITE_UNKNOWN,
    SITE_GLIMPSED, /* from a stackless sample */
    SITE_SAMPLED,
};

struct call_site {
    uint64_t site;
    uint32_t pid;
    uint32_t tid;
    enum site_knowledge knowledge;
    struct call_chain chain;
    const char *leaf;
    uint64_t unsent;
    uint64_t first_time; /* of the unsent calls */
    uint64_t last_time;
};

static size_t word_size(const struct perf_sample *sample)
{
    return sample->user_abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(uint32_t) : sizeof(uint64_t);
}

#ifdef REGISTER_PC

void callers_ask_for_site(struct perf_event_attr *attr, bool return_address)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = 1ULL << REGISTER_PC | 1ULL << REGISTER_SP;
    if (!return_address)
        return;
    attr->sample_regs_user |= 1ULL << REGISTER_FP;
#ifdef REGISTER_LINK
    attr->sample_regs_user |= 1ULL << REGISTER_LINK;
#endif
    attr->sample_type |= PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = SITE_STACK_BYTES;
}

struct call_position callers_position(const struct perf_sample *sample)
{
    struct call_position position = {0};
    if (!perf_sample_register(sample, REGISTER_PC, &position.pc) ||
        !perf_sample_register(sample, REGISTER_SP, &position.sp))
        return (struct call_position){0};
#ifdef REGISTER_LINK
    perf_sample_register(sample, REGISTER_LINK, &position.return_address);
    position.frame = position.sp;
#else
    size_t word = word_size(sample);
    struct cursor stack = sample->user_stack;
    position.return_address = cursor_word(&stack, word);
    position.frame = position.sp + word;
#endif
    return position;
}

#else

void callers_ask_for_site(struct perf_event_attr *attr, bool return_address)
{
    (void)attr;
    (void)return_address;
}

struct call_position callers_position(const struct perf_sample *sample)
{
    (void)sample;
    return (struct call_position){0};
}

#endif

void callers_ask_for_position(struct perf_event_attr *attr)
{
    callers_ask_for_site(attr, true);
    attr->sample_stack_user = MIN(attr->sample_stack_user, sizeof(uint64_t));
}

uint64_t callers_site(struct caller_table *table, const struct perf_record *record)
{
    struct call_position position = callers_position(&record->sample);
    uint64_t site = hash_pair(position.pc, position.sp);
    size_t word = word_size(&record->sample);
    struct cursor stack = record->sample.user_stack;
    stack.left = MIN(stack.left, SITE_STACK_BYTES);
    if (ingest_is_code(table->ingest, record, position.return_address))
        site = hash_pair(site, position.return_address);
    while (stack.left >= word) {
        uint64_t value = cursor_word(&stack, word);
        if (value != 0 && ingest_is_code(table->ingest, record, value))
            site = hash_pair(site, value);
    }
    return site;
}

static void send_site(struct caller_table *table, struct call_site *site)
{
    if (site->unsent == 0)
        return;
    stack_id stack = ingest_chain_stack(table->ingest, &site->chain);
    if (site->leaf) {
        struct frame frame = {.name = site->leaf, .flags = FRAME_KERNEL};
        module_id kernel = emit_module_path(table->emitter, MODULE_KERNEL, "[syscall]");
        stack = emit_stack(table->emitter, stack,
                           emit_named(table->emitter, kernel, 0, (struct frame_list){&frame, 1}));
    }
    emit_sample(table->emitter,
                (struct sample_record){.event = table->event,
                                       .thread = ingest_thread(table->ingest, site->pid, site->tid),
                                       .stack = stack,
                                       .time = site->last_time,
                                       .weight = site->unsent,
                                       .count = 1});
    site->unsent = 0;
}

static void forget_all(struct caller_table *table)
{
    VEC_EACH (site, &table->sites) {
        send_site(table, site);
        VEC_FREE(&site->chain.places);
    }
    table->sites.count = 0;
    map_clear(&table->index);
}

static struct call_site *find_site(struct caller_table *table, const struct perf_record *record,
                                   uint64_t site)
{
    uint32_t position = map_get(&table->index, site, record->tid);
    if (position)
        return &table->sites.items[position - 1];
    if (table->sites.count == MOST_SITES)
        forget_all(table);
    VEC_PUSH(&table->sites,
             (struct call_site){.site = site, .pid = record->pid, .tid = record->tid});
    map_put(&table->index, site, record->tid, (uint32_t)table->sites.count);
    return &VEC_LAST(&table->sites);
}

static void unwind(struct caller_table *table, const struct perf_record *record,
                   struct call_chain *chain)
{
    ingest_unwind(table->ingest, record, chain);
    size_t kept = 0;
    VEC_EACH (place, &chain->places)
        if (table->keeps_kernel || !place->in_kernel)
            chain->places.items[kept++] = *place;
    chain->places.count = kept;
}

void callers_take_stack(struct caller_table *table, const struct perf_record *record, uint64_t site)
{
    struct call_site *found = find_site(table, record, site);
    if (found->knowledge == SITE_SAMPLED)
        send_site(table, found);
    unwind(table, record, &found->chain);
    found->knowledge = SITE_SAMPLED;
}

void callers_take_entry(struct caller_table *table, const struct perf_record *record, uint64_t site)
{
    struct call_site *found = find_site(table, record, site);
    if (found->knowledge != SITE_UNKNOWN)
        return;
    unwind(table, record, &found->chain);
    found->chain.truncated = true;
    found->knowledge = SITE_GLIMPSED;
}

void callers_count(struct caller_table *table, const struct perf_record *record, uint64_t site,
                   const char *leaf)
{
    struct call_site *found = find_site(table, record, site);
    if (found->leaf != leaf)
        send_site(table, found);
    found->leaf = leaf;
    if (found->unsent++ == 0)
        found->first_time = record->time;
    found->last_time = record->time;
}

void callers_send(struct caller_table *table, uint64_t now)
{
    VEC_EACH (site, &table->sites)
        if (site->knowledge == SITE_SAMPLED || site->first_time + SECOND < now)
            send_site(table, site);
}

void callers_forget_thread(struct caller_table *table, uint32_t tid, bool lives)
{
    for (size_t i = table->sites.count; i-- > 0;) {
        struct call_site *site = &table->sites.items[i];
        if (site->tid != tid)
            continue;
        send_site(table, site);
        site->knowledge = SITE_UNKNOWN;
        if (lives)
            continue; /* the execve that is under way still needs its stack */
        VEC_FREE(&site->chain.places);
        map_remove(&table->index, site->site, tid);
        *site = table->sites.items[--table->sites.count];
        if (i < table->sites.count)
            map_put(&table->index, site->site, site->tid, (uint32_t)i + 1);
    }
}

void callers_finish(struct caller_table *table)
{
    forget_all(table);
    VEC_FREE(&table->sites);
    map_free(&table->index);
}
