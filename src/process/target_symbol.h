/* Finds the functions and variables of a live target by the names that users give. */
#ifndef STACKTOP_PROCESS_TARGET_SYMBOL_H
#define STACKTOP_PROCESS_TARGET_SYMBOL_H

#include "process/target_image.h"

/* NAME or MODULE:NAME. */
struct image_query {
    char module[1024]; /* a file's name, the start of it ("libc"), or its path; "" for any */
    const char *name;
};

struct image_symbol {
    struct target_image *image;
    struct symbol symbol;
};

typedef VEC(struct image_symbol) image_symbols;

/* Splits `text`, which the query then points into. */
struct image_query image_query_parse(const char *text);

/*
 * Appends the symbols of `kinds` that match, and fails with the nearest names if none does. Without
 * a module, libraries are searched only if the programs have no match. A module given by its path
 * need not be loaded. In a module, 0xADDRESS stands for the function that starts there.
 */
bool target_images_find(struct target_images *images, const struct image_query *query,
                        unsigned kinds, image_symbols *found, struct error *error);

/* Appends the function that starts at an ELF address, if one does. */
void target_image_find_at(struct target_image *image, uint64_t address, image_symbols *found);

/* Moves a SYMBOL_INDIRECT to the code that the loader chose for it. False if that is unknown. */
bool image_symbol_follow_choice(struct image_symbol *found);

#endif
