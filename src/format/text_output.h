/* Puts finished text where -o says, with the same care as an export. */
#ifndef STACKTOP_FORMAT_TEXT_OUTPUT_H
#define STACKTOP_FORMAT_TEXT_OUTPUT_H

#include "base/error.h"

/* Writes to `path`, replacing what is there, or to standard output for "-". */
bool output_text(const char *text, const char *path, struct error *error);

#endif
