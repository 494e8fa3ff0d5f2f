/* Long tables of short names, as one string: each word ends in a space, and "-" is a gap. */
#ifndef STACKTOP_BASE_WORD_TABLE_H
#define STACKTOP_BASE_WORD_TABLE_H

#include "base/units.h"

#include <stdbool.h>

/* Copies the word at `index`, which counts from 0. False for a gap, and past the end. */
bool word_table_get(const char *table, uint32_t index, struct short_text *word);

#endif
