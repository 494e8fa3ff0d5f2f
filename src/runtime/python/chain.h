/* A thread's Python frames at one moment. BPF programs include this too. */
#ifndef STACKTOP_RUNTIME_PYTHON_CHAIN_H
#define STACKTOP_RUNTIME_PYTHON_CHAIN_H

#include <linux/types.h>

enum {
    PYTHON_MOST_LINKS = 1200,   /* above Python's own limit on recursion */
    PYTHON_MOST_THREADS = 4096, /* that are searched */
    PYTHON_TYPE_SHIFT = 48,     /* from this bit on, a fingerprint is its object's type over 8 */
};

/* How frames are tied to the calls of the evaluator, the C function that runs them. */
enum python_style {
    PYTHON_CALL_PER_FRAME, /* 3.9 and 3.10 */
    PYTHON_ENTRY_FLAG,     /* 3.11: a call's first frame is flagged, and its _PyCFrame is listed */
    PYTHON_ENTRY_FRAME,    /* later: each call links in a frame that lies on the C stack */
};

/* All that it takes to find a process's frames. The 16-bit fields are offsets in structures. */
struct python_probe {
    __u64 interpreters; /* the address of the head of their list */
    __u16 interpreter_next;
    __u16 interpreter_threads;
    __u16 thread_next;
    __u16 thread_handle; /* its pthread_t */
    __u16 thread_tid;    /* 0 if there is none */
    __u16 thread_frame;
    __u16 cframe_frame;
    __u16 cframe_previous; /* 0 if threads point straight at frames */
    __u16 frame_size;
    __u16 frame_code;
    __u16 frame_position;
    __u16 frame_previous;
    __u16 frame_mark; /* of the byte that is `entry_mark` where a call of the evaluator begins */
    __u16 code_file;
    __u16 code_name; /* the qualified one, if there is one */
    __u16 code_lines;
    __u16 code_first_line;
    __u16 code_serial; /* co_version, or some other constant 32 bits */
    __u8 style;
    __u8 entry_mark;
    __u8 has_base_frame; /* every chain ends in a frame that stands for nothing */
};

/* A frame or, without code, the end of those that one call of the evaluator runs. */
struct python_link {
    __u64 code;
    __u64 position;    /* of the instruction; or an address in that call's part of the C stack */
    __u64 fingerprint; /* tells the code object from others that had or will have its address */
};

enum python_chain_end {
    PYTHON_CHAIN_WHOLE,
    PYTHON_CHAIN_CUT,
    PYTHON_CHAIN_BROKEN,
};

/* It is passed on without its unused links. */
struct python_chain {
    __u64 interpreters; /* of the probe that it was read by */
    __u32 count;
    __u32 end;
    struct python_link links[PYTHON_MOST_LINKS + 1]; /* innermost first */
};

#define PYTHON_CHAIN_BYTES(count)                                                                  \
    (__builtin_offsetof(struct python_chain, links) + (count) * sizeof(struct python_link))

#endif
