/*
 * The one rule on what may leave in a report or an export. These are made to be shared, so what
 * can hold a secret stays out of them unless --arguments is given. The screen and recordings, which
 * only their owner can read, keep everything. A writer takes nothing of this kind from a profile
 * but through this file, and whatever else is as private, such as a path or a peer, belongs here.
 */
#ifndef STACKTOP_FORMAT_PRIVACY_H
#define STACKTOP_FORMAT_PRIVACY_H

#include "base/containers/buffer.h"
#include "profile/model/profile.h"

enum disclosure {
    DISCLOSE_NAMES, /* of programs, threads and code */
    DISCLOSE_ALL,
};

/*
 * A fact about the run as it may be shown, for the caller to free. A command line shrinks to the
 * name of its program, and a fact that is not known to be harmless to "".
 */
char *privacy_fact(const struct profile *profile, const char *key, enum disclosure disclosure);

/* Appends the words of a command, which end in NULL, as they may be shown. */
void privacy_add_command(struct buffer *out, char *const *words, enum disclosure disclosure);

/* The text of a notice, for the caller to free. A line of input that it quotes is private. */
char *privacy_notice(const struct notice_record *notice, enum disclosure disclosure);

/*
 * How many bytes may be shown of the name of a process. One that has retitled itself has the start
 * of that title as its name, and so perhaps an argument.
 */
size_t privacy_name_length(const struct profile *profile, const char *name);

/* The same for a running process, given its executable and command line. The caller frees it. */
char *privacy_process_name(const char *name, const char *program, const char *command);

#endif
