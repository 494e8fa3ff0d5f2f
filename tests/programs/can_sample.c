/* Succeeds if the kernel lets this user open a perf event on their own process. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .exclude_kernel = 1,
    };
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0)
        return 0;
    perror("perf_event_open");
    return 1;
}
