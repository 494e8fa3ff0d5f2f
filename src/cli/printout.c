#include "cli/printout.h"

#include "base/alloc.h"
#include "format/io/destination.h"
#include "format/io/precious.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_descriptor(struct printout *printout, const char *path, struct error *error)
{
    if (path && !precious_check(path, false, error))
        return -1;
    if (path && destination_is_stream(path))
        return destination_open_stream(path, false, error);
    if (path && !destination_check(path, false, error))
        return -1;
    printout->is_draft = path && draft_open(&printout->draft, path, draft_mode_for(path));
    int descriptor = -1;
    if (!path || printout->is_draft)
        descriptor = fcntl(path ? printout->draft.descriptor : STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        destination_fail(printout->path, errno, error);
    return descriptor;
}

bool printout_open(struct printout *printout, const char *path, struct error *error)
{
    *printout = (struct printout){.path = path ? path : "standard error"};
    int descriptor = open_descriptor(printout, path, error);
    if (descriptor < 0)
        return false;
    printout->stream = fdopen(descriptor, "w");
    if (printout->stream)
        return true;
    destination_fail(printout->path, errno, error);
    close(descriptor);
    return false;
}

void printout_spare_earlier(struct printout *printout, const struct settings *settings,
                            enum run_worth worth)
{
    if (!printout->is_draft)
        return;
    printout->chosen_path = outputs_choose_path(settings, printout->path, worth);
    if (printout->chosen_path) {
        printout->path = printout->chosen_path;
        return;
    }
    draft_close(&printout->draft);
    printout->is_draft = false;
}

bool printout_flush(struct printout *printout, struct error *error)
{
    /* A recording may have been given the name while the run went on. */
    if (printout->is_draft && !precious_check(printout->path, false, error))
        return false;
    if (fflush(printout->stream) != 0 || ferror(printout->stream) ||
        (printout->is_draft && !draft_publish(&printout->draft, printout->path, true)))
        return destination_fail(printout->path, errno, error);
    if (printout->is_draft)
        draft_close(&printout->draft);
    printout->is_draft = false;
    return true;
}

bool printout_finish(struct printout *printout, struct error *error)
{
    bool failed = fflush(printout->stream) != 0 || ferror(printout->stream);
    if (failed)
        return errno == EPIPE || destination_fail(printout->path, errno, error);
    return printout_flush(printout, error);
}

void printout_close(struct printout *printout)
{
    if (printout->stream)
        fclose(printout->stream);
    if (printout->is_draft)
        draft_close(&printout->draft);
    free(printout->chosen_path);
    *printout = (struct printout){0};
}
