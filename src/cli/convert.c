#include "cli/convert.h"

#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/run.h"

int convert_files(struct settings *settings, const char *usual)
{
    struct error error = {0};
    struct output_plan plan = {0};
    if (!outputs_plan_offline(settings, usual, &plan, &error))
        return command_fail(&error);
    struct session *session = run_load(settings, settings->arguments, &error);
    bool written = session && outputs_write(settings, &plan, session_profile(session), &error);
    return run_close(session, written ? NULL : &error);
}

int command_export(struct settings *settings)
{
    return convert_files(settings, "folded");
}

int command_script(struct settings *settings)
{
    settings->format = "script";
    return convert_files(settings, settings->format);
}
