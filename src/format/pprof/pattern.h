/* The regular expressions in which a pprof profile names frames. The file is not trusted. */
#ifndef STACKTOP_FORMAT_PPROF_PATTERN_H
#define STACKTOP_FORMAT_PPROF_PATTERN_H

#include <regex.h>
#include <stdbool.h>

/*
 * Compiles a pattern in Go's syntax to match whole names; regfree() it. False if it is malformed,
 * or has what can take regcomp() exponential time: counted repeats, repeated groups, references.
 */
bool pprof_pattern_compile(regex_t *compiled, const char *pattern);

/* Whether the pattern matches a function's name, less its parameters. */
bool pprof_pattern_matches(const regex_t *compiled, const char *name);

#endif
