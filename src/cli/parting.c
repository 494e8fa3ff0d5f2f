#include "cli/parting.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SHOWN MIB

bool held_output_begin(struct held_output *held, struct target_spec *target, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/stacktop-output-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (file < 0) {
        error_set(error, ERROR_FAILURE,
                  "cannot create %s for the command's output: %s; set TMPDIR to a folder with room",
                  path, strerror(errno));
        free(path);
        return false;
    }
    *held = (struct held_output){path, file, open("/dev/null", O_RDONLY | O_CLOEXEC)};
    target->command_output = file;
    if (isatty(STDERR_FILENO))
        target->command_errors = file;
    if (isatty(STDIN_FILENO) && held->empty_input > 0)
        target->command_input = held->empty_input;
    return true;
}

void held_output_show(struct held_output *held)
{
    struct stat status;
    if (!held->path || fstat(held->file, &status) != 0 || (uint64_t)status.st_size == held->passed)
        return;
    /* A shell's `>/dev/stdout` empties the file. */
    uint64_t from = (uint64_t)status.st_size < held->passed ? 0 : held->passed;
    size_t size = (size_t)((uint64_t)status.st_size - from);
    char *bytes = size <= MOST_SHOWN ? xmalloc(size + 1) : NULL;
    bool shown = bytes && pread(held->file, bytes, size, (off_t)from) == (ssize_t)size &&
                 file_write_all(STDOUT_FILENO, bytes, size);
    free(bytes);
    held->must_stay |= !shown;
    held->passed = (uint64_t)status.st_size;
}

void held_output_end(struct held_output *held)
{
    if (!held->path)
        return;
    held_output_show(held);
    if (held->must_stay)
        command_say("the command's output (%s) is in %s", units_bytes(held->passed).text,
                    held->path);
    else
        unlink(held->path);
    file_close(&held->file);
    file_close(&held->empty_input);
    free(held->path);
    held->path = NULL;
}

/* Scripts run in terminals too, so even there the wait has an end. */
#define PATIENCE_AT_TERMINAL (60 * SECOND)
#define PATIENCE_ALONE (10 * SECOND)
/* A script may be parsing standard error, so a wait that soon ends is not mentioned to it. */
#define SILENCE_ALONE SECOND
/* After SIGKILL, only a change of user or a hang in a driver keeps a process. */
#define PATIENCE_AFTER_KILL SECOND

enum {
    LOOK_MILLISECONDS = 20
};

struct parting {
    struct launch *launch;
    struct held_output *held;
    pid_t survivor;
    char name[32]; /* the survivor's */
    int interrupts;
    uint64_t began;
    uint64_t echoes_until; /* an interrupt before this repeats the user's first request */
    uint64_t deadline;
};

static bool is_at_terminal(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void take_interrupts(struct parting *parting)
{
    for (struct interrupt interrupt; interrupts_take(parting->interrupts, &interrupt);) {
        uint64_t now = clock_now();
        if (interrupt.number == SIGHUP) {
            parting->deadline = MIN(parting->deadline, now + PATIENCE_ALONE);
        } else if (!parting->launch->user_asked) {
            launch_pass_on(parting->launch, interrupt.number, interrupt.from_terminal);
            parting->echoes_until = now + INTERRUPT_ECHO_TIME;
            if (!launch_is_over(parting->launch))
                command_say("%s is ending; a second %s kills it", parting->name,
                            interrupt.from_terminal ? "Ctrl-C" : "signal");
        } else if (now >= parting->echoes_until && !parting->launch->was_killed) {
            launch_kill(parting->launch);
            parting->deadline = now + PATIENCE_AFTER_KILL;
        }
    }
}

static bool find_survivor(struct parting *parting)
{
    pid_t pid = launch_survivor(parting->launch);
    if (pid > 0 && pid != parting->survivor) {
        parting->survivor = pid;
        proc_read_task_file(pid, pid, "comm", parting->name, sizeof parting->name);
        parting->name[strcspn(parting->name, "\n")] = '\0';
    }
    return pid > 0;
}

/* Until `time` at the latest. False if it still runs. */
static bool ends_by(struct parting *parting, uint64_t time)
{
    for (;;) {
        take_interrupts(parting);
        bool remains = find_survivor(parting);
        if (parting->held)
            held_output_show(parting->held);
        if (!remains || clock_now() >= MIN(time, parting->deadline))
            return !remains;
        int exit = launch_is_over(parting->launch) ? -1 : parting->launch->exit_descriptor;
        struct pollfd waits[] = {{parting->interrupts, POLLIN, 0}, {exit, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), LOOK_MILLISECONDS);
    }
}

static bool await_end(struct parting *parting)
{
    const struct launch *launch = parting->launch;
    bool attended = is_at_terminal();
    uint64_t patience = attended ? PATIENCE_AT_TERMINAL : PATIENCE_ALONE;
    parting->deadline = parting->began + (launch->was_killed ? PATIENCE_AFTER_KILL : patience);
    if (ends_by(parting, parting->began + (attended ? INTERRUPT_ECHO_TIME : SILENCE_ALONE)))
        return true;
    if (!launch->was_killed)
        command_say("waiting up to %" PRIu64 " s for %s (pid %d) to end; %s%s kills it",
                    patience / SECOND, parting->name, parting->survivor,
                    attended ? "Ctrl-C" : "SIGINT or SIGTERM to stacktop",
                    launch->user_asked ? "" : " twice");
    return ends_by(parting, UINT64_MAX);
}

static void leave_running(const struct parting *parting)
{
    struct launch *launch = parting->launch;
    launch->was_left = true;
    command_say("%s (pid %d) has not ended, and is left running; `kill -KILL %d` ends it",
                parting->name, parting->survivor,
                launch->own_group ? -launch->pid : parting->survivor);
    char *path = relay_divert(&launch->relay);
    if (path)
        command_say("the rest of its output goes to %s", path);
    free(path);
    if (parting->held)
        parting->held->must_stay = true;
}

int parting_wait(struct launch *launch, struct held_output *held)
{
    if (launch->pid <= 0)
        return 0;
    launch_ask_to_end(launch);
    launch->user_asked |= held != NULL;
    struct parting parting = {.launch = launch,
                              .held = held,
                              .survivor = launch->pid,
                              .interrupts = interrupts_open(),
                              .began = clock_now(),
                              .echoes_until = clock_now() + INTERRUPT_ECHO_TIME};
    snprintf(parting.name, sizeof parting.name, "%s", text_base_name(launch->name));
    if (!await_end(&parting))
        leave_running(&parting);
    else if (launch->was_killed)
        command_say("killed %s (pid %d)", parting.name, parting.survivor);
    file_close(&parting.interrupts);
    return launch_close(launch);
}
