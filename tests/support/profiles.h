/*
 * Profiles made from a few lines of text, for tests. A line is a folded stack and its weight, then
 * any of these words:
 *
 *     main;work 5
 *     app!main@main.c:7;libc.so!write;ksys_write_[k] 2000 thread=worker pid=7 tid=8 at=1500
 *     main;read;[wait: pipe] 900 event=off-cpu at=1000 count=0
 *
 * A frame is [MODULE!]NAME[@FILE:LINE], and may end in _[k], _[i] or _[j]. `at` is nanoseconds
 * since the start of the run. The event is cpu-clock unless another is named: off-cpu measures
 * waits, and any other a count. A line without `count` is one sample.
 */
#ifndef STACKTOP_TESTS_SUPPORT_PROFILES_H
#define STACKTOP_TESTS_SUPPORT_PROFILES_H

#include "profile/query/analysis.h"

/* The source's clock at the start of every run that has times. */
#define TEST_PROFILE_ORIGIN ((uint64_t)1000000000000)

/* A new profile, without a memory cap, that holds these lines. */
struct profile *test_profile(const char *lines);

/* Sends these lines to a sink, as one whole stream. */
void test_profile_send(const char *lines, struct sink *sink);

/* The first row with this name. Fails the test if there is none. */
const struct table_row *test_table_row(struct table table, const char *name);

/* The stacks of a tree as sorted lines of "main;work 5\n", for the caller to free. */
char *test_tree_text(const struct profile *profile, struct tree tree);

#endif
