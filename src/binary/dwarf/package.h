/* A .dwp file, which packs the .dwo files of a program into one. */
#ifndef STACKTOP_BINARY_DWARF_PACKAGE_H
#define STACKTOP_BINARY_DWARF_PACKAGE_H

#include "base/containers/buffer.h"
#include "binary/dwarf/debug_file.h"
#include "binary/dwarf/image.h"

/* Starts zeroed. */
struct dwarf_package {
    bool was_sought;
    struct elf_file *file; /* or NULL */
    struct dwarf_image image;
    char *index;
    size_t index_size;
};

/* The sections that one unit had in its .dwo. Starts zeroed. */
struct packaged_unit {
    struct extra_section sections[5];
    size_t section_count;
    struct buffer strings;
    struct buffer string_offsets;
};

/* Finds a unit by its id, opening PROGRAM.dwp the first time. False if either is missing. */
bool dwarf_package_find(struct dwarf_package *package, const struct debug_search *search,
                        uint64_t id, struct packaged_unit *unit);

/* Releases a unit's sections, found or not. */
void packaged_unit_free(struct packaged_unit *unit);

/* Releases the memory and closes the file. */
void dwarf_package_free(struct dwarf_package *package);

#endif
