#include "view/views/leaders.h"

#include "base/containers/buffer.h"
#include "support/profiles.h"
#include "support/unit.h"

#include <string.h>

enum {
    BUCKET_NANOSECONDS = 100
};

/* Each letter is a bucket with a sample in the function of that name, and a dot one without any. */
static struct profile *profile_of(const char *buckets)
{
    struct buffer lines = {0};
    for (size_t i = 0; buckets[i]; i++)
        if (buckets[i] != '.')
            buffer_printf(&lines, "%c 1 at=%zu\n", buckets[i],
                          i * BUCKET_NANOSECONDS + BUCKET_NANOSECONDS / 2);
    struct profile *profile = test_profile(buffer_text(&lines));
    buffer_free(&lines);
    return profile;
}

static void expect_leaders(const char *buckets, const char *wanted)
{
    size_t count = strlen(buckets);
    struct profile *profile = profile_of(buckets);
    struct query query = {.range.to = count * BUCKET_NANOSECONDS};
    struct timeline timeline = {0};
    struct leaders leaders = {0};
    timeline_build(&timeline, profile, &query, count);
    leaders_find(&leaders, profile, &query, &timeline);
    struct buffer found = {0};
    VEC_EACH (leader, &leaders.functions)
        buffer_add_text(&found, *leader == 0 ? "."
                                : *leader == LEADERS_VARIOUS
                                    ? "?"
                                    : profile_function(profile, *leader)->name);
    assert_string_equal(buffer_text(&found), wanted);
    buffer_free(&found);
    VEC_FREE(&leaders.functions);
    timeline_free(&timeline);
    profile_free(profile);
}

TEST(a_short_pause_does_not_end_a_phase)
{
    expect_leaders(".aa.a...aabbbb", ".aaaaaaaaabbbb");
}

TEST(a_long_pause_or_one_between_two_phases_stays_empty)
{
    expect_leaders("aaaa....aaaa.bbbb", "aaaa....aaaa.bbbb");
}

TEST(many_short_phases_are_noise_but_a_spike_is_not)
{
    expect_leaders("aaaabaaaabcbcaaaa", "aaaabaaaa????aaaa");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_pause_does_not_end_a_phase),
        cmocka_unit_test(a_long_pause_or_one_between_two_phases_stays_empty),
        cmocka_unit_test(many_short_phases_are_noise_but_a_spike_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
