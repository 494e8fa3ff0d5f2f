#include "cli/rescue.h"

#include "base/alloc.h"
#include "format/output.h"

#include <time.h>
#include <unistd.h>

char *rescue_samples(struct session *session)
{
    struct session_status status = session_status(session);
    struct export_request everything = {.profile = session_profile(session)};
    if (!status.sampling || status.recorded || profile_function_count(everything.profile) == 0)
        return NULL;
    const char *folder = getenv("TMPDIR");
    char *path = xasprintf("%s/stacktop-%lld-%d.prof", folder && *folder ? folder : "/tmp",
                           (long long)time(NULL), getpid());
    if (output_export_new(&recording_format, &everything, path, &(struct error){0}))
        return path;
    free(path);
    return NULL;
}
