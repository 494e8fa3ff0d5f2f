/* A failure on its way to the user, worded "cause; cure". */
#ifndef STACKTOP_BASE_ERROR_H
#define STACKTOP_BASE_ERROR_H

#include "base/attributes.h"

#include <stdbool.h>

enum error_kind {
    ERROR_FAILURE,   /* exit status 1 */
    ERROR_USAGE,     /* exit status 2 */
    ERROR_NOT_FOUND, /* the command to launch does not exist: exit status 127 */
    ERROR_UNWANTED,  /* whoever read our only output has quit: exit status 1, with no message */
};

/* Starts zeroed. The text may quote names from input, so print it with text_write_safe(). */
struct error {
    enum error_kind kind;
    char text[1024];
};

/* Describes a failure. */
PRINTF_LIKE(3, 4)
void error_set(struct error *error, enum error_kind kind, const char *format, ...);

/* Puts "CONTEXT: " before the text, typically a file name. */
void error_prefix(struct error *error, const char *context);

/* Returns false. Lets the macros below stand as statements without a warning. */
static inline bool error_raised(void)
{
    return false;
}

/* Describe a failure and yield false: `return FAIL(error, "cause; cure");`. */
#define FAIL(error, ...) (error_set(error, ERROR_FAILURE, __VA_ARGS__), error_raised())
#define FAIL_USAGE(error, ...) (error_set(error, ERROR_USAGE, __VA_ARGS__), error_raised())

#endif
