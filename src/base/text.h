/* Small string helpers, and the rule that keeps names from other programs harmless. */
#ifndef STACKTOP_BASE_TEXT_H
#define STACKTOP_BASE_TEXT_H

#include "base/containers/buffer.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    TEXT_REPLACEMENT_CHARACTER = 0xfffd
};

/* Whether `text` begins with `prefix`. */
bool text_starts_with(const char *text, const char *prefix);

/* Whether `text` ends with `suffix`. */
bool text_ends_with(const char *text, const char *suffix);

/* Whether two strings are equal. NULL equals only NULL. */
bool text_equal(const char *first, const char *second);

/* What follows the last slash of `path`, or all of it. */
const char *text_base_name(const char *path);

/* The last `parts` components of a path; "" for none. */
const char *text_path_tail(const char *path, unsigned parts);

/* Whether `item` is one of the comma-separated words of `list`. */
bool text_list_has(const char *list, const char *item);

/* Parses all of `text` as a decimal number, or a hexadecimal one after 0x. */
bool text_to_u64(const char *text, uint64_t *value);

/* The edits that turn one word into the other, for "did you mean". */
size_t text_distance(const char *first, const char *second);

/*
 * Decodes the UTF-8 character at `*text`, which must not be the terminator, and steps over it.
 * A malformed byte yields TEXT_REPLACEMENT_CHARACTER.
 */
uint32_t text_next_character(const char **text);

/* False for characters that act instead of showing: controls, line breaks, direction overrides. */
bool text_is_harmless(uint32_t character);

/* Appends one character as UTF-8. */
void text_add_character(struct buffer *out, uint32_t character);

/* Appends `text` as valid UTF-8, with `?` for each malformed or harmful character. */
void text_add_safe(struct buffer *out, const char *text);

/* Prints `text` as text_add_safe() would append it. */
void text_write_safe(FILE *out, const char *text);

#endif
