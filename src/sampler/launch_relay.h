/*
 * Stands between a command and the pipes that it would inherit. Whoever reads such a pipe waits for
 * all its writers, and so would wait for ever on a command that is left running.
 */
#ifndef STACKTOP_SAMPLER_LAUNCH_RELAY_H
#define STACKTOP_SAMPLER_LAUNCH_RELAY_H

/* Descriptors, of which any may be -1. */
struct relay {
    int streams[2]; /* for the command's output and errors, in place of those given */
    int orders;
};

/*
 * For those of the two that are pipes, starts a detached process that copies to them. It lives as
 * long as anything writes, with us or without.
 */
struct relay relay_start(int output, int errors);

/* Makes it let go of the pipes and append to a new file. Returns the path, to be freed, or NULL. */
char *relay_divert(const struct relay *relay);

/* Waits a moment for what the command has written to be passed on, so that our words follow it. */
void relay_flush(const struct relay *relay);

/* Flushes, and leaves the relay alone. */
void relay_close(struct relay *relay);

#endif
