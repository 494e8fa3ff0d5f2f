/* One function as source lines and as instructions, each with its cost. */
#ifndef STACKTOP_PROFILE_ANNOTATE_ANNOTATION_H
#define STACKTOP_PROFILE_ANNOTATE_ANNOTATION_H

#include "base/containers/intern.h"
#include "binary/dwarf/source_file.h"
#include "profile/query/analysis.h"

enum listing_kind {
    LISTING_HEADING, /* a source file, or a piece of code */
    LISTING_GAP,
    LISTING_LINE,
    LISTING_INSTRUCTION,
};

/* Strings are never NULL, and equal ones are the same pointer. */
struct listing_row {
    enum listing_kind kind;
    const char *text;
    const char *file; /* with `line`: in the function's own source, so a call for inlined code */
    uint32_t line;
    const char *inlined; /* "name[ file]:line" of the innermost function inlined here, or "" */
    uint64_t address;
    uint32_t size;
    uint64_t jump; /* the address of the row that it jumps to, or 0 */
    bool is_jump_target;
    function_id callee; /* the costliest function that is called or inlined here, or 0 */
    bool recurses;      /* the callee is the annotated function itself */
    struct cost cost;   /* self includes inlined code */
};

typedef VEC(struct listing_row) listing;

struct annotation_options {
    struct source_search sources; /* its symfs serves for binaries too */
    bool must_be_quick;           /* large debug info is not read again */
    bool intel_syntax;
    /* A descriptor of the very file that a module was mapped from, or -1. May be NULL. */
    int (*open_module)(void *context, const struct module_record *module);
    void *context;
};

/* Starts zeroed. */
struct annotation {
    function_id function;
    struct cost cost;
    listing source;          /* by file and line */
    listing code;            /* by address */
    VEC(const char *) notes; /* "cause; cure" for each thing that is missing or doubtful */

    struct intern texts;
    struct module_record module; /* whose file is open, and stays so for the next update */
    struct code_file *file;
    bool saw_other_build;
};

/* Lists a function with the costs that `query` selects, replacing what was there. */
void annotation_update(struct annotation *annotation, struct profile *profile,
                       const struct query *query, function_id function,
                       const struct annotation_options *options);

/* Releases everything and leaves the annotation zeroed. */
void annotation_free(struct annotation *annotation);

/*
 * The row that comes after `from` in order of falling cost, or with `backwards` before it. From a
 * row without cost, or SIZE_MAX, that is the hottest. SIZE_MAX if there is none.
 */
size_t listing_next_hottest(const listing *rows, size_t from, bool backwards);

/* The costliest row, or else the first, for the same source line as `like`. SIZE_MAX if none. */
size_t listing_find_line(const listing *rows, const struct listing_row *like);

/* The instruction that holds an address, or SIZE_MAX. */
size_t listing_find_address(const listing *code, uint64_t address);

/*
 * The costliest function with samples that goes by `name`: whole, without parameters or scopes, or
 * as a shell wildcard. Sets `*rivals` to how many others do. 0, with a suggestion, if none does.
 */
function_id annotation_find_function(struct profile *profile, const struct query *query,
                                     const char *name, size_t *rivals, struct error *error);

#endif
