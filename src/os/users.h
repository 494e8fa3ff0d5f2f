/* The names and numbers of users. */
#ifndef STACKTOP_OS_USERS_H
#define STACKTOP_OS_USERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Writes a user's name, or their number if they have none. */
void user_name(uid_t user, char *out, size_t size);

/* A user's home folder, or NULL. It lasts until the next call of any of these. */
const char *user_home(uid_t user);

/* The user with this name or number. */
bool user_find(const char *text, uid_t *user);

#endif
