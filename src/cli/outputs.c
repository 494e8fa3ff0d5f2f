#include "cli/outputs.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/options/options.h"
#include "cli/run.h"
#include "format/io/destination.h"
#include "format/io/rotation.h"
#include "format/output.h"
#include "format/precious.h"
#include "perf/target.h"
#include "profile/model/calls.h"
#include "profile/query/analysis.h"
#include "profile/query/name_match.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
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

static bool is_among(char *const *words, const struct stat *output)
{
    for (; words && *words; words++)
        if (is_input(*words, output))
            return true;
    return false;
}

static bool is_used_by_command(char *const *words, const char *path, const struct stat *output)
{
    char *program = target_find_program(words[0]);
    bool is_program = is_input(program, output);
    free(program);
    if (is_program || is_input("-", output))
        return true;
    /* `record -- wc *` names the last recording by chance, which then stays until the run ends. */
    return is_among(words, output) && precious_check(path, false, &(struct error){0});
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

static bool refuse_input(const char *path, struct error *error)
{
    return FAIL_USAGE(error, "%s is also an input, and would be destroyed; write to another file",
                      destination_name(path));
}

bool outputs_check_read_file(const char *path, dev_t device, ino_t inode, struct error *error)
{
    struct stat output;
    return !look_at_output(path, &output) || output.st_dev != device || output.st_ino != inode ||
           refuse_input(path, error);
}

static bool check_inputs(const struct settings *settings, const char *path, struct error *error)
{
    struct stat output;
    char *const *words = settings->capture.target.command;
    if (!look_at_output(path, &output) || !S_ISREG(output.st_mode))
        return true;
    if (is_read(settings, &output))
        return refuse_input(path, error);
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
static bool check_distinct(const struct settings *settings, size_t count, const char *path,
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

bool outputs_check(const struct command *command, const struct settings *settings,
                   struct error *error)
{
    const struct word_list *paths = &settings->outputs;
    for (size_t i = 0; i < paths->count; i++) {
        if (!check_inputs(settings, paths->items[i], error) ||
            !check_distinct(settings, i, paths->items[i], error))
            return false;
    }
    /* Otherwise standard output is left to the command that is launched. */
    bool prints = !run_has_target(settings) || command->bit == COMMAND_DOCTOR || settings->stdio ||
                  (settings->format && command->bit == COMMAND_RECORD);
    return paths->count > 0 || !prints ||
           (check_inputs(settings, "-", error) && precious_check("-", false, error));
}

/* Checks a name that is made from that of an output, such as NAME.old. */
static bool check_derived_name(const struct settings *settings, const char *path,
                               struct error *error)
{
    return check_inputs(settings, path, error) &&
           check_distinct(settings, settings->outputs.count, path, error);
}

/* A busy machine or a cold disk stretches a failure, but adds few samples to it. */
#define AT_ONCE (100 * MILLISECOND)
#define AT_ONCE_WITH_FEW_SAMPLES SECOND

enum {
    FEW_SAMPLES = 100,
    BARE_RECORDING_BYTES = 64, /* room for its header and its end, and for no record */
};

struct kept_recording {
    struct rotation rotation;
    char *interim; /* where the run is recorded while its command may read the earlier file */
    struct kept_recording *next;
};

enum run_worth outputs_judge_command(uint32_t status, uint64_t duration, uint64_t samples)
{
    uint64_t limit = samples < FEW_SAMPLES ? AT_ONCE_WITH_FEW_SAMPLES : AT_ONCE;
    return status != 0 && duration < limit ? RUN_FAILED_AT_ONCE : RUN_GOOD;
}

/* Counts no further than it matters. A traced call is as good as a sample. */
static uint64_t count_samples(struct profile *profile, struct query query)
{
    uint64_t samples = 0;
    bool takes_all = query.filter_count == 0 && query.range.from == 0 && query.range.to == 0;
    for (size_t i = 0; takes_all && i < profile_traced_count(profile); i++)
        samples = MAX(samples, profile_traced(profile, i).count);
    bool names_event = query.event || query.mode != MODE_DEFAULT;
    struct analysis *analysis = analysis_new(profile);
    for (event_id id = 1; id <= profile_event_count(profile) && samples < FEW_SAMPLES; id++) {
        if (!names_event)
            query.event = profile_event(profile, id)->name;
        analysis_update(analysis, &query);
        const struct totals *totals = analysis_totals(analysis);
        samples = MAX(samples, MAX(totals->samples, totals->weight > 0 ? 1U : 0U));
    }
    analysis_free(analysis);
    return samples;
}

enum run_worth outputs_judge_run(struct profile *profile)
{
    uint64_t samples = count_samples(profile, (struct query){0});
    const struct end_record *end = profile_end(profile);
    if (samples == 0)
        return RUN_EMPTY;
    if (!end || end->cause != END_COMMAND_EXITED)
        return RUN_GOOD;
    return outputs_judge_command(end->status, profile_duration(profile), samples);
}

/*
 * Notes what has the name of a recording that is about to start, so that it can be put back.
 * Returns the path to record to.
 */
static const char *note_earlier_recording(struct settings *settings, const char *path)
{
    struct kept_recording *kept = arena_alloc(&settings->storage, sizeof *kept);
    *kept = (struct kept_recording){.next = settings->kept};
    if (!rotation_begin(&kept->rotation, path))
        return path;
    settings->kept = kept;
    if (is_among(settings->capture.target.command, &kept->rotation.earlier))
        kept->interim = xasprintf("%s.%d.new", path, getpid());
    return kept->interim ? kept->interim : path;
}

/* NULL if there is nothing to put aside, or the name is that of an input or another output. */
static char *name_aside(const struct settings *settings, const char *path, enum run_worth worth)
{
    char *aside = xasprintf("%s.failed", path);
    if (worth == RUN_FAILED_AT_ONCE && check_derived_name(settings, aside, &(struct error){0}))
        return aside;
    free(aside);
    return NULL;
}

/* Even under --quiet, or the earlier file would be taken for that of this run. */
static void say_kept(const char *path, const char *aside, enum run_worth worth)
{
    static const char *const causes[] = {
        [RUN_FAILED_AT_ONCE] = "the command failed at once",
        [RUN_EMPTY] = "the run took no samples",
        [RUN_FILTERED_OUT] = "no sample is selected",
    };
    command_say("%s, so %s is left as it was%s%s", causes[worth], path,
                aside ? "; this run is in " : "", aside ? aside : "");
}

/*
 * Where the output for `path` of a run of this worth goes: there, to another name, or nowhere
 * (NULL). Tells the user unless it is `path`. The caller frees the result.
 */
static char *choose_path(const struct settings *settings, const char *path, enum run_worth worth)
{
    if (worth == RUN_GOOD || !destination_holds_data(path))
        return xstrdup(path);
    char *aside = name_aside(settings, path, worth);
    say_kept(path, aside, worth);
    return aside;
}

/* Does late what the recorder does at its start. */
static void name_interim_recordings(const struct settings *settings)
{
    for (struct kept_recording *kept = settings->kept; kept; kept = kept->next) {
        const char *path = kept->rotation.path;
        struct stat status;
        if (!kept->interim)
            continue;
        if (stat(kept->interim, &status) != 0 || status.st_size < BARE_RECORDING_BYTES)
            unlink(kept->interim);
        else if (!rotation_keep_old(path, &(struct error){0}) || rename(kept->interim, path) != 0)
            command_say("cannot replace %s; this run is in %s", path, kept->interim);
        free(kept->interim);
        kept->interim = NULL;
    }
}

/* Puts the earlier recordings back unless the run was good. */
static void restore_earlier_recordings(const struct settings *settings, enum run_worth worth)
{
    for (struct kept_recording *kept = settings->kept; kept && worth != RUN_GOOD;
         kept = kept->next) {
        char *aside = name_aside(settings, kept->rotation.path, worth);
        if (rotation_undo(&kept->rotation, aside))
            say_kept(kept->rotation.path, aside, worth);
        free(aside);
    }
}

void outputs_end(struct settings *settings)
{
    name_interim_recordings(settings);
    for (; settings->kept; settings->kept = settings->kept->next) {
        struct rotation *rotation = &settings->kept->rotation;
        struct stat status;
        if (stat(rotation->path, &status) != 0 || status.st_size < BARE_RECORDING_BYTES)
            rotation_undo(rotation, NULL);
        rotation_end(rotation);
    }
}

static const struct format *choose_format(const struct settings *settings, const char *path,
                                          const char *usual, bool live, struct error *error)
{
    const struct format *format = format_for_output(settings->format, path, error);
    if (format || settings->format)
        return format;
    /* Converting to an extension that we do not know is more likely a slip than a wish. */
    bool has_extension = strchr(text_base_name(path), '.') != NULL;
    if (live || !has_extension || !text_equal(usual, "folded"))
        return format_for_output(usual, NULL, error);
    error_set(error, error->kind, "%s, or pass --format", error->text);
    return NULL;
}

/* Any name will do for a recording, but some promise what it is not. */
static void warn_of_misleading_name(const struct settings *settings, const char *path)
{
    const char *dot = strrchr(path, '.');
    if (dot && text_list_has("png,jpg,pdf,htm,html", dot + 1) && !settings->format &&
        !settings->quiet)
        command_say("%s will be a recording, as there is no %s format; for a flame graph that a "
                    "browser opens, end the name in .svg",
                    path, dot);
}

static bool check_output(const struct settings *settings, struct planned_export output,
                         struct error *error)
{
    bool is_recording = output.format == &recording_format;
    if (!destination_check(output.path, output.format->is_binary, error) ||
        !precious_check(output.path, is_recording, error))
        return false;
    if (!is_recording || !destination_holds_data(output.path))
        return true;
    char *old = xasprintf("%s" ROTATION_OLD, output.path);
    bool is_free = check_derived_name(settings, old, error);
    if (!is_free)
        error_prefix(error, "cannot keep the earlier recording");
    free(old);
    return is_free;
}

static bool plan_outputs(struct settings *settings, const char *usual, bool live,
                         struct output_plan *plan, struct error *error)
{
    const struct word_list *paths = &settings->outputs;
    struct planned_export *exports =
        arena_alloc(&settings->storage, paths->count * sizeof *exports);
    plan->exports = exports;
    for (size_t i = 0; i < paths->count; i++) {
        struct planned_export output = {
            paths->items[i], choose_format(settings, paths->items[i], usual, live, error)};
        if (!output.format || !check_output(settings, output, error))
            return false;
        plan->uses_standard_output |= text_equal(output.path, "-");
        plan->replaces_earlier_run |= live && destination_holds_data(output.path);
        if (live)
            warn_of_misleading_name(settings, output.path);
        if (live && output.format == &recording_format)
            settings_add_word(settings, &plan->recordings, output.path);
        else
            exports[plan->export_count++] = output;
    }
    return true;
}

bool outputs_plan_live(struct settings *settings, struct output_plan *plan, struct error *error)
{
    if (!plan_outputs(settings, "prof", true, plan, error))
        return false;
    struct word_list names = plan->recordings;
    plan->recordings = (struct word_list){0};
    for (size_t i = 0; i < names.count; i++)
        settings_add_word(settings, &plan->recordings,
                          note_earlier_recording(settings, names.items[i]));
    return true;
}

bool outputs_plan_offline(struct settings *settings, const char *usual, struct output_plan *plan,
                          struct error *error)
{
    if (settings->outputs.count == 0)
        settings_add_word(settings, &settings->outputs, "-");
    return plan_outputs(settings, usual, false, plan, error);
}

enum run_worth outputs_worth(const struct output_plan *plan, struct profile *profile)
{
    return plan->replaces_earlier_run ? outputs_judge_run(profile) : RUN_GOOD;
}

/* A comparison with nothing still shows the other side. */
static enum run_worth judge_selection(const struct output_plan *plan,
                                      const struct export_request *request)
{
    bool replaces = false;
    for (size_t i = 0; i < plan->export_count; i++)
        replaces |= destination_holds_data(plan->exports[i].path);
    bool is_empty =
        replaces && count_samples(request->profile, request->query) == 0 &&
        (!request->baseline || count_samples(request->baseline, request->baseline_query) == 0);
    return is_empty ? RUN_FILTERED_OUT : RUN_GOOD;
}

static void warn_of_misses(const struct export_request *request)
{
    struct buffer misses = {0};
    name_match_explain_misses(&misses, &request->query, request->profile, request->baseline);
    char *rest = buffer_text(&misses);
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        command_say("%s", line);
    buffer_free(&misses);
}

bool outputs_write(const struct settings *settings, const struct output_plan *plan,
                   struct profile *profile, struct error *error)
{
    struct export_request request = settings->request;
    request.profile = profile;
    enum run_worth worth = outputs_worth(plan, profile);
    name_interim_recordings(settings);
    restore_earlier_recordings(settings, worth);
    if (plan->export_count > 0 && query_event(&request.query, profile, error) == 0)
        return false;
    if (worth == RUN_GOOD)
        worth = judge_selection(plan, &request);
    if (plan->export_count > 0 && !settings->quiet)
        warn_of_misses(&request);
    bool written = true;
    for (size_t i = 0; i < plan->export_count; i++) {
        struct error failure = {0};
        char *path = choose_path(settings, plan->exports[i].path, worth);
        bool done = !path || output_export(plan->exports[i].format, &request, path, &failure);
        free(path);
        if (done)
            continue;
        if (!written)
            command_say("%s", error->text);
        *error = failure;
        written = false;
    }
    return written;
}

static int open_descriptor(struct printout *printout, const char *path, struct error *error)
{
    if (path && !precious_check(path, false, error))
        return -1;
    if (path && destination_is_stream(path))
        return destination_open_stream(path, false, error);
    if (path && !destination_check(path, false, error))
        return -1;
    printout->is_atomic =
        path && atomic_file_open(&printout->atomic, path, atomic_file_mode_for(path));
    int descriptor = -1;
    if (!path || printout->is_atomic)
        descriptor = fcntl(path ? printout->atomic.descriptor : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        destination_fail(printout->path, errno, error);
    return descriptor;
}

bool printout_open(struct printout *printout, const char *path, struct error *error)
{
    *printout = (struct printout){.path = path ? path : "standard error"};
    int descriptor = open_descriptor(printout, path, error);
    if (descriptor < 0)
        return false;
    printout->stream = fdopen(descriptor, "w");
    if (printout->stream)
        return true;
    destination_fail(printout->path, errno, error);
    close(descriptor);
    return false;
}

void printout_spare_earlier(struct printout *printout, const struct settings *settings,
                            enum run_worth worth)
{
    if (!printout->is_atomic)
        return;
    printout->chosen_path = choose_path(settings, printout->path, worth);
    if (printout->chosen_path) {
        printout->path = printout->chosen_path;
        return;
    }
    atomic_file_close(&printout->atomic);
    printout->is_atomic = false;
}

bool printout_flush(struct printout *printout, enum run_worth at_worst, struct error *error)
{
    if (printout->is_atomic && at_worst != RUN_GOOD && destination_holds_data(printout->path))
        return true;
    /* A recording may have been given the name while the run went on. */
    if (printout->is_atomic && !precious_check(printout->path, false, error))
        return false;
    if (fflush(printout->stream) != 0 || ferror(printout->stream) ||
        (printout->is_atomic && !atomic_file_publish(&printout->atomic, printout->path, true)))
        return destination_fail(printout->path, errno, error);
    if (printout->is_atomic)
        atomic_file_close(&printout->atomic);
    printout->is_atomic = false;
    return true;
}

bool printout_finish(struct printout *printout, struct error *error)
{
    bool failed = fflush(printout->stream) != 0 || ferror(printout->stream);
    if (failed)
        return errno == EPIPE || destination_fail(printout->path, errno, error);
    return printout_flush(printout, RUN_GOOD, error);
}

void printout_close(struct printout *printout)
{
    if (printout->stream)
        fclose(printout->stream);
    if (printout->is_atomic)
        atomic_file_close(&printout->atomic);
    free(printout->chosen_path);
    *printout = (struct printout){0};
}
