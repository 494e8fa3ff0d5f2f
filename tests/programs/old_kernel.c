/*
 * Preloaded, makes the kernel seem as old as OLD_KERNEL, which is 418 for Linux 4.18. It refuses
 * the system calls and the attributes of perf events that came later, as that kernel would.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

struct feature {
    int number; /* of a bit, or of a system call */
    int since;
};

/* Each table ends with all that came later. A kernel knows nothing from its first gap upwards. */
static const struct feature flag_bits[] = {
    {25, 401}, {26, 403}, {27, 407}, {28, 412}, {29, 501}, {31, 504},
    {32, 507}, {33, 509}, {34, 512}, {35, 513}, {38, 999}, {0, 0},
};
static const struct feature sample_bits[] = {{18, 319}, {19, 414}, {20, 505}, {21, 507},
                                             {22, 511}, {24, 512}, {25, 999}, {0, 0}};
static const struct feature read_bits[] = {{4, 600}, {5, 999}, {0, 0}};
static const struct feature calls[] = {{424, 501}, {428, 502}, {434, 503}, {436, 509}, {0, 0}};

static int release(void)
{
    const char *text = getenv("OLD_KERNEL");
    if (!text)
        abort();
    return atoi(text);
}

static int first_unknown(const struct feature *features)
{
    while (features[1].since && features->since <= release())
        features++;
    return features->number;
}

static bool is_known(const struct perf_event_attr *attr)
{
    unsigned long long flags;
    memcpy(&flags, &attr->read_format + 1, sizeof flags);
    if (attr->inherit && (attr->sample_type & PERF_SAMPLE_READ) && release() < 612)
        return false;
    return !(flags >> first_unknown(flag_bits)) &&
           !(attr->sample_type >> first_unknown(sample_bits)) &&
           !(attr->read_format >> first_unknown(read_bits));
}

static bool has_long_tail(const struct perf_event_attr *attr)
{
    for (size_t i = PERF_ATTR_SIZE_VER5; i < attr->size; i++) {
        if (((const char *)attr)[i] != 0)
            return true;
    }
    return false;
}

static int refusal(long number, const void *first)
{
    if (number == SYS_perf_event_open)
        return has_long_tail(first) ? E2BIG : is_known(first) ? 0 : EINVAL;
    return number >= first_unknown(calls) ? ENOSYS : 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
long syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);
    int cause = refusal(number, words[0]);
    if (cause != 0) {
        errno = cause;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int uname(struct utsname *system)
{
    int result = (int)syscall(SYS_uname, system);
    snprintf(system->release, sizeof system->release, "%d.%d.0", release() / 100, release() % 100);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
