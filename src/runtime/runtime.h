/*
 * What a language runtime supplies so that its functions show in stacks, and what it is given.
 * Each runtime is one folder here and one row of the table. All of it runs on the ingest's thread,
 * for live processes only, and must take whatever it reads from a target for garbage.
 */
#ifndef STACKTOP_RUNTIME_RUNTIME_H
#define STACKTOP_RUNTIME_RUNTIME_H

#include "base/clock.h"
#include "process/tasks.h"
#include "runtime/script_names.h"
#include "unwind/walk.h"

/* A process's memory as it is now. Tests and fuzzers supply their own. */
struct target_memory {
    /* Copies up to the first unmapped page. Returns how many bytes. */
    size_t (*read)(struct target_memory *memory, uint64_t address, void *out, size_t size);
};

/* Copies exactly `size` bytes, or fails. */
static inline bool target_read(struct target_memory *memory, uint64_t address, void *out,
                               size_t size)
{
    return memory->read(memory, address, out, size) == size;
}

/* The 64-bit word at an address, or 0 if it cannot be read. */
static inline uint64_t target_word(struct target_memory *memory, uint64_t address)
{
    uint64_t word;
    return target_read(memory, address, &word, sizeof word) ? word : 0;
}

/*
 * Until when code that was at an address from `first_seen` to `last_seen` is taken to be there
 * still. Nearly all code lasts as long as its process, and the rest dies young, so the longer that
 * it has lasted, the less often it is checked.
 */
static inline uint64_t runtime_trusts_until(uint64_t first_seen, uint64_t last_seen)
{
    enum {
        PART_OF_AGE = 16
    };
    return last_seen + MIN((last_seen - MIN(first_seen, last_seen)) / PART_OF_AGE, SECOND);
}

/* The process that a runtime was found in. It outlives the runtime's state, and does not move. */
struct runtime_host {
    struct process *process;
    struct module *module; /* the file that defines the runtime's symbol */
    uint64_t bias;         /* added to an address in that file, it gives the process's */
    struct target_memory *memory;
    struct script_names *names;
    struct emitter *emitter;            /* for notices */
    const struct symbol_table *symbols; /* the module's, as far as the runtime needs them */
};

/* The run-time address of one of the host's symbols, or 0. It searches them all. */
uint64_t runtime_symbol(const struct runtime_host *host, const char *name);

/* One stack of one thread. */
struct runtime_sample {
    struct thread *thread;
    uint64_t time;
    bool is_asleep; /* it is in a system call at this moment, and only its pc and sp are known */
    struct walk_input *input; /* the leaf's registers, and the copy of the stack; may be empty */
    struct cursor capture;    /* what a collector read of its frames at that moment, if one did */

    /* From `survey` on. */
    const struct walked_frame *frames; /* leaf first; at least one */
    size_t frame_count;
    bool is_truncated; /* a runtime may change it */
    place_list *places;
};

/* Adds a script frame, as the caller of those added before it. */
static inline void runtime_add(struct runtime_sample *sample, struct code_place place)
{
    VEC_PUSH(sample->places, place);
}

/* What becomes of a walked frame. If it stays, it is the caller of the script frames that it gave.
 */
enum frame_fate {
    FATE_SHOWN,
    FATE_HIDDEN,   /* the runtime's own: shown on request, or if the stack has no script frames */
    FATE_REPLACED, /* generated code, for which the script frames stand */
};

/* `step`, `survey`, `hint` and `conclude` may be NULL. */
struct runtime {
    const char *symbol;          /* a file that defines this holds the runtime */
    symbol_filter *needs_symbol; /* of that file; NULL for all */

    /*
     * The state for a process that has mapped such a file, or NULL to leave the process alone.
     * The runtime may not have started up yet. A forked child, and a new program, are asked anew.
     */
    void *(*detect)(const struct runtime_host *host);
    /* Steps a frame that has no unwind rule, as `struct frame_stepper` does. */
    enum walk_end (*step)(void *state, struct runtime_sample *sample, struct frame_step *step);
    /* Sees the whole walk, before any frame is expanded. */
    void (*survey)(void *state, struct runtime_sample *sample);
    /* Adds the script frames that run in one walked frame, innermost first. Leaf to root. */
    enum frame_fate (*expand)(void *state, struct runtime_sample *sample, size_t index);
    /* What a wait in that frame would be for. */
    enum lock_hint (*hint)(void *state, const struct runtime_sample *sample, size_t index);
    /* Adds script frames that lie beyond the last walked frame. */
    void (*conclude)(void *state, struct runtime_sample *sample);
    /* The process has ended or called exec. */
    void (*release)(void *state);
};

/* The table, which ends with NULL. A process has at most one runtime. */
extern const struct runtime *const runtime_table[];

#endif
