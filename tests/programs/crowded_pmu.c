/*
 * Preloaded, makes it seem that the hardware has no room for the first pinned event that is opened.
 * The kernel then takes such an event off for good, and reading it gives end-of-file.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int evicted = -1;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
long syscall(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    const struct perf_event_attr *attr = va_arg(arguments, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(arguments, long);
    va_end(arguments);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long result = real(number, attr, rest[0], rest[1], rest[2], rest[3], rest[4]);
    if (number == SYS_perf_event_open && attr->pinned && evicted < 0)
        evicted = (int)result;
    return result;
}

ssize_t read(int descriptor, void *out, size_t size)
{
    return descriptor == evicted ? 0 : syscall(SYS_read, descriptor, out, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
