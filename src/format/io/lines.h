/*
 * The lines of a text format. They may end in LF, CRLF or CR, and the last in nothing. Blank
 * lines, blanks at the end of a line and byte order marks are dropped here, for every reader.
 */
#ifndef STACKTOP_FORMAT_IO_LINES_H
#define STACKTOP_FORMAT_IO_LINES_H

#include "base/span.h"
#include "format/io/input.h"
#include "stream/emitter.h"

enum {
    LINES_EXCERPT_BYTES = 60,
    LINES_FEW_STRAYS = 10, /* so many may outnumber the lines of a short profile */
};

struct lines {
    struct span line; /* valid until the next one is asked for */
    uint64_t number;  /* counting from 1 */
    bool after_blank; /* a blank line came just before this one */

    struct input *input;   /* NULL for a head */
    struct span window;    /* the bytes that were peeked */
    const char *next;      /* where the next line starts */
    const char *line_feed; /* the next of each in the window, or its end */
    const char *carriage_return;
    bool at_end;      /* nothing comes after the window */
    bool ends_midway; /* the text was cut, so what follows the last line end is no line */
    bool too_long;
    uint64_t counted; /* the lines that the input has been told of */
    uint64_t given;   /* the lines that are not blank */
    uint64_t ignored;
    uint64_t skipped;
    uint64_t first_skipped;
    char excerpt[LINES_EXCERPT_BYTES + 1];
};

/* The lines of an input. */
struct lines lines_of_input(struct input *input);

/* The whole lines of what input_head() gave, for telling formats apart. */
struct lines lines_of_head(struct cursor head);

/* Moves to the next line that is not blank. False at the end. */
bool lines_next(struct lines *lines);

/* Counts the current line as one that the reader did not understand. */
void lines_skip(struct lines *lines);

/* Counts the current line as one that says nothing about the format, such as a comment. */
void lines_ignore(struct lines *lines);

/* Puts the number of the current line before the text of an error, and returns false. */
bool lines_blame(const struct lines *lines, struct error *error);

/*
 * Ends the reading: warns of skipped lines and cut input, and fails on any other early end. Fails
 * too if the lines were mostly skipped, and so are not `format`, unless that is NULL.
 */
bool lines_finish(const struct lines *lines, const char *format, struct emitter *emitter,
                  struct error *error);

/* Whether a line looks like a shell prompt or a tool's remark, as gets saved above the data. */
bool line_is_chatter(struct span line);

#endif
