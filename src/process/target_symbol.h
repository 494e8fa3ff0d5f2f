/* Finds the functions and variables of a live target by the names that users give. */
#ifndef STACKTOP_PROCESS_TARGET_SYMBOL_H
#define STACKTOP_PROCESS_TARGET_SYMBOL_H

#include "process/tasks.h"

/* Where a module lies in the target, however many of its processes map it. */
struct target_image {
    struct module *module;
    const char *path; /* as the target sees it; this and the next three are the module's */
    struct elf_file *file;
    uint64_t device;
    uint64_t inode;
    bool is_program;
    pid_t task;       /* one that has it mapped; 0 for a file that was only named by its path */
    uint64_t bias;    /* added to an ELF address, it gives the address in that task */
    bool bias_varies; /* between processes */
};

/* Starts zeroed, and must not move. */
struct target_images {
    struct tasks tasks; /* a model of its own, since a command is examined before it is sampled */
    VEC(struct target_image *) each;
};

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

/* Adds what one process has mapped. */
void target_images_add_process(struct target_images *images, pid_t pid);

/* Whether an image is the file at `path`. */
bool target_images_have_file(const struct target_images *images, const char *path);

/* Adds a file that the target may map later. False if it is no ELF file that can be read. */
bool target_images_add_file(struct target_images *images, const char *path);

/* Releases the images and closes their files. */
void target_images_free(struct target_images *images);

/* Splits `text`, which the query then points into. */
struct image_query image_query_parse(const char *text);

/*
 * Appends the symbols of `kinds` that match, and fails with the nearest names if none does. Without
 * a module, libraries are searched only if the programs have no match. A module given by its path
 * need not be loaded. In a module, 0xADDRESS stands for the function that starts there.
 */
bool target_images_find(struct target_images *images, const struct image_query *query,
                        unsigned kinds, image_symbols *found, struct error *error);

/* Moves a SYMBOL_INDIRECT to the code that the loader chose for it. False if that is unknown. */
bool image_symbol_follow_choice(struct image_symbol *found);

#endif
