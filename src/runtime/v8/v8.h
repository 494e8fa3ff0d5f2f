/* JavaScript's frames in node, from the copy of the stack and later reads of V8's heap. */
#ifndef STACKTOP_RUNTIME_V8_V8_H
#define STACKTOP_RUNTIME_V8_V8_H

#include "runtime/v8/layout.h"

extern const struct runtime v8_runtime;

/* The state that `v8_runtime.detect` makes once it has the layout, which is copied. */
void *v8_state_new(const struct runtime_host *host, const struct v8_layout *layout);

#endif
