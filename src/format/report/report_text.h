/* The parts of the reports that are for people. */
#ifndef STACKTOP_FORMAT_REPORT_REPORT_TEXT_H
#define STACKTOP_FORMAT_REPORT_REPORT_TEXT_H

#include "format/report/report.h"

/* The columns that say which row is which. */
struct report_columns {
    uint32_t group; /* enum group_key */
    int thread_width;
    int module_width; /* 0 if there is no such column */
};

/* Prints "# " and a line, made harmless. */
PRINTF_LIKE(2, 3) void report_comment(FILE *out, const char *format, ...);

/* Columns wide enough for most rows of a table. */
struct report_columns report_measure(struct table table, uint32_t group);

/* Ends the line of headings with those of the columns. */
void report_print_titles(FILE *out, const struct report_columns *columns);

/* Ends a row's line with its thread, module and name. */
void report_print_identity(FILE *out, const struct report_columns *columns,
                           const struct table_row *row);

/* Prints what ran, the verdict, the hotspots and waits, and the warnings, as comments. */
void report_print_summary(FILE *out, const struct export_request *request);

/* What report_print_call_graph() follows. */
struct call_graph_style {
    bool upward;    /* to the callers, rather than to the callees */
    bool self_only; /* upward, from only the samples that end in the function */
    uint64_t whole; /* the weight that is 100% */
    double smallest_percent;
};

/* Prints the calls around a function of an analysis; for function 0, the whole tree. */
void report_print_call_graph(FILE *out, struct analysis *analysis, function_id function,
                             const struct call_graph_style *style);

#endif
