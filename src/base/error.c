#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    /* The arguments may point into the error itself. */
    struct error next = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    *error = next;
}

void error_prefix(struct error *error, const char *context)
{
    error_set(error, error->kind, "%s: %s", context, error->text);
}
