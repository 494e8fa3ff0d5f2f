#include "format/privacy.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define HARMLESS_FACTS                                                                             \
    META_PIDS "," META_HOST "," META_KERNEL "," META_ARCH "," META_CPU_MODEL "," META_CPU_COUNT    \
              "," META_STARTED "," META_CALL_GRAPH "," META_FORMAT "," META_RECORDER               \
              "," META_CLOCK_OFFSET
#define BLANKS " \t\r\n"
#define TITLE_MARKS BLANKS ":="

enum {
    LONGEST_NAME = 15,        /* that the kernel keeps */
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
    char *program = program_of(profile, *target ? target : without_perf(profile, value));
    program[privacy_name_length(profile, program)] = '\0';
    return program;
}

/* Only its end must be that of a word, as an option's letter may be joined to its start. */
static bool is_argument(const char *word, size_t length, bool is_cut, const char *command)
{
    const char *at = command + strcspn(command, BLANKS);
    for (; (at = memmem(at, strlen(at), word, length)); at++) {
        if (is_cut || !isalnum((unsigned char)at[length]))
            return true;
    }
    return false;
}

/* The length of what comes before the first word from `start` on that is among the arguments. */
static size_t length_before_argument(const char *name, size_t start, const char *command)
{
    for (size_t at = start, length = 0; name[at]; at += MAX(length, 1)) {
        for (length = 0; isalnum((unsigned char)name[at + length]);)
            length++;
        bool is_cut = at + length == LONGEST_NAME;
        if (length < SHORTEST_TELLING_WORD || !is_argument(name + at, length, is_cut, command))
            continue;
        while (at > 0 && !isalnum((unsigned char)name[at - 1]))
            at--;
        return at;
    }
    return strlen(name);
}

/* A script is no module, but the command line shows it to be a file. */
static bool names_script(const char *name, const char *command)
{
    for (const char *at = command; *name && (at = strstr(at, name)); at++) {
        if (at == command || at[-1] == '/')
            return true;
    }
    return false;
}

/*
 * A title is a word and then arguments, which we may not know: those of a child, or those that the
 * title was written over. The kernel's own names, such as kworker/0:1, are no titles.
 */
static size_t title_length(const char *name, const char *command)
{
    size_t first_word =
        text_starts_with(name, "kworker/") ? strlen(name) : strcspn(name, TITLE_MARKS);
    if (names_script(name, command))
        return first_word;
    return MIN(first_word, length_before_argument(name, 0, command));
}

size_t privacy_name_length(const struct profile *profile, const char *name)
{
    const char *command = profile_meta(profile, META_COMMAND);
    /* In other tools' files, programs may be unlisted, and a name may be any label. */
    size_t length = text_starts_with(profile_meta(profile, META_RECORDER), PACKAGE_NAME)
                        ? title_length(name, command)
                        : length_before_argument(name, strcspn(name, TITLE_MARKS), command);
    for (module_id id = 1; name[length] && id <= profile_module_count(profile); id++) {
        if (text_starts_with(text_base_name(profile_module(profile, id)->path), name))
            return strlen(name);
    }
    return length;
}

char *privacy_process_name(const char *name, const char *program, const char *command)
{
    program = text_base_name(program);
    size_t length = text_starts_with(program, name) ? strlen(name) : title_length(name, command);
    return length > 0 ? xstrndup(name, length) : xstrdup(program);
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
