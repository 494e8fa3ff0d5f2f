/* Judges from its first lines whether text is that of `perf script`, and which fields it has. */
#ifndef STACKTOP_FORMAT_PERF_SCRIPT_SURVEY_H
#define STACKTOP_FORMAT_PERF_SCRIPT_SURVEY_H

#include "format/format.h"
#include "format/perf_script/line.h"

struct script_layout {
    enum script_anchor anchor; /* the least that this file's headers have */
    bool is_flat;              /* no anchor and no call chains: each line is a sample */
};

/* The format's `detect`. */
enum likelihood perf_script_detect(struct cursor head);

/* The layout of the text that starts with `head`. */
struct script_layout script_survey(struct cursor head);

#endif
