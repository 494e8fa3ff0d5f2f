#include "sampler/launch_relay.h"

#include "base/file.h"
#include "base/portable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 2,
    CHUNK_BYTES = 64 * 1024,
    LAST_WORDS_MILLISECONDS = 500,
};

/* What the detached process holds. */
struct copier {
    int from[STREAMS];
    int to[STREAMS];
    int orders;
};

static bool holds(const struct copier *copier, long descriptor)
{
    for (size_t i = 0; i < STREAMS; i++) {
        if (descriptor == copier->from[i] || descriptor == copier->to[i])
            return true;
    }
    return descriptor == copier->orders;
}

static void close_all_others(const struct copier *copier)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long descriptor = strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && descriptor != dirfd(folder) && !holds(copier, descriptor))
            close((int)descriptor);
    }
    closedir(folder);
}

/* An order is a path to write to from now on, or a null byte that asks for an answer. */
static void take_order(struct copier *copier)
{
    char path[PATH_MAX] = "";
    if (read(copier->orders, path, sizeof path - 1) <= 0) {
        file_close(&copier->orders);
        return;
    }
    if (!*path) {
        send(copier->orders, "", 1, MSG_NOSIGNAL);
        return;
    }
    for (size_t i = 0; i < STREAMS; i++) {
        file_close(&copier->to[i]);
        copier->to[i] = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    }
    file_close(&copier->orders);
}

/* A reader that has gone is passed on to the command, as a closed pipe. A full disk is not. */
static void copy_chunk(struct copier *copier, size_t stream)
{
    char chunk[CHUNK_BYTES];
    ssize_t size = read(copier->from[stream], chunk, sizeof chunk);
    if (size > 0 && (file_write_all(copier->to[stream], chunk, (size_t)size) || errno != EPIPE))
        return;
    file_close(&copier->from[stream]);
    file_close(&copier->to[stream]);
}

static _Noreturn void run_copier(struct copier *copier)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "stacktop-relay");
    close_all_others(copier);
    while (copier->from[0] >= 0 || copier->from[1] >= 0) {
        struct pollfd waits[] = {{copier->from[0], POLLIN, 0},
                                 {copier->from[1], POLLIN, 0},
                                 {copier->orders, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), -1);
        for (size_t i = 0; i < STREAMS; i++) {
            if (waits[i].revents)
                copy_chunk(copier, i);
        }
        if (waits[STREAMS].revents)
            take_order(copier);
    }
    _exit(0);
}

/* It is no child of ours or of the command, whose accounts and waits it would get into. */
static bool detach_copier(struct copier *copier)
{
    pid_t middle = fork();
    if (middle == 0) {
        pid_t pid = fork();
        if (pid == 0)
            run_copier(copier);
        _exit(pid < 0);
    }
    int status = 1;
    return middle > 0 && TEMP_FAILURE_RETRY(waitpid(middle, &status, 0)) == middle && status == 0;
}

/* 0 unless it is a pipe or a socket that blocks, as the one that replaces it will. */
static ino_t pipe_identity(int descriptor)
{
    struct stat status;
    bool is_pipe = fstat(descriptor, &status) == 0 &&
                   (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) &&
                   !(fcntl(descriptor, F_GETFL) & O_NONBLOCK);
    return is_pipe ? status.st_ino : 0;
}

struct relay relay_start(int output, int errors)
{
    struct relay relay = {{-1, -1}, -1};
    struct copier copier = {{-1, -1}, {-1, -1}, -1};
    const int given[STREAMS] = {output, errors};
    const ino_t pipes[STREAMS] = {pipe_identity(output), pipe_identity(errors)};
    int ends[2];
    if ((!pipes[0] && !pipes[1]) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return relay;
    relay.orders = ends[0];
    copier.orders = ends[1];
    for (size_t i = 0; i < STREAMS; i++) {
        if (i > 0 && pipes[i] == pipes[0]) {
            relay.streams[i] = file_duplicate(relay.streams[0]); /* which keeps their order */
        } else if (pipes[i] && pipe2(ends, O_CLOEXEC) == 0) {
            copier.from[i] = ends[0];
            copier.to[i] = given[i];
            relay.streams[i] = ends[1];
        }
    }
    bool started = detach_copier(&copier);
    file_close(&copier.orders);
    for (size_t i = 0; i < STREAMS; i++) {
        file_close(&copier.from[i]);
        if (!started)
            file_close(&relay.streams[i]);
    }
    if (!started)
        file_close(&relay.orders);
    return relay;
}

char *relay_divert(const struct relay *relay)
{
    if (relay->orders < 0)
        return NULL;
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/stacktop-output-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(path, O_CLOEXEC);
    const char *order = file >= 0 ? path : "/dev/null";
    bool sent = send(relay->orders, order, strlen(order), MSG_NOSIGNAL) > 0;
    char *result = sent ? xstrdup(order) : NULL;
    if (file >= 0 && !sent)
        unlink(path);
    file_close(&file);
    free(path);
    return result;
}

void relay_flush(const struct relay *relay)
{
    char answer;
    if (relay->orders >= 0 && send(relay->orders, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 &&
        poll(&(struct pollfd){relay->orders, POLLIN, 0}, 1, LAST_WORDS_MILLISECONDS) == 1)
        recv(relay->orders, &answer, 1, MSG_DONTWAIT);
}

void relay_close(struct relay *relay)
{
    relay_flush(relay);
    file_close(&relay->orders);
}
