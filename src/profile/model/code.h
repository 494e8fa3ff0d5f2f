/* The code that a profile has seen: modules, functions, and the frames at each location. */
#ifndef STACKTOP_PROFILE_MODEL_CODE_H
#define STACKTOP_PROFILE_MODEL_CODE_H

#include "base/containers/intern.h"
#include "profile/model/function.h"

/* What lasts as long as the profile. */
struct catalogue {
    struct intern strings;
    VEC(struct function) functions; /* by id, as are the modules */
    struct map function_ids;
    VEC(struct catalogued_module) modules;
    struct intern module_keys;
    VEC(module_id) module_of_key;
    struct map source_names; /* the string id of a script's name, to that of its path */
    size_t budget;   /* past this many bytes, new names become MARKER_OTHER; 0 for no limit */
    bool overflowed; /* and some have */
};

struct catalogued_module {
    struct module_record record;
    const char *base_name;
    const char *source_name; /* once it is known to be a script: a tail of the path, its own */
    bool is_overflow;        /* stands for all that came past the budget */
};

/* A function, and whether it is inlined, as the label of a trie node. */
typedef uint32_t function_label;

static inline function_label label_of(function_id function, bool inlined)
{
    return function << 1 | inlined;
}

static inline function_id label_function(function_label label)
{
    return label >> 1;
}

struct stored_frame {
    const char *file;
    function_id function;
    uint32_t line : 31;
    uint32_t inlined : 1;
};

struct location {
    uint64_t address;
    module_id module;
    uint32_t first_frame;
    uint32_t relabelled_at; /* the table's `relabels` when the frames were last replaced */
    uint8_t frame_count;    /* 0 until names come, or a query needs a stand-in */
    uint8_t quality;        /* enum name_quality */
    bool by_address;        /* not final: RECORD_NAMES labels it */
};

/* What the memory cap may rebuild. */
struct location_table {
    VEC(struct location) locations; /* by id */
    VEC(struct stored_frame) frames;
    struct map by_address;
    struct map by_content;
    uint32_t relabels; /* rises when a location that had frames gets others */
};

/* Prepares a zeroed catalogue. */
void catalogue_init(struct catalogue *catalogue, size_t budget);

/* The lasting copy of a string, cut at LIMIT_NAME_BYTES. Equal strings share one; NULL is "". */
const char *catalogue_string(struct catalogue *catalogue, const char *text);

/* The function with this name, flags, and source or else module. Markers are told by their names.
 */
function_id catalogue_function(struct catalogue *catalogue, struct function function);

/* A new module, or the known one with the same build id. */
module_id catalogue_module(struct catalogue *catalogue, const struct module_record *module);

/* The memory that the catalogue holds. */
size_t catalogue_bytes(const struct catalogue *catalogue);

/* Releases the memory. */
void catalogue_free(struct catalogue *catalogue);

/* Whether a function is the leaf that names the kind of a wait. */
bool function_is_wait(const struct function *function);

/* Prepares a zeroed table. */
void locations_init(struct location_table *table);

/* The location that a record defines. Its module id must be the catalogue's. */
location_id locations_define(struct location_table *table, struct catalogue *catalogue,
                             const struct location_record *record);

/* Applies names. Their module id must be the catalogue's. */
void locations_name(struct location_table *table, struct catalogue *catalogue,
                    const struct names_record *names);

/* The location of one of the MARKER_ frames. */
location_id locations_marker(struct location_table *table, struct catalogue *catalogue,
                             const char *name);

/* A location that has frames: if no names have come yet, it gets a stand-in. */
const struct location *locations_labelled(struct location_table *table, struct catalogue *catalogue,
                                          location_id id);

/* Copies a location of another table. */
location_id locations_copy(struct location_table *table, const struct location_table *source,
                           location_id id);

/* As locations_copy(), without the address and lines, unless the location still lacks a name. */
location_id locations_copy_coarse(struct location_table *table, struct catalogue *catalogue,
                                  const struct location_table *source, location_id id);

/* The memory that the table holds. */
size_t locations_bytes(const struct location_table *table);

/* Releases the memory. */
void locations_free(struct location_table *table);

#endif
