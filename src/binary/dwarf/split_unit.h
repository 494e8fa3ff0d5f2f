/* The part of a compilation unit that -gsplit-dwarf leaves in a .dwo or .dwp file. */
#ifndef STACKTOP_BINARY_DWARF_SPLIT_UNIT_H
#define STACKTOP_BINARY_DWARF_SPLIT_UNIT_H

#include "binary/dwarf/debug_file.h"
#include "binary/dwarf/image.h"

/* A .dwp file, which packs the .dwo files of a program into one. Starts zeroed. */
struct dwarf_package {
    bool was_sought;
    struct elf_file *file; /* or NULL */
    struct dwarf_image image;
    char *index;
    size_t index_size;
};

struct split_unit {
    struct dwarf_image image;
    Dwarf_Die root;
    uint64_t bias; /* to add to every address in the unit */
};

/* The .dwo file that a unit stands for, or NULL if the unit is whole. */
const char *split_unit_name(Dwarf_Die *skeleton);

/* Loads the unit that `skeleton`, a unit of `main`, stands for. NULL if there is none, or stale. */
struct split_unit *split_unit_load(const struct dwarf_image *main, Dwarf_Die *skeleton,
                                   struct dwarf_package *package,
                                   const struct debug_search *search);

/* Releases a unit. Accepts NULL. */
void split_unit_free(struct split_unit *unit);

/* Releases a package and closes its file. */
void dwarf_package_free(struct dwarf_package *package);

#endif
