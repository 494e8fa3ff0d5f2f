#include "cli/drive.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/interrupts.h"
#include "profile/query/analysis.h"

#include <poll.h>
#include <signal.h>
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
    driver->interrupts = MAX(driver->interrupts + 1, status.collecting ? 1U : 2U);
    bool reading_files = status.collecting && !status.sampling && !status.streaming;
    if (reading_files || driver->interrupts > 2) {
        interrupts_obey(interrupt);
    } else if (driver->interrupts == 1) {
        begin_stopping(driver, interrupt);
    } else {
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

void drive_to_end(const struct settings *settings, struct session *session)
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
