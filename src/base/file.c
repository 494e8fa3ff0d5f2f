#include "base/file.h"

#include "base/bounds.h"
#include "base/portable.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READ_STEP = 16 * 1024,
    READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY
};

/* Without openat2, staying inside the root means following no link and no `..`. */
static int locate_without_links(int root, const char *path)
{
    char *copy = xstrdup(path);
    char *rest = NULL;
    int at = file_duplicate(root);
    for (char *part = strtok_r(copy, "/", &rest); part && at >= 0;
         part = strtok_r(NULL, "/", &rest)) {
        errno = EXDEV;
        int next = strcmp(part, "..") == 0 ? -1 : openat(at, part, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        file_close(&at);
        at = next;
    }
    free(copy);
    return at;
}

/* An O_PATH descriptor, which names a file without opening it. */
static int locate(int root, const char *path)
{
    if (root == FILE_OWN_ROOT)
        return open(path, O_PATH | O_CLOEXEC);
    /* struct open_how and its flags, which headers before Linux 5.6 lack. */
    enum {
        NO_MAGIC_LINKS = 0x02,
        IN_ROOT = 0x10
    };
    struct {
        uint64_t flags;
        uint64_t mode;
        uint64_t resolve;
    } how = {O_PATH | O_CLOEXEC, 0, IN_ROOT | NO_MAGIC_LINKS};
    int located = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Old kernels say ENOSYS, old seccomp filters EPERM, and a concurrent rename EAGAIN. */
    if (located < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return locate_without_links(root, path);
    return located;
}

/* These files pass for regular ones, but opening or reading some acts on the kernel or a device. */
static bool is_kernel_interface(int descriptor)
{
    static const uint32_t types[] = {
        PROC_SUPER_MAGIC, SYSFS_MAGIC,        DEBUGFS_MAGIC,       TRACEFS_MAGIC,  SECURITYFS_MAGIC,
        SELINUX_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC, BPF_FS_MAGIC};
    struct statfs system = {0};
    fstatfs(descriptor, &system);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if ((uint32_t)system.f_type == types[i])
            return true;
    }
    return false;
}

static bool is_regular(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    bool regular = S_ISREG(status.st_mode) && !is_kernel_interface(descriptor);
    errno = EINVAL;
    return regular;
}

int file_open_regular(int root, const char *path)
{
    int located = locate(root, path);
    int opened = -1;
    if (located >= 0 && is_regular(located)) {
        /* Reopening through /proc reaches the very file that was checked. */
        opened = file_open(READ_FLAGS, "/proc/self/fd/%d", located);
        if (opened < 0 && errno == ENOENT && root == FILE_OWN_ROOT)
            opened = open(path, READ_FLAGS);
        if (opened >= 0 && !is_regular(opened))
            file_close(&opened);
    }
    file_close(&located);
    return opened;
}

bool file_read_rest(int descriptor, struct buffer *out, size_t limit)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(descriptor, buffer_reserve(out, READ_STEP), READ_STEP);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        out->size += (size_t)got;
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

PRINTF_LIKE(2, 0) static int open_formatted(int flags, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, path_format, arguments);
    return open(path, flags | O_CLOEXEC);
}

int file_open(int flags, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int descriptor = open_formatted(flags, path_format, arguments);
    va_end(arguments);
    return descriptor;
}

bool file_read_link(char *out, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    ssize_t length = readlink(path, out, size - 1);
    out[MAX(length, 0)] = '\0';
    return length > 0;
}

bool file_read(struct buffer *out, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int descriptor = open_formatted(O_RDONLY, path_format, arguments);
    va_end(arguments);
    out->size = 0;
    bool done = descriptor >= 0 && file_read_rest(descriptor, out, 256 * MIB);
    file_close(&descriptor);
    return done;
}

bool file_read_number(const char *path, int64_t *value)
{
    struct buffer contents = {0};
    bool done = file_read(&contents, "%s", path);
    if (done) {
        char *end;
        *value = strtoll(buffer_text(&contents), &end, 10);
        done = end != contents.bytes;
    }
    buffer_free(&contents);
    return done;
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

int file_duplicate(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 1);
}

void file_close(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}
