/* Before 3.11, a code object does not know its qualified name, so that is taken from the source. */
#ifndef STACKTOP_RUNTIME_PYTHON_SCOPES_H
#define STACKTOP_RUNTIME_PYTHON_SCOPES_H

#include "base/containers/buffer.h"

/*
 * Appends what precedes `name` in the qualified name of the code that starts at a line of `source`:
 * "Cart." or "main.<locals>.". Nothing if the source has no such definition there.
 */
void python_add_scopes(const char *source, uint32_t line, const char *name, struct buffer *out);

#endif
