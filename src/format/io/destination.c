#include "format/io/destination.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The descriptor that `path` spells out, or -1. */
static int descriptor_by_name(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (text_equal(path, "-"))
        return STDOUT_FILENO;
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (text_equal(path, standard[i]))
            return (int)i;
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]) && text_to_u64(path + strlen(folders[i]), &number))
            return (int)MIN(number, INT_MAX);
    return -1;
}

static bool is_foreign_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != 0 &&
           status.st_uid != geteuid();
}

/* The descriptor that `path` stands for, directly or as in `ln -s /dev/stdout x.svg`, or -1. */
static int own_descriptor(const char *path)
{
    char target[PATH_MAX];
    int descriptor = descriptor_by_name(path);
    ssize_t length = descriptor < 0 ? readlink(path, target, sizeof target - 1) : 0;
    if (length <= 0 || target[0] != '/' || is_foreign_link(path))
        return descriptor;
    target[length] = '\0';
    return descriptor_by_name(target);
}

static bool is_stream_type(mode_t mode)
{
    return S_ISFIFO(mode) || S_ISCHR(mode);
}

bool destination_is_stream(const char *path)
{
    struct stat status;
    return own_descriptor(path) >= 0 ||
           (stat(path, &status) == 0 && is_stream_type(status.st_mode) && !is_foreign_link(path));
}

static bool is_asked_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1);
}

/* A run blocks its signals, so a plain open() of a FIFO that nobody reads could not be ended. */
static int open_when_read(const char *path)
{
    enum {
        RETRY_MILLISECONDS = 10
    };
    for (;; poll(NULL, 0, RETRY_MILLISECONDS)) {
        struct stat status;
        int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (descriptor >= 0 || errno != ENXIO || stat(path, &status) != 0 ||
            !S_ISFIFO(status.st_mode))
            return descriptor;
        if (is_asked_to_stop()) {
            errno = EINTR;
            return -1;
        }
    }
}

static int open_special_file(const char *path)
{
    struct stat status;
    int descriptor = open_when_read(path);
    if (descriptor >= 0 && (fstat(descriptor, &status) != 0 || !is_stream_type(status.st_mode))) {
        errno = ESTALE; /* it was swapped since we looked */
        file_close(&descriptor);
    }
    return descriptor;
}

static bool refuse_terminal(struct error *error)
{
    return FAIL_USAGE(error, "this format is binary and the output is a terminal; "
                             "pass -o FILE or use a pipe (through ssh, without -t)");
}

int destination_open_stream(const char *path, bool binary, struct error *error)
{
    int own = own_descriptor(path);
    int descriptor = own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 3) : open_special_file(path);
    if (descriptor < 0) {
        destination_fail(path, errno, error);
    } else if (binary && isatty(descriptor)) {
        refuse_terminal(error);
        file_close(&descriptor);
    }
    return descriptor;
}

char *destination_folder(const char *path)
{
    size_t length = (size_t)(text_base_name(path) - path);
    return length > 0 ? xstrndup(path, length) : xstrdup("./");
}

static bool may(const char *path, int what)
{
    return faccessat(AT_FDCWD, path, what, AT_EACCESS) == 0;
}

/* The errno that putting a file at `path` would end in, or 0. */
static int obstacle_to_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT || !*text_base_name(path))
            return errno;
    } else if (S_ISDIR(status.st_mode)) {
        return EISDIR;
    } else if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
        return ENOTSUP;
    } else if (S_ISREG(status.st_mode) && !may(path, W_OK)) {
        return errno;
    }
    char *folder = destination_folder(path);
    int cause = may(folder, W_OK | X_OK) ? 0 : errno;
    free(folder);
    return cause;
}

static int obstacle_to_stream(const char *path)
{
    int own = own_descriptor(path);
    if (own < 0)
        return may(path, W_OK) ? 0 : errno;
    int flags = fcntl(own, F_GETFL);
    return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
}

bool destination_check(const char *path, bool binary, struct error *error)
{
    int own = own_descriptor(path);
    if (binary && own >= 0 && isatty(own))
        return refuse_terminal(error);
    int cause = destination_is_stream(path) ? obstacle_to_stream(path) : obstacle_to_file(path);
    return cause == 0 || destination_fail(path, cause, error);
}

bool destination_holds_data(const char *path)
{
    struct stat status;
    return own_descriptor(path) < 0 && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0;
}

char *destination_file(const char *path)
{
    int own = own_descriptor(path);
    return own >= 0 ? xasprintf("/proc/self/fd/%d", own) : xstrdup(path);
}

const char *destination_name(const char *path)
{
    return text_equal(path, "-") ? "standard output" : path;
}

void destination_restrict(int descriptor, mode_t mode)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
        status.st_uid == geteuid())
        fchmod(descriptor, status.st_mode & mode);
}

static const char *explain(int cause)
{
    switch (cause) {
    case ENOSPC:
        return "no space left on the device; free some, or write to another disk";
    case EDQUOT:
        return "the disk quota is used up; free some space, or write to another disk";
    case EFBIG:
        return "the file is over the size limit; raise it with ulimit -f";
    case EPIPE:
        return "the reader closed the pipe; keep it running, or write to a file";
    case EINTR:
        return "nothing had opened the FIFO for reading; start its reader too";
    case ENOENT:
        return "no such folder; create it first";
    case EISDIR:
        return "it is a folder; name a file";
    case ENOTSUP:
        return "it is a disk or a socket; name a file";
    case EEXIST:
        return "the name is in use; choose another";
    case EMFILE:
        return "too many open files; raise the limit with ulimit -n";
    case EACCES:
    case EPERM:
        return "permission denied; choose a file and folder that you may write to";
    default:
        return NULL;
    }
}

bool destination_fail(const char *path, int cause, struct error *error)
{
    const char *name = destination_name(path);
    if (explain(cause))
        return FAIL(error, "cannot write %s: %s", name, explain(cause));
    return FAIL(error, "cannot write %s: %s; choose another place", name, strerror(cause));
}
