/*
 * The text of a memory map, with which the profiles of gperftools and jemalloc end. They hold no
 * names, so their addresses become offsets in files, and are passed on to be named.
 */
#ifndef STACKTOP_FORMAT_GPERFTOOLS_MEMORY_MAP_H
#define STACKTOP_FORMAT_GPERFTOOLS_MEMORY_MAP_H

#include "base/span.h"
#include "format/format.h"

struct mapped_file {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    const char *path;
    module_id module; /* 0 until an address is in it */
};

/* Starts zeroed, apart from the first two fields. */
struct memory_map {
    struct emitter *emitter;
    const struct read_options *options;
    VEC(struct mapped_file) files;
    struct buffer build; /* what $build stands for */
    struct arena paths;
};

/* Takes a line of the map. One that maps no code is passed over. */
void memory_map_add_line(struct memory_map *map, struct span line);

/* Makes the map ready for use, and warns if nothing can be named. */
void memory_map_complete(struct memory_map *map);

/* The path of the file at an address, or "". */
const char *memory_map_path(const struct memory_map *map, uint64_t address);

/* The location of an address. */
location_id memory_map_locate(struct memory_map *map, uint64_t address);

/* Warns of the files in use that are newer than the profile, and releases the memory. */
void memory_map_finish(struct memory_map *map, const struct input *input);

#endif
