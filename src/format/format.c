#include "format/format.h"

#include "base/text.h"
#include "format/foreign.h"
#include "format/io/growth_meter.h"
#include "format/io/lines.h"

static const struct format *const formats[] = {
    &recording_format,   &perf_data_format,  &gmon_format,        &gperftools_format,
    &pstats_format,      &speedscope_format, &trace_format,       &cpuprofile_format,
    &heapprofile_format, &callgrind_format,  &heap_text_format,   &bpftrace_format,
    &bcc_format,         &dtrace_format,     &perf_script_format, &folded_format,
    &pprof_format,       &svg_format,        &text_report_format, &json_report_format,
    &csv_report_format,
};

static bool has_only_comments(struct cursor head)
{
    struct lines lines = lines_of_head(head);
    while (lines_next(&lines)) {
        if (!span_starts_with(span_trim_start(lines.line), "#"))
            return false;
    }
    return !lines.ends_midway;
}

/* A compressor's ending may follow. */
static bool is_named_folded(const struct input *input)
{
    const char *name = text_base_name(input_path(input));
    return strstr(name, ".folded") || strstr(name, ".collapsed");
}

const struct format *format_detect(struct input *input, const struct read_options *options,
                                   struct error *error)
{
    struct cursor head;
    if (!input_head(input, &head, error))
        return NULL;
    const struct format *best = NULL;
    enum likelihood best_likelihood = LIKELY_NOT;
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!formats[i]->detect)
            continue;
        buffer_printf(&known, "%s%s", known.size ? ", " : "", formats[i]->description);
        enum likelihood likelihood = formats[i]->detect(head);
        if (likelihood > best_likelihood) {
            best = formats[i];
            best_likelihood = likelihood;
        }
    }
    if (!best && (options->expects_folded || is_named_folded(input)) && folded_is_plausible(head))
        best = &folded_format;
    /* A reader that is sure goes first, since the signs of another format may be stray lines. */
    if (best_likelihood < LIKELY_YES && !foreign_check(head, error))
        best = NULL;
    else if (!best && has_only_comments(head))
        error_set(error, ERROR_FAILURE, "no samples: the file %s; record it again",
                  head.left == 0 ? "is empty" : "holds only comments and blank lines");
    else if (!best)
        error_set(error, ERROR_FAILURE, "unknown format; stacktop reads %s", buffer_text(&known));
    buffer_free(&known);
    return best;
}

bool format_read(const struct format *format, struct input *input,
                 const struct read_options *options, struct sink *sink, struct error *error)
{
    struct growth_meter meter = growth_meter_of(input, sink);
    /* Every recording must open, however well it has packed, so its reader has its own limit. */
    struct emitter emitter = {.sink = format == &recording_format ? sink : &meter.sink};
    bool done = format->read(input, options, &emitter, error);
    emit_meta(&emitter, META_FORMAT, "%s", format->description);
    emitter_flush(&emitter);
    emitter_free(&emitter);
    return growth_meter_finish(&meter, error) && done;
}

void format_add_output_names(struct buffer *out, const char *separator)
{
    size_t start = out->size;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->write)
            buffer_printf(out, "%s%s", out->size > start ? separator : "", formats[i]->name);
}

static bool is_chosen(const struct format *format, const char *name, const char *path)
{
    if (name)
        return text_equal(format->name, name);
    return path && format->extension && text_ends_with(path, format->extension);
}

const struct format *format_for_output(const char *name, const char *path, struct error *error)
{
    struct buffer choices = {0};
    const struct format *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(formats) && !chosen; i++) {
        if (!formats[i]->write)
            continue;
        const char *choice = name ? formats[i]->name : formats[i]->extension;
        if (is_chosen(formats[i], name, path))
            chosen = formats[i];
        else if (choice)
            buffer_printf(&choices, "%s%s", choices.size ? ", " : "", choice);
    }
    if (!chosen && name)
        error_set(error, ERROR_USAGE, "unknown output format '%s'; use one of %s", name,
                  buffer_text(&choices));
    else if (!chosen)
        error_set(error, ERROR_USAGE,
                  "cannot tell the format of '%s' from its name; end it in one of %s",
                  path ? path : "-", buffer_text(&choices));
    buffer_free(&choices);
    return chosen;
}
