/* The files that no output replaces, whatever the command: recordings and programs. */
#ifndef STACKTOP_FORMAT_PRECIOUS_H
#define STACKTOP_FORMAT_PRECIOUS_H

#include "base/error.h"

/*
 * Fails if writing to `path` would destroy or spoil such a file. Only a recording may take the
 * place of one, as the earlier one is then kept.
 */
bool precious_check(const char *path, bool writes_recording, struct error *error);

#endif
