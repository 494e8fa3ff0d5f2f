#include "format/precious.h"

#include "format/format.h"
#include "format/io/destination.h"
#include "format/io/rotation.h"

#include <elf.h>
#include <string.h>

enum content {
    CONTENT_OTHER,
    CONTENT_RECORDING,
    CONTENT_PROGRAM,
};

static enum content content_of_head(struct cursor head)
{
    if (recording_format.detect(head) == LIKELY_CERTAIN ||
        perf_data_format.detect(head) == LIKELY_CERTAIN)
        return CONTENT_RECORDING;
    const void *magic = head.left >= SELFMAG ? cursor_take(&head, SELFMAG) : NULL;
    return magic && memcmp(magic, ELFMAG, SELFMAG) == 0 ? CONTENT_PROGRAM : CONTENT_OTHER;
}

static enum content content_of(const char *path)
{
    struct error ignored = {0};
    struct stat status;
    struct cursor head;
    char *file = destination_file(path);
    bool has_data = stat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    struct input *input = has_data ? input_open(file, &ignored) : NULL;
    enum content content =
        input && input_head(input, &head, &ignored) ? content_of_head(head) : CONTENT_OTHER;
    input_close(input);
    free(file);
    return content;
}

static bool refuse(const char *path, enum content content, struct error *error)
{
    return FAIL_USAGE(error,
                      "%s is a %s, which this output would destroy; write to another file, or "
                      "remove it first",
                      destination_name(path), content == CONTENT_PROGRAM ? "program" : "recording");
}

bool precious_check(const char *path, bool writes_recording, struct error *error)
{
    enum content content = content_of(path);
    bool keeps_old = writes_recording && destination_holds_data(path);
    if (content == CONTENT_RECORDING && writes_recording && !destination_is_stream(path))
        return true;
    if (content != CONTENT_OTHER)
        return refuse(path, content, error);
    if (!keeps_old)
        return true;
    /* What is at `path` is no recording, and is about to take this name. */
    char *old = xasprintf("%s" ROTATION_OLD, path);
    content = content_of(old);
    bool is_safe = content == CONTENT_OTHER || refuse(old, content, error);
    free(old);
    return is_safe;
}
