/*
 * A call that ends in a tail jump lasts until its caller has control again, so it is timed by a
 * probe where it returns to. Unlike probes in the jump's target, that leaves the target's other
 * callers alone. Direct calls in the same file are armed beforehand; other sites are learnt from
 * entries, and armed a moment later.
 */
#ifndef STACKTOP_COLLECT_CALLS_RETURN_SITES_H
#define STACKTOP_COLLECT_CALLS_RETURN_SITES_H

#include "binary/code/code_pieces.h"
#include "collect/calls/call_log.h"
#include "perf/event_set.h"
#include "perf/tracefs.h"

/* A thread is at a site, so any call that it made from there in this frame is over. */
struct site_visit {
    struct call_place place; /* without a function */
    uint64_t return_address;
    uint64_t time;
    uint64_t armed_at; /* no visit since then was missed */
    bool is_return;    /* else the call was left in some other way */
};

/* Starts zeroed but for the first four, and must not move. */
struct return_sites {
    struct attachment *attachment;
    struct call_log *log;
    struct tracefs *tracefs;
    void (*visit)(struct return_sites *sites, const struct site_visit *visit);

    struct ingest_handler handler;
    VEC(struct return_site) each;
    struct map number_of; /* by module and ELF address; from 1 */
    VEC(struct site_batch) batches;
    uint64_t next_batch_at;
};

/* Arms the direct calls in a module of the functions at these ELF addresses. Keeps no reference. */
void return_sites_foresee(struct return_sites *sites, struct module *module,
                          const address_list *functions);

/* Notes an entry of a function that may make a tail jump, and asks for its site to be armed. */
void return_sites_expect(struct return_sites *sites, const struct perf_record *record,
                         uint64_t return_address);

/* Whether the site of a return address in a record's process has been armed since a time. */
bool return_sites_watch(struct return_sites *sites, const struct perf_record *record,
                        uint64_t return_address, uint64_t since);

/* Arms the new sites, and gives up those that other code keeps busy. Not from a handler. */
void return_sites_update(struct return_sites *sites);

/* Stops the visits at once. */
void return_sites_disable(struct return_sites *sites);

/* Removes and forgets every site. Not from a handler. */
void return_sites_clear(struct return_sites *sites);

#endif
