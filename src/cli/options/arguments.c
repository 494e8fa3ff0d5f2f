#include "cli/options/arguments.h"

#include "base/text.h"
#include "cli/options/options.h"

#include <string.h>

enum perf_value {
    PERF_VALUE_NONE,
    PERF_VALUE_NEEDED,
    PERF_VALUE_ATTACHED, /* optional, and never a word of its own */
};

/*
 * An option of perf's that is not in our own table: another spelling, or one that is refused. One
 * with neither `ours` nor `advice` asks for what we do anyway.
 */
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

enum {
    TABLES = COMMAND_REPORT | COMMAND_DIFF,
    READING = TABLES | COMMAND_SCRIPT | COMMAND_ANNOTATE,
    SAMPLING = COMMAND_TOP | COMMAND_RECORD,
};

/* clang-format off */
static const struct perf_option perf_options[] = {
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
    {"header", 0, COMMAND_SCRIPT},
    {"no-buildid", 'B', COMMAND_RECORD},
    {"no-buildid-cache", 'N', COMMAND_RECORD},
    {"print-line", 'l', COMMAND_ANNOTATE},
    {"sample-cpu", 0, COMMAND_RECORD},
    {"timestamp", 'T', COMMAND_RECORD},
    {"sort", 0, COMMAND_ANNOTATE, PERF_VALUE_NEEDED},
    {"tui", 0, COMMAND_TOP | COMMAND_REPORT | COMMAND_ANNOTATE},
    {"clockid", 'k', COMMAND_RECORD, PERF_VALUE_NEEDED},

    {"all-kernel", 0, SAMPLING, .advice = "use -e cpu-clock:k, or hide user frames with -U"},
    {"all-user", 0, SAMPLING, .advice = "use -e cpu-clock:u, or hide kernel frames with -K"},
    {"field-separator", 't', TABLES, .advice = "use --format csv"},
    {"fields", 'F', COMMAND_SCRIPT, PERF_VALUE_NEEDED, .usual_value = "+pid",
     .advice = "leave it out: the fields are always those of `perf script -F +pid`"},
    {"max-stack", 0, COMMAND_SCRIPT | COMMAND_TRACE,
     .advice = "leave it out: stacks are printed whole"},
    {"no-inherit", 'i', COMMAND_RECORD | COMMAND_STAT, .advice = "attach to threads with -t"},
    {"symbols", 'S', TABLES | COMMAND_SCRIPT, .advice = "use --focus FUNCTION"},
    {"zero", 'z', COMMAND_TOP, .advice = "press w for a shorter window, or z to count from now"},
};
/* clang-format on */

/* The one with this name or, if that is NULL, this letter. NULL if the command has none. */
static const struct perf_option *perf_option_find(const struct command *command, const char *name,
                                                  char letter)
{
    for (const struct perf_option *option = perf_options;
         option < perf_options + COUNT_OF(perf_options); option++)
        if ((option->commands & command->bit) &&
            (name ? text_equal(option->name, name) : option->letter == letter))
            return option;
    return NULL;
}

/* Does what it asks, or fails with a usage error. `value` may be NULL. */
static bool perf_option_apply(const struct perf_option *option, const struct command *command,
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

/*
 * getopt_long is not used because it accepts abbreviations, so each new option could break a
 * script, and because it cannot stop at a plain word for some commands and go on for others.
 */
struct parser {
    const struct command *command;
    char *const *next;
    struct settings *settings;
    struct error *error;
};

static bool refuse_unknown(const struct parser *parser, const char *dashes, const char *name)
{
    struct nearest nearest = options_near(name, (struct option_scope){parser->command->bit});
    const char *command = parser->command->name;
    if (nearest.count > 0 && strlen(name) > 1)
        return FAIL_USAGE(parser->error, "%s has no option %s%s; did you mean --%s?", command,
                          dashes, name, nearest.words[0]);
    const struct word_list *words = &parser->settings->arguments;
    if (parser->command->bit == COMMAND_TOP && words->count > 0)
        return FAIL_USAGE(parser->error,
                          "%s has no option %s%s; if it is meant for %s, put -- before that",
                          command, dashes, name, words->items[0]);
    return FAIL_USAGE(parser->error, "%s has no option %s%s; see `stacktop help %s`", command,
                      dashes, name, command);
}

/* `value` is what was attached to the option, or NULL. */
static bool apply(struct parser *parser, const struct option_spec *option, const char *spelling,
                  const char *value)
{
    if (!option->argument && value)
        return FAIL_USAGE(parser->error, "--%s takes no value; leave out '=%s'", option->name,
                          value);
    if (option->argument && !value) {
        bool optional = option->traits & OPTION_VALUE_OPTIONAL;
        if (*parser->next && (!optional || is_report_graph_value(*parser->next)))
            value = *parser->next++;
        else if (!optional)
            return FAIL_USAGE(parser->error, "%s needs a value; give %s", spelling,
                              option->argument);
    }
    return option->set(parser->settings, option, value, parser->error);
}

static bool apply_perf_option(struct parser *parser, const struct perf_option *option,
                              const char *spelling, const char *value)
{
    if (option->value == PERF_VALUE_NEEDED && !value) {
        if (!*parser->next)
            return FAIL_USAGE(parser->error, "%s needs a value; give one as for perf", spelling);
        value = *parser->next++;
    }
    return perf_option_apply(option, parser->command, value, parser->settings, parser->error);
}

static bool parse_long(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    const char *name = arena_copy(&parser->settings->storage, word + 2, strcspn(word + 2, "="));
    const struct option_spec *option =
        option_named(name, (struct option_scope){parser->command->bit});
    const char *value = equals ? equals + 1 : NULL;
    if (option)
        return apply(parser, option, word, value);
    const struct perf_option *perf_option = perf_option_find(parser->command, name, 0);
    return perf_option ? apply_perf_option(parser, perf_option, word, value)
                       : refuse_unknown(parser, "--", name);
}

static bool parse_bundle(struct parser *parser, const char *word)
{
    for (const char *at = word + 1; *at; at++) {
        const char spelling[] = {'-', *at, '\0'};
        const struct option_spec *option = option_lettered(*at, parser->command->bit);
        const struct perf_option *perf_option = perf_option_find(parser->command, NULL, *at);
        if (!option && !perf_option)
            return refuse_unknown(parser, "-", spelling + 1);
        bool takes_value =
            option ? option->argument != NULL : perf_option->value != PERF_VALUE_NONE;
        const char *value = takes_value && at[1] ? at + 1 : NULL;
        bool applied = option ? apply(parser, option, spelling, value)
                              : apply_perf_option(parser, perf_option, spelling, value);
        if (!applied || takes_value)
            return applied;
    }
    return true;
}

static void take_plain_word(struct settings *settings, const char *word)
{
    settings_add_word(settings, &settings->arguments, word);
    settings->last_plain_word = word;
}

static bool take_rest(struct parser *parser)
{
    struct settings *settings = parser->settings;
    if (parser->command->bit & COMMANDS_WITH_TARGET) {
        settings->capture.target.command = parser->next;
        return *parser->next ||
               FAIL_USAGE(parser->error, "nothing follows --; name the command to launch");
    }
    for (; *parser->next; parser->next++)
        take_plain_word(settings, *parser->next);
    return true;
}

bool arguments_parse(const struct command *command, char *const *words, struct settings *settings,
                     struct error *error)
{
    struct parser parser = {command, words, settings, error};
    bool plain_word_launches = (command->bit & COMMANDS_WITH_TARGET) && command->bit != COMMAND_TOP;
    while (*parser.next) {
        const char *word = *parser.next;
        bool is_plain = word[0] != '-' || word[1] == '\0';
        if (is_plain && plain_word_launches)
            return take_rest(&parser);
        parser.next++;
        if (is_plain)
            take_plain_word(settings, word);
        else if (text_equal(word, "--"))
            return take_rest(&parser);
        else if (!(word[1] == '-' ? parse_long(&parser, word) : parse_bundle(&parser, word)))
            return false;
    }
    return true;
}
