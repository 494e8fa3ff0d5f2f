/*
 * Puts the records of a perf.data file in time order. perf copies one CPU's ring after another,
 * and marks the end of each such round; no later record is older than the round before the mark.
 */
#ifndef STACKTOP_FORMAT_PERF_DATA_ORDER_H
#define STACKTOP_FORMAT_PERF_DATA_ORDER_H

#include "ingest/ingest.h"

struct waiting_record {
    uint64_t time;
    uint64_t round;
    uint32_t offset;
    uint32_t size;
};

/* Starts with `ingest` and `swapped` set. */
struct record_order {
    struct ingest *ingest;
    bool swapped;
    VEC(struct waiting_record) waiting;
    struct buffer copies[2]; /* of this round and the one before */
    uint64_t round;
    uint64_t newest;
    uint64_t newest_before; /* at the last mark */
    uint64_t delivered;
    uint64_t refused; /* records that were malformed, or of no known event */
};

/* Takes a whole kernel record, and returns its time. One without goes to the ingest at once. */
uint64_t record_order_add(struct record_order *order, struct cursor bytes);

/* Takes the mark at the end of a round. */
void record_order_end_round(struct record_order *order);

/* Delivers every record that waits. Due before a new event, which could change how one is read. */
void record_order_flush(struct record_order *order);

/* Delivers every record that still waits, and releases the memory. */
void record_order_finish(struct record_order *order);

#endif
