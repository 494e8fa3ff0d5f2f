/*
 * The lines that `perf script` prints. Any field may be left out, and names may hold anything, so
 * a header is taken apart from its surest field outwards rather than from the left:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: ARGUMENTS ADDRESS SYMBOL+OFFSET (MODULE)
 */
#ifndef STACKTOP_FORMAT_PERF_SCRIPT_LINE_H
#define STACKTOP_FORMAT_PERF_SCRIPT_LINE_H

#include "format/perf_script/frame.h"

/* How much marks a line as a header, from least to most. */
enum script_anchor {
    ANCHOR_NONE,
    ANCHOR_WORD,  /* a word that ends in a colon, which may be an event */
    ANCHOR_EVENT, /* such a word after a number */
    ANCHOR_TIME,
};

struct script_header {
    enum script_anchor anchor;
    struct span origin; /* the fields before the time, for script_parse_origin() */
    uint64_t time;      /* 0 if not printed */
    bool has_period;
    uint64_t period;
    struct span event; /* empty if not printed */
    struct span tail;  /* what follows, with the blanks before it */
};

struct script_origin {
    struct span name;
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu_plus_one;
};

/* Takes any line apart as a header. `anchor` tells how believable that is. */
struct script_header script_parse_header(struct span line);

/* The thread and CPU that a header names. */
struct script_origin script_parse_origin(struct span origin);

/* Whether an event's name is that of a tracepoint, whose arguments follow it. */
bool script_is_tracepoint(struct span event);

/* Whether a header holds the one frame of its sample. */
bool script_has_frame(struct script_header header);

/* Whether a line is a comment, as those of --header are. */
bool script_is_comment(struct span line);

/* Whether a line holds further fields of a sample, such as registers, that we have no use for. */
bool script_is_extra(struct span line);

#endif
