#include "collect/cpu/governor.h"

#include "base/attributes.h"
#include "base/clock.h"
#include "support/unit.h"

#define SAMPLE_COST (6 * MICROSECOND)

struct server {
    struct governor governor;
    struct sampler_effort effort;
};

/* The sampler takes what it has the time for. Returns how many samples were lost. */
static uint64_t serve(struct server *server, uint64_t busy_cpus, uint64_t length)
{
    struct sampler_effort *effort = &server->effort;
    uint64_t lost_before = effort->lost;
    for (uint64_t end = effort->time + length; effort->time < end;) {
        uint64_t due = busy_cpus * server->governor.frequency / 200;
        uint64_t taken = MIN(due, 5 * MILLISECOND / SAMPLE_COST);
        effort->time += 5 * MILLISECOND;
        effort->cpu_time += taken * SAMPLE_COST;
        effort->taken += taken;
        effort->lost += due - taken;
        if (effort->time >= governor_due(&server->governor))
            governor_review(&server->governor, *effort);
    }
    return effort->lost - lost_before;
}

static struct server new_server(void)
{
    return (struct server){{999, 999}, {SECOND}};
}

static void a_load_that_fits_keeps_its_rate(__attribute__((unused)) void **state)
{
    struct server server = new_server();
    assert_int_equal(serve(&server, 64, 30 * SECOND), 0);
    assert_int_equal(server.governor.frequency, 999);
}

static void the_rate_falls_before_a_rising_load_loses_any(__attribute__((unused)) void **state)
{
    struct server server = new_server();
    for (uint64_t cpus = 16; cpus <= 1024; cpus += 16)
        assert_int_equal(serve(&server, cpus, 100 * MILLISECOND), 0);
    assert_in_range(server.governor.frequency, 40, 100);
}

static void a_flood_is_met_at_once_and_the_rate_returns(__attribute__((unused)) void **state)
{
    struct server server = new_server();
    serve(&server, 256, 100 * MILLISECOND);
    uint32_t lowered = server.governor.frequency;
    assert_in_range(lowered, 150, 300);
    assert_int_equal(serve(&server, 256, 60 * SECOND), 0);
    assert_int_equal(server.governor.frequency, lowered);
    serve(&server, 4, 60 * SECOND);
    assert_int_equal(server.governor.frequency, 999);
}

static void one_stall_changes_nothing(__attribute__((unused)) void **state)
{
    struct server server = new_server();
    serve(&server, 32, SECOND);
    server.effort.time += 150 * MILLISECOND;
    server.effort.lost += 32 * 150;
    serve(&server, 32, SECOND);
    assert_int_equal(server.governor.frequency, 999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_that_fits_keeps_its_rate),
        cmocka_unit_test(the_rate_falls_before_a_rising_load_loses_any),
        cmocka_unit_test(a_flood_is_met_at_once_and_the_rate_returns),
        cmocka_unit_test(one_stall_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
