/* The one table of options, for the parser, config file, --help, manual and completions. */
#ifndef STACKTOP_CLI_OPTIONS_OPTIONS_H
#define STACKTOP_CLI_OPTIONS_OPTIONS_H

#include "base/nearest.h"
#include "cli/command.h"

enum option_group {
    OPTIONS_TARGET,
    OPTIONS_SAMPLING,
    OPTIONS_COUNTING,
    OPTIONS_SELECTING,
    OPTIONS_OUTPUT,
    OPTIONS_SCREEN,
    OPTIONS_GENERAL,
    OPTION_GROUP_COUNT,
};

struct option_spec;

/* Stores an option's value, which is NULL for a flag and otherwise outlives the settings. */
typedef bool option_setter(struct settings *settings, const struct option_spec *option,
                           const char *value, struct error *error);

enum option_trait {
    OPTION_IN_CONFIG = 1 << 0, /* may be given in the config file */
    OPTION_VALUE_OPTIONAL = 1 << 1,
};

struct option_spec {
    const char *name;     /* without the dashes; NULL for a letter alone */
    char letter;          /* or 0 */
    const char *argument; /* "FILE", "cpu|offcpu|wall", or NULL for a flag */
    uint32_t commands;    /* enum command_bit */
    enum option_group group;
    option_setter *set;
    size_t field;    /* for the setter: an offset in struct settings, or an enumerator */
    uint32_t traits; /* enum option_trait */
    const char *help;
};

/* All options, group by group. */
const struct option_spec *options_all(size_t *count);

/* The heading of a group. */
const char *option_group_title(enum option_group group);

/* The options that any of `commands` takes and that have all of `traits`. */
struct option_scope {
    uint32_t commands;
    uint32_t traits;
};

/* The option with this long name, or NULL. */
const struct option_spec *option_named(const char *name, struct option_scope scope);

/* The long names that are closest to one that no option has. */
struct nearest options_near(const char *name, struct option_scope scope);

/* The option with this letter that any of `commands` takes, or NULL. */
const struct option_spec *option_lettered(char letter, uint32_t commands);

/* Whether a word is what `perf report -g` takes, rather than a file. */
bool is_report_graph_value(const char *word);

/* Appends a word to a list in the settings. */
void settings_add_word(struct settings *settings, struct word_list *list, const char *word);

#endif
