#include "support/unit.h"

#include "stream/channel.h"
#include "stream/emitter.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

enum {
    SAMPLES = 600000,
    SAMPLES_PER_STACK = 100
};

struct counter {
    struct sink sink;
    uint64_t samples;
    uint64_t lost;
    stack_id stacks;
    uint64_t refuse_after;
};

static bool count(struct sink *sink, const struct record *record)
{
    struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
    if (record->kind == RECORD_STACK)
        assert_int_equal(record->stack.id, ++counter->stacks);
    if (record->kind == RECORD_LOST)
        counter->lost += record->lost.count;
    counter->samples += record->kind == RECORD_SAMPLE;
    return counter->refuse_after == 0 || counter->samples < counter->refuse_after;
}

static void send_samples(struct channel *channel)
{
    struct emitter emitter = {.sink = channel_sink(channel)};
    for (uint64_t i = 0; i < SAMPLES && !emitter.refused; i++) {
        stack_id stack = emit_stack(&emitter, 0, emit_address(&emitter, 1, i / SAMPLES_PER_STACK));
        emit_sample(&emitter, (struct sample_record){1, 1, stack, 1, i + 1, 1000000, 1});
    }
    emitter_free(&emitter);
}

static void *produce(void *channel)
{
    send_samples(channel);
    channel_close(channel, true);
    return NULL;
}

static enum channel_state consume_from_thread(struct counter *counter)
{
    struct channel *channel = channel_new(CHANNEL_WAITS, &(struct error){0});
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, channel), 0);
    enum channel_state state;
    while ((state = channel_drain(channel, &counter->sink)) == CHANNEL_OPEN)
        poll(&(struct pollfd){.fd = channel_data_descriptor(channel), .events = POLLIN}, 1, -1);
    pthread_join(producer, NULL);
    channel_free(channel);
    return state;
}

TEST(a_waiting_producer_loses_nothing)
{
    struct counter counter = {.sink.put = count};
    assert_int_equal(consume_from_thread(&counter), CHANNEL_FINISHED);
    assert_int_equal(counter.samples, SAMPLES);
}

TEST(a_refusal_frees_a_waiting_producer)
{
    struct counter counter = {.sink.put = count, .refuse_after = 10};
    assert_int_equal(consume_from_thread(&counter), CHANNEL_REFUSED);
    assert_int_equal(counter.samples, 10);
}

TEST(a_stalled_consumer_costs_counted_samples_but_no_definitions)
{
    struct channel *channel = channel_new(CHANNEL_DROPS_SAMPLES, &(struct error){0});
    send_samples(channel);
    channel_close(channel, false);
    struct counter counter = {.sink.put = count};
    while (channel_drain(channel, &counter.sink) == CHANNEL_OPEN)
        sink_flush(channel_sink(channel));
    assert_true(counter.lost > 0);
    assert_int_equal(counter.samples + counter.lost, SAMPLES);
    assert_int_equal(counter.stacks, SAMPLES / SAMPLES_PER_STACK);
    channel_free(channel);
}

TEST(undelivered_descriptors_are_closed)
{
    struct channel *channel = channel_new(CHANNEL_DROPS_SAMPLES, &(struct error){0});
    int file = fcntl(channel_data_descriptor(channel), F_DUPFD, 3);
    sink_put(channel_sink(channel), &(struct record){RECORD_MODULE, .module = {.file = file}});
    channel_free(channel);
    assert_int_equal(fcntl(file, F_GETFD), -1);
}

static void *produce_and_report(void *channel)
{
    send_samples(channel);
    channel_report_progress(channel, 1);
    channel_report_progress(channel, 2); /* with no record to wake the consumer */
    return NULL;
}

TEST(progress_arrives_behind_its_records)
{
    struct counter counter = {.sink.put = count};
    struct channel *channel = channel_new(CHANNEL_WAITS, &(struct error){0});
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce_and_report, channel), 0);
    while (channel_progress(channel) < 2) {
        poll(&(struct pollfd){.fd = channel_data_descriptor(channel), .events = POLLIN}, 1, -1);
        assert_int_equal(channel_drain(channel, &counter.sink), CHANNEL_OPEN);
        assert_true(channel_progress(channel) == 0 || counter.samples == SAMPLES);
    }
    pthread_join(producer, NULL);
    channel_free(channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_waiting_producer_loses_nothing),
        cmocka_unit_test(a_refusal_frees_a_waiting_producer),
        cmocka_unit_test(a_stalled_consumer_costs_counted_samples_but_no_definitions),
        cmocka_unit_test(undelivered_descriptors_are_closed),
        cmocka_unit_test(progress_arrives_behind_its_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
