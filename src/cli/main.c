#include "base/file.h"
#include "cli/interrupts.h"
#include "cli/options/arguments.h"
#include "cli/options/config_file.h"
#include "cli/outputs.h"
#include "tui/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

_Noreturn void out_of_memory(void)
{
    static const char message[] =
        "stacktop: out of memory; allow more, or set a lower cap with --memory\n";
    signals_rescue_terminal();
    file_write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(STATUS_FAILURE);
}

/* Otherwise a recording could be given the number of a closed stream, and our messages with it. */
static void occupy_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != descriptor)
            _exit(STATUS_FAILURE);
    }
}

static int run_words(char *const *words, struct settings *settings)
{
    struct error error = {0};
    const struct command *named = *words ? command_named(*words) : NULL;
    const struct command *command = named ? named : command_named("top");
    if (named)
        words++;
    else if (*words && access(*words, F_OK) != 0 && !command_check_perf_word(*words, &error))
        return command_fail(&error);
    if (!config_load(command, settings, &error) ||
        !arguments_parse(command, words, settings, &error))
        return command_fail(&error);
    if (settings->help) {
        if (named)
            command_print_usage(command);
        else
            command_print_overview();
        return STATUS_SUCCESS;
    }
    if (settings->version)
        return command_version(settings);
    if (!outputs_check(command, settings, &error))
        return command_fail(&error);
    if (command->bit & COMMANDS_WITH_TARGET)
        interrupts_block();
    return command->run(settings);
}

int main(int argc, char **argv)
{
    alloc_prepare();
    occupy_standard_descriptors();
    /* A closed pipe or a file size limit is then a write error, after which we can clean up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct settings settings = {.fail_above = -1};
    int status = run_words(argv + (argc > 0), &settings);
    outputs_end(&settings);
    arena_free(&settings.storage);

    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status == STATUS_SUCCESS) {
        command_say("cannot write to standard output: %s; send it somewhere else", strerror(errno));
        status = STATUS_FAILURE;
    }
    return status;
}
