/* The symbolic names of error numbers. */
#ifndef STACKTOP_BASE_ERRNO_NAME_H
#define STACKTOP_BASE_ERRNO_NAME_H

#include "base/units.h"

/* "ENOENT", or "E1234" for a number without a name. The numbers are those of x86 and ARM. */
struct short_text errno_name(uint32_t number);

#endif
