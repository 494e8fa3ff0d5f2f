/* What the parts of `stacktop doctor` share. */
#ifndef STACKTOP_CLI_COMMANDS_DOCTOR_H
#define STACKTOP_CLI_COMMANDS_DOCTOR_H

#include "base/error.h"

#include <sys/types.h>

enum finding {
    FINDING_OK,
    FINDING_GAP,  /* something is missing; the text is "cause; cure" */
    FINDING_NOTE, /* neither good nor bad */
};

/* Prints one line of the report, made harmless. */
PRINTF_LIKE(3, 4)
void doctor_say(enum finding finding, const char *subject, const char *format, ...);

/* Reports on the machine and our privileges. False if nothing can be sampled at all. */
bool doctor_check_machine(void);

/* Reports on a process and each of its modules. False if it cannot be sampled. */
bool doctor_check_process(pid_t pid, const char *symfs);

#endif
