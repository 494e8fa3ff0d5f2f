#include "format/text_output.h"

#include "base/file.h"
#include "format/destination.h"

#include <errno.h>
#include <string.h>

static bool write_stream(const char *text, const char *path, struct error *error)
{
    int descriptor = destination_open_stream(path, false, error);
    bool done = descriptor >= 0 && (file_write_all(descriptor, text, strlen(text)) ||
                                    errno == EPIPE || destination_fail(path, errno, error));
    file_close(&descriptor);
    return done;
}

bool output_text(const char *text, const char *path, struct error *error)
{
    if (destination_is_stream(path))
        return write_stream(text, path, error);
    if (!destination_check(path, error))
        return false;
    struct draft draft;
    bool done =
        (draft_open(&draft, path, 0666) && file_write_all(draft.descriptor, text, strlen(text)) &&
         draft_publish(&draft, path, true)) ||
        destination_fail(path, errno, error);
    draft_close(&draft);
    return done;
}
