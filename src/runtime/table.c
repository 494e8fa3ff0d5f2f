/* The one list of runtimes. Each is defined in the folder of its name. */
#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;
extern const struct runtime python_runtime;
extern const struct runtime v8_runtime;

const struct runtime *const runtime_table[] = {
    &python_runtime,
    &hotspot_runtime,
    &v8_runtime,
    NULL,
};
