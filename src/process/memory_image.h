/* Only cli/commands/doctor.c still uses this name. */
#include "process/live_file.h"

#define memory_image_open live_file_from_memory
