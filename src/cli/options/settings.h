/* Everything that the command line and the config file can say. */
#ifndef STACKTOP_CLI_OPTIONS_SETTINGS_H
#define STACKTOP_CLI_OPTIONS_SETTINGS_H

#include "base/containers/arena.h"
#include "tui/tui.h"

struct settings {
    struct word_list arguments;  /* what is not an option, and not the command to launch */
    const char *last_plain_word; /* the last of those that did not come with -i, or NULL */
    struct capture_config capture;
    struct read_options read;
    struct export_request request; /* the selecting and output options, without a profile */
    struct tui_options screen;     /* without `start` */

    struct word_list outputs; /* -o */
    const char *format;       /* --format, or NULL */
    bool stdio;
    bool quiet;
    bool verbose;
    bool help;
    bool version;
    bool knows_of_stripped; /* the user has been told of stripped files already */
    uint64_t memory_cap;

    uint32_t repeat;       /* stat -r */
    bool detailed;         /* stat -d */
    bool lists_calls;      /* trace --listing */
    uint64_t interval;     /* stat -I, in nanoseconds */
    const char *separator; /* stat -x */
    const char *symbol;    /* annotate -s, or NULL */
    double fail_above;     /* diff, in percent; negative if not given */

    struct kept_recording *kept; /* the earlier files of those outputs, for cli/outputs.c */
    struct arena storage;
};

#endif
