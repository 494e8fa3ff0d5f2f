/*
 * Writes JSON through yajl. Names from input come out as harmless, valid UTF-8, and 64-bit
 * integers exactly. Each value takes its key, which is NULL in an array and at the top level.
 */
#ifndef STACKTOP_FORMAT_IO_JSON_WRITER_H
#define STACKTOP_FORMAT_IO_JSON_WRITER_H

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

struct json_writer;

/* Starts a document, indented or on one line. NULL if stacktop was built without yajl. */
struct json_writer *json_writer_new(FILE *out, bool indented, struct error *error);

/* Ends the document with a newline and releases the writer. The caller checks the stream. */
void json_writer_finish(struct json_writer *json);

/* Starts an object. */
void json_open_object(struct json_writer *json, const char *key);

/* Ends the innermost object. */
void json_close_object(struct json_writer *json);

/* Starts an array. */
void json_open_array(struct json_writer *json, const char *key);

/* Ends the innermost array. */
void json_close_array(struct json_writer *json);

/* A string, with `?` for each malformed or harmful character. NULL gives null. */
void json_put_string(struct json_writer *json, const char *key, const char *text);

/* An integer. */
void json_put_u64(struct json_writer *json, const char *key, uint64_t value);

/* Exactly `value` / 10^`decimals`, as for the weights of an event. */
void json_put_decimal(struct json_writer *json, const char *key, uint64_t value, unsigned decimals);

/* A number; null if it is not finite. */
void json_put_double(struct json_writer *json, const char *key, double value);

/* true or false. */
void json_put_bool(struct json_writer *json, const char *key, bool value);

/* null. */
void json_put_null(struct json_writer *json, const char *key);

#endif
