/* Source lines and inlined calls from DWARF. Each unit is indexed when it is first asked about. */
#ifndef STACKTOP_BINARY_DWARF_DEBUG_INFO_H
#define STACKTOP_BINARY_DWARF_DEBUG_INFO_H

#include "binary/dwarf/debug_file.h"

struct debug_info;

struct source_frame {
    const char *name; /* NULL if unknown */
    /* If not 0, the name lacks what the symbol at this address has: parameters, a public alias. */
    uint64_t copy;
    const char *file; /* NULL if unknown */
    uint32_t line;    /* in an outer frame, that of the call */
};

/* Loads the DWARF of `file`, which may then be closed. NULL if it has none that is usable. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct debug_search *search);

/* Releases the DWARF and its indexes. Accepts NULL. */
void debug_info_close(struct debug_info *info);

/*
 * Describes an address: its function first, then each one inlined into the last. Returns how many
 * frames that is, 0 if nothing is known. Strings last as long as `info`. `search` finds .dwo files.
 */
size_t debug_info_describe(struct debug_info *info, uint64_t address,
                           const struct debug_search *search,
                           struct source_frame frames[static LIMIT_INLINE_DEPTH]);

/* The source file that was compiled into the unit at an address, or NULL. It indexes nothing. */
const char *debug_info_unit_name(struct debug_info *info, uint64_t address);

/*
 * The base name of that file, if the function at the address is written there and not in a header.
 * Otherwise NULL, as also before any address of the unit has been described.
 */
const char *debug_info_home(struct debug_info *info, uint64_t address);

/* Whether an address that was described needed a .dwo file which is missing or stale. */
bool debug_info_missed_split_unit(const struct debug_info *info);

/* Roughly the memory that it holds. */
size_t debug_info_bytes(const struct debug_info *info);

#endif
