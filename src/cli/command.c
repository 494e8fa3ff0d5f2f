#include "cli/command.h"

#include "base/text.h"

#include <stdarg.h>

static const struct command commands[] = {
    {"top", COMMAND_TOP, command_top, "[TARGET | FILE...]",
     "the live screen, or the same screen on files; alone, a process picker"},
    {"record", COMMAND_RECORD, command_record, "TARGET [-o OUT]...",
     "sample without a screen, into a recording, a flame graph or any export"},
    {"report", COMMAND_REPORT, command_report, "[FILE]...",
     "the screen on a terminal, else the table as text, JSON or CSV"},
    {"export", COMMAND_EXPORT, command_export, "[FILE]... [-o OUT]...",
     "convert to folded, SVG, pprof, speedscope, callgrind or a recording"},
    {"script", COMMAND_SCRIPT, command_script, "[FILE]...",
     "print the samples as perf script does"},
    {"annotate", COMMAND_ANNOTATE, command_annotate, "FILE FUNCTION",
     "cost per source line and instruction"},
    {"diff", COMMAND_DIFF, command_diff, "BEFORE AFTER", "what changed between two profiles"},
    {"stat", COMMAND_STAT, command_stat, "TARGET",
     "counters, and a verdict on why the target is slow"},
    {"trace", COMMAND_TRACE, command_trace, "TARGET [--function NAME]... [--syscalls]",
     "exact call counts and latencies"},
    {"list", COMMAND_LIST, command_list, "[PATTERN]", "the events that work here"},
    {"doctor", COMMAND_DOCTOR, command_doctor, "[-p PID]",
     "what this machine and this process allow, and the cure for each gap"},
    {"help", COMMAND_HELP, command_help, "[COMMAND | keys]",
     "the options of a command, or the keys of the screen"},
    {"completions", COMMAND_COMPLETIONS, command_completions, "bash|zsh|fish",
     "print a completion script for a shell"},
};

const struct command *commands_all(size_t *count)
{
    *count = COUNT_OF(commands);
    return commands;
}

const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i].name, name))
            return &commands[i];
    }
    return NULL;
}

int command_fail(const struct error *error)
{
    if (error->kind != ERROR_UNWANTED)
        command_say("%s", error->text);
    return error->kind == ERROR_USAGE       ? STATUS_USAGE
           : error->kind == ERROR_NOT_FOUND ? STATUS_NOT_FOUND
                                            : STATUS_FAILURE;
}

void command_say(const char *format, ...)
{
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct buffer safe = {0};
    text_add_safe(&safe, message);
    fprintf(stderr, "stacktop: %s\n", buffer_text(&safe));
    buffer_free(&safe);
}
