/* Makes two profiles call a function by one name, so that they can be compared. */
#ifndef STACKTOP_PROFILE_QUERY_COMMON_NAMES_H
#define STACKTOP_PROFILE_QUERY_COMMON_NAMES_H

#include "profile/model/profile.h"

/*
 * Where one profile has "parse@lexer.c" and the other only "parse", the functions of that name lose
 * their files in both. The other may lack debug info, or be of a build with one such function.
 * Likewise "app::work(long)" is joined with "app::work", its name once it is always inlined.
 */
void profiles_agree_on_names(struct profile *first, struct profile *second);

#endif
