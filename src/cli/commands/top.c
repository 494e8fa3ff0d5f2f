#include "base/nearest.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/parting.h"
#include "cli/rescue.h"
#include "cli/run.h"

#include <string.h>
#include <unistd.h>

/* Anything with a dot or a slash was meant as a file, and opening it will say what is wrong. */
static bool may_be_file(const char *word)
{
    return text_equal(word, "-") || strpbrk(word, "./") || access(word, F_OK) == 0;
}

/* For a first word that is no file. */
static bool refuse_word(const char *word, bool has_target, struct error *error)
{
    uint64_t pid;
    if (command_named(word))
        return FAIL_USAGE(error, "the command %s comes after an option; put it first", word);
    struct nearest nearest = {.typed = word};
    size_t count;
    const struct command *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++)
        nearest_offer(&nearest, commands[i].name);
    if (nearest.count > 0 || has_target)
        return FAIL_USAGE(error, "'%s' is neither a command nor a file; %s", word,
                          nearest_advice(&nearest, "put -- before a command to launch"));
    if (text_to_u64(word, &pid))
        return FAIL_USAGE(
            error, "there is no file called %s; to attach to a process, run `stacktop -p %s`", word,
            word);
    return FAIL_USAGE(error,
                      "'%s' is neither a command nor a file; launch a program with `stacktop -- "
                      "%s`, attach with `stacktop -p %s`, or see `stacktop --help`",
                      word, word, word);
}

/* A program and its arguments. Before a profile, a program is the one that wrote a gmon.out. */
static bool is_command_line(struct word_list words)
{
    return words.count > 1 && access(words.items[0], X_OK) == 0 &&
           access(words.items[1], F_OK) != 0 && !text_equal(words.items[1], "-") &&
           !text_ends_with(words.items[1], ".out");
}

static bool check_files(const struct settings *settings, struct error *error)
{
    const char *first = settings->arguments.items[0];
    if (!may_be_file(first))
        return refuse_word(first, run_has_target(settings), error);
    if (run_has_target(settings))
        return FAIL_USAGE(
            error, "both a target and the file '%s' are given; put -- before a command to launch",
            first);
    if (is_command_line(settings->arguments))
        return FAIL(error, "there is no file called %s; to launch %s, put -- before it",
                    settings->arguments.items[1], first);
    return true;
}

/* On files, the options that would choose what to sample choose what to show. */
static int show_files(struct settings *settings)
{
    struct error error = {0};
    struct capture_config *capture = &settings->capture;
    if (capture->events.count > 0)
        settings->request.query.event = capture->events.items[0];
    if (capture->target.threads)
        query_add_filter(&settings->request.query,
                         (struct filter){.kind = FILTER_TIDS, .text = capture->target.threads});
    capture->target.threads = NULL;
    if (check_files(settings, &error) &&
        (settings->stdio || settings->format || settings->outputs.count > 0 || tui_check(&error)))
        return command_report(settings);
    return command_fail(&error);
}

static void keep_run(const struct settings *settings, struct profile *profile)
{
    enum run_worth worth = outputs_judge_run(profile);
    if (worth != RUN_EMPTY)
        rescue_last_run(profile, worth != RUN_GOOD, settings->quiet);
}

static int watch_target(struct settings *settings)
{
    struct error error = {0};
    struct output_plan plan = {0};
    struct held_output held = {0};
    struct target_spec *target = &settings->capture.target;
    if (!outputs_plan_live(settings, &plan, &error))
        return command_fail(&error);
    if (plan.uses_standard_output) {
        command_say(
            "the screen needs standard output; name a file with -o, or use `stacktop record -o -`");
        return STATUS_USAGE;
    }
    if (target->command && !held_output_begin(&held, target, &error))
        return command_fail(&error);
    settings->capture.waits_when_idle = settings->request.query.mode == MODE_DEFAULT;
    struct session *session = NULL;
    bool shown = run_capture_on_screen(settings, plan.recordings, &session, &error) &&
                 (settings->outputs.count == 0 ||
                  outputs_write(settings, &plan, session_profile(session), &error));
    held_output_show(&held);
    if (shown && !session_status(session).recorded)
        keep_run(settings, session_profile(session));
    int status = run_close_showing(session, shown ? NULL : &error, &held);
    held_output_end(&held);
    return status;
}

int command_top(struct settings *settings)
{
    struct error error = {0};
    if (settings->arguments.count > 0)
        return show_files(settings);
    if (settings->stdio) {
        settings->format = settings->format ? settings->format : "text";
        return command_record(settings);
    }
    if (!tui_check_options(&settings->screen, &error) || !tui_check(&error))
        return command_fail(&error);
    if (!run_has_target(settings)) {
        uint32_t pid = 0;
        if (!tui_pick_process(&settings->screen, &pid, &error))
            return command_fail(&error);
        if (pid == 0)
            return STATUS_SUCCESS;
        settings->capture.target.processes =
            arena_strdup(&settings->storage, units_decimal(pid, 0).text);
    }
    return watch_target(settings);
}
