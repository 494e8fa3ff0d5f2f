/* Any bytes as what a user types: events, a command line, the config file and keys. */
#include "cli/options/arguments.h"
#include "cli/options/config_file.h"
#include "fuzz/harness.h"
#include "os/machine.h"
#include "support/made_up_machine.h"
#include "tui/decode.h"

/* On a made-up machine, so that the real tracefs is never touched. */
static void parse_events(char *text, size_t size)
{
    (void)size;
    /* A real CPU's thousands of names would make each "did you mean" slow. */
    setenv("LIBPFM_FORCE_PMU", "ix86arch", false);
    struct event_list list = made_up_machine_events(fuzz_folder());
    struct error error = {0};
    if (event_list_parse(&list, text, &error))
        REQUIRE(list.count > 0);
    else
        fuzz_check_error(&error);
    VEC_EACH (spec, &list)
        REQUIRE(*spec->name && *spec->unit);
    event_list_free(&list);
}

/* Lines for the files in sysfs that describe a field and an event, and for a list of CPUs. */
static void parse_pmu(char *lines, size_t size)
{
    static const char *const files[] = {"power/format/event", "power/events/energy-pkg"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *line = lines ? strsep(&lines, "\n") : "";
        fuzz_write_file(files[i], cursor_over(line, strlen(line)));
    }
    parse_events((char[]){"power/energy-pkg/"}, size);
    struct cpu_list cpus = {0};
    if (lines && cpu_list_parse(lines, &cpus))
        for (size_t i = 1; i < cpus.numbers.count; i++)
            REQUIRE(cpus.numbers.items[i - 1] < cpus.numbers.items[i]);
    VEC_FREE(&cpus.numbers);
}

/* A command and its words, with spaces between them. */
static void parse_command_line(char *line, size_t size)
{
    char **words = xcalloc(size + 2, sizeof *words);
    for (size_t i = 0; line; i++)
        words[i] = strsep(&line, " ");
    const struct command *command = command_named(words[0]);
    struct settings settings = {0};
    struct error error = {0};
    if (command && !arguments_parse(command, words + 1, &settings, &error))
        fuzz_check_error(&error);
    arena_free(&settings.storage);
    free(words);
}

static void parse_config(char *text, size_t size)
{
    (void)size;
    struct settings settings = {0};
    struct error error = {0};
    if (!config_apply(text, command_named("top"), &settings, &error))
        fuzz_check_error(&error);
    arena_free(&settings.storage);
}

static void parse_keys(char *bytes, size_t size)
{
    for (size_t taken; size > 0; bytes += taken, size -= taken) {
        struct keystroke stroke;
        taken = decode_keystroke(bytes, size, false, &stroke);
        if (taken == 0)
            taken = decode_keystroke(bytes, size, true, &stroke);
        REQUIRE(taken > 0 && taken <= size);
        key_name(stroke.key);
    }
}

bool fuzz_settings(struct cursor input)
{
    static const struct fuzz_part parts[] = {{"events:", parse_events},
                                             {"pmu:", parse_pmu},
                                             {"stacktop ", parse_command_line},
                                             {"config:", parse_config},
                                             {"keys:", parse_keys}};
    return fuzz_run_part(parts, COUNT_OF(parts), input);
}
