/* Puts exports on disk. A file appears whole or not at all. */
#ifndef STACKTOP_FORMAT_OUTPUT_H
#define STACKTOP_FORMAT_OUTPUT_H

#include "format/format.h"

/* Writes to `path`, replacing what is there, or to standard output for "-". */
bool output_export(const struct format *format, const struct export_request *request,
                   const char *path, struct error *error);

/* Writes to `path`, and fails if anything, even a link, already has that name. */
bool output_export_new(const struct format *format, const struct export_request *request,
                       const char *path, struct error *error);

/*
 * Writes stacktop-NAME-TIME.folded and .svg in the current folder, under a name that is free.
 * Returns that name without an extension, for the caller to free, or NULL.
 */
char *output_snapshot(const struct export_request *request, struct error *error);

#endif
