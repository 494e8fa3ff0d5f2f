/* Completion scripts, made from the tables of commands and options. */
#include "base/text.h"
#include "cli/options/options.h"
#include "format/format.h"

#include <string.h>

struct shell {
    const char *name;
    void (*begin)(const char *command_names);
    void (*open_command)(const struct command *command);
    void (*option)(const struct command *command, const struct option_spec *option);
    const char *close_command;
    const char *end;
};

/* Prints text for the inside of single quotes, with spaces for the characters in `unwanted`. */
static void print_quoted(const char *text, const char *unwanted)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            putchar(strchr(unwanted, *text) ? ' ' : *text);
    }
}

static bool has_choices(const struct option_spec *option)
{
    return option->argument && strchr(option->argument, '|');
}

static bool takes_path(const struct option_spec *option)
{
    return option->argument && text_list_has("FILE,DIR,PATH", option->argument);
}

static bool takes_pid(const struct option_spec *option)
{
    return text_equal(option->argument, "PID");
}

static void bash_begin(const char *command_names)
{
    printf("_stacktop() {\n"
           "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
           "    local commands='%s' command=top options='' values=''\n"
           "    if ((COMP_CWORD > 1)) && [[ \" $commands \" == *\" ${COMP_WORDS[1]} \"* ]]; then\n"
           "        command=${COMP_WORDS[1]}\n"
           "    fi\n"
           "    case $command in\n",
           command_names);
}

static void case_open_command(const struct command *command)
{
    printf("    %s)\n", command->name);
}

static void bash_option(const struct command *command, const struct option_spec *option)
{
    (void)command;
    char letter[] = {'-', option->letter, '\0'};
    const char *short_form = option->letter ? letter : "";
    const char *name = option->name ? option->name : "";
    const char *dashes = option->name ? "--" : "";
    printf("        options+=' %s %s%s'\n", short_form, dashes, name);
    if (!has_choices(option) && !takes_pid(option))
        return;
    printf("        case $previous in %s%s%s%s) values=", short_form, option->letter ? " | " : "",
           dashes, name);
    if (!has_choices(option)) {
        puts("$(cd /proc && echo [0-9]*) ;; esac");
        return;
    }
    putchar('\'');
    print_quoted(option->argument, "|");
    puts("' ;; esac");
}

static void zsh_begin(const char *command_names)
{
    printf("#compdef stacktop\n"
           "local -a commands=(%s) options\n"
           "local command=top\n"
           "if ((CURRENT > 2 && ${commands[(Ie)${words[2]}]})); then\n"
           "    command=${words[2]}\n"
           "    shift words\n"
           "    ((CURRENT--))\n"
           "elif ((CURRENT == 2)); then\n"
           "    compadd -a commands\n"
           "fi\n"
           "case $command in\n",
           command_names);
}

static void zsh_spelling(const char *dashes, const char *name, const struct option_spec *option)
{
    printf("        options+=('*%s%s[", dashes, name);
    print_quoted(option->help, "[]");
    putchar(']');
    if (has_choices(option)) {
        fputs(":value:(", stdout);
        print_quoted(option->argument, "|");
        putchar(')');
    } else if (option->argument) {
        printf(":%s:%s", option->argument,
               takes_path(option)  ? "_files"
               : takes_pid(option) ? "_pids"
                                   : " ");
    }
    puts("')");
}

static void zsh_option(const struct command *command, const struct option_spec *option)
{
    (void)command;
    if (option->letter)
        zsh_spelling("-", (const char[]){option->letter, '\0'}, option);
    if (option->name)
        zsh_spelling("--", option->name, option);
}

static void fish_begin(const char *command_names)
{
    printf("function __stacktop_runs\n"
           "    set -l words (commandline -opc) top\n"
           "    contains -- $words[2] %s; or set words[2] top\n"
           "    test $words[2] = $argv[1]\n"
           "end\n",
           command_names);
}

static void fish_open_command(const struct command *command)
{
    printf("complete -c stacktop -n __fish_use_subcommand -a %s -d '", command->name);
    print_quoted(command->summary, "");
    puts("'");
}

static void fish_option(const struct command *command, const struct option_spec *option)
{
    printf("complete -c stacktop -n '__stacktop_runs %s'", command->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (option->name)
        printf(" -l %s", option->name);
    if (option->argument)
        fputs(takes_path(option) ? " -r" : " -x", stdout);
    if (has_choices(option)) {
        fputs(" -a '", stdout);
        print_quoted(option->argument, "|");
        putchar('\'');
    } else if (takes_pid(option)) {
        fputs(" -a '(__fish_complete_pids)'", stdout);
    }
    fputs(" -d '", stdout);
    print_quoted(option->help, "");
    puts("'");
}

static const struct shell shells[] = {
    {"bash", bash_begin, case_open_command, bash_option, "        ;;\n",
     "    esac\n"
     "    if [[ $previous == -- ]]; then\n"
     "        values=$(compgen -c -- \"$current\")\n"
     "    elif [[ -z $values && $current == -* ]]; then\n"
     "        values=$options\n"
     "    elif ((COMP_CWORD == 1)) || [[ $previous == help ]]; then\n"
     "        values=$commands\n"
     "    fi\n"
     "    mapfile -t COMPREPLY < <(compgen -W \"$values\" -- \"$current\")\n"
     "}\n"
     "complete -o default -F _stacktop stacktop\n"},
    {"zsh", zsh_begin, case_open_command, zsh_option, "        ;;\n",
     "esac\n"
     "_arguments -s -S $options '*:file:_files'\n"},
    {"fish", fish_begin, fish_open_command, fish_option, "", ""},
};

/* The table cannot list the values of --format, which depend on the command. */
static void print_option(const struct shell *shell, const struct command *command,
                         struct option_spec option)
{
    struct buffer formats = {0};
    if (command->bit & (COMMAND_STAT | COMMAND_TRACE | COMMAND_LIST))
        buffer_add_text(&formats, "text|json");
    else
        format_add_output_names(&formats, "|");
    if (text_equal(option.argument, "FORMAT"))
        option.argument = buffer_text(&formats);
    shell->option(command, &option);
    buffer_free(&formats);
}

static void print_script(const struct shell *shell)
{
    size_t command_count;
    size_t option_count;
    const struct command *commands = commands_all(&command_count);
    const struct option_spec *options = options_all(&option_count);
    struct buffer names = {0};
    for (size_t i = 0; i < command_count; i++)
        buffer_printf(&names, "%s%s", i > 0 ? " " : "", commands[i].name);
    shell->begin(buffer_text(&names));
    buffer_free(&names);
    for (const struct command *command = commands; command < commands + command_count; command++) {
        shell->open_command(command);
        for (size_t i = 0; i < option_count; i++) {
            if (options[i].commands & command->bit)
                print_option(shell, command, options[i]);
        }
        fputs(shell->close_command, stdout);
    }
    fputs(shell->end, stdout);
}

int command_completions(struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(shells) && settings->arguments.count == 1; i++) {
        if (text_equal(shells[i].name, settings->arguments.items[0])) {
            print_script(&shells[i]);
            return STATUS_SUCCESS;
        }
    }
    command_say("completions needs a shell; name bash, zsh or fish");
    return STATUS_USAGE;
}
