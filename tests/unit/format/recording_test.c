#include "base/text.h"
#include "format/format.h"
#include "format/recording/recording.h"
#include "format/recording/recording_layout.h"
#include "stream/codec.h"
#include "support/unit.h"

#include <endian.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BLOCKS = 6,
    SAMPLES_PER_BLOCK = 20,
};

/* What came out of a recording. */
struct reading {
    struct sink sink;
    bool succeeded;
    struct error error;
    uint64_t samples;
    uint64_t weight;
    uint64_t flushes;
    char notices[1024];
};

struct sample_file {
    char *bytes;
    size_t size;
    size_t block_ends[BLOCKS];
};

static bool take_record(struct sink *sink, const struct record *record)
{
    struct reading *reading = CONTAINER_OF(sink, struct reading, sink);
    size_t used = strlen(reading->notices);
    if (record->kind == RECORD_NOTICE)
        snprintf(reading->notices + used, sizeof reading->notices - used, "%s\n",
                 record->notice.text);
    if (record->kind == RECORD_SAMPLE) {
        reading->samples++;
        reading->weight += record->sample.weight;
    }
    return true;
}

static bool count_flush(struct sink *sink)
{
    CONTAINER_OF(sink, struct reading, sink)->flushes++;
    return true;
}

static struct reading read_bytes(const void *bytes, size_t size)
{
    struct reading reading = {.sink = {take_record, count_flush}};
    struct input *input = input_from_memory(bytes, size);
    reading.succeeded = format_read(&recording_format, input, &(struct read_options){0},
                                    &reading.sink, &reading.error);
    input_close(input);
    return reading;
}

/* Sample N has the weight N, and comes N milliseconds into the run. */
static struct sample_file write_sample_file(void)
{
    struct sample_file file = {0};
    FILE *out = open_memstream(&file.bytes, &file.size);
    struct recording_writer *writer = recording_create_on(out);
    struct emitter emitter = {.sink = recording_sink(writer)};
    emit_record(&emitter, &(struct record){.kind = RECORD_TICK, .tick = {5000000}});
    emit_notice(&emitter, NOTICE_PROGRESS, "download", "halfway");
    struct sample_record sample = {.count = 1, .time = 5000000};
    sample.event = emit_event(&emitter, (struct event_record){.name = "cycles"});
    for (size_t block = 0; block < BLOCKS; block++) {
        for (int i = 0; i < SAMPLES_PER_BLOCK; i++) {
            sample.weight++;
            sample.time += 1000000;
            emit_sample(&emitter, sample);
        }
        emitter_flush(&emitter);
        file.block_ends[block] = (size_t)ftell(out);
    }
    emitter_free(&emitter);
    assert_true(recording_close(writer, &(struct error){0}));
    fclose(out);
    return file;
}

static void assert_read_up_to(const struct sample_file *file, size_t fault,
                              const struct reading *reading)
{
    uint64_t samples = 0;
    for (size_t block = 0; block < BLOCKS; block++)
        samples += file->block_ends[block] <= fault ? SAMPLES_PER_BLOCK : 0;
    assert_int_equal(reading->samples, samples);
    assert_int_equal(reading->weight, samples * (samples + 1) / 2);
    assert_int_equal(reading->succeeded, samples > 0);
    assert_contains(reading->succeeded ? reading->notices : reading->error.text, "the recording");
}

/* A recording of one block, made without the writer. */
static struct reading read_records(const struct buffer *records, uint16_t major, uint16_t minor)
{
    struct buffer file = {0};
    const uint16_t version[] = {htole16(major), htole16(minor)};
    buffer_add_text(&file, RECORDING_MAGIC);
    buffer_add(&file, version, sizeof version);
    size_t room = ZSTD_compressBound(records->size);
    uint8_t *block = (uint8_t *)buffer_reserve(&file, BLOCK_HEADER_BYTES + room);
    uint32_t packed =
        (uint32_t)ZSTD_compress(block + BLOCK_HEADER_BYTES, room, records->bytes, records->size, 1);
    uint32_t fields[] = {htole32(packed), htole32((uint32_t)records->size), 0};
    memcpy(block, fields, sizeof fields);
    uint32_t checksum = recording_header_checksum((uint8_t *)file.bytes);
    fields[2] = htole32(recording_block_checksum(checksum, block, packed));
    memcpy(block, fields, sizeof fields);
    struct reading reading = read_bytes(file.bytes, file.size + BLOCK_HEADER_BYTES + packed);
    buffer_free(&file);
    return reading;
}

TEST(a_whole_recording_comes_back_block_by_block_without_progress_notices)
{
    struct sample_file file = write_sample_file();
    struct reading reading = read_bytes(file.bytes, file.size);
    assert_true(reading.succeeded);
    assert_int_equal(reading.samples, BLOCKS * SAMPLES_PER_BLOCK);
    assert_true(reading.flushes >= BLOCKS);
    assert_string_equal(reading.notices, "");
    free(file.bytes);
}

TEST(a_cut_at_any_byte_keeps_the_blocks_before_it)
{
    struct sample_file file = write_sample_file();
    for (size_t size = 0; size < file.size; size++) {
        struct reading reading = read_bytes(file.bytes, size);
        assert_read_up_to(&file, size, &reading);
    }
    struct reading reading = read_bytes(file.bytes, file.block_ends[1] + 3);
    assert_contains(reading.notices, "cut short");
    assert_contains(reading.notices, "the first 40.0 ms, 40 samples");
    free(file.bytes);
}

TEST(a_flipped_bit_in_any_byte_is_noticed)
{
    struct sample_file file = write_sample_file();
    for (size_t at = 0; at < file.size; at++) {
        char original = file.bytes[at];
        file.bytes[at] = (char)(original ^ (1 << (at % 8)));
        struct reading reading = read_bytes(file.bytes, file.size);
        assert_read_up_to(&file, at, &reading);
        file.bytes[at] = original;
    }
    free(file.bytes);
}

TEST(a_missing_block_is_noticed)
{
    struct sample_file file = write_sample_file();
    size_t from = file.block_ends[2];
    size_t to = file.block_ends[3];
    memmove(file.bytes + from, file.bytes + to, file.size - to);
    struct reading reading = read_bytes(file.bytes, file.size - (to - from));
    assert_read_up_to(&file, from, &reading);
    assert_contains(reading.notices, "damaged");
    free(file.bytes);
}

TEST(bytes_after_the_end_are_pointed_out)
{
    struct sample_file file = write_sample_file();
    struct reading reading = read_bytes(file.bytes, file.size + 1); /* with the terminator */
    assert_int_equal(reading.samples, BLOCKS * SAMPLES_PER_BLOCK);
    assert_contains(reading.notices, "what follows was ignored");
    free(file.bytes);
}

TEST(a_later_minor_version_is_read_and_a_later_major_one_refused)
{
    struct buffer records = {0};
    struct codec codec = {0};
    buffer_add(&records, (const char[]){99, 3, 'n', 'e', 'w'}, 5);
    codec_encode(&codec, &(struct record){.kind = RECORD_SAMPLE, .sample = {.weight = 7}},
                 &records);
    struct reading reading = read_records(&records, RECORDING_MAJOR, RECORDING_MINOR + 5);
    assert_int_equal(reading.weight, 7);
    assert_contains(reading.notices, "unknown kinds");
    reading = read_records(&records, RECORDING_MAJOR + 1, 0);
    assert_false(reading.succeeded);
    assert_contains(reading.error.text, "newer stacktop");
    codec_free(&codec);
    buffer_free(&records);
}

TEST(a_failed_write_refuses_further_records_and_names_the_cause)
{
    FILE *out = fopen("/dev/full", "we");
    if (!out)
        SKIP_BECAUSE("there is no /dev/full");
    setvbuf(out, NULL, _IONBF, 0);
    struct recording_writer *writer = recording_create_on(out);
    struct error error = {0};
    assert_false(sink_put(recording_sink(writer), &(struct record){.kind = RECORD_EPOCH}));
    assert_false(recording_close(writer, &error));
    assert_contains(error.text, "no space left");
    fclose(out);
}

/* Each epoch has the deepest stack there can be, with `width` frames at each address. */
static struct reading read_deep_stacks(uint32_t width, uint64_t epochs)
{
    struct sample_file file = {0};
    FILE *out = open_memstream(&file.bytes, &file.size);
    struct recording_writer *writer = recording_create_on(out);
    struct emitter emitter = {.sink = recording_sink(writer)};
    struct frame frames[LIMIT_INLINE_DEPTH] = {0};
    for (; epochs > 0; epochs--) {
        location_id location = emit_named(&emitter, 0, 0, (struct frame_list){frames, width});
        for (stack_id stack = 0; stack < LIMIT_STACK_DEPTH;)
            stack = emit_stack(&emitter, stack, location);
        emit_epoch(&emitter);
    }
    emitter_free(&emitter);
    assert_true(recording_close(writer, &(struct error){0}));
    fclose(out);

    struct reading reading = read_bytes(file.bytes, file.size);
    free(file.bytes);
    return reading;
}

TEST(a_small_recording_of_a_large_tree_opens)
{
    assert_true(read_deep_stacks(8, 6).succeeded);
}

TEST(a_recording_whose_tree_cannot_fit_in_the_machine_is_refused)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    struct reading reading = read_deep_stacks(LIMIT_INLINE_DEPTH, memory / GIB + 1);
    assert_false(reading.succeeded);
    assert_contains(reading.error.text, "of memory in this machine");
}

TEST(a_long_recording_may_repeat_more_stacks_than_the_machine_could_hold)
{
    static const char file[4 * KIB];
    struct input *input = input_from_memory(file, sizeof file);
    assert_true(recording_stacks_fit(input, LIMIT_HELD_BYTES + sizeof file, 64 * KIB));
    assert_false(recording_stacks_fit(input, GIB, 64 * KIB));
    assert_true(recording_stacks_fit(input, GIB, 2 * GIB));
    input_close(input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_recording_comes_back_block_by_block_without_progress_notices),
        cmocka_unit_test(a_cut_at_any_byte_keeps_the_blocks_before_it),
        cmocka_unit_test(a_flipped_bit_in_any_byte_is_noticed),
        cmocka_unit_test(a_missing_block_is_noticed),
        cmocka_unit_test(bytes_after_the_end_are_pointed_out),
        cmocka_unit_test(a_later_minor_version_is_read_and_a_later_major_one_refused),
        cmocka_unit_test(a_failed_write_refuses_further_records_and_names_the_cause),
        cmocka_unit_test(a_small_recording_of_a_large_tree_opens),
        cmocka_unit_test(a_recording_whose_tree_cannot_fit_in_the_machine_is_refused),
        cmocka_unit_test(a_long_recording_may_repeat_more_stacks_than_the_machine_could_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
