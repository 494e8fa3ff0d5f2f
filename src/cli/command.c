#include "cli/command.h"

#include "base/text.h"

#include <stdarg.h>

static const struct command commands[] = {
    {"top", COMMAND_TOP, command_top, "[TARGET | FILE...]",
     "the screen, live or on files; alone, a process picker",
     "pid,all-cpus,freq,event,mode,mine,output,stdio"},
    {"record", COMMAND_RECORD, command_record, "TARGET [-o OUT]...",
     "sample without a screen, into a recording or any export",
     "pid,all-cpus,duration,freq,event,mode,output"},
    {"report", COMMAND_REPORT, command_report, "[FILE]...",
     "the screen on a terminal, else the table as text, JSON or CSV",
     "event,time,focus,mine,no-children,sort,percent-limit,format,stdio,call-graph,header"},
    {"export", COMMAND_EXPORT, command_export, "[FILE]... [-o OUT]...",
     "convert to folded, SVG, pprof, speedscope, callgrind and more",
     "event,time,focus,mine,output,format,arguments,inverted,title"},
    {"script", COMMAND_SCRIPT, command_script, "[FILE]...", "print the samples as perf script does",
     "input,event,time,pid,tid,comms,output"},
    {"annotate", COMMAND_ANNOTATE, command_annotate, "[FILE] [FUNCTION]",
     "cost per source line and instruction",
     "input,event,time,dsos,symbol,source-map,stdio,disassembler-style"},
    {"diff", COMMAND_DIFF, command_diff, "[BEFORE AFTER]",
     "what changed between two profiles, or the last two recordings",
     "event,focus,mine,sort,output,format,stdio,per-second,fail-above"},
    {"stat", COMMAND_STAT, command_stat, "TARGET",
     "counters, and a verdict on why the target is slow",
     "pid,all-cpus,duration,event,repeat,detailed,interval-print,format"},
    {"trace", COMMAND_TRACE, command_trace, "TARGET [--function NAME]... [--syscalls]",
     "exact call counts and latencies", "pid,duration,function,syscalls,event,listing,output"},
    {"list", COMMAND_LIST, command_list, "[PATTERN]", "the events that work here"},
    {"doctor", COMMAND_DOCTOR, command_doctor, "[-p PID]",
     "what this machine and process allow, and the cure for each gap"},
    {"help", COMMAND_HELP, command_help, "[COMMAND | keys]",
     "the options of a command, or the keys of the screen"},
    {"completions", COMMAND_COMPLETIONS, command_completions, "bash|zsh|fish",
     "print a completion script for a shell"},
    {"version", COMMAND_VERSION, command_version, "",
     "the version, and the optional libraries built in"},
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

bool command_check_perf_word(const char *word, struct error *error)
{
    static const struct {
        const char *name;
        const char *cure;
    } counterparts[] = {
        {"sched", "`stacktop --mode wall` shows when each thread ran, waited and lacked a CPU"},
        {"lock", "`stacktop --mode offcpu` shows the waits for locks, with their stacks"},
        {"mem", "`stacktop stat -d` counts cache misses, and `stacktop -e cache-misses` or `-e "
                "page-faults` finds their code"},
        {"probe", "`stacktop trace --function NAME` counts and times a function's calls"},
        {"evlist", "`stacktop report --header-only` lists the events of a file"},
    };
    for (size_t i = 0; i < COUNT_OF(counterparts); i++) {
        if (text_equal(counterparts[i].name, word))
            return FAIL_USAGE(error, "there is no command like perf's %s; %s", word,
                              counterparts[i].cure);
    }
    return true;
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
