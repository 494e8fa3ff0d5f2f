#include "pipeline/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "perf/target.h"
#include "pipeline/held_files.h"
#include "pipeline/naming.h"
#include "pipeline/recorder.h"
#include "pipeline/source.h"
#include "sampler/launch.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#define PUMP_BUDGET (4 * MILLISECOND)
#define HEADROOM_INTERVAL (50 * MILLISECOND)

/* One stream on its way into the profile. Files take turns. */
struct intake {
    struct source source;
    struct naming naming;
    struct profile_feed *feed; /* NULL when no stream is under way */
};

struct session {
    struct session_config config;
    const char **files;
    struct profile *profile;
    int poller;
    struct sink from_source;
    struct sink from_naming;

    struct sampler *sampler;
    struct launch command; /* once the sampler has handed it over */
    size_t files_started;
    struct intake intake;
    struct recorder *recorders; /* one per config.recordings */
    struct held_files held;

    uint64_t headroom_due;
    bool stopping;
    bool skip_details;
    bool failed;
    struct error failure; /* the first one */
};

static void note_failure(struct session *session, const struct error *error)
{
    if (!session->failed)
        session->failure = *error;
    session->failed = true;
}

static void note_stream_failure(struct session *session, const struct error *cause)
{
    struct error error = *cause;
    if (session->files_started > 0) {
        const char *path = session->config.files.items[session->files_started - 1];
        error_prefix(&error, text_equal(path, "-") ? "standard input" : path);
    }
    note_failure(session, &error);
    session->stopping = true;
}

/* The profile has the last word on a record, so that nothing it refuses reaches another thread. */
static bool accept_record(struct session *session, const struct record *record)
{
    struct record bare = *record;
    if (bare.kind == RECORD_MODULE)
        bare.module.file = bare.module.root = 0;
    if (!sink_put(profile_feed_sink(session->intake.feed), &bare)) {
        note_stream_failure(session, profile_feed_error(session->intake.feed));
        return false;
    }
    for (size_t i = 0; i < session->config.recordings.count; i++)
        recorder_put(&session->recorders[i], &bare);
    return true;
}

static bool take_from_naming(struct sink *sink, const struct record *record)
{
    return accept_record(CONTAINER_OF(sink, struct session, from_naming), record);
}

/* Waits for the first module: by then the format is known, and many streams have none. */
static bool start_naming(struct session *session)
{
    struct intake *intake = &session->intake;
    struct error error;
    if (intake->naming.started)
        return true;
    if (session->skip_details)
        namer_cancel(&intake->naming.deep);
    const struct naming_policy *policy =
        atomic_load(&intake->source.is_recording) ? &naming_of_gaps : &naming_of_all;
    if (naming_start(&intake->naming, policy, session->config.read.symfs, session->poller, &error))
        return true;
    note_stream_failure(session, &error);
    return false;
}

static bool take_from_source(struct sink *sink, const struct record *record)
{
    struct session *session = CONTAINER_OF(sink, struct session, from_source);
    bool accepted = accept_record(session, record);
    if (accepted && record->kind == RECORD_MODULE) {
        held_files_add(&session->held, &record->module);
        accepted = start_naming(session);
    }
    if (accepted)
        naming_observe(&session->intake.naming, record);
    record_close_descriptors(record);
    return accepted;
}

static bool start_stream(struct session *session, struct error *error)
{
    struct intake *intake = &session->intake;
    memset(intake, 0, sizeof *intake);
    intake->source.sampler = session->sampler;
    intake->source.options = &session->config.read;
    if (!session->sampler) {
        intake->source.input =
            input_open(session->config.files.items[session->files_started++], error);
        if (!intake->source.input)
            return false;
    }
    intake->feed = profile_feed_new(session->profile);
    return source_start(&intake->source, session->poller, error);
}

static void end_source(struct session *session)
{
    struct source *source = &session->intake.source;
    struct error error;
    if (!source_join(source, &error))
        note_stream_failure(session, &error);
    input_close(source->input);
    sampler_close(session->sampler, &session->command);
    session->sampler = NULL;
    memset(source, 0, sizeof *source);
    naming_finish(&session->intake.naming);
}

static void end_stream(struct session *session)
{
    naming_free(&session->intake.naming);
    profile_feed_free(session->intake.feed);
    session->intake.feed = NULL;
}

static bool has_more_files(const struct session *session)
{
    return !session->stopping && !session->config.capture &&
           session->files_started < session->config.files.count;
}

static void pump_stream(struct session *session)
{
    struct intake *intake = &session->intake;
    struct worker *producer = &intake->source.worker;
    if (producer->running && channel_drain(producer->outbox, &session->from_source) != CHANNEL_OPEN)
        end_source(session);
    naming_pump(&intake->naming, &session->from_naming);
    if (producer->running || naming_is_running(&intake->naming))
        return;
    end_stream(session);
    struct error error;
    if (has_more_files(session) && !start_stream(session, &error)) {
        note_failure(session, &error);
        session->stopping = true;
        end_source(session);
        end_stream(session);
    }
}

static void note_recorder_failure(struct session *session, const struct recorder *recorder,
                                  const struct error *error)
{
    struct error failure = *error;
    if (session->config.ends_with_reader && !recorder->worker.running && recorder->lost_reader)
        failure.kind = ERROR_UNWANTED;
    note_failure(session, &failure);
}

static void pump_recorders(struct session *session)
{
    for (size_t i = 0; i < session->config.recordings.count; i++) {
        struct error error;
        if (!session->intake.feed)
            recorder_finish(&session->recorders[i]);
        if (!recorder_pump(&session->recorders[i], &error))
            note_recorder_failure(session, &session->recorders[i], &error);
    }
}

/* Also takes the edge-triggered events, which would otherwise keep the poller readable. */
static bool has_work(const struct session *session)
{
    struct epoll_event events[16];
    return epoll_wait(session->poller, events, COUNT_OF(events), 0) > 0;
}

/* Samples cannot be taken again, so sampling ends while there is the memory to export them. */
static void check_headroom(struct session *session, uint64_t now)
{
    if (!session->sampler || session->stopping || now < session->headroom_due)
        return;
    session->headroom_due = now + HEADROOM_INTERVAL;
    if (headroom_allows(2 * profile_bytes(session->profile)))
        return;
    struct error error;
    error_set(&error, ERROR_FAILURE,
              "memory is running out, so sampling stopped early; allow more with ulimit -v or -d, "
              "or set a lower cap with --memory");
    note_failure(session, &error);
    session_stop(session);
}

void session_pump(struct session *session)
{
    uint64_t start = clock_now();
    check_headroom(session, start);
    while (clock_now() < start + PUMP_BUDGET && has_work(session)) {
        if (session->intake.feed)
            pump_stream(session);
        pump_recorders(session);
    }
}

static bool start_threads(struct session *session, struct error *error)
{
    headroom_prepare();
    session->poller = epoll_create1(EPOLL_CLOEXEC);
    if (session->poller < 0)
        return FAIL(error, "cannot create an epoll descriptor: %s; raise `ulimit -n`",
                    strerror(errno));
    if (session->config.capture) {
        session->sampler = sampler_open(session->config.capture, error);
        if (!session->sampler)
            return false;
    }
    for (size_t i = 0; i < session->config.recordings.count; i++) {
        if (!recorder_start(&session->recorders[i], session->config.recordings.items[i],
                            session->poller, error))
            return false;
    }
    return start_stream(session, error);
}

struct session *session_open(const struct session_config *config, struct error *error)
{
    struct session *session = xcalloc(1, sizeof *session);
    session->config = *config;
    session->files = xcalloc(config->files.count, sizeof *session->files);
    for (size_t i = 0; i < config->files.count; i++)
        session->files[i] = config->files.items[i];
    session->config.files.items = session->files;
    session->profile = profile_new(config->memory_cap);
    session->from_source.put = take_from_source;
    session->from_naming.put = take_from_naming;
    session->recorders = xcalloc(config->recordings.count, sizeof *session->recorders);
    if (start_threads(session, error))
        return session;
    struct error ignored;
    session_close(session, NULL, &ignored);
    return NULL;
}

struct profile *session_profile(struct session *session)
{
    return session->profile;
}

int session_descriptor(const struct session *session)
{
    return session->poller;
}

static double progress(const struct session *session)
{
    const struct input *input = session->intake.source.input;
    double of_file = input ? input_progress(input) : 1;
    if (session->config.capture || of_file < 0)
        return -1;
    return ((double)session->files_started - 1 + of_file) / (double)session->config.files.count;
}

struct session_status session_status(const struct session *session)
{
    const struct intake *intake = &session->intake;
    const struct capture_config *capture = session->config.capture;
    bool writing = false;
    for (size_t i = 0; i < session->config.recordings.count; i++)
        writing = writing || session->recorders[i].worker.running;
    return (struct session_status){
        .sampling = capture != NULL,
        .attached = capture && target_spec_attaches(&capture->target),
        .runs_command = session->sampler && capture && capture->target.command,
        .streaming = intake->source.input && input_progress(intake->source.input) < 0,
        .collecting = intake->source.worker.running || has_more_files(session),
        .naming = naming_is_behind(&intake->naming),
        .finished = !intake->feed,
        .writing = writing,
        .recorded = session->config.recordings.count > 0 && !session->failed,
        .progress = progress(session),
        .failure = session->failed ? &session->failure : NULL,
    };
}

bool session_ask(struct session *session, const struct sampler_request *request)
{
    return session->sampler && sampler_ask(session->sampler, request);
}

void session_stop(struct session *session)
{
    session->stopping = true;
    source_stop(&session->intake.source);
}

void session_skip_details(struct session *session)
{
    session->skip_details = true;
    namer_cancel(&session->intake.naming.deep);
}

int session_open_module(const struct session *session, const struct module_record *module)
{
    return held_files_open(&session->held, module);
}

/* A recording is owed the last samples and their plain names. */
static void complete_recordings(struct session *session)
{
    session_skip_details(session);
    while (session->intake.source.worker.running || naming_is_running(&session->intake.naming)) {
        poll(&(struct pollfd){.fd = session->poller, .events = POLLIN}, 1, -1);
        session_pump(session);
    }
}

bool session_close(struct session *session, struct launch *command, struct error *error)
{
    session_stop(session);
    if (session->config.recordings.count > 0)
        complete_recordings(session);
    end_source(session);
    end_stream(session);
    for (size_t i = 0; i < session->config.recordings.count; i++) {
        if (!recorder_join(&session->recorders[i], error))
            note_recorder_failure(session, &session->recorders[i], error);
    }
    if (command)
        *command = session->command;
    else
        launch_close(&session->command);
    *error = session->failure;
    bool succeeded = !session->failed;
    free(session->recorders);
    free((void *)session->files);
    held_files_free(&session->held);
    profile_free(session->profile);
    file_close(&session->poller);
    free(session);
    return succeeded;
}
