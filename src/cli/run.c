#include "cli/run.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/drive.h"
#include "cli/interrupts.h"
#include "cli/parting.h"
#include "cli/rescue.h"
#include "perf/target.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

/* A run that is only recorded needs its profile for no more than the summary. */
#define SUMMARY_MEMORY_CAP (32 * MIB)
#define EXPORT_MEMORY_CAP GIB

bool run_has_target(const struct settings *settings)
{
    return settings->capture.target.command || target_spec_attaches(&settings->capture.target);
}

bool run_needs_target(const struct settings *settings, struct error *error)
{
    return run_has_target(settings) ||
           FAIL_USAGE(error, "no target; give -p PID, -a, or `-- COMMAND`");
}

static bool is_executable(const char *path)
{
    char magic[SELFMAG];
    int descriptor = file_open_regular(FILE_OWN_ROOT, path);
    bool is_elf = descriptor >= 0 && read(descriptor, magic, SELFMAG) == SELFMAG &&
                  memcmp(magic, ELFMAG, SELFMAG) == 0;
    file_close(&descriptor);
    return is_elf;
}

static const char *default_file(const char *binary, struct error *error)
{
    if (binary && access("gmon.out", F_OK) == 0)
        return "gmon.out";
    if (binary)
        error_set(error, ERROR_USAGE,
                  "%s is a program, not a profile; to launch it, run `stacktop -- %s`", binary,
                  binary);
    else if (access("stacktop.prof", F_OK) == 0)
        return "stacktop.prof";
    else if (access("perf.data", F_OK) == 0)
        return "perf.data";
    else
        error_set(error, ERROR_USAGE,
                  "no file given, and no stacktop.prof or perf.data here; name one, or make one "
                  "with `stacktop record`");
    return NULL;
}

struct session *run_open_files(const struct settings *settings, struct word_list files,
                               struct error *error)
{
    const char **profiles = xcalloc(files.count + 1, sizeof *profiles);
    struct session_config config = {
        .files = {profiles, 0}, .read = settings->read, .memory_cap = settings->memory_cap};
    for (size_t i = 0; i < files.count; i++) {
        if (is_executable(files.items[i]))
            config.read.binary = files.items[i];
        else
            profiles[config.files.count++] = files.items[i];
    }
    if (config.files.count == 0)
        profiles[config.files.count++] = default_file(config.read.binary, error);
    struct session *session = profiles[0] ? session_open(&config, error) : NULL;
    free((void *)profiles);
    return session;
}

static void print_warnings(const struct settings *settings, const struct profile *profile,
                           const char *except_topic)
{
    size_t count;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count && !settings->quiet; i++) {
        bool wanted = notices[i].level == NOTICE_WARNING ||
                      (notices[i].level == NOTICE_INFO && settings->verbose);
        if (wanted && !text_equal(notices[i].topic, except_topic))
            command_say("%s", notices[i].text);
    }
}

struct session *run_load(const struct settings *settings, struct word_list files,
                         struct error *error)
{
    struct session *session = run_open_files(settings, files, error);
    if (!session)
        return NULL;
    drive_to_end(settings, session);
    print_warnings(settings, session_profile(session), NULL);
    if (!session_status(session).failure)
        return session;
    session_close(session, NULL, error);
    return NULL;
}

struct session *run_capture(const struct settings *settings, struct word_list recordings,
                            struct error *error)
{
    bool only_recorded = recordings.count > 0 && recordings.count == settings->outputs.count;
    size_t usual_cap = only_recorded ? SUMMARY_MEMORY_CAP : EXPORT_MEMORY_CAP;
    struct session_config config = {
        .capture = &settings->capture,
        .read = settings->read,
        .recordings = recordings,
        .ends_with_reader = settings->outputs.count == 1,
        .memory_cap = settings->memory_cap ? settings->memory_cap : usual_cap,
    };
    struct session *session =
        run_needs_target(settings, error) ? session_open(&config, error) : NULL;
    if (session) {
        drive_to_end(settings, session);
        /* The cap thins the profile in memory, never a recording. */
        print_warnings(settings, session_profile(session),
                       only_recorded ? NOTICE_TOPIC_MEMORY_CAP : NULL);
    }
    return session;
}

bool run_wants_screen(const struct settings *settings)
{
    return !settings->stdio && !settings->format && settings->outputs.count == 0 &&
           isatty(STDOUT_FILENO);
}

struct tui_options run_screen_options(const struct settings *settings)
{
    struct tui_options options = settings->screen;
    options.start = settings->request;
    options.symfs = settings->read.symfs;
    return options;
}

bool run_screen(const struct settings *settings, struct session *session, struct profile *baseline,
                struct error *error)
{
    struct tui_options options = run_screen_options(settings);
    options.start.profile = session_profile(session);
    options.start.baseline = baseline;
    size_t shown = baseline ? 1 : 0;
    options.source = settings->arguments.count > shown ? settings->arguments.items[shown] : NULL;
    options.start.baseline_query = settings->request.query;
    interrupts_block();
    return tui_check(error) && tui_run(session, &options, error);
}

int run_close(struct session *session, const struct error *failure)
{
    return run_close_showing(session, failure, NULL);
}

int run_close_showing(struct session *session, const struct error *failure,
                      struct held_output *held)
{
    struct error own = {0};
    struct launch command = {0};
    char *rescued = session && failure ? rescue_samples(session) : NULL;
    /* What went wrong in the session is the root of whatever failed after it. */
    if (session && !session_close(session, &command, &own))
        failure = &own;
    int status = failure ? command_fail(failure) : STATUS_SUCCESS;
    if (rescued)
        command_say("the samples are kept in %s, which `stacktop export` converts", rescued);
    free(rescued);
    int command_status = parting_wait(&command, held);
    return failure ? status : command_status;
}
