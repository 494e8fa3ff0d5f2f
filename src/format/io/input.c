#include "format/io/input.h"

#include "base/file.h"
#include "format/io/input_state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

static struct input *input_new(const char *path)
{
    struct input *input = xcalloc(1, sizeof *input);
    input->whole = input;
    input->path = xstrdup(path);
    input->descriptor = -1;
    input->wake = -1;
    return input;
}

/* `perf record --threads` and `--kcore` write a folder, in which `data` is the main file. */
static void enter_folder(struct input *input)
{
    char *path = xasprintf("%s/data", input->path);
    struct stat status;
    bool is_there = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(is_there ? input->path : path);
    input->path = is_there ? path : input->path;
}

static bool open_source(struct input *input, struct error *error)
{
    bool is_standard = strcmp(input->path, "-") == 0;
    if (!is_standard)
        enter_folder(input);
    /* Standard input is duplicated, since the screen may put the terminal in its place. */
    input->descriptor = is_standard
                            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                            : open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0)
        return FAIL(error, "cannot open %s: %s; check the %s", input->path, strerror(errno),
                    errno == EACCES ? "file's owner and mode" : "path");
    if (S_ISDIR(status.st_mode))
        return FAIL(error, "%s is a directory; name a profile file", input->path);
    if (isatty(input->descriptor))
        return FAIL(error, "%s is a terminal; name a profile file, or pipe one in",
                    is_standard ? "standard input" : input->path);
    if (S_ISREG(status.st_mode)) {
        input->file_size = (uint64_t)status.st_size;
        input->seekable = lseek(input->descriptor, 0, SEEK_CUR) == 0;
        return true;
    }
    input->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return input->wake >= 0 || FAIL(error, "cannot wait on %s: %s; raise the limit on open files",
                                    input->path, strerror(errno));
}

struct input *input_open(const char *path, struct error *error)
{
    struct input *input = input_new(path);
    if (open_source(input, error))
        return input;
    input_close(input);
    return NULL;
}

struct input *input_open_part(struct input *whole, const char *path)
{
    int descriptor = file_open_regular(FILE_OWN_ROOT, path);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        file_close(&descriptor);
        return NULL;
    }
    struct input *part = input_new(path);
    part->whole = whole;
    part->descriptor = descriptor;
    part->sniffed = true;
    whole->file_size += (uint64_t)status.st_size;
    return part;
}

struct input *input_from_memory(const void *bytes, size_t size)
{
    struct input *input = input_new("-");
    buffer_add(&input->stages[0].bytes, bytes, size);
    input->bytes_read = input->stages[0].produced = size;
    input->stages[0].ended = true;
    return input;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i <= input->top; i++) {
        close_member(&input->stages[i]);
        buffer_free(&input->stages[i].bytes);
    }
    file_close(&input->descriptor);
    file_close(&input->wake);
    free(input->path);
    free(input);
}

const char *input_path(const struct input *input)
{
    return input->path;
}

uint64_t input_offset(const struct input *input)
{
    return input->consumed;
}

int input_seekable_descriptor(const struct input *input)
{
    return input->seekable ? input->descriptor : -1;
}

const struct error *input_error(const struct input *input)
{
    return input->failed ? &input->error : NULL;
}

bool input_is_cut(const struct input *input)
{
    return input->cut;
}

bool input_is_cancelled(const struct input *input)
{
    return atomic_load(&input->whole->cancelled);
}

double input_progress(const struct input *input)
{
    if (input->wake >= 0)
        return -1;
    uint64_t done = atomic_load_explicit(&input->bytes_read, memory_order_relaxed);
    return done >= input->file_size ? 1 : (double)done / (double)input->file_size;
}

void input_cancel(struct input *input)
{
    atomic_store(&input->cancelled, true);
    if (input->wake >= 0)
        eventfd_write(input->wake, 1);
}
