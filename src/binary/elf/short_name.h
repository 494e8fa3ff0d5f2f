/* Shortens C++ and Rust names for display. Rows and frames are still told apart by whole names. */
#ifndef STACKTOP_BINARY_ELF_SHORT_NAME_H
#define STACKTOP_BINARY_ELF_SHORT_NAME_H

#include "base/containers/buffer.h"
#include "base/containers/intern.h"

#include <stdbool.h>

/* From the shortest to the longest. */
enum name_detail {
    NAME_DETAIL_PATH,       /* std::vector<>::push_back, String::clone */
    NAME_DETAIL_PARAMETERS, /* std::vector<>::push_back(int const&), <String as Clone>::clone */
    NAME_DETAIL_ARGUMENTS,  /* std::vector<int, std::allocator<>>::push_back(int const&) */
    NAME_DETAIL_TAGGED,     /* std::vector<>::push_back#3fa9, by a hash of the whole name */
    NAME_DETAIL_WHOLE,
};

/* Appends `name` with that much detail. Names of other languages, and markers, stay whole. */
void short_name_add(struct buffer *out, const char *name, enum name_detail detail);

struct brief_name {
    char text[128];
};

/* The shortest form of a name, for a message: its end, if even that is too long. */
struct brief_name short_name_brief(const char *name);

/* Appends the "#3fa9" that tells a whole name from others that read alike. */
void short_name_add_tag(struct buffer *out, const char *name);

/* Appends the "@file.c" that tells a static function from its namesakes, if the file fits that
 * form. */
void short_name_add_file(struct buffer *out, const char *file);

/* The length of a function's name without such a label. */
size_t short_name_bare_length(const char *name);

/* Between the names of functions that the linker has merged. */
#define MERGED_NAME_SEPARATOR " | "

/* A copy of the first name in `*rest`, which moves on to the next, or to NULL after the last. */
char *short_name_take_merged(const char **rest);

/* From the loosest to the closest. */
enum name_fit {
    NAME_FIT_NONE,
    NAME_FIT_TAIL,    /* without its outer scopes or packages */
    NAME_FIT_PATTERN, /* as a shell wildcard */
    NAME_FIT_SHOWN,   /* one of its short forms */
    NAME_FIT_WHOLE,   /* with or without the label of its file */
};

/* How well what the user typed fits a whole name. */
enum name_fit short_name_fit(const char *typed, const char *name);

/* Whether a name or shell wildcard fits `name`: whole, or in any short form. */
bool short_name_matches(const char *pattern, const char *name);

/* Whether a name or shell wildcard fits a module's base name: "libz" fits "libz.so.1". */
bool short_name_matches_module(const char *pattern, const char *module);

/* A set of names, each shown as briefly as keeps it apart from the others. Starts zeroed. */
struct short_names {
    struct intern texts;
    VEC(struct short_name_entry) entries; /* by the id of a text */
    struct buffer scratch;
};

/* Adds a whole name to the set. Add all before asking, since a newcomer can lengthen others. */
void short_names_add(struct short_names *names, const char *name);

/* The short form of `name`, which is added if it is new. It lasts as long as the set. */
const char *short_names_get(struct short_names *names, const char *name);

/* Releases the memory and leaves the set empty. */
void short_names_free(struct short_names *names);

/*
 * Where to start showing `name` if only `width` bytes fit: after as few leading scopes as
 * possible, so that the method stays. The rest may still be too long.
 */
const char *short_name_tail(const char *name, size_t width);

#endif
