/* A V8 .cpuprofile in memory: a list of nodes, or the older tree under "head". */
#ifndef STACKTOP_FORMAT_JSON_CPUPROFILE_FILE_H
#define STACKTOP_FORMAT_JSON_CPUPROFILE_FILE_H

#include "format/io/input.h"
#include "stream/emitter.h"

/* Nodes are known by their position plus one. */
struct cpuprofile_node {
    const char *name; /* never NULL, like the url */
    const char *url;
    uint32_t line; /* of the function's start, counting from 1; 0 if unknown, like the column */
    uint32_t column;
    uint32_t parent; /* 0 for a root. Nothing says that parents form a tree. */
    uint32_t hits;
};

/* Starts zeroed. Times are nanoseconds. */
struct cpuprofile_file {
    VEC(struct cpuprofile_node) nodes;
    VEC(uint32_t) samples; /* the node of each */
    VEC(int64_t) times;    /* of each sample, or none; they may step back a little */
    int64_t start;
    struct intern texts;
};

/* Reads a file. The emitter gets only notices. */
bool cpuprofile_file_load(struct cpuprofile_file *file, struct input *input,
                          struct emitter *emitter, struct error *error);

/* Says that the file breaks the format in the way described, and returns false. */
bool cpuprofile_fail(struct error *error, const char *how);

/* Releases what a file holds. */
void cpuprofile_file_free(struct cpuprofile_file *file);

#endif
