/* Only cli/commands/doctor.c still uses this name. */
#include "process/tasks.h"

#define generated_describe_live(pid, tid) system_describe_jit(&live_system, pid, tid)
