/* The library to preload. It is a part of our own program, so every kind of build has it at hand.
 */
#ifndef STACKTOP_COLLECT_HEAP_LIBRARY_H
#define STACKTOP_COLLECT_HEAP_LIBRARY_H

#include "base/error.h"

/* How the name of its file begins. */
#define HEAP_LIBRARY_NAME "libstacktop-heap-"

/* Fails, and says why, if the program that this name launches would not take the library. */
bool library_suits(const char *command, struct error *error);

/*
 * The path of a copy that every user can load, for the caller to free; NULL on failure. The copy
 * stays, as the command's children may start long after we have gone.
 */
char *library_install(struct error *error);

#endif
