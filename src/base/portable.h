/* What musl lacks, and the headers of the oldest kernels that we run on. */
#ifndef STACKTOP_BASE_PORTABLE_H
#define STACKTOP_BASE_PORTABLE_H

#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long outcome;                                                                              \
        while ((outcome = (long)(call)) == -1 && errno == EINTR)                                   \
            continue;                                                                              \
        outcome;                                                                                   \
    })
#endif

/* Calls since Linux 5.1 have one number on every architecture. */
#ifndef __NR_pidfd_open
#undef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef __NR_openat2
#undef SYS_openat2
#define SYS_openat2 437
#endif

#ifndef R_AARCH64_IRELATIVE
#define R_AARCH64_IRELATIVE 1032
#endif

#endif
