#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A text is too long only if it quotes a long name, and the cure at its end must survive that. */
static void keep_both_ends(struct error *error, const char *whole)
{
    static const char gap[] = "...";
    size_t half = sizeof error->text / 2;
    snprintf(error->text + half - sizeof gap, half + sizeof gap, "%s%s", gap,
             whole + strlen(whole) - half);
}

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    /* The arguments may point into the error itself. */
    struct error next = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    char *whole;
    va_start(arguments, format);
    if (length >= (int)sizeof next.text && vasprintf(&whole, format, arguments) >= 0) {
        keep_both_ends(&next, whole);
        free(whole);
    }
    va_end(arguments);
    *error = next;
}

void error_prefix(struct error *error, const char *context)
{
    error_set(error, error->kind, "%s: %s", context, error->text);
}
