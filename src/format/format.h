/* The one table of file formats. Input goes by content; output by name or extension. */
#ifndef STACKTOP_FORMAT_FORMAT_H
#define STACKTOP_FORMAT_FORMAT_H

#include "base/cursor.h"
#include "format/io/input.h"
#include "format/privacy.h"
#include "profile/query/query.h"
#include "stream/emitter.h"

#include <stdio.h>

struct read_options {
    const char *symfs;   /* where the profiled system's files are, or NULL */
    const char *binary;  /* the program that wrote a gmon.out, or NULL */
    bool expects_folded; /* the user has named that format */
};

/* What to write, and how. Zero is the default for every option. */
struct export_request {
    struct profile *profile;
    struct query query;
    /* For a comparison: what `profile` is set against. Otherwise NULL. */
    struct profile *baseline;
    struct query baseline_query;
    bool per_second; /* compare rates rather than sums */

    enum disclosure disclosure;

    bool weigh_by_samples; /* counts rather than the event's unit */
    bool inverted;         /* leaves first */
    bool icicle;           /* SVG: the root at the top */
    const char *title;     /* SVG */
    uint32_t width;        /* SVG, in pixels */
    bool self_only;        /* tables: sort by self, without the children column */
    bool call_graphs;      /* text report: a call graph under each row */
    uint32_t graph_depth;  /* text report: the most frames in a chain of such a graph */
    bool full_heading;     /* text report: all that is known of the run */
    bool heading_only;     /* text report: no tables */
    bool intel_syntax;     /* annotations of x86 code */
    double percent_limit;  /* tables: leave out smaller rows */
};

/* How sure a format is that it can read a file. The surest wins, then the earliest in the table. */
enum likelihood {
    LIKELY_NOT,
    LIKELY_MAYBE,
    LIKELY_YES,
    LIKELY_CERTAIN, /* a magic number */
};

struct format {
    const char *name;        /* for --format */
    const char *description; /* for lists of formats */
    const char *extension;   /* of output files, or NULL */
    bool is_binary;          /* its output is not for a terminal */
    bool compares;           /* its writer honours a request's baseline */
    /* Judges the first bytes of the content, as input_head() gives them. NULL if write-only. */
    enum likelihood (*detect)(struct cursor head);
    /* Turns the input into records. May stop early, and succeed, once `emitter->refused`. */
    bool (*read)(struct input *input, const struct read_options *options, struct emitter *emitter,
                 struct error *error);
    /* Writes to `out`; the caller checks the stream for write errors. NULL if read-only. */
    bool (*write)(const struct export_request *request, FILE *out, struct error *error);
};

extern const struct format recording_format;
extern const struct format perf_data_format;
extern const struct format gmon_format;
extern const struct format gperftools_format;
extern const struct format pprof_format;
extern const struct format speedscope_format;
extern const struct format trace_format;
extern const struct format cpuprofile_format;
extern const struct format heapprofile_format;
extern const struct format heap_text_format;
extern const struct format pstats_format;
extern const struct format bpftrace_format;
extern const struct format bcc_format;
extern const struct format dtrace_format;
extern const struct format callgrind_format;
extern const struct format perf_script_format;
extern const struct format folded_format;
extern const struct format svg_format;
extern const struct format text_report_format;
extern const struct format json_report_format;
extern const struct format csv_report_format;

/* Whether text that is said to be folded stacks can be, though it shows too little of that. */
bool folded_is_plausible(struct cursor head);

/* The format of an input, or NULL with an error that says it is empty or lists those known. */
const struct format *format_detect(struct input *input, const struct read_options *options,
                                   struct error *error);

/* Reads an input of a known format into a sink, and flushes the sink. */
bool format_read(const struct format *format, struct input *input,
                 const struct read_options *options, struct sink *sink, struct error *error);

/* Appends the names of the formats that can be written, with `separator` between them. */
void format_add_output_names(struct buffer *out, const char *separator);

/*
 * The output format called `name` or, if that is NULL, the one that the extension of `path`
 * stands for. NULL with a usage error that lists the choices.
 */
const struct format *format_for_output(const char *name, const char *path, struct error *error);

#endif
