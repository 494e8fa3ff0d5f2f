#include "cli/clashes.h"

#include "base/text.h"
#include "cli/run.h"
#include "format/io/destination.h"
#include "format/io/precious.h"
#include "sampler/launch.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool look_at_output(const char *path, struct stat *status)
{
    char *file = destination_file(path);
    bool exists = stat(file, status) == 0;
    free(file);
    return exists;
}

static bool is_input(const char *path, const struct stat *output)
{
    struct stat status;
    return path &&
           (text_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0 &&
           is_same(&status, output);
}

static bool is_used_by_command(char *const *words, const char *path, const struct stat *output)
{
    char *program = launch_find_program(words[0]);
    bool is_program = is_input(program, output);
    free(program);
    if (is_program || is_input("-", output))
        return true;
    /* `record -- wc *` names the last recording by chance, and that has its own protection. */
    if (!precious_check(path, false, &(struct error){0}))
        return false;
    for (; *words; words++)
        if (is_input(*words, output))
            return true;
    return false;
}

static bool is_read(const struct settings *settings, const struct stat *output)
{
    bool names_profile = false;
    for (size_t i = 0; i < settings->arguments.count; i++) {
        const char *word = settings->arguments.items[i];
        if (is_input(word, output))
            return true;
        names_profile |=
            text_equal(word, "-") || (access(word, F_OK) == 0 && access(word, X_OK) != 0);
    }
    if (is_input(settings->read.binary, output))
        return true;
    if (names_profile || run_has_target(settings))
        return false;
    /* These are read when no profile is named. */
    return is_input(access("stacktop.prof", F_OK) == 0 ? "stacktop.prof" : "perf.data", output) ||
           is_input("gmon.out", output);
}

static bool check_inputs(const struct settings *settings, const char *path, struct error *error)
{
    struct stat output;
    char *const *words = settings->capture.target.command;
    if (!look_at_output(path, &output) || !S_ISREG(output.st_mode))
        return true;
    if (is_read(settings, &output))
        return FAIL_USAGE(error,
                          "%s is also an input, and would be destroyed; write to another file",
                          destination_name(path));
    if (words && *words && is_used_by_command(words, path, &output))
        return FAIL_USAGE(error,
                          "%s is used by the command to launch, and would be destroyed; write to "
                          "another file",
                          destination_name(path));
    return true;
}

static bool look_at_folder(const char *path, struct stat *status)
{
    char *folder = destination_folder(path);
    bool exists = stat(folder, status) == 0;
    free(folder);
    return exists;
}

static bool is_one_place(const char *first, const char *second)
{
    struct stat one;
    struct stat other;
    if (text_equal(first, second))
        return true;
    if (look_at_output(first, &one) && look_at_output(second, &other))
        return is_same(&one, &other) && !S_ISCHR(one.st_mode);
    return text_equal(text_base_name(first), text_base_name(second)) &&
           look_at_folder(first, &one) && look_at_folder(second, &other) && is_same(&one, &other);
}

/* Sets `path` against the first `count` outputs. */
static bool check_outputs(const struct settings *settings, size_t count, const char *path,
                          struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *other = settings->outputs.items[i];
        if (is_one_place(other, path))
            return text_equal(other, path) && count < settings->outputs.count
                       ? FAIL_USAGE(error, "-o %s is given twice; name each output once", path)
                       : FAIL_USAGE(error, "-o %s is the same file as %s; name each output once",
                                    other, path);
    }
    return true;
}

bool clashes_check(const struct command *command, const struct settings *settings,
                   struct error *error)
{
    const struct word_list *paths = &settings->outputs;
    for (size_t i = 0; i < paths->count; i++) {
        if (!check_inputs(settings, paths->items[i], error) ||
            !check_outputs(settings, i, paths->items[i], error))
            return false;
    }
    /* Otherwise standard output is left to the command that is launched. */
    bool prints = !run_has_target(settings) || command->bit == COMMAND_DOCTOR || settings->stdio ||
                  (settings->format && command->bit == COMMAND_RECORD);
    return paths->count > 0 || !prints ||
           (check_inputs(settings, "-", error) && precious_check("-", false, error));
}

bool clashes_check_derived(const struct settings *settings, const char *path, struct error *error)
{
    return check_inputs(settings, path, error) &&
           check_outputs(settings, settings->outputs.count, path, error);
}
