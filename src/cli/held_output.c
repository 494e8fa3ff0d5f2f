#include "cli/held_output.h"

#include "base/file.h"
#include "base/units.h"
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SHOWN MIB

bool held_output_begin(struct held_output *held, struct target_spec *target, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/stacktop-output-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (file < 0) {
        error_set(error, ERROR_FAILURE,
                  "cannot create %s for the command's output: %s; set TMPDIR to a folder with room",
                  path, strerror(errno));
        free(path);
        return false;
    }
    *held = (struct held_output){path, file, open("/dev/null", O_RDONLY | O_CLOEXEC)};
    target->command_output = file;
    if (isatty(STDERR_FILENO))
        target->command_errors = file;
    if (isatty(STDIN_FILENO) && held->empty_input > 0)
        target->command_input = held->empty_input;
    return true;
}

void held_output_show(struct held_output *held)
{
    struct stat status;
    if (!held->path || fstat(held->file, &status) != 0 || (uint64_t)status.st_size == held->passed)
        return;
    /* A shell's `>/dev/stdout` empties the file. */
    uint64_t from = (uint64_t)status.st_size < held->passed ? 0 : held->passed;
    size_t size = (size_t)((uint64_t)status.st_size - from);
    char *bytes = size <= MOST_SHOWN ? xmalloc(size + 1) : NULL;
    bool shown = bytes && pread(held->file, bytes, size, (off_t)from) == (ssize_t)size &&
                 file_write_all(STDOUT_FILENO, bytes, size);
    free(bytes);
    held->must_stay |= !shown;
    held->passed = (uint64_t)status.st_size;
}

void held_output_end(struct held_output *held)
{
    if (!held->path)
        return;
    held_output_show(held);
    if (held->must_stay)
        command_say("the command's output (%s) is in %s", units_bytes(held->passed).text,
                    held->path);
    else
        unlink(held->path);
    file_close(&held->file);
    file_close(&held->empty_input);
    free(held->path);
    held->path = NULL;
}
