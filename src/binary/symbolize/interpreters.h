/* The interpreters whose script functions are not read, told by the names of their files. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_INTERPRETERS_H
#define STACKTOP_BINARY_SYMBOLIZE_INTERPRETERS_H

/* "PHP", "Ruby", "Perl" or "Lua" for the path of such a program or library; else NULL. */
const char *unread_language_of(const char *path);

#endif
