#include "os/clocks.h"

#include "base/clock.h"
#include "base/file.h"
#include "os/proc.h"

#include <stdlib.h>
#include <string.h>

bool clocks_of_thread(pid_t pid, pid_t tid, struct schedule *schedule)
{
    char text[96];
    if (!proc_read_task_file(pid, tid, "schedstat", text, sizeof text))
        return false;
    char *rest;
    schedule->running = strtoull(text, &rest, 10);
    schedule->runnable = strtoull(rest, NULL, 10);
    return rest > text;
}

uint64_t clocks_of_process(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

int64_t clocks_namespace_offset(void)
{
    struct buffer text = {0};
    file_read(&text, "/proc/self/timens_offsets");
    char *figures = strstr(buffer_text(&text), "monotonic");
    int64_t offset = 0;
    if (figures) {
        offset = strtoll(figures + strlen("monotonic"), &figures, 10) * (int64_t)SECOND;
        offset += strtoll(figures, NULL, 10);
    }
    buffer_free(&text);
    return offset;
}
