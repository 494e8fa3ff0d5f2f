/* The records inside a recording, which its checksums keep the other harness from varying. */
#include "fuzz/exercise.h"
#include "stream/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct profile *profile = profile_new(0);
    struct profile_feed *feed = profile_feed_new(profile);
    struct codec codec = {0};
    struct cursor in = cursor_over(bytes, size);
    for (bool goes_on = true; goes_on;) {
        struct record record;
        enum decode_result result = codec_decode(&codec, &in, &record);
        goes_on = result == DECODE_RECORD ? sink_put(profile_feed_sink(feed), &record)
                                          : result == DECODE_UNKNOWN_KIND;
    }
    codec_free(&codec);
    profile_feed_free(feed);
    exercise_profile(profile);
    profile_free(profile);
    return 0;
}
