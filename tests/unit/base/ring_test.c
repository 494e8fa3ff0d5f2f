#include "support/unit.h"

#include "base/containers/ring.h"

#include <poll.h>
#include <pthread.h>

enum {
    CAPACITY = 64,
    TOTAL = 200000
};

static bool is_readable(int descriptor, int timeout)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout) == 1;
}

static uint8_t byte_at(size_t position)
{
    return (uint8_t)(position % 251);
}

static void *produce(void *ring)
{
    uint64_t seed = 1;
    for (size_t sent = 0; sent < TOTAL;) {
        uint8_t bytes[2 * CAPACITY];
        size_t wanted = 1 + random_below(&seed, sizeof bytes);
        size_t size = MIN(wanted, TOTAL - sent);
        for (size_t i = 0; i < size; i++)
            bytes[i] = byte_at(sent + i);
        size_t written = ring_write(ring, bytes, size);
        sent += written;
        if (written < size)
            is_readable(ring_room_descriptor(ring), -1);
    }
    ring_close(ring);
    return NULL;
}

/* Both sides wait without a timeout, so a lost wake-up hangs the test. */
TEST(every_byte_arrives_in_order_between_two_threads)
{
    struct ring *ring = ring_new(CAPACITY, &(struct error){0});
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, ring), 0);
    uint64_t seed = 2;
    size_t received = 0;
    while (!ring_is_finished(ring)) {
        uint8_t bytes[CAPACITY];
        is_readable(ring_data_descriptor(ring), -1);
        size_t size = ring_read(ring, bytes, 1 + random_below(&seed, sizeof bytes));
        for (size_t i = 0; i < size; i++)
            assert_int_equal(bytes[i], byte_at(received++));
    }
    assert_int_equal(received, TOTAL);
    pthread_join(producer, NULL);
    ring_free(ring);
}

TEST(a_whole_write_takes_all_or_nothing)
{
    struct ring *ring = ring_new(8, &(struct error){0});
    char bytes[8];
    assert_true(ring_write_whole(ring, "12345", 5));
    assert_false(ring_write_whole(ring, "6789", 4));
    assert_int_equal(ring_read(ring, bytes, sizeof bytes), 5);
    assert_false(is_readable(ring_data_descriptor(ring), 0));
    assert_true(is_readable(ring_room_descriptor(ring), 0));
    ring_free(ring);
}

TEST(abandoning_wakes_the_producer)
{
    struct ring *ring = ring_new(8, &(struct error){0});
    assert_int_equal(ring_write(ring, "123456789", 9), 8);
    assert_false(is_readable(ring_room_descriptor(ring), 0));
    ring_abandon(ring);
    assert_true(is_readable(ring_room_descriptor(ring), 0));
    assert_true(ring_is_abandoned(ring));
    ring_free(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_arrives_in_order_between_two_threads),
        cmocka_unit_test(a_whole_write_takes_all_or_nothing),
        cmocka_unit_test(abandoning_wakes_the_producer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
