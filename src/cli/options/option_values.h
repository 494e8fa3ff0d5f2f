/* The setters that the option table is made of. Each refuses a bad value with a usage error. */
#ifndef STACKTOP_CLI_OPTIONS_OPTION_VALUES_H
#define STACKTOP_CLI_OPTIONS_OPTION_VALUES_H

#include "cli/options/options.h"

/* Into the field at the option's offset, which has the type named. */
option_setter set_true;         /* bool */
option_setter set_false;        /* bool */
option_setter set_text;         /* const char * */
option_setter set_folder;       /* const char *: a directory that exists */
option_setter set_joined;       /* const char *: a repeated option makes a comma-separated list */
option_setter set_word;         /* struct word_list: appends */
option_setter set_pair;         /* struct word_list: appends a LEFT=RIGHT */
option_setter set_u32;          /* uint32_t, at least 1 */
option_setter set_u64;          /* uint64_t, at least 1 */
option_setter set_size;         /* uint64_t, from bytes with an optional K, M or G */
option_setter set_seconds;      /* uint64_t, in nanoseconds */
option_setter set_milliseconds; /* uint64_t, in nanoseconds */
option_setter set_percent;      /* double */

/* Adds a filter, whose kind is the option's field, to the query. */
option_setter set_filter;

/* Each for the one option that it is named after. */
option_setter set_call_graph;
option_setter set_frequency;
option_setter set_mode;
option_setter set_report_graphs;
option_setter set_ring_pages;
option_setter set_sort;
option_setter set_time_range;
option_setter set_weight;

/* For options that are accepted so that perf's command lines work. */
option_setter set_nothing;

/* Whether a word is what `perf report -g` takes, rather than a file. */
bool is_report_graph_value(const char *word);

/* Appends a word to a list in the settings. */
void settings_add_word(struct settings *settings, struct word_list *list, const char *word);

#endif
