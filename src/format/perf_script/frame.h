/* The frames and source lines that `perf script` prints, and the numbers in its fields. */
#ifndef STACKTOP_FORMAT_PERF_SCRIPT_FRAME_H
#define STACKTOP_FORMAT_PERF_SCRIPT_FRAME_H

#include "base/span.h"

enum {
    SCRIPT_ADDRESS_WIDTH = 17 /* aligned to the right, with the space before it */
};

struct script_frame {
    uint64_t address;
    struct span symbol; /* without its offset; empty if not printed, like the module */
    struct span module;
    bool inlined;
};

struct script_source {
    struct span file; /* empty if perf did not know it */
    uint32_t line;
    bool inlined;
};

/* Whether a word is a hexadecimal number. */
bool script_is_hex(struct span word);

/* Parses an id or a line number. perf prints -1 for one that it does not know, which gives 0. */
bool script_parse_id(struct span word, uint32_t *id);

/* Takes the next word, and says whether it is an address by its digits and its padding. */
bool script_take_address(struct span *text, struct span *word);

/*
 * Removes from a header's tail the frame that a sample without a call chain has there, and
 * returns it. Empty if there is none.
 */
struct span script_take_frame(struct span *tail, bool has_arguments);

/* Whether a line starts with an address that is padded as perf pads them. */
bool script_starts_with_address(struct span line);

/* Parses "ADDRESS SYMBOL+OFFSET (MODULE)". */
bool script_parse_frame(struct span line, struct script_frame *frame);

/* Parses the "FILE:LINE" that the srcline field puts under a frame. */
bool script_parse_source(struct span line, struct script_source *source);

#endif
