#include "base/word_table.h"

#include <stdio.h>
#include <string.h>

bool word_table_get(const char *table, uint32_t index, struct short_text *word)
{
    for (; index > 0 && *table; index--)
        table += strcspn(table, " ") + 1;
    snprintf(word->text, sizeof word->text, "%.*s", (int)strcspn(table, " "), table);
    return *table && *table != '-';
}
