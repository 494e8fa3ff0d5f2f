/* The sysfs and tracefs files of a machine with a PMU, in a temporary folder. */
#ifndef STACKTOP_TESTS_SUPPORT_MADE_UP_MACHINE_H
#define STACKTOP_TESTS_SUPPORT_MADE_UP_MACHINE_H

#include "perf/events/spec.h"

/* Writes the files, which go away at exit, and returns their folder. */
const char *made_up_machine_create(void);

/* An empty list that looks events up in that folder. */
struct event_list made_up_machine_events(const char *folder);

#endif
