/* What the text, JSON and CSV reports have in common. */
#ifndef STACKTOP_FORMAT_REPORT_REPORT_H
#define STACKTOP_FORMAT_REPORT_REPORT_H

#include "format/format.h"
#include "format/io/json_writer.h"
#include "profile/query/analysis.h"

/* The rows that a report shows, in its order. */
typedef VEC(const struct table_row *) report_rows;

typedef VEC(event_id) report_event_ids;

/* The event that the request shows and, unless it chose that one, all the others after it. */
bool report_events(const struct export_request *request, report_event_ids *events,
                   struct error *error);

/* The request's query, on one event. */
struct query report_query(const struct export_request *request, event_id event);

/* Whether a row is at or above the request's percent limit. */
bool report_shows(const struct export_request *request, const struct totals *totals,
                  const struct table_row *row);

/* Fills `rows` with those at or above the percent limit, by falling self or total weight. */
void report_choose_rows(const struct export_request *request, struct analysis *analysis,
                        bool by_self, report_rows *rows);

/* A row's function or, under a grouping without one, its line, module or thread. Free it. */
char *report_row_name(const struct table_row *row);

/* Writes the JSON array "warnings". */
void report_put_warnings(struct json_writer *json, const struct profile *profile,
                         enum disclosure disclosure);

#endif
