/* CPython's three formats for the table from instructions to lines. */
#ifndef STACKTOP_RUNTIME_PYTHON_LINES_H
#define STACKTOP_RUNTIME_PYTHON_LINES_H

#include "base/cursor.h"

/* The line of the instruction at a byte offset. Where it has none, that of the one before it. */
uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint64_t offset);

#endif
