/*
 * The DWARF of a file, loaded for libdw. Only the sections that name code are read, they are
 * unpacked in steps that can be cancelled, and libdw sees no path that it might open by itself.
 */
#ifndef STACKTOP_BINARY_DWARF_IMAGE_H
#define STACKTOP_BINARY_DWARF_IMAGE_H

#include "binary/elf/elf_file.h"

#include <elfutils/libdw.h>
#include <stdatomic.h>

struct dwarf_image {
    Dwarf *dwarf;
    Elf *elf;
    char *bytes;
    size_t size;
};

/* A section to add to those of the file. */
struct extra_section {
    const char *name;
    const void *bytes;
    size_t size;
};

struct dwarf_source {
    const struct elf_file *file;
    const char *suffix; /* of the sections to take from it: "" or ".dwo"; NULL for none */
    const struct extra_section *extras;
    size_t extra_count;
    const atomic_bool *cancel; /* or NULL */
};

/* False, leaving the image zeroed, if the DWARF is missing, damaged, too large or cancelled. */
bool dwarf_image_load(struct dwarf_image *image, const struct dwarf_source *source);

/* A cursor over a section such as ".debug_addr"; an empty one if it is missing. */
struct cursor dwarf_image_section(const struct dwarf_image *image, const char *name);

/* Releases an image, which may be zeroed. */
void dwarf_image_free(struct dwarf_image *image);

#endif
