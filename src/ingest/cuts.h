/* Counts why walks end early, and warns of the commonest cause while many do. */
#ifndef STACKTOP_INGEST_CUTS_H
#define STACKTOP_INGEST_CUTS_H

#include "stream/emitter.h"
#include "unwind/walk.h"

enum cut_cause {
    CUT_NOT,
    CUT_BY_SMALL_COPY,
    CUT_BY_LARGEST_COPY,
    CUT_BY_CHAIN_LIMIT, /* beyond the largest copy, the frame pointers' chain ended too */
    CUT_AT_UNTOUCHED_PAGE,
    CUT_AT_OTHER_STACK,
    CUT_IN_CODE_WITHOUT_RULES,
    CUT_IN_GENERATED_CODE,
    CUT_IN_MISSING_FILE,
    CUT_BY_BAD_RULE,
    CUT_BY_MISSING_REGISTER,
    CUT_OUTSIDE_CODE,
    CUT_IN_FRAME_CHAIN,
    CUT_IN_BRANCH_RECORDS,
    CUT_CAUSE_COUNT,
};

/* A walk that has just ended. */
struct ended_walk {
    enum walk_end end;
    const struct unwinder *unwinder;
    const struct walk_input *input;
    uint64_t asked_bytes; /* of stack; 0 if the kernel or the CPU walked it */
    bool by_branches;
};

struct cut_count {
    uint64_t walks;
    /* The file in which most of them ended, if one has a majority, and its lead in that vote. */
    char file[64];
    uint64_t lead;
};

/* Starts as `{.emitter = ..., .is_live = ...}`. */
struct cut_tally {
    struct emitter *emitter;
    bool is_live;
    uint64_t walks;
    struct cut_count causes[CUT_CAUSE_COUNT];
    enum cut_cause warned_of;
    char warned_file[64];
};

/* Counts a walk, and raises, changes or withdraws the warning. */
void cuts_count(struct cut_tally *tally, const struct ended_walk *walk);

#endif
