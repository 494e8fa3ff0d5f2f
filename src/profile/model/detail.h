/* The samples of a profile, with their threads and stacks, and the cells that tie those together.
 */
#ifndef STACKTOP_PROFILE_MODEL_DETAIL_H
#define STACKTOP_PROFILE_MODEL_DETAIL_H

#include "base/containers/trie.h"
#include "profile/model/code.h"
#include "profile/model/sample_log.h"

/* Owns its threads' names. A zeroed table is empty. */
struct thread_table {
    VEC(struct thread_record) threads; /* by id minus 1 */
    struct intern names;
    struct intern keys;
};

/* What samples have in common, stored once. A sample is then only a cell, a time and an amount. */
struct cell {
    stack_id stack;
    thread_id thread;
    event_id event;
    struct amount sum; /* over the whole run */
};

/* A zeroed table is empty. */
struct cell_table {
    VEC(struct cell) cells;      /* by id, which counts from 0 */
    VEC(cell_id) first_of_stack; /* plus 1; most stacks have one cell, and need no hashing */
    struct map others;           /* plus 1 */
};

/* What the memory cap may thin out. */
struct detail {
    struct location_table locations;
    struct thread_table threads;
    struct trie stacks; /* labelled with locations */
    struct cell_table cells;
    struct sample_log log;
};

/* The id of the thread with these numbers and names, added if it is new. */
thread_id threads_add(struct thread_table *table, const struct thread_record *thread);

/* A thread; for id 0, one with zero numbers and empty names. */
const struct thread_record *threads_get(const struct thread_table *table, thread_id thread);

/* The memory that the table holds. */
size_t threads_bytes(const struct thread_table *table);

/* Releases the memory and leaves the table empty. */
void threads_free(struct thread_table *table);

/* Whether there is a cell with this stack, thread and event. */
bool cells_has(const struct cell_table *table, const struct cell *key);

/* The cell with the stack, thread and event of `key`, or NULL. */
const struct cell *cells_find(const struct cell_table *table, const struct cell *key);

/* Starts to fetch the memory that cells_add() will need for these keys. */
void cells_prefetch(const struct cell_table *table, const struct cell *keys, size_t count);

/* Adds `more->sum` to the cell with that stack, thread and event, which is made if it is new. */
cell_id cells_add(struct cell_table *table, const struct cell *more);

/* Prepares a zeroed set of detail. */
void detail_init(struct detail *detail);

/* The memory that the detail holds. */
size_t detail_bytes(const struct detail *detail);

/* Releases the detail. */
void detail_free(struct detail *detail);

#endif
