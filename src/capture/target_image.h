/* The programs and libraries that live processes have mapped, for finding symbols by name. */
#ifndef STACKTOP_CAPTURE_TARGET_IMAGE_H
#define STACKTOP_CAPTURE_TARGET_IMAGE_H

#include "binary/symbol_table.h"
#include "capture/target.h"

/* One file, however many processes map it. */
struct target_image {
    char *path; /* as the target sees it */
    uint64_t device;
    uint64_t inode;
    struct elf_file *file;
    bool is_program;
    bool is_loaded;   /* false for a file that was only named by its path */
    bool bias_varies; /* between processes */
    uint64_t bias;    /* added to an ELF address, it gives the address in the process */
    bool has_symbols;
    struct symbol_table symbols; /* see target_image_symbols() */
};

/* Starts zeroed. */
struct target_images {
    VEC(struct target_image *) each;
};

/* A name as the user gives it: NAME or MODULE:NAME. */
struct image_query {
    char module[1024]; /* a file's name, the start of it ("libc"), or its path; "" for any */
    const char *name;
};

struct image_symbol {
    struct target_image *image;
    struct symbol symbol;
};

typedef VEC(struct image_symbol) image_symbols;

/* Adds what one process has mapped. */
void target_images_add_process(struct target_images *images, pid_t pid);

/* Adds what all the processes of the target have mapped. */
void target_images_add_all(struct target_images *images, struct target *target);

/* The code and data symbols of an image, read on first use. */
const struct symbol_table *target_image_symbols(struct target_image *image);

/* Splits `text`, which the query then points into. */
struct image_query image_query_parse(const char *text);

/*
 * Appends the symbols of `kinds` that match, and fails with the nearest names if none does. Without
 * a module, libraries are searched only if the programs have no match. A module given by its path
 * need not be loaded. In a module, 0xADDRESS stands for the function that starts there.
 */
bool target_images_find(struct target_images *images, const struct image_query *query,
                        unsigned kinds, image_symbols *found, struct error *error);

/* The one address of a symbol in the target, as breakpoints need it. */
bool image_symbol_address(const struct image_symbol *found, uint64_t *address, struct error *error);

/* Releases the images and closes their files. */
void target_images_free(struct target_images *images);

#endif
