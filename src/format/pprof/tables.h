/*
 * The tables of a pprof profile. Its top level is walked here and each entry goes to protobuf-c on
 * its own, so that the samples, which are most of a file, are never all in memory at once.
 */
#ifndef STACKTOP_FORMAT_PPROF_TABLES_H
#define STACKTOP_FORMAT_PPROF_TABLES_H

#include "base/cursor.h"
#include "base/error.h"
#include "format/file_labels.h"
#include "stream/emitter.h"

enum {
    LIMIT_PPROF_BYTES = 512 * 1024 * 1024,       /* the file, decompressed */
    LIMIT_PPROF_TABLE_BYTES = 256 * 1024 * 1024, /* all but its samples, unpacked */
};

/* The field numbers of the message Profile. */
enum pprof_field_number {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_DROP_FRAMES = 7,
    PPROF_KEEP_FRAMES = 8,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
    PPROF_FIELD_END = 16,
};

struct pprof_field {
    uint64_t number;
    bool is_delimited;
    uint64_t value;      /* of an integer */
    struct cursor bytes; /* of a delimited field */
};

/* Takes the next field of a message. False at its end, and if the cursor fails. */
bool pprof_next_field(struct cursor *message, struct pprof_field *field);

#ifdef HAVE_PROTOBUF
#include "format/pprof/pprof.pb-c.h"

/* Messages that are found by their id, each with the id that it got in the stream. */
struct pprof_table {
    struct map positions; /* id to position, plus one */
    VEC(const void *) messages;
    VEC(uint32_t) emitted;
};

/* Starts zeroed but for `emitter` and `binary`. */
struct pprof_tables {
    struct emitter *emitter;
    const char *binary; /* stands in for the path of the first mapping, or NULL */
    VEC(const char *) strings;
    VEC(const Pprof__ValueType *) sample_types;
    const Pprof__ValueType *period_type;
    uint64_t numbers[PPROF_FIELD_END]; /* the integer fields */
    struct pprof_table mappings;
    struct pprof_table locations;
    struct pprof_table functions;
    VEC(size_t) dropped_lines; /* of each location, from the innermost; empty if none are dropped */
    struct file_labels labels;
    bool has_labels;
    struct arena storage;
};

/* Loads all but the samples of a profile. */
bool pprof_tables_load(struct pprof_tables *tables, struct cursor profile, struct error *error);

/* The string at an index; "" if there is none. */
const char *pprof_string(const struct pprof_tables *tables, int64_t index);

/* A function's demangled name, which `scratch` may hold. */
const char *pprof_function_name(const struct pprof_tables *tables, const Pprof__Function *function,
                                struct arena *scratch);

/* The stream's location for one of the profile's, defined when first needed. 0 on failure. */
location_id pprof_location(struct pprof_tables *tables, uint64_t id, struct error *error);

/* Says that the profile is damaged in the way described, and returns false. */
bool pprof_fail_damaged(struct error *error, const char *how);

/* Releases the tables. */
void pprof_tables_free(struct pprof_tables *tables);
#endif

#endif
