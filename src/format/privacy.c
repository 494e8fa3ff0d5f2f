#include "format/privacy.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define HARMLESS_FACTS                                                                             \
    META_PIDS "," META_HOST "," META_KERNEL "," META_ARCH "," META_CPU_MODEL "," META_CPU_COUNT    \
              "," META_STARTED "," META_CALL_GRAPH "," META_FORMAT "," META_RECORDER
#define BLANKS " \t\r\n"

enum {
    SHORTEST_TELLING_WORD = 4 /* the 1 of "worker 1" is in many a command line by chance */
};

static size_t length_if_starting(const char *line, const char *name)
{
    size_t length = strlen(name);
    return text_starts_with(line, name) && (!line[length] || line[length] == ' ') ? length : 0;
}

/* A blank ends the program's name, unless a file that the run mapped shows it to be part of it. */
static char *program_of(const struct profile *profile, const char *line)
{
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, BLANKS);
    for (module_id id = 1; id <= profile_module_count(profile); id++) {
        const char *path = profile_module(profile, id)->path;
        length = MAX(length, length_if_starting(line, path));
        length = MAX(length, length_if_starting(line, text_base_name(path)));
    }
    return xstrndup(line, length);
}

/* The header of perf script has perf's own command line, with the target's after its "--". */
static const char *without_perf(const struct profile *profile, const char *command)
{
    if (!text_starts_with(profile_meta(profile, META_RECORDER), "perf "))
        return command;
    const char *dashes = strstr(command, " -- ");
    return dashes ? dashes + strlen(" -- ") : "";
}

char *privacy_fact(const struct profile *profile, const char *key, enum disclosure disclosure)
{
    const char *value = profile_meta(profile, key);
    if (disclosure == DISCLOSE_ALL || !*value || text_list_has(HARMLESS_FACTS, key))
        return xstrdup(value);
    if (!text_equal(key, META_TARGET) && !text_equal(key, META_COMMAND))
        return xstrdup("");
    /*
     * A program may have written anything over its command line, the first word included, so its
     * name is preferred. That too may have arguments, as may the title of an imported file.
     */
    const char *target = profile_meta(profile, META_TARGET);
    return program_of(profile, *target ? target : without_perf(profile, value));
}

static bool shares_a_word(const char *text, const char *command)
{
    for (size_t length = 0; *text; text += MAX(length, 1)) {
        for (length = 0; isalnum((unsigned char)text[length]);)
            length++;
        if (length >= SHORTEST_TELLING_WORD && memmem(command, strlen(command), text, length))
            return true;
    }
    return false;
}

size_t privacy_name_length(const struct profile *profile, const char *name)
{
    size_t first_word = strcspn(name, BLANKS);
    if (!shares_a_word(name + first_word, profile_meta(profile, META_COMMAND)))
        return strlen(name);
    for (module_id id = 1; id <= profile_module_count(profile); id++) {
        if (text_starts_with(text_base_name(profile_module(profile, id)->path), name))
            return strlen(name);
    }
    return first_word;
}

void privacy_add_command(struct buffer *out, char *const *words, enum disclosure disclosure)
{
    buffer_add_text(out, words[0]);
    for (size_t i = 1; disclosure == DISCLOSE_ALL && words[i]; i++)
        buffer_printf(out, " %s", words[i]);
}

char *privacy_notice(const struct notice_record *notice, enum disclosure disclosure)
{
    const char *start = strstr(notice->text, ": \"");
    const char *end = strrchr(notice->text, '"');
    if (!start || disclosure == DISCLOSE_ALL)
        return xstrdup(notice->text);
    return xasprintf("%.*s%s", (int)(start - notice->text), notice->text, end + 1);
}
