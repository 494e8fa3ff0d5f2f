/* perf's options that are not in our own table: other spellings, harmless ones, and the rest. */
#ifndef STACKTOP_CLI_OPTIONS_PERF_OPTIONS_H
#define STACKTOP_CLI_OPTIONS_PERF_OPTIONS_H

#include "cli/options/options.h"

enum perf_value {
    PERF_VALUE_NONE,
    PERF_VALUE_NEEDED,
    PERF_VALUE_ATTACHED, /* optional, and never a word of its own */
};

/* One with neither `ours` nor `advice` asks for what we do anyway. */
struct perf_option {
    const char *name;
    char letter;       /* or 0 */
    uint32_t commands; /* enum command_bit */
    enum perf_value value;
    const char *ours;        /* the name of our option for the same thing */
    const char *our_value;   /* its value, if that is not the one given */
    const char *advice;      /* it is refused, with this cure */
    const char *usual_value; /* but not with this value, which asks for what we do anyway */
};

/* The one with this name or, if that is NULL, this letter. NULL if the command has none. */
const struct perf_option *perf_option_find(const struct command *command, const char *name,
                                           char letter);

/* Does what it asks, or fails with a usage error. `value` may be NULL. */
bool perf_option_apply(const struct perf_option *option, const struct command *command,
                       const char *value, struct settings *settings, struct error *error);

#endif
