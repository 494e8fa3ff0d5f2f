/*
 * Rules from the table that Go's runtime unwinds by. Stripping leaves it, and unlike Go's
 * .debug_frame it marks where stacks begin and where the runtime changes stacks.
 */
#ifndef STACKTOP_BINARY_CFI_GO_H
#define STACKTOP_BINARY_CFI_GO_H

#include "binary/cfi/cfi.h"

struct go_frames;

/* The table of a program built by Go 1.18 or later, or NULL. */
struct go_frames *go_frames_load(const struct elf_file *file);

/* Releases the table. Accepts NULL. */
void go_frames_free(struct go_frames *frames);

/* The rule at an ELF address. False if the address is not in Go code. */
bool go_frames_rule(const struct go_frames *frames, uint64_t address, struct cfi_rule *rule);

#endif
