/* The one list of runtimes. Each is defined in the folder of its name. */
#include "runtime/runtime.h"

const struct runtime *const runtime_table[] = {
    NULL,
};
