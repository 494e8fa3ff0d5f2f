/* Time, always in nanoseconds. */
#ifndef STACKTOP_BASE_CLOCK_H
#define STACKTOP_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* Reads a POSIX clock. Yields 0 if the clock cannot be read. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* The monotonic clock, which also stamps live samples. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* The poll() timeout that ends at `deadline` on the monotonic clock, rounded up. */
static inline int clock_timeout_until(uint64_t deadline)
{
    uint64_t now = clock_now();
    uint64_t milliseconds = deadline > now ? (deadline - now - 1) / MILLISECOND + 1 : 0;
    return milliseconds > INT32_MAX ? INT32_MAX : (int)milliseconds;
}

#endif
