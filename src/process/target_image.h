/* The programs and libraries that live processes have mapped, with their symbols. */
#ifndef STACKTOP_PROCESS_TARGET_IMAGE_H
#define STACKTOP_PROCESS_TARGET_IMAGE_H

#include "binary/code/function_exits.h"
#include "perf/target.h"

/* One file, however many processes map it. */
struct target_image {
    char *path; /* as the target sees it */
    uint64_t device;
    uint64_t inode;
    struct elf_file *file;
    bool is_program;
    pid_t task;       /* one that has it mapped; 0 for a file that was only named by its path */
    uint64_t bias;    /* added to an ELF address, it gives the address in that task */
    bool bias_varies; /* between processes */
    bool has_symbols;
    struct symbol_table symbols; /* see target_image_symbols() */
    struct exit_finder *exits;   /* see target_image_exits() */
};

/* Starts zeroed. */
struct target_images {
    VEC(struct target_image *) each;
};

/* Adds what one process has mapped. */
void target_images_add_process(struct target_images *images, pid_t pid);

/* Adds what all the processes of the target have mapped. */
void target_images_add_all(struct target_images *images, struct target *target);

/* Whether an image is the file at `path`. */
bool target_image_is_file(const struct target_image *image, const char *path);

/* Whether any of them is. */
bool target_images_have_file(const struct target_images *images, const char *path);

/* Adds a file that the target may map later. False if it is no ELF file that can be read. */
bool target_images_add_file(struct target_images *images, const char *path);

/* The code and data symbols of an image and its debug file, read on first use. */
const struct symbol_table *target_image_symbols(struct target_image *image);

/* The finder of its functions' exits, made on first use. */
struct exit_finder *target_image_exits(struct target_image *image);

/* Releases the images and closes their files. */
void target_images_free(struct target_images *images);

#endif
