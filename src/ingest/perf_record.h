/* The kernel's perf records, decoded. Live rings and perf.data files hold the same bytes. */
#ifndef STACKTOP_INGEST_PERF_RECORD_H
#define STACKTOP_INGEST_PERF_RECORD_H

#include "base/cursor.h"
#include "os/proc.h"

#include <linux/perf_event.h>

/* PERF_RECORD_KSYMBOL and PERF_RECORD_CALLCHAIN_DEFERRED, which the headers of older kernels lack.
 */
enum {
    KSYMBOL_RECORD = 17,
    DEFERRED_CALLCHAIN_RECORD = 22,
};

/* The parts of an event's attributes that decide how its records are laid out. */
struct perf_layout {
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_sample_type;
    uint64_t user_registers; /* the mask */
    bool sample_id_all;
};

/* Cursors point into the record, and are empty where the event does not ask for the field. */
struct perf_sample {
    uint64_t ip;
    uint64_t address;
    uint64_t period;
    struct cursor counters;  /* PERF_SAMPLE_READ, laid out by the read format */
    struct cursor callchain; /* 64-bit addresses and PERF_CONTEXT_ marks, leaf first */
    struct cursor raw;       /* a tracepoint's fields */
    struct cursor branches;  /* struct perf_branch_entry, newest first */
    bool branches_are_calls; /* they are an LBR call stack */
    uint64_t user_abi;       /* PERF_SAMPLE_REGS_ABI_NONE if there is no user context */
    uint64_t user_mask;
    struct cursor user_registers; /* one word for each bit of `user_mask` */
    struct cursor user_stack;     /* the bytes that the kernel could copy, from sp upwards */
    uint64_t user_stack_asked;    /* how many it had room for */
};

struct perf_record {
    uint32_t type; /* PERF_RECORD_ */
    uint16_t misc;
    /* Whom the record is about; for the types that name nobody, who was running. 0 if unknown. */
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu_plus_one;
    uint64_t time;
    uint64_t id;     /* an inherited event reports the id of the one that was opened */
    uint64_t own_id; /* PERF_SAMPLE_STREAM_ID: differs from `id` for an inherited event */
    union {
        struct perf_sample sample;
        struct memory_mapping mapping; /* MMAP, MMAP2; KSYMBOL, with the symbol as the path */
        const char *name;              /* COMM */
        uint64_t lost;                 /* LOST, LOST_SAMPLES */
        struct {
            uint32_t pid;
            uint32_t tid;
        } other; /* FORK, EXIT: the parent. SWITCH_CPU_WIDE: the next or previous thread */
        struct {
            uint64_t cookie;
            struct cursor addresses; /* leaf first */
        } deferred; /* the user frames of the samples whose callchain ends in this cookie */
    };
};

/* The layout that these attributes give. */
struct perf_layout perf_layout_of(const struct perf_event_attr *attr);

/* The event id in a whole record, header included, or 0 if this layout has none. */
uint64_t perf_record_id(const struct perf_layout *layout, struct cursor bytes);

/* The time in a whole record, or 0. It reads nothing else. */
uint64_t perf_record_time(const struct perf_layout *layout, struct cursor bytes);

/* Decodes a whole record, which `record` then points into. False if it is malformed. */
bool perf_record_decode(const struct perf_layout *layout, struct cursor bytes,
                        struct perf_record *record);

/* Whether a record says that its thread has called exec. */
static inline bool perf_record_is_exec(const struct perf_record *record)
{
    return record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
}

/* A sampled user register, by its PERF_REG_ number. False if the sample does not have it. */
bool perf_sample_register(const struct perf_sample *sample, unsigned number, uint64_t *value);

#endif
