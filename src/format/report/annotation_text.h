/* An annotation as plain text. */
#ifndef STACKTOP_FORMAT_REPORT_ANNOTATION_TEXT_H
#define STACKTOP_FORMAT_REPORT_ANNOTATION_TEXT_H

#include "profile/annotate/annotation.h"

/* Appends a summary, the source and the instructions. Shares are of the function's total. */
void annotation_add_text(struct buffer *out, const struct annotation *annotation,
                         const struct function *function, const struct event_record *event);

#endif
