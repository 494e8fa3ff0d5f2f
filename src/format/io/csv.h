/* Text as a field of CSV. */
#ifndef STACKTOP_FORMAT_IO_CSV_H
#define STACKTOP_FORMAT_IO_CSV_H

#include "base/containers/buffer.h"

#include <stdbool.h>

/*
 * Appends a field that is harmless in a terminal and in a spreadsheet. It is quoted if its own
 * characters need that, or if the caller says that it `holds_separator`.
 */
void csv_add_field(struct buffer *out, const char *text, bool holds_separator);

#endif
