/* Keeps live modules' files open, so that one that was deleted or replaced can still be read. */
#ifndef STACKTOP_PIPELINE_HELD_FILES_H
#define STACKTOP_PIPELINE_HELD_FILES_H

#include "base/containers/vec.h"
#include "stream/record.h"

struct held_file {
    char *path;
    struct build_id build_id;
    uint64_t stamp;
    int descriptor;
};

/* Starts zeroed. */
struct held_files {
    VEC(struct held_file) files;
};

/* Holds a duplicate of the module's descriptor, if it has one and not too many are held. */
void held_files_add(struct held_files *held, const struct module_record *module);

/* A new descriptor of the file that this module was mapped from, or -1. */
int held_files_open(const struct held_files *held, const struct module_record *module);

/* Closes them all. */
void held_files_free(struct held_files *held);

#endif
