/* What the stream says about stacks that have script frames, beyond record.h. */
#ifndef STACKTOP_STREAM_SCRIPT_H
#define STACKTOP_STREAM_SCRIPT_H

/* Above a native stack whose script frames were not read, or could not be trusted. */
#define MARKER_NO_SCRIPT "[script frames unknown]"

/*
 * One more module flag. An interpreter's file is defined a second time with it, for the frames
 * whose place script frames take. The low byte is left to enum module_flag.
 */
enum {
    MODULE_IS_RUNTIME = 1 << 8
};

#endif
