/* Only cli/commands/doctor.c still uses these names. */
#include "os/proc.h"

#define perf_mapping memory_mapping
#define proc_scan_mapping proc_parse_mapping
