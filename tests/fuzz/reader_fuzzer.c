/*
 * Opens arbitrary bytes as stacktop opens a file. FUZZ_FORMAT, if set, names the one format worth
 * exploring, and FUZZ_BINARY the program for a gmon.out.
 */
#include "base/text.h"
#include "format/format.h"
#include "fuzz/exercise.h"

static void read_into_profile(const struct format *format, struct input *input)
{
    struct read_options options = {.binary = getenv("FUZZ_BINARY")};
    struct profile *profile = profile_new(0);
    struct profile_feed *feed = profile_feed_new(profile);
    struct error error = {0};
    bool done = format_read(format, input, &options, profile_feed_sink(feed), &error);
    /* Every refusal has a cause and a cure. */
    if (!done && !profile_feed_error(feed) && !strchr(error.text, ';'))
        abort();
    profile_feed_free(feed);
    exercise_profile(profile);
    profile_free(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *wanted = getenv("FUZZ_FORMAT");
    struct input *input = input_from_memory(bytes, size);
    const struct format *format = format_detect(input, &(struct error){0});
    bool is_wanted = !wanted || (format && text_equal(format->name, wanted));
    if (format && is_wanted)
        read_into_profile(format, input);
    input_close(input);
    return is_wanted ? 0 : -1;
}
