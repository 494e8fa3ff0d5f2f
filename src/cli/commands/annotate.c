#include "base/text.h"
#include "binary/elf/short_name.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "format/report/annotation_text.h"
#include "profile/query/analysis.h"

#include <string.h>
#include <unistd.h>

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->format && !text_equal(settings->format, "text"))
        return FAIL_USAGE(error, "an annotation can only be written as text; leave out --format");
    return true;
}

static bool print_to(const char *path, const char *text, struct error *error)
{
    struct printout printout;
    bool done = printout_open(&printout, path, error);
    if (done) {
        fputs(text, printout.stream);
        done = printout_finish(&printout, error);
    }
    printout_close(&printout);
    return done;
}

static const char *output_path(const struct settings *settings, size_t index)
{
    return settings->outputs.count > 0 ? settings->outputs.items[index] : "-";
}

/* A heading is the path of a source file, which may have been found under another root. */
static bool spares_sources(const char *path, const struct annotation *annotation, const char *symfs,
                           struct error *error)
{
    struct source_search search = {.symfs = symfs, .binary = annotation->module.path};
    bool spares = true;
    VEC_EACH (row, &annotation->source) {
        struct source_file file = {0};
        if (spares && row->kind == LISTING_HEADING && source_file_read(&file, row->text, &search))
            spares =
                outputs_check_read_file(path, file.identity.device, file.identity.inode, error);
        source_file_free(&file);
    }
    return spares;
}

static bool print_annotation(const struct settings *settings, struct profile *profile,
                             function_id function, struct error *error)
{
    const struct query *query = &settings->request.query;
    struct word_list remaps = settings->screen.source_map;
    struct annotation_options options = {
        .sources = {remaps.items, remaps.count, settings->read.symfs},
        .intel_syntax = settings->request.intel_syntax};
    struct annotation annotation = {0};
    annotation_update(&annotation, profile, query, function, &options);
    struct buffer text = {0};
    annotation_add_text(&text, &annotation, profile_function(profile, function),
                        profile_event(profile, query_event(query, profile, error)));
    bool done =
        annotation.source.count > 0 || annotation.code.count > 0 ||
        FAIL(error, "%s",
             annotation.notes.count > 0 ? VEC_LAST(&annotation.notes) : "nothing to annotate");
    size_t outputs = MAX(settings->outputs.count, 1);
    for (size_t i = 0; done && i < outputs; i++)
        done = spares_sources(output_path(settings, i), &annotation, settings->read.symfs, error);
    for (size_t i = 0; done && i < outputs; i++)
        done = print_to(output_path(settings, i), buffer_text(&text), error);
    buffer_free(&text);
    annotation_free(&annotation);
    return done;
}

/* Kernel code can seldom be read, so it is the last choice. 0 with an error if there is none. */
static function_id hottest_function(struct profile *profile, struct query query,
                                    struct error *error)
{
    if (query_event(&query, profile, error) == 0)
        return 0;
    query.group = 0;
    query.hide_inlined = true;
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &query);
    struct table table = analysis_table(analysis);
    const struct table_row *best = NULL;
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        if (row->function == 0 || (row->flags & FRAME_MARKER))
            continue;
        if (!best || ((best->flags & FRAME_KERNEL) && !(row->flags & FRAME_KERNEL)))
            best = row;
    }
    function_id function = best ? best->function : 0;
    analysis_free(analysis);
    if (function == 0)
        error_set(error, ERROR_FAILURE,
                  "no function has samples; record for longer, or filter less");
    return function;
}

/* Gives the name that the screen shows, which tells it from its rivals. */
static void say_choice(const struct profile *profile, const char *chosen, size_t rivals)
{
    struct short_names names = {0};
    for (function_id id = 1; id <= profile_function_count(profile); id++)
        short_names_add(&names, profile_function(profile, id)->name);
    command_say("%zu functions go by that name, and this is the costliest: %.200s; give a name as "
                "`stacktop report` shows it, or --dsos, for another",
                rivals + 1, short_names_get(&names, chosen));
    short_names_free(&names);
}

/* Without a name, it takes the hottest function. */
static bool annotate(struct settings *settings, struct session *session, const char *name,
                     struct error *error)
{
    struct profile *profile = session_profile(session);
    const struct query *query = &settings->request.query;
    size_t rivals = 0;
    function_id function = name ? annotation_find_function(profile, query, name, &rivals, error)
                                : hottest_function(profile, *query, error);
    if (function == 0)
        return false;
    const char *whole_name = profile_function(profile, function)->name;
    if (rivals > 0 && !settings->quiet)
        say_choice(profile, whole_name, rivals);
    if (!run_wants_screen(settings))
        return print_annotation(settings, profile, function, error);
    settings->screen.annotate = whole_name;
    return run_screen(settings, session, NULL, error);
}

/* A function may well be called as its program is, but seldom has a dot or slash as well. */
static bool names_file(const char *word)
{
    return text_equal(word, "-") || text_ends_with(word, ".prof") ||
           (strpbrk(word, "./") && access(word, F_OK) == 0);
}

int command_annotate(struct settings *settings)
{
    struct error error = {0};
    if (!check_usage(settings, &error))
        return command_fail(&error);
    const char *function = settings->symbol;
    if (!function && settings->last_plain_word &&
        (settings->arguments.count == 2 || !names_file(settings->last_plain_word)))
        function = settings->last_plain_word;
    struct word_list files = {0};
    for (size_t i = 0; i < settings->arguments.count; i++) {
        if (settings->arguments.items[i] != function)
            settings_add_word(settings, &files, settings->arguments.items[i]);
    }
    struct session *session = run_load(settings, files, &error);
    bool done = session && annotate(settings, session, function, &error);
    return run_close(session, done ? NULL : &error);
}
