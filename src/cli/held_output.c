#include "cli/held_output.h"

#include "base/file.h"
#include "base/units.h"
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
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

void held_output_end(struct held_output *held)
{
    if (!held->path)
        return;
    struct buffer contents = {0};
    off_t size = lseek(held->file, 0, SEEK_END);
    bool shown = lseek(held->file, 0, SEEK_SET) == 0 &&
                 file_read_rest(held->file, &contents, MOST_SHOWN) &&
                 file_write_all(STDOUT_FILENO, contents.bytes, contents.size);
    if (shown)
        unlink(held->path);
    else
        command_say("the command's output (%s) is in %s", units_bytes((uint64_t)size).text,
                    held->path);
    buffer_free(&contents);
    file_close(&held->file);
    file_close(&held->empty_input);
    free(held->path);
    held->path = NULL;
}
