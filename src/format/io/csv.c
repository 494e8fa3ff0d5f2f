#include "format/io/csv.h"

#include "base/text.h"

#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
void csv_add_field(struct buffer *out, const char *text, bool holds_separator)
{
    struct buffer buffer = {0};
    text_add_safe(&buffer, text);
    const char *safe = buffer_text(&buffer);
    char first = safe[strspn(safe, " ")];
    bool is_formula = first != '\0' && strchr("=+-@", first);
    bool quoted = holds_separator || is_formula || strchr(safe, '"');
    buffer_add_text(out, is_formula ? "\"'" : quoted ? "\"" : "");
    for (; *safe; safe++) {
        if (*safe == '"')
            buffer_add_char(out, '"');
        buffer_add_char(out, *safe);
    }
    buffer_add_text(out, quoted ? "\"" : "");
    buffer_free(&buffer);
}
