/*
 * Works until it is asked to end, and then shuts down for as long as no file called "go" exists.
 * It writes its pid to "pid", and a line to "log" for each request and for its clean end.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t requests;
static volatile sig_atomic_t latest;

static void note(int number)
{
    latest = number;
    requests++;
}

int main(void)
{
    enum {
        MOST_SECONDS = 100,
        PAUSE_MICROSECONDS = 5000
    };
    alarm(MOST_SECONDS);
    signal(SIGINT, note);
    signal(SIGTERM, note);
    int log = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    dprintf(open("pid", O_WRONLY | O_CREAT | O_TRUNC, 0666), "%d", getpid());
    while (!requests)
        continue;
    dprintf(STDOUT_FILENO, "flushing\n");
    for (int logged = 0; logged < requests || access("go", F_OK) != 0; usleep(PAUSE_MICROSECONDS)) {
        for (; logged < requests; logged++)
            dprintf(log, "%s\n", latest == SIGINT ? "INT" : "TERM");
    }
    dprintf(STDOUT_FILENO, "shut down\n");
    dprintf(log, "clean\n");
    return 7;
}
