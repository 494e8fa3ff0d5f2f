/* The frames that a pprof profile asks to have left out, such as an allocator's own. */
#ifndef STACKTOP_FORMAT_PPROF_PRUNE_H
#define STACKTOP_FORMAT_PPROF_PRUNE_H

#include "format/pprof/tables.h"

#ifdef HAVE_PROTOBUF

/* Fills `tables->dropped_lines` if the profile has `drop_frames`, or warns that it cannot. */
void pprof_prune_locations(struct pprof_tables *tables);

/* How many of a sample's locations, from its leaf, are left out. */
size_t pprof_pruned_depth(const struct pprof_tables *tables, const Pprof__Sample *sample);

#endif

#endif
