/*
 * libtraceevent trusts a sample with the counts, indexes and divisors that a print format takes
 * from it. So samples from a file reach it only under formats whose every part is known to be safe.
 */
#ifndef STACKTOP_INGEST_TRACEPOINT_VETTING_H
#define STACKTOP_INGEST_TRACEPOINT_VETTING_H

#include <stdbool.h>

/* A field can lie 65535 bytes in, point as far again, and be as long. */
enum {
    TRACEPOINT_REACH_BYTES = 3 * 65536
};

struct tep_event;

/*
 * Whether any sample can be printed, if it is long enough for its fields and lies at the start of
 * TRACEPOINT_REACH_BYTES that end in a zero.
 */
bool tracepoint_takes_any_sample(const struct tep_event *format);

#endif
