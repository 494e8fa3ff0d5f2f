/* The commands, one per file, and what they share. */
#ifndef STACKTOP_CLI_COMMAND_H
#define STACKTOP_CLI_COMMAND_H

#include "cli/settings.h"

enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_REGRESSION = 3,
    STATUS_NOT_FOUND = 127,
};

/* Each runs with parsed settings, prints its own errors, and returns the exit status. */
#define COMMAND_PENDING __attribute__((weak))
int command_top(struct settings *settings) COMMAND_PENDING;
int command_record(struct settings *settings) COMMAND_PENDING;
int command_report(struct settings *settings) COMMAND_PENDING;
int command_export(struct settings *settings) COMMAND_PENDING;
int command_script(struct settings *settings) COMMAND_PENDING;
int command_annotate(struct settings *settings) COMMAND_PENDING;
int command_diff(struct settings *settings) COMMAND_PENDING;
int command_stat(struct settings *settings) COMMAND_PENDING;
int command_trace(struct settings *settings) COMMAND_PENDING;
int command_list(struct settings *settings) COMMAND_PENDING;
int command_doctor(struct settings *settings) COMMAND_PENDING;

/* Prints "stacktop: cause; cure" and returns the exit status for that error. */
int command_fail(const struct error *error);

/* Prints "stacktop: " and a message, made harmless, to standard error. */
PRINTF_LIKE(1, 2) void command_say(const char *format, ...);

#endif
