/* Reads the first instructions of an x86-64 function that keeps a frame pointer. */
#ifndef STACKTOP_UNWIND_X86_PROLOGUE_H
#define STACKTOP_UNWIND_X86_PROLOGUE_H

#include "base/cursor.h"

/* How far they move the stack pointer below the frame pointer, or -1 if they set none. */
int64_t x86_64_frame_size(struct cursor code);

#endif
