/* From the names that linkers use to the names that people wrote. */
#ifndef STACKTOP_BINARY_ELF_DEMANGLE_H
#define STACKTOP_BINARY_ELF_DEMANGLE_H

#include "base/containers/buffer.h"

#include <stdbool.h>

/* What Rust's older mangling calls every closure and async block. */
#define RUST_CLOSURE "{{closure}}"

/*
 * Appends a C++ name with its parameters, so that overloads stay apart, or a Rust name without
 * its hash. Any other name is appended as it is. A suffix such as "@plt" is kept.
 */
void demangle(struct buffer *out, const char *name);

/*
 * As demangle(), but gives the copies and pieces that a compiler makes of a function
 * ("parse.constprop.0", "parse.cold") the name of that function.
 */
void demangle_function(struct buffer *out, const char *name);

/*
 * The length of a symbol in Rust's older mangling without its hash, in which alone the instances of
 * a generic function differ. 0 for any other symbol.
 */
size_t demangle_unhashed_length(const char *name);

/* The suffix that marks a symbol as such a copy or piece, or NULL. */
const char *demangle_copy_suffix(const char *name);

/* Whether a symbol is a piece split off a function, so that reaching it is not a call of that. */
bool demangle_is_fragment(const char *name);

#endif
