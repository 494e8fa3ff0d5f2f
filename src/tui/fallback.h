/* A terminal description of our own, for machines that have none for the user's terminal. */
#ifndef STACKTOP_TUI_FALLBACK_H
#define STACKTOP_TUI_FALLBACK_H

#include "base/containers/buffer.h"

#define FALLBACK_TERMINAL "stacktop"

/*
 * Appends a compiled description named FALLBACK_TERMINAL, as a value for the TERMINFO variable. It
 * is an ANSI terminal, with as many colours as the name `term` suggests.
 */
void fallback_describe(const char *term, struct buffer *out);

#endif
