/* Sections for a file without section headers, worked out from what the dynamic loader reads. */
#ifndef STACKTOP_BINARY_ELF_DYNAMIC_SECTIONS_H
#define STACKTOP_BINARY_ELF_DYNAMIC_SECTIONS_H

#include "binary/elf/elf_file.h"

/*
 * Gives a file that has segments but no sections its dynamic symbols with their strings and
 * versions, and an unnamed section for each segment.
 */
void dynamic_sections_add(struct elf_file *file);

/* Whether a DT_ tag gives the address of a table that dynamic_sections_add() reads. */
bool dynamic_sections_use(uint64_t tag);

#endif
