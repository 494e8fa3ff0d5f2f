/*
 * Streams a JSON object through yajl. A format gives each container that it cares about a role,
 * and then learns of every value by the role of its parent and its key, in the file's order.
 */
#ifndef STACKTOP_FORMAT_JSON_JSON_READER_H
#define STACKTOP_FORMAT_JSON_JSON_READER_H

#include "base/span.h"
#include "format/io/input.h"
#include "stream/emitter.h"

enum {
    /* A call tree takes an object and an array for each frame. */
    LIMIT_JSON_NESTING = 2 * LIMIT_STACK_DEPTH + 16
};

/* Dates since 1970 fit, and so does the sum of a few times. */
#define JSON_MOST_NANOSECONDS (INT64_MAX / 4)

/* A format numbers its own roles from JSON_ROLE_FIRST. */
enum {
    JSON_ROLE_IGNORED, /* nothing inside is reported */
    JSON_ROLE_TOP,
    JSON_ROLE_FIRST,
};

/* The container under `key` in one of the role `parent` has the role `role`. */
struct json_rule {
    int parent;
    const char *key; /* NULL for the elements of an array */
    int role;
};

struct json_value {
    int parent;
    struct span key;  /* empty in an array */
    struct span text; /* a string, a number, "true", "false" or, for null, nothing */
};

/* Embed it in a larger struct. The functions return false after setting the error. */
struct json_handler {
    const struct json_rule *rules;
    size_t rule_count;
    bool (*enter)(struct json_handler *handler, int role, struct error *error);
    bool (*leave)(struct json_handler *handler, int role, struct error *error);
    bool (*value)(struct json_handler *handler, const struct json_value *value,
                  struct error *error);
    /* The memory that the format holds for what it has been told so far. */
    size_t (*bytes_held)(const struct json_handler *handler);
    bool is_log; /* it is written as a program runs, so what came before a cut is of use */
};

/* Whether the head of a file is that of a JSON object, with this key at any depth. */
bool json_head_has_key(struct cursor head, const char *key);

/* Whether the head of a file is that of an array of objects, with this key at any depth. */
bool json_head_lists_key(struct cursor head, const char *key);

/* Reads the object or array. Lines above it and text after it are skipped with a notice. */
bool json_read(struct input *input, struct json_handler *handler, struct emitter *emitter,
               struct error *error);

/* Parses a whole number that is at most `most`. */
bool json_to_index(const struct json_value *value, uint32_t most, uint32_t *index);

/* Parses microseconds, with any sign and fraction, that are within JSON_MOST_NANOSECONDS. */
bool json_to_nanoseconds(const struct json_value *value, int64_t *nanoseconds);

/* Keeps a string as a name, within LIMIT_NAME_BYTES, and gives the table's copy. */
bool json_to_name(const struct json_value *value, struct intern *names, const char **name,
                  struct error *error);

#endif
