/* Picks the few words that are closest to a mistyped one. */
#ifndef STACKTOP_BASE_NEAREST_H
#define STACKTOP_BASE_NEAREST_H

#include <stddef.h>

enum {
    NEAREST_WORDS = 3,
    NEAREST_WORD_BYTES = 128, /* longer words are never suggested */
};

/* Starts as `{.typed = word}`. */
struct nearest {
    const char *typed;
    size_t count;
    size_t distance; /* of all the words kept */
    char words[NEAREST_WORDS][NEAREST_WORD_BYTES];
    char question[NEAREST_WORDS * (NEAREST_WORD_BYTES + 4) + 16];
};

/* Considers a right word. */
void nearest_offer(struct nearest *nearest, const char *word);

/* "did you mean A, B or C?", or `otherwise` if no word was close. */
const char *nearest_advice(struct nearest *nearest, const char *otherwise);

#endif
