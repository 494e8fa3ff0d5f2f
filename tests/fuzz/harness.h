/* Runs one input through the parsers of a fuzzing target, for libFuzzer and for the unit tests. */
#ifndef STACKTOP_TESTS_FUZZ_HARNESS_H
#define STACKTOP_TESTS_FUZZ_HARNESS_H

#include "base/cursor.h"
#include "base/error.h"
#include "profile/model/profile.h"

/* Aborts on a fault. False if the input is not of the target's kind, and so not worth keeping. */
bool fuzz_run(const char *target, struct cursor input);

/* The harnesses behind it. A `format` of NULL stands for any. */
bool fuzz_reader(const char *format, struct cursor input);
bool fuzz_recording(struct cursor input);
bool fuzz_elf(struct cursor input);
bool fuzz_unwind(struct cursor input);
bool fuzz_python(struct cursor input);
bool fuzz_hotspot(struct cursor input);
bool fuzz_v8(struct cursor input);
bool fuzz_names(struct cursor input);
bool fuzz_settings(struct cursor input);

/* Aborts unless something holds that must hold for every input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Requires a refusal to have a cause and a cure. */
void fuzz_check_error(const struct error *error);

/* Requires the weights of the table and the tree to add up. */
void fuzz_check_profile(struct profile *profile);

/* Exports the profile in a format or draws it in a view, whichever `choice` falls on. */
void fuzz_show_profile(struct profile *profile, size_t choice);

/* One of several parsers in a target. An input for it starts with its label. */
struct fuzz_part {
    const char *label;
    void (*parse)(char *text, size_t size); /* gets a terminated copy of what follows */
};

/* Runs the part that the input names. False if it names none. */
bool fuzz_run_part(const struct fuzz_part *parts, size_t count, struct cursor input);

/* A temporary folder that holds a made-up machine, and the files that harnesses write. */
const char *fuzz_folder(void);

/* Replaces the contents of a file in that folder. */
void fuzz_write_file(const char *name, struct cursor bytes);

/* A descriptor of a file in memory with these contents, at its start. */
int fuzz_memory_file(struct cursor bytes);

/*
 * An input may end in an ELF file that it refers to: a profile's program, or a program's debug
 * file. This cuts it off and writes it, or else an empty file, as `name` in the folder.
 */
void fuzz_detach_elf(struct cursor *input, const char *name);

#endif
