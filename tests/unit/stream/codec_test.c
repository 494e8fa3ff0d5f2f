#include "support/unit.h"

#include "stream/codec.h"

struct trip {
    struct codec encoder;
    struct codec decoder;
    struct buffer bytes;
};

static struct record there_and_back(struct trip *trip, struct record record)
{
    trip->bytes.size = 0;
    codec_encode(&trip->encoder, &record, &trip->bytes);
    struct cursor in = cursor_over(trip->bytes.bytes, trip->bytes.size);
    struct record decoded;
    assert_int_equal(codec_decode(&trip->decoder, &in, &decoded), DECODE_RECORD);
    assert_int_equal(in.left, 0);
    assert_int_equal(decoded.kind, record.kind);
    return decoded;
}

static void trip_free(struct trip *trip)
{
    codec_free(&trip->encoder);
    codec_free(&trip->decoder);
    buffer_free(&trip->bytes);
}

static enum decode_result decode(const char *bytes, size_t size, struct record *record)
{
    struct codec codec = {0};
    struct cursor in = cursor_over(bytes, size);
    enum decode_result result = codec_decode(&codec, &in, record);
    assert_int_equal(in.left, result == DECODE_NEEDS_MORE ? size : 0);
    codec_free(&codec);
    return result;
}

TEST(sample_times_may_jump_either_way_or_be_unknown)
{
    static const uint64_t times[] = {5000, 4000, 0, 4000, UINT64_MAX, 1, UINT64_MAX / 2 + 2};
    struct trip trip = {0};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct record record = {RECORD_SAMPLE, .sample = {1, 2, 3, 4, times[i], UINT64_MAX, 1}};
        struct sample_record sample = there_and_back(&trip, record).sample;
        /* The one step that has no code, exactly half the range, loses only its own time. */
        assert_true(sample.time == times[i] ||
                    (times[i] == UINT64_MAX / 2 + 2 && sample.time == 0));
        assert_true(sample.weight == UINT64_MAX);
        assert_int_equal(sample.stack, 3);
        assert_string_equal(sample.detail, "");
    }
    trip_free(&trip);
}

TEST(frames_keep_their_order_and_fields)
{
    const struct frame frames[] = {{"outer", "a.c", 10, 0}, {"inner", NULL, 0, FRAME_INLINED}};
    struct trip trip = {0};
    struct record record = {RECORD_NAMES, .names = {7, 0x1234, NAME_DEBUG, {frames, 2}}};
    struct names_record names = there_and_back(&trip, record).names;
    assert_int_equal(names.address, 0x1234);
    assert_int_equal(names.frames.count, 2);
    assert_string_equal(names.frames.items[0].file, "a.c");
    assert_string_equal(names.frames.items[1].name, "inner");
    assert_int_equal(names.frames.items[1].flags, FRAME_INLINED);
    trip_free(&trip);
}

TEST(a_file_cannot_carry_descriptors_or_claim_to_be_live)
{
    struct record record = {RECORD_MODULE, .module = {.id = 1, .flags = MODULE_IS_LIVE, .file = 9}};
    struct trip trip = {.encoder.in_process = true, .decoder.in_process = true};
    assert_int_equal(there_and_back(&trip, record).module.file, 9);
    trip.decoder.in_process = false;
    struct module_record module = there_and_back(&trip, record).module;
    assert_int_equal(module.file, 0);
    assert_int_equal(module.flags, 0);
    trip_free(&trip);
}

TEST(records_of_other_versions_are_read_as_far_as_they_are_known)
{
    struct record record;
    assert_int_equal(decode("\x7f\x02xx", 4, &record), DECODE_UNKNOWN_KIND);
    assert_int_equal(decode("\x0e\x03\x05xx", 5, &record), DECODE_RECORD);
    assert_int_equal(record.tick.time, 5);
    assert_int_equal(decode("\x04\x01\x05", 3, &record), DECODE_RECORD);
    assert_int_equal(record.thread.id, 5);
    assert_string_equal(record.thread.name, "");
}

TEST(cut_and_malformed_records_are_told_apart)
{
    struct record record;
    assert_int_equal(decode("", 0, &record), DECODE_NEEDS_MORE);
    assert_int_equal(decode("\x0e\x03\x05", 3, &record), DECODE_NEEDS_MORE);
    assert_int_equal(decode("\x01\x02xx", 4, &record), DECODE_MALFORMED);
    assert_int_equal(decode("\x04\x05\xff\xff\xff\xff\x7f", 7, &record), DECODE_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sample_times_may_jump_either_way_or_be_unknown),
        cmocka_unit_test(frames_keep_their_order_and_fields),
        cmocka_unit_test(a_file_cannot_carry_descriptors_or_claim_to_be_live),
        cmocka_unit_test(records_of_other_versions_are_read_as_far_as_they_are_known),
        cmocka_unit_test(cut_and_malformed_records_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
