/* The records of a gmon.out, and the search for the program that wrote it. */
#ifndef STACKTOP_FORMAT_GPROF_GMON_FILE_H
#define STACKTOP_FORMAT_GPROF_GMON_FILE_H

#include "base/error.h"
#include "binary/elf/elf_file.h"

#define GMON_FILE_MAGIC "gmon"

enum gmon_tag {
    GMON_HISTOGRAM = 0,
    GMON_ARC = 1,
    GMON_BLOCK_COUNTS = 2,
};

struct gmon_record {
    enum gmon_tag tag;
    uint64_t from;      /* a histogram's lowest address, or the caller's */
    uint64_t to;        /* the end of its addresses, or the callee's */
    uint32_t count;     /* of bins, or of calls */
    uint32_t rate;      /* ticks in a second */
    struct cursor bins; /* of 16 bits each */
};

/* The records of a file, in the byte order of `program`. Failed if the header does not fit it. */
struct cursor gmon_records(struct cursor file, const struct elf_file *program);

/* Takes the next record. False at the end, and if the cursor fails. */
bool gmon_next_record(struct cursor *records, const struct elf_file *program,
                      struct gmon_record *record);

/* Whether the histogram of a file covers exactly the code of a program, as it does its own. */
bool gmon_fits(struct cursor file, const struct elf_file *program);

/*
 * The path, to be freed, of the one program in the folder of `gmon_path` that the file fits; of
 * several, a.out. NULL with an error that says what to pass.
 */
char *gmon_find_program(struct cursor file, const char *gmon_path, struct error *error);

#endif
