#include "cli/options/help.h"

#include "base/text.h"
#include "cli/options/options.h"
#include "view/action.h"

#include <string.h>

/* Prints text as sentences, in lines short enough for mandoc's taste. */
static void print_text(const char *text)
{
    enum {
        LINE_WIDTH = 76
    };
    int at = 0;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (at > 0 && at + 1 + length > LINE_WIDTH) {
            putchar('\n');
            at = 0;
        }
        const char *lead = at > 0 ? " " : *text == '.' || *text == '\'' ? "\\&" : "";
        at += printf("%s%.*s", lead, length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_commands(void)
{
    size_t count;
    const struct command *commands = commands_all(&count);
    puts(".Bl -tag -width Ds");
    for (size_t i = 0; i < count; i++) {
        printf(".It Cm %s No \"%s\\&\"\n", commands[i].name, commands[i].arguments);
        print_text(commands[i].summary);
    }
    puts(".El");
}

static void print_option(const struct option_spec *option)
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
    print_text(buffer_text(&text));
    buffer_free(&text);
}

static void start_list(bool first, const char *title, const char *layout)
{
    printf("%s.Ss %s\n.Bl -tag %s\n", first ? "" : ".El\n", title, layout);
}

static void print_options(void)
{
    size_t count;
    const struct option_spec *options = options_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || options[i].group != options[i - 1].group)
            start_list(i == 0, option_group_title(options[i].group), "-width Ds");
        print_option(&options[i]);
    }
    puts(".El");
}

static void print_keys(void)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = action_info(action);
        if (info->section)
            start_list(action == ACTION_NONE + 1, info->section, "-width 12n -compact");
        printf(".It Ic \"\\&%s\\&\"\n", keymap_keys(&(struct keymap){0}, action).text);
        print_text(info->help);
        printf(".Pq Cm %s\n", info->name);
    }
    puts(".El");
}

static void print_settings(void)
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

bool help_print_manual_list(const char *list)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } lists[] = {{"commands", print_commands},
                 {"options", print_options},
                 {"keys", print_keys},
                 {"settings", print_settings}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (text_equal(lists[i].name, list)) {
            lists[i].print();
            return true;
        }
    }
    return false;
}
