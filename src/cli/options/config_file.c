#include "cli/options/config_file.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/options/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static char *trimmed(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static const struct option_spec *find_setting(const char *name, struct error *error)
{
    const struct option_scope settings = {.commands = UINT32_MAX, .traits = OPTION_IN_CONFIG};
    const struct option_spec *option = option_named(name, settings);
    if (option)
        return option;
    struct nearest nearest = options_near(name, settings);
    error_set(error, ERROR_USAGE, "'%s' is not a setting; %s", name,
              nearest_advice(&nearest, "see FILES in stacktop(1)"));
    return NULL;
}

static bool apply_line(char *line, const struct command *command, struct settings *settings,
                       struct error *error)
{
    const char *name = trimmed(strsep(&line, "="));
    const char *value = line ? trimmed(line) : NULL;
    if (name[0] == '#' || (name[0] == '\0' && !value))
        return true;
    const struct option_spec *option = find_setting(name, error);
    if (!option)
        return false;
    if (option->argument && !value)
        return FAIL_USAGE(error, "%s needs a value; write `%s = %s`", name, name, option->argument);
    if (!option->argument && value && !text_list_has("yes,true,no,false", value))
        return FAIL_USAGE(error, "%s cannot be '%s'; write yes or no", name, value);
    bool switched_off = !option->argument && value && text_list_has("no,false", value);
    if (switched_off || !(option->commands & command->bit))
        return true;
    return option->set(settings, option, option->argument ? value : NULL, error);
}

bool config_apply(const char *text, const struct command *command, struct settings *settings,
                  struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    char *rest = arena_strdup(&settings->storage, text);
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    for (unsigned number = 1; rest; number++) {
        if (!apply_line(strsep(&rest, line_end), command, settings, error)) {
            error_set(error, error->kind, "line %u: %s", number, error->text);
            return false;
        }
    }
    return true;
}

static char *config_path(void)
{
    const char *folder = getenv("XDG_CONFIG_HOME");
    if (folder && folder[0] == '/')
        return xasprintf("%s/stacktop/config", folder);
    const char *home = getenv("HOME");
    return home ? xasprintf("%s/.config/stacktop/config", home) : NULL;
}

static bool apply_file(int descriptor, const struct command *command, struct settings *settings,
                       struct error *error)
{
    struct buffer contents = {0};
    bool applied;
    if (!file_read_rest(descriptor, &contents, MIB))
        applied = FAIL(error, "%s; mend or remove the file", strerror(errno));
    else if (strlen(buffer_text(&contents)) != contents.size)
        applied = FAIL_USAGE(error, "it is not plain text; save it as UTF-8");
    else
        applied = config_apply(contents.bytes, command, settings, error);
    buffer_free(&contents);
    return applied;
}

bool config_load(const struct command *command, struct settings *settings, struct error *error)
{
    char *path = config_path();
    int descriptor = path ? file_open_regular(FILE_OWN_ROOT, path) : -1;
    bool loaded = descriptor < 0 || apply_file(descriptor, command, settings, error);
    if (!loaded)
        error_prefix(error, path);
    file_close(&descriptor);
    free(path);
    return loaded;
}
