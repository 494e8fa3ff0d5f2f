#include "cli/options/perf_options.h"

#include "base/text.h"

enum {
    TABLES = COMMAND_REPORT | COMMAND_DIFF,
    READING = TABLES | COMMAND_SCRIPT | COMMAND_ANNOTATE,
    SAMPLING = COMMAND_TOP | COMMAND_RECORD,
};

/* clang-format off */
static const struct perf_option options[] = {
    {"cgroup", 'G', COMMAND_RECORD | COMMAND_STAT, PERF_VALUE_NEEDED, .ours = "cgroup"},
    {"comms", 'c', COMMAND_REPORT | COMMAND_SCRIPT, PERF_VALUE_NEEDED, .ours = "comms"},
    {"dsos", 'd', TABLES | COMMAND_ANNOTATE, PERF_VALUE_NEEDED, .ours = "dsos"},
    {"json-output", 'j', COMMAND_STAT, .ours = "format", .our_value = "json"},
    {"off-cpu", 0, COMMAND_RECORD, .ours = "mode", .our_value = "wall"},
    {"stdio2", 0, COMMAND_ANNOTATE, .ours = "stdio"},
    {"summary", 's', COMMAND_TRACE, .ours = "syscalls"},

    {"big-num", 'B', COMMAND_STAT},
    {"compression-level", 'z', COMMAND_RECORD, PERF_VALUE_ATTACHED},
    {"force", 'f', READING},
    {"header", 0, COMMAND_REPORT | COMMAND_SCRIPT},
    {"no-buildid", 'B', COMMAND_RECORD},
    {"no-buildid-cache", 'N', COMMAND_RECORD},
    {"print-line", 'l', COMMAND_ANNOTATE},
    {"sample-cpu", 0, COMMAND_RECORD},
    {"timestamp", 'T', COMMAND_RECORD},
    {"tui", 0, COMMAND_TOP | COMMAND_REPORT | COMMAND_ANNOTATE},
    {"clockid", 'k', COMMAND_RECORD, PERF_VALUE_NEEDED},

    {"all-kernel", 0, SAMPLING, .advice = "use -e cpu-clock:k, or hide user frames with -U"},
    {"all-user", 0, SAMPLING, .advice = "use -e cpu-clock:u, or hide kernel frames with -K"},
    {"field-separator", 't', TABLES, .advice = "use --format csv"},
    {"fields", 'F', COMMAND_SCRIPT, PERF_VALUE_NEEDED, .usual_value = "+pid",
     .advice = "leave it out: the fields are always those of `perf script -F +pid`"},
    {"no-inherit", 'i', COMMAND_RECORD | COMMAND_STAT, .advice = "attach to threads with -t"},
    {"symbol", 0, COMMAND_ANNOTATE, .advice = "run `stacktop annotate FILE FUNCTION`"},
    {"symbols", 'S', TABLES | COMMAND_SCRIPT, .advice = "use --focus FUNCTION"},
    {"zero", 'z', COMMAND_TOP, .advice = "press w for a shorter window, or z to count from now"},
};
/* clang-format on */

const struct perf_option *perf_option_find(const struct command *command, const char *name,
                                           char letter)
{
    for (const struct perf_option *option = options; option < options + COUNT_OF(options); option++)
        if ((option->commands & command->bit) &&
            (name ? text_equal(option->name, name) : option->letter == letter))
            return option;
    return NULL;
}

bool perf_option_apply(const struct perf_option *option, const struct command *command,
                       const char *value, struct settings *settings, struct error *error)
{
    if (option->advice && !(value && text_equal(value, option->usual_value)))
        return FAIL_USAGE(error, "%s has nothing like perf's --%s; %s", command->name, option->name,
                          option->advice);
    if (!option->ours)
        return true;
    const struct option_spec *ours =
        option_named(option->ours, (struct option_scope){command->bit});
    return ours->set(settings, ours, option->our_value ? option->our_value : value, error);
}
