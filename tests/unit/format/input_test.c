#include "format/io/input.h"

#include "base/file.h"
#include "format/io/lines.h"
#include "format/recording/recording.h"
#include "support/unit.h"

#include <pthread.h>
#include <unistd.h>

enum {
    LINES = 40000
};

struct piped {
    struct input *input;
    int writer;
};

static struct piped open_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char *path = xasprintf("/proc/self/fd/%d", ends[0]);
    struct piped piped = {input_open(path, &(struct error){0}), ends[1]};
    assert_non_null(piped.input);
    free(path);
    close(ends[0]);
    return piped;
}

static void close_pipe(struct piped *piped)
{
    input_close(piped->input);
    file_close(&piped->writer);
}

TEST(a_live_recording_has_a_head_as_soon_as_its_magic_has_come)
{
    struct piped piped = open_pipe();
    struct cursor head;
    assert_true(file_write_all(piped.writer, RECORDING_MAGIC, RECORDING_MAGIC_SIZE));
    assert_true(input_head(piped.input, &head, &(struct error){0}));
    assert_int_equal(head.left, RECORDING_MAGIC_SIZE);
    assert_true(input_progress(piped.input) < 0);
    assert_int_equal(input_seekable_descriptor(piped.input), -1);
    close_pipe(&piped);
}

static void *cancel(void *input)
{
    input_cancel(input);
    return NULL;
}

TEST(cancelling_ends_a_wait_without_an_error)
{
    struct piped piped = open_pipe();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel, piped.input), 0);
    assert_int_equal(input_peek(piped.input, 1).left, 0);
    pthread_join(thread, NULL);
    assert_null(input_error(piped.input));
    close_pipe(&piped);
}

TEST(binary_data_with_many_zero_bytes_is_not_taken_for_utf16)
{
    const uint64_t words[] = {0x0041004100410041, 3, 0, 10000, 0};
    struct input *input = input_from_memory(words, sizeof words);
    struct cursor content = input_peek(input, 1000);
    assert_int_equal(content.left, sizeof words);
    assert_memory_equal(content.at, words, sizeof words);
    input_close(input);
}

static void *write_in_pieces(void *context)
{
    struct piped *piped = context;
    const char *ends[] = {"\n", "\r\n", "\r"};
    struct buffer text = {0};
    uint64_t seed = 1;
    for (int i = 1; i <= LINES; i++)
        buffer_printf(&text, "%*d%s", 1 + i % 9, i, i < LINES ? ends[random_below(&seed, 3)] : "");
    for (size_t at = 0, size; at < text.size; at += size) {
        size = 1 + random_below(&seed, 40);
        size = MIN(size, text.size - at);
        file_write_all(piped->writer, text.bytes + at, size);
    }
    buffer_free(&text);
    file_close(&piped->writer);
    return NULL;
}

TEST(lines_keep_their_numbers_wherever_reads_split_them)
{
    struct piped piped = open_pipe();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_in_pieces, &piped), 0);
    uint64_t count = 0;
    for (struct lines lines = lines_of_input(piped.input); lines_next(&lines);) {
        uint64_t value;
        assert_true(span_to_decimal(span_trim(lines.line), &value));
        assert_int_equal(value, ++count);
        assert_int_equal(lines.number, count);
    }
    assert_int_equal(count, LINES);
    pthread_join(thread, NULL);
    close_pipe(&piped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_recording_has_a_head_as_soon_as_its_magic_has_come),
        cmocka_unit_test(cancelling_ends_a_wait_without_an_error),
        cmocka_unit_test(binary_data_with_many_zero_bytes_is_not_taken_for_utf16),
        cmocka_unit_test(lines_keep_their_numbers_wherever_reads_split_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
