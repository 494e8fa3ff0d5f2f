/* Any bytes as a profile, opened as stacktop opens a file. */
#include "base/file.h"
#include "base/text.h"
#include "format/format.h"
#include "fuzz/harness.h"
#include "stream/codec.h"

static void read_into_profile(const struct format *format, struct input *input)
{
    char *program = xasprintf("%s/program", fuzz_folder());
    struct read_options options = {.symfs = fuzz_folder(), .binary = program};
    struct profile *profile = profile_new(0);
    struct profile_feed *feed = profile_feed_new(profile);
    struct error error = {0};
    bool done = format_read(format, input, &options, profile_feed_sink(feed), &error);
    if (profile_feed_error(feed))
        fuzz_check_error(profile_feed_error(feed));
    else if (!done)
        fuzz_check_error(&error);
    profile_feed_free(feed);
    fuzz_check_profile(profile);
    profile_free(profile);
    free(program);
}

/* A regular file is read in steps, and can be read out of order. */
static struct input *open_as_file(struct cursor bytes)
{
    int descriptor = fuzz_memory_file(bytes);
    char *path = xasprintf("/proc/self/fd/%d", descriptor);
    struct input *input = input_open(path, &(struct error){0});
    REQUIRE(input);
    free(path);
    file_close(&descriptor);
    return input;
}

bool fuzz_reader(const char *wanted, struct cursor bytes)
{
    bool as_file = bytes.left % 3 == 0;
    if (!wanted || text_list_has("perf-data,gperftools,gmon", wanted))
        fuzz_detach_elf(&bytes, "program");
    struct input *input = as_file ? open_as_file(bytes) : input_from_memory(bytes.at, bytes.left);
    struct error error = {0};
    const struct format *format = format_detect(input, &(struct read_options){0}, &error);
    bool is_wanted = !wanted || (format && text_equal(format->name, wanted));
    if (!format)
        fuzz_check_error(&error);
    else if (is_wanted)
        read_into_profile(format, input);
    input_close(input);
    return is_wanted;
}

/* Returns whether the profile took all the records that could be decoded. */
static bool feed_records(struct profile *profile, struct cursor bytes)
{
    struct profile_feed *feed = profile_feed_new(profile);
    struct codec codec = {0};
    for (bool goes_on = true; goes_on;) {
        struct record record;
        enum decode_result result = codec_decode(&codec, &bytes, &record);
        goes_on = result == DECODE_RECORD ? sink_put(profile_feed_sink(feed), &record)
                                          : result == DECODE_UNKNOWN_KIND;
    }
    bool took_all = !profile_feed_error(feed);
    codec_free(&codec);
    profile_feed_free(feed);
    return took_all;
}

/*
 * What is not a whole recording is taken as the records inside one, free of their compression.
 * They can say all that any format can, so these profiles also try the exports and the views.
 */
bool fuzz_recording(struct cursor input)
{
    if (recording_format.detect(input) != LIKELY_NOT)
        return fuzz_reader(recording_format.name, input);
    struct profile *profile = profile_new(0);
    bool is_whole = feed_records(profile, input);
    fuzz_check_profile(profile);
    if (is_whole)
        fuzz_show_profile(profile, input.left);
    profile_free(profile);
    return true;
}
