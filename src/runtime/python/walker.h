/*
 * The one walker of Python's threads and frames, compiled both into a BPF program and into
 * stacktop. So it goes in steps, whose number the caller bounds, and masks every index. Whoever
 * includes it defines the three functions that it declares.
 */
#ifndef STACKTOP_RUNTIME_PYTHON_WALKER_H
#define STACKTOP_RUNTIME_PYTHON_WALKER_H

#include "runtime/python/chain.h"

#include <stdbool.h>

#define WALKER_STEP static inline __attribute__((always_inline))

enum {
    WALKER_WORDS = 32,
    CODE_HEAD_BYTES = 144, /* hold every field of a fingerprint */
    STRING_HASH = 24,
    POINTER_TAGS = 3, /* since 3.14, the low bits of a frame's references */
};

struct python_walker {
    struct python_probe probe;
    __u64 next_interpreter;
    __u64 thread; /* a PyThreadState */
    __u64 frame;
    __u64 cframe;
    __u64 words[WALKER_WORDS];
    struct python_chain chain;
};

/* Copies the target's memory. */
static bool walker_read(struct python_walker *walker, __u64 address, void *out, __u32 size);

/* Whether `walker->thread` is the state of the thread that is wanted. */
static bool walker_is_at_thread(struct python_walker *walker);

/* What walker_take_fingerprint() gives. */
static __u64 walker_fingerprint(struct python_walker *walker, __u64 code);

/* 0 if it cannot be read. */
WALKER_STEP __u64 walker_word(struct python_walker *walker, __u64 address)
{
    __u64 word = 0;
    return walker_read(walker, address, &word, sizeof word) ? word : 0;
}

/* The field at an offset in what was last read into `words`, with any that follow it on top. */
WALKER_STEP __u64 walker_field(const struct python_walker *walker, __u16 offset)
{
    return walker->words[offset / 8 % WALKER_WORDS] >> offset % 8 * 8;
}

WALKER_STEP __u64 walker_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* The allocator may hand out all the same addresses again, but hardly for the same name. */
WALKER_STEP __u64 walker_take_fingerprint(struct python_walker *walker, __u64 code)
{
    const struct python_probe *probe = &walker->probe;
    if (!walker_read(walker, code, walker->words, CODE_HEAD_BYTES))
        return 0;
    __u64 plain_name = walker_field(walker, (__u16)(probe->code_file + 8));
    __u64 hash = walker_mix(walker->words[1], walker_word(walker, plain_name + STRING_HASH));
    hash = walker_mix(hash, walker_field(walker, probe->code_name));
    hash = walker_mix(hash, walker_field(walker, probe->code_file));
    hash = walker_mix(hash, walker_field(walker, probe->code_lines));
    hash = walker_mix(hash, (__u32)walker_field(walker, probe->code_first_line));
    hash = walker_mix(hash, (__u32)walker_field(walker, probe->code_serial));
    return walker->words[1] / 8 << PYTHON_TYPE_SHIFT | hash >> (64 - PYTHON_TYPE_SHIFT) | 1;
}

/* Goes to the innermost frame of `walker->thread`, if that is the wanted one and has any. */
WALKER_STEP bool walker_enter_thread(struct python_walker *walker)
{
    const struct python_probe *probe = &walker->probe;
    if (!walker->thread || !walker_is_at_thread(walker))
        return false;
    walker->frame = walker->cframe = walker_word(walker, walker->thread + probe->thread_frame);
    if (probe->cframe_previous)
        walker->frame = walker_word(walker, walker->cframe + probe->cframe_frame);
    return walker->frame != 0;
}

/* Starts with the thread's state of last time, or 0. True if there is no need to search. */
WALKER_STEP bool walker_start(struct python_walker *walker, __u64 last_thread)
{
    walker->chain.interpreters = walker->probe.interpreters;
    walker->chain.count = 0;
    walker->chain.end = PYTHON_CHAIN_WHOLE;
    walker->frame = 0;
    walker->thread = last_thread;
    if (walker_enter_thread(walker))
        return true;
    walker->thread = 0;
    walker->next_interpreter = walker_word(walker, walker->probe.interpreters);
    return false;
}

/* Tries the next state. False once the thread is found, or there are no more. */
WALKER_STEP bool walker_search(struct python_walker *walker)
{
    const struct python_probe *probe = &walker->probe;
    __u64 interpreter = walker->next_interpreter;
    if (walker->thread) {
        walker->thread = walker_word(walker, walker->thread + probe->thread_next);
    } else if (interpreter) {
        walker->thread = walker_word(walker, interpreter + probe->interpreter_threads);
        walker->next_interpreter = walker_word(walker, interpreter + probe->interpreter_next);
    } else {
        return false;
    }
    return !walker_enter_thread(walker);
}

WALKER_STEP void walker_add(struct python_walker *walker, __u64 code, __u64 position)
{
    __u64 fingerprint = code ? walker_fingerprint(walker, code) : 0;
    __u64 count = walker->chain.count;
    if (count > PYTHON_MOST_LINKS)
        return;
    walker->chain.links[count] = (struct python_link){code, position, fingerprint};
    walker->chain.count = (__u32)count + 1;
}

/* Adds the next frame to the chain. False at its end, which PYTHON_MOST_LINKS + 1 steps reach. */
WALKER_STEP bool walker_step(struct python_walker *walker)
{
    const struct python_probe *probe = &walker->probe;
    __u64 frame = walker->frame;
    if (!frame)
        return false;
    walker->chain.end =
        walker->chain.count < PYTHON_MOST_LINKS ? PYTHON_CHAIN_BROKEN : PYTHON_CHAIN_CUT;
    if (walker->chain.end == PYTHON_CHAIN_CUT || frame % 8 != 0 ||
        !walker_read(walker, frame, walker->words, probe->frame_size % sizeof walker->words))
        return false;
    __u64 code = walker_field(walker, probe->frame_code) & ~(__u64)POINTER_TAGS;
    __u64 position = walker_field(walker, probe->frame_position);
    bool is_entry = probe->style != PYTHON_CALL_PER_FRAME &&
                    (__u8)walker_field(walker, probe->frame_mark) == probe->entry_mark;
    walker->frame = walker_field(walker, probe->frame_previous);
    if (is_entry && probe->style == PYTHON_ENTRY_FRAME) {
        if (walker->frame || !probe->has_base_frame)
            walker_add(walker, 0, frame);
    } else if (!code) {
        return false;
    } else {
        walker_add(walker, code, position);
        if (is_entry) {
            walker_add(walker, 0, walker->cframe);
            walker->cframe = walker_word(walker, walker->cframe + probe->cframe_previous);
        }
    }
    walker->chain.end = PYTHON_CHAIN_WHOLE;
    return true;
}

/* What to start with next time. A state that leads nowhere may have been freed. */
WALKER_STEP __u64 walker_found_thread(const struct python_walker *walker)
{
    return walker->chain.count > 0 && walker->chain.end != PYTHON_CHAIN_BROKEN ? walker->thread : 0;
}

#endif
