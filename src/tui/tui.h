/* The interactive screens. Keys come from the terminal even when standard input is a pipe. */
#ifndef STACKTOP_TUI_TUI_H
#define STACKTOP_TUI_TUI_H

#include "pipeline/session.h"

struct tui_options {
    /* The query and options to start with, also for snapshots. `profile` is the session's. */
    struct export_request start;
    uint64_t refresh; /* nanoseconds between updates; 0 for the default */
    bool vi_keys;
    bool ascii;                    /* draw no other characters, whatever the locale */
    const char *palette;           /* or NULL */
    const char *annotate;          /* open on this function's annotation, or NULL */
    const char *source;            /* the file that is shown, or NULL */
    const char *symfs;             /* or NULL */
    struct word_list source_map;   /* each FROM=TO, for the paths of source files */
    struct word_list key_bindings; /* each KEY=ACTION */
    struct word_list colours;      /* each ROLE=COLOUR */
};

/* Fails, with the cure, unless standard output is a terminal that we can drive. */
bool tui_check(struct error *error);

/* Fails with a usage error on a wrong key or colour, so that nothing is launched in vain. */
bool tui_check_options(const struct tui_options *options, struct error *error);

/*
 * Shows the session until the user quits, a signal asks us to end, or the terminal goes away, and
 * restores the terminal. False if the screen could not start, or the source failed with no data.
 */
bool tui_run(struct session *session, const struct tui_options *options, struct error *error);

/* Lets the user choose a process. Sets `*pid` to 0 if they quit instead. */
bool tui_pick_process(const struct tui_options *options, uint32_t *pid, struct error *error);

#endif
