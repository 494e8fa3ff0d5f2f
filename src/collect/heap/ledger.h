/*
 * The blocks that are known to be allocated, summed by thread and stack into the heap's events.
 * It holds nothing for a block that has been freed.
 */
#ifndef STACKTOP_COLLECT_HEAP_LEDGER_H
#define STACKTOP_COLLECT_HEAP_LEDGER_H

#include "ingest/ingest.h"

struct ledger;

struct allocation {
    uint32_t pid;
    uint32_t tid;
    uint64_t address;
    uint64_t size;
    double scale;    /* the blocks that it stands for */
    double thinning; /* the part of that factor which is due to its caller being busy */
    const struct call_chain *chain;
};

/* Defines the events. Everything is borrowed. */
struct ledger *ledger_new(struct ingest *ingest, struct emitter *emitter, bool is_sampled);

/* Enters a block, in place of any at its address. */
void ledger_allocate(struct ledger *ledger, const struct allocation *block);

/* Strikes out a block, if it is known. */
void ledger_free_block(struct ledger *ledger, uint32_t pid, uint64_t address);

/* Enters a mapping, which can be given back in parts. */
void ledger_map(struct ledger *ledger, const struct allocation *mapping);

/* Strikes out what is mapped in a range. False if nothing was. */
bool ledger_unmap(struct ledger *ledger, uint32_t pid, uint64_t start, uint64_t size);

/* Strikes out all that a process holds or, with 0, every process. */
void ledger_release(struct ledger *ledger, uint32_t pid);

/* Emits what has changed since the last call, under this time. */
void ledger_flush(struct ledger *ledger, uint64_t time);

/* Releases the memory. Accepts NULL. */
void ledger_free(struct ledger *ledger);

#endif
