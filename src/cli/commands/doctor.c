#include "cli/commands/doctor.h"

#include "base/text.h"
#include "cli/command.h"
#include "perf/target.h"

#include <stdarg.h>

void doctor_say(enum finding finding, const char *subject, const char *format, ...)
{
    static const char *const labels[] = {
        [FINDING_OK] = "ok", [FINDING_GAP] = "GAP", [FINDING_NOTE] = "-"};
    char text[2048];
    int used = snprintf(text, sizeof text, "  %-4s %-15.100s ", labels[finding], subject);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    text_write_safe(stdout, text);
    putchar('\n');
}

int command_doctor(struct settings *settings)
{
    struct error error = {0};
    struct target_spec spec = {.processes = settings->capture.target.processes};
    struct target target = {0};
    if (settings->arguments.count > 0) {
        error_set(&error, ERROR_USAGE, "doctor takes no arguments; name a process with -p PID");
        return command_fail(&error);
    }
    bool found = !spec.processes || target_resolve(&target, &spec, 0, &error);
    bool can_sample = doctor_check_machine();
    if (found) {
        VEC_EACH (pid, &target.roots.ids)
            can_sample &= doctor_check_process(*pid, settings->read.symfs);
    }
    if (spec.processes)
        target_free(&target);
    fflush(stdout);
    if (!found)
        return command_fail(&error);
    return can_sample ? STATUS_SUCCESS : STATUS_FAILURE;
}
