/* stacktop help and version: usage, keys and the man page's lists, all made from their tables. */
#include "base/text.h"
#include "cli/options/options.h"
#include "view/widgets/action.h"

#include <string.h>

enum {
    HELP_COLUMN = 28,
    LINE_WIDTH = 79,
    MDOC_LINE_WIDTH = 76,
};

/* Prints text as sentences, in lines short enough for mandoc's taste. */
static void mdoc_text(const char *text)
{
    int at = 0;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (at > 0 && at + 1 + length > MDOC_LINE_WIDTH) {
            putchar('\n');
            at = 0;
        }
        const char *lead = at > 0 ? " " : *text == '.' || *text == '\'' ? "\\&" : "";
        at += printf("%s%.*s", lead, length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void mdoc_commands(void)
{
    size_t count;
    const struct command *commands = commands_all(&count);
    puts(".Bl -tag -width Ds");
    for (size_t i = 0; i < count; i++) {
        printf(".It Cm %s No \"%s\\&\"\n", commands[i].name, commands[i].arguments);
        mdoc_text(commands[i].summary);
    }
    puts(".El");
}

static void mdoc_option(const struct option_spec *option)
{
    fputs(".It", stdout);
    if (option->letter)
        printf(" Fl %c%s", option->letter, option->name ? " ," : "");
    if (option->name)
        printf(" Fl -%s", option->name);
    if (option->argument)
        printf(" %sAr %s", option->traits & OPTION_VALUE_OPTIONAL ? "Op " : "", option->argument);
    putchar('\n');

    struct buffer text = {0};
    buffer_add_text(&text, option->help);
    size_t count;
    const struct command *commands = commands_all(&count);
    const char *separator = " [";
    for (size_t i = 0; i < count && !(option->commands & COMMAND_HELP); i++) {
        if (option->commands & commands[i].bit) {
            buffer_printf(&text, "%s%s", separator, commands[i].name);
            separator = ", ";
        }
    }
    if (separator[0] == ',')
        buffer_add_char(&text, ']');
    mdoc_text(buffer_text(&text));
    buffer_free(&text);
}

static void mdoc_start_list(bool first, const char *title, const char *layout)
{
    printf("%s.Ss %s\n.Bl -tag %s\n", first ? "" : ".El\n", title, layout);
}

static void mdoc_options(void)
{
    size_t count;
    const struct option_spec *options = options_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || options[i].group != options[i - 1].group)
            mdoc_start_list(i == 0, option_group_title(options[i].group), "-width Ds");
        mdoc_option(&options[i]);
    }
    puts(".El");
}

static void mdoc_keys(void)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = action_info(action);
        if (info->section)
            mdoc_start_list(action == ACTION_NONE + 1, info->section, "-width 12n -compact");
        printf(".It Ic \"\\&%s\\&\"\n", keymap_keys(&(struct keymap){0}, action).text);
        mdoc_text(info->help);
        printf(".Pq Cm %s\n", info->name);
    }
    puts(".El");
}

static void mdoc_settings(void)
{
    size_t count;
    const struct option_spec *options = options_all(&count);
    const char *before = "";
    for (size_t i = 0; i < count; i++) {
        if (options[i].traits & OPTION_IN_CONFIG) {
            printf("%s.Cm %s", before, options[i].name);
            before = " ,\n";
        }
    }
    puts(" .");
}

/* Prints one of the man page's lists in mdoc: "commands", "options", "keys" or "settings". */
static bool print_manual_list(const char *list)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } lists[] = {{"commands", mdoc_commands},
                 {"options", mdoc_options},
                 {"keys", mdoc_keys},
                 {"settings", mdoc_settings}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (text_equal(lists[i].name, list)) {
            lists[i].print();
            return true;
        }
    }
    return false;
}

/* Prints a term, and its explanation wrapped in a column beside it. */
static void print_entry(const char *term, const char *explanation, int column)
{
    int at = printf("  %s", term);
    for (bool first = true; *explanation; first = false) {
        int length = (int)strcspn(explanation, " ");
        if (first ? at + 2 > column : at + 1 + length > LINE_WIDTH) {
            putchar('\n');
            at = 0;
        }
        at += printf("%*s%.*s", MAX(column - at, 1), "", length, explanation);
        explanation += length + (explanation[length] == ' ');
    }
    putchar('\n');
}

static void print_option(const struct option_spec *option)
{
    struct buffer term = {0};
    if (option->letter)
        buffer_printf(&term, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        buffer_printf(&term, "%s--%s", option->letter ? "" : "    ", option->name);
    if (option->argument)
        buffer_printf(&term, option->traits & OPTION_VALUE_OPTIONAL ? " [%s]" : " %s",
                      option->argument);
    print_entry(buffer_text(&term), option->help, HELP_COLUMN);
    buffer_free(&term);
}

void command_print_overview(void)
{
    enum {
        SUMMARY_COLUMN = 12,
        SIDE_COMMANDS = COMMAND_HELP | COMMAND_COMPLETIONS | COMMAND_VERSION,
    };
    puts("stacktop shows where a program's time goes, live. Usage:\n"
         "  stacktop -p PID                         watch a running process\n"
         "  stacktop -- COMMAND ARGS                launch a command and watch it\n"
         "  stacktop FILE...                        open recorded profiles\n"
         "  stacktop record -o out.svg -- COMMAND   make a flame graph\n"
         "\n"
         "Commands:");
    size_t count;
    const struct command *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++)
        if (!(commands[i].bit & SIDE_COMMANDS))
            print_entry(commands[i].name, commands[i].summary, SUMMARY_COLUMN);
    puts("  and help, completions and version\n"
         "\n"
         "`stacktop COMMAND --help` shows the everyday options, `stacktop help COMMAND`\n"
         "all of them, and `stacktop help keys` the keys. The manual is `man stacktop`.");
}

static void print_synopsis(const struct command *command)
{
    printf("Usage: stacktop %s [OPTIONS] %s\n  %s\n", command->name, command->arguments,
           command->summary);
    if (command->bit & COMMANDS_WITH_TARGET)
        puts("\nTARGET is -p, -t, -u, -a, -C, --cgroup or `-- COMMAND ARGS`. Beside "
             "another\ntarget, the command only sets the duration.");
}

static void print_all_options(const struct command *command)
{
    print_synopsis(command);
    size_t count;
    const struct option_spec *options = options_all(&count);
    enum option_group group = OPTION_GROUP_COUNT;
    for (size_t i = 0; i < count; i++) {
        if (!(options[i].commands & command->bit))
            continue;
        if (options[i].group != group)
            printf("\n%s:\n", option_group_title(options[i].group));
        group = options[i].group;
        print_option(&options[i]);
    }
}

void command_print_usage(const struct command *command)
{
    if (!command->everyday) {
        print_all_options(command);
        return;
    }
    print_synopsis(command);
    putchar('\n');
    size_t count;
    const struct option_spec *options = options_all(&count);
    for (const struct option_spec *option = options; option < options + count; option++)
        if ((option->commands & command->bit) && option->name &&
            text_list_has(command->everyday, option->name))
            print_option(option);
    printf("\n`stacktop help %s` lists all the options.\n", command->name);
}

static void print_keys(void)
{
    enum {
        ACTION_COLUMN = 32
    };
    puts("Keys, and the names of their actions for --key KEY=ACTION:");
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = action_info(action);
        if (info->section)
            printf("\n%s:\n", info->section);
        char *term =
            xasprintf("%-11s %s", keymap_keys(&(struct keymap){0}, action).text, info->name);
        print_entry(term, info->help, ACTION_COLUMN);
        free(term);
    }
}

int command_help(struct settings *settings)
{
    const struct word_list *topics = &settings->arguments;
    const char *topic = topics->count > 0 ? topics->items[0] : "";
    const struct command *command = command_named(topic);
    if (topics->count == 0)
        command_print_overview();
    else if (command)
        print_all_options(command);
    else if (text_equal(topic, "keys"))
        print_keys();
    else if (!text_equal(topic, "mdoc") || topics->count != 2 ||
             !print_manual_list(topics->items[1])) {
        command_say("there is no help on '%s'; `stacktop help` lists the commands", topic);
        return STATUS_USAGE;
    }
    return STATUS_SUCCESS;
}

int command_version(struct settings *settings)
{
    (void)settings;
    printf("stacktop %s\nfeatures: %s\n", PACKAGE_VERSION, STACKTOP_FEATURES);
    return STATUS_SUCCESS;
}
