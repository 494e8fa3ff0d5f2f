/* Tells the processes of a build or a pipeline apart in a few columns. */
#ifndef STACKTOP_PROFILE_QUERY_COMMAND_LABEL_H
#define STACKTOP_PROFILE_QUERY_COMMAND_LABEL_H

struct command_label {
    char text[96];
};

/*
 * `name`, and then the file that the command line seems to work on, if any: "cc1 parser.c". It is
 * as private as the command line.
 */
struct command_label command_label(const char *name, const char *command);

#endif
