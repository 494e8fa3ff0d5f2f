/* The formats that stacktop knows by sight but does not read. */
#ifndef STACKTOP_FORMAT_FOREIGN_H
#define STACKTOP_FORMAT_FOREIGN_H

#include "base/cursor.h"
#include "base/error.h"

/* Fails if `head` starts a file of such a format, with its name and the way to one we read. */
bool foreign_check(struct cursor head, struct error *error);

#endif
