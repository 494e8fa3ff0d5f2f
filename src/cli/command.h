/* The commands, one per file, and what they share. */
#ifndef STACKTOP_CLI_COMMAND_H
#define STACKTOP_CLI_COMMAND_H

#include "cli/options/settings.h"

enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_REGRESSION = 3,
    STATUS_NOT_FOUND = 127,
};

enum command_bit {
    COMMAND_TOP = 1 << 0,
    COMMAND_RECORD = 1 << 1,
    COMMAND_REPORT = 1 << 2,
    COMMAND_EXPORT = 1 << 3,
    COMMAND_SCRIPT = 1 << 4,
    COMMAND_ANNOTATE = 1 << 5,
    COMMAND_DIFF = 1 << 6,
    COMMAND_STAT = 1 << 7,
    COMMAND_TRACE = 1 << 8,
    COMMAND_LIST = 1 << 9,
    COMMAND_DOCTOR = 1 << 10,
    COMMAND_HELP = 1 << 11,
    COMMAND_COMPLETIONS = 1 << 12,
    COMMAND_VERSION = 1 << 13,
    COMMANDS_WITH_TARGET = COMMAND_TOP | COMMAND_RECORD | COMMAND_STAT | COMMAND_TRACE,
};

struct command {
    const char *name;
    enum command_bit bit;
    int (*run)(struct settings *settings);
    const char *arguments; /* as a usage line shows them */
    const char *summary;
    const char *everyday; /* the options that --help shows, with commas between; NULL for all */
};

/* All commands, the default one first. */
const struct command *commands_all(size_t *count);

/* The command with this name, or NULL. */
const struct command *command_named(const char *name);

/* Each runs with parsed settings, prints its own errors, and returns the exit status. */
int command_top(struct settings *settings);
int command_record(struct settings *settings);
int command_report(struct settings *settings);
int command_export(struct settings *settings);
int command_script(struct settings *settings);
int command_annotate(struct settings *settings);
int command_diff(struct settings *settings);
int command_stat(struct settings *settings);
int command_trace(struct settings *settings);
int command_list(struct settings *settings);
int command_doctor(struct settings *settings);
int command_help(struct settings *settings);
int command_completions(struct settings *settings);
int command_version(struct settings *settings);

/* Fails with our counterpart if `word` is a command of perf's that we do not have. */
bool command_check_perf_word(const char *word, struct error *error);

/* Prints a screenful: the commands, and where to read on. */
void command_print_overview(void);

/* Prints a screenful: the usage and the everyday options of a command. */
void command_print_usage(const struct command *command);

/* Prints "stacktop: cause; cure" and returns the exit status for that error. */
int command_fail(const struct error *error);

/* Prints "stacktop: " and a message, made harmless, to standard error. */
PRINTF_LIKE(1, 2) void command_say(const char *format, ...);

#endif
