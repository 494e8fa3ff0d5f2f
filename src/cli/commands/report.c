#include "cli/command.h"
#include "cli/commands/convert.h"
#include "cli/run.h"

int command_report(struct settings *settings)
{
    if (!run_wants_screen(settings))
        return convert_files(settings, "text");
    struct error error = {0};
    struct session *session =
        tui_check(&error) ? run_open_files(settings, settings->arguments, &error) : NULL;
    bool shown = session && run_screen(settings, session, NULL, &error);
    return run_close(session, shown ? NULL : &error);
}
