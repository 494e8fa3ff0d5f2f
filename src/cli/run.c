#include "cli/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/symbolize/name_sink.h"
#include "cli/command.h"
#include "cli/interrupts.h"
#include "cli/rescue.h"
#include "cli/stripped.h"
#include "perf/target.h"
#include "profile/query/analysis.h"

#include <elf.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_INTERVAL (500 * MILLISECOND)
#define RECORDING_PATIENCE (2 * SECOND)

struct driver {
    const struct settings *settings;
    struct session *session;
    struct analysis *analysis; /* NULL unless progress is shown */
    bool progress_shown;
    uint64_t progress_due;
    uint64_t stop_due;
    uint64_t last_interrupt;
    unsigned interrupts;
};

static bool can_show_progress(const struct settings *settings)
{
    /* What reads our standard output may be drawing on the same terminal. */
    for (size_t i = 0; i < settings->outputs.count; i++) {
        if (text_equal(settings->outputs.items[i], "-") && !isatty(STDOUT_FILENO))
            return false;
    }
    const char *terminal = getenv("TERM");
    return !settings->quiet && terminal && !text_equal(terminal, "dumb") &&
           tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void describe_progress(struct driver *driver, struct buffer *text)
{
    struct session_status status = session_status(driver->session);
    const struct profile *profile = session_profile(driver->session);
    if (!status.collecting) {
        buffer_add_text(text, "reading debug info (Ctrl-C skips it)");
    } else if (status.runs_command && driver->interrupts > 0) {
        buffer_add_text(text, "waiting for the command to end (Ctrl-C kills it)");
    } else if (status.progress >= 0) {
        buffer_printf(text, "reading, %.0f%%", 100 * status.progress);
    } else {
        analysis_update(driver->analysis, &(struct query){0});
        buffer_printf(text, "%.0f s, %s samples (Ctrl-C stops)",
                      (double)profile_duration(profile) / (double)SECOND,
                      units_count(analysis_totals(driver->analysis)->samples).text);
    }
    size_t count;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count; i++) {
        if (notices[i].level == NOTICE_PROGRESS) {
            buffer_add_text(text, "; ");
            text_add_safe(text, notices[i].text);
        }
    }
}

/* The cursor goes back to where it was, so that a launched command's output carries on there. */
static void show_progress(struct driver *driver)
{
    struct buffer text = {0};
    describe_progress(driver, &text);
    fprintf(stderr, "\0337\033[?7lstacktop: %s\033[K\033[?7h\0338", buffer_text(&text));
    buffer_free(&text);
    driver->progress_shown = true;
    driver->progress_due = clock_now() + PROGRESS_INTERVAL;
}

static void begin_stopping(struct driver *driver, struct interrupt interrupt)
{
    struct session_status status = session_status(driver->session);
    struct sampler_request request = {.kind = interrupt.from_terminal ? REQUEST_CTRL_C
                                                                      : REQUEST_SIGNAL_COMMAND,
                                      .number = (uint32_t)interrupt.number};
    if (status.runs_command)
        session_ask(driver->session, &request);
    bool may_end_itself = status.runs_command || (status.streaming && interrupt.from_terminal);
    driver->stop_due = clock_now() + (may_end_itself ? INTERRUPT_GRACE : 0);
    driver->progress_due = clock_now() + INTERRUPT_ECHO_TIME;
}

static void take_interrupt(struct driver *driver, struct interrupt interrupt)
{
    struct session_status status = session_status(driver->session);
    /* A terminal that closes asks for nothing more, however often we are told of it. */
    if (driver->interrupts > 0 &&
        (interrupt.number == SIGHUP || clock_now() - driver->last_interrupt < INTERRUPT_ECHO_TIME))
        return;
    driver->last_interrupt = clock_now();
    bool is_repeated = driver->interrupts > 0;
    driver->interrupts = MAX(driver->interrupts + 1, status.collecting ? 1U : 2U);
    bool reading_files = status.collecting && !status.sampling && !status.streaming;
    if (reading_files || driver->interrupts > 2) {
        interrupts_obey(interrupt);
    } else if (driver->interrupts == 1) {
        begin_stopping(driver, interrupt);
    } else {
        if (is_repeated)
            session_ask(driver->session, &(struct sampler_request){.kind = REQUEST_KILL_COMMAND});
        session_stop(driver->session);
        session_skip_details(driver->session);
    }
}

static int next_timeout(const struct driver *driver)
{
    uint64_t due = driver->analysis ? driver->progress_due : UINT64_MAX;
    if (driver->stop_due != 0)
        due = MIN(due, driver->stop_due);
    return clock_timeout_until(due);
}

/* A pipe that nobody reads must not keep the other outputs from being written. */
static void await_recordings(const struct settings *settings, struct session *session,
                             int interrupts)
{
    uint64_t deadline = clock_now() + RECORDING_PATIENCE;
    while (session_status(session).writing && clock_now() < deadline) {
        poll(&(struct pollfd){session_descriptor(session), POLLIN, 0}, 1,
             clock_timeout_until(deadline));
        session_pump(session);
    }
    if (!session_status(session).writing)
        return;
    if (!settings->quiet)
        command_say("waiting for the end of the recording to be taken (Ctrl-C gives up)");
    for (struct interrupt earlier; interrupts_take(interrupts, &earlier);)
        continue;
    interrupts_unblock();
}

/*
 * Runs a session to its end without a screen. The first interrupt ends collection, the second skips
 * the debug info that is still to come and kills a command that is still being sampled, and the
 * third ends the program. A recording that is slow to be taken is left to session_close(), and an
 * interrupt then ends the program too.
 */
static void drive_to_end(const struct settings *settings, struct session *session)
{
    struct driver driver = {settings, session, .progress_due = clock_now() + PROGRESS_INTERVAL};
    if (can_show_progress(settings))
        driver.analysis = analysis_new(session_profile(session));
    struct pollfd waits[] = {{session_descriptor(session), POLLIN, 0},
                             {interrupts_open(), POLLIN, 0}};
    while (!session_status(session).finished) {
        poll(waits, COUNT_OF(waits), next_timeout(&driver));
        struct interrupt interrupt;
        if (waits[1].revents && interrupts_take(waits[1].fd, &interrupt))
            take_interrupt(&driver, interrupt);
        session_pump(session);
        if (session_status(session).failure ||
            (driver.stop_due != 0 && clock_now() >= driver.stop_due)) {
            session_stop(session);
            driver.stop_due = 0;
        }
        if (driver.analysis && clock_now() >= driver.progress_due)
            show_progress(&driver);
    }
    if (driver.progress_shown)
        fputs("\033[K", stderr);
    analysis_free(driver.analysis);
    await_recordings(settings, session, waits[1].fd);
    file_close(&waits[1].fd);
    /* A late echo must not end a run that is about to be saved. */
    if (!session_status(session).sampling && driver.interrupts == 0)
        interrupts_unblock();
}

/* A run that is only recorded needs its profile for no more than the summary. */
#define SUMMARY_MEMORY_CAP (32 * MIB)
#define SCREEN_MEMORY_CAP (96 * MIB)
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

char *run_shown_name(pid_t pid, const char *name, enum disclosure disclosure)
{
    if (disclosure == DISCLOSE_ALL)
        return xstrdup(name);
    char program[PATH_MAX];
    struct buffer command = {0};
    proc_read_link(pid, "exe", program, sizeof program);
    proc_read_command(pid, &command);
    char *shown = privacy_process_name(name, program, buffer_text(&command));
    buffer_free(&command);
    return shown;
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
    config.read.expects_folded = text_equal(settings->format, folded_format.name);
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

static void print_warnings(const struct settings *settings, struct profile *profile,
                           const char *except_topic)
{
    size_t count;
    const struct notice_record *notices = profile_notices(profile, &count);
    for (size_t i = 0; i < count && !settings->quiet; i++) {
        bool wanted = notices[i].level == NOTICE_WARNING ||
                      (notices[i].level == NOTICE_INFO && settings->verbose);
        if (wanted && !settings->verbose && text_equal(notices[i].topic, TOPIC_STRIPPED))
            wanted = !settings->knows_of_stripped &&
                     stripped_files_matter(profile, &settings->request.query);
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

bool run_screen(const struct settings *settings, struct session *session, struct profile *baseline,
                struct error *error)
{
    struct tui_options options = settings->screen;
    options.symfs = settings->read.symfs;
    options.start = settings->request;
    options.start.profile = session_profile(session);
    options.start.baseline = baseline;
    size_t shown = baseline ? 1 : 0;
    options.source = settings->arguments.count > shown ? settings->arguments.items[shown] : NULL;
    options.start.baseline_query = settings->request.query;
    interrupts_block();
    return tui_check(error) && tui_run(session, &options, error);
}

bool run_capture_on_screen(const struct settings *settings, struct word_list recordings,
                           struct session **session, struct error *error)
{
    struct session_config config = {
        .capture = &settings->capture,
        .read = settings->read,
        .recordings = recordings,
        .memory_cap = settings->memory_cap ? settings->memory_cap : SCREEN_MEMORY_CAP,
    };
    *session = session_open(&config, error);
    if (!*session || !run_screen(settings, *session, NULL, error))
        return false;
    if (settings->outputs.count == 0)
        session_skip_details(*session);
    session_stop(*session);
    drive_to_end(settings, *session);
    return true;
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
    char *rescued = session && failure ? rescue_after_failure(session) : NULL;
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
