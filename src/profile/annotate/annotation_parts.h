/* What the files that build an annotation share. */
#ifndef STACKTOP_PROFILE_ANNOTATE_ANNOTATION_PARTS_H
#define STACKTOP_PROFILE_ANNOTATE_ANNOTATION_PARTS_H

#include "profile/annotate/annotation.h"
#include "profile/annotate/sites.h"

struct annotator {
    struct annotation *annotation;
    struct profile *profile;
    const struct annotation_options *options;
    struct sites sites;
    size_t *row_of_site; /* in the listing that is being built, or SIZE_MAX */
    struct buffer scratch;
};

/* Formatted text that lasts until the next update. */
PRINTF_LIKE(2, 3) const char *annotator_text(struct annotator *annotator, const char *format, ...);

/* A row with no text, place or cost. */
struct listing_row annotator_row(struct annotator *annotator, enum listing_kind kind);

/* Gives rows the costs and callees of their sites, by `row_of_site`. */
void annotator_charge(struct annotator *annotator, listing *rows);

/* Lists the instructions, and gives sites the lines that the profile did not have. */
void annotator_list_code(struct annotator *annotator);

/* Lists the source lines, after the instructions. */
void annotator_list_source(struct annotator *annotator);

/* Closes the module's file. */
void annotation_close_file(struct annotation *annotation);

#endif
