#include "base/clock.h"
#include "collect/usage/usage.h"
#include "os/process_list.h"
#include "sampler/launch.h"
#include "support/unit.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

TEST(a_name_cannot_forge_the_fields_of_a_stat_file)
{
    struct proc_stat stat;
    assert_true(proc_parse_stat(
        "7 (a) R 1 (\n) S 42 7 7 0 -1 4 0 0 0 0 300 100 0 0 20 0 9 0 5 0 2 0", &stat));
    assert_string_equal(stat.name, "a) R 1 (\n");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent, 42);
    assert_int_equal(stat.threads, 9);
    assert_int_equal(stat.own.user, 3 * stat.own.kernel);
    assert_true(stat.is_exiting);
    const char *broken[] = {"", "7 (a)", "7 )a( S 1", "7 (a) S 1 2 3"};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(proc_parse_stat(broken[i], &stat));
}

TEST(cpu_lists_are_sorted_and_checked)
{
    struct cpu_list cpus = {0};
    const char *broken[] = {"", "1,", "-1", "2-1", "1-", "a", "1 2", "0-99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(cpu_list_parse(broken[i], &cpus));
    assert_true(cpu_list_parse("7,2-4,3\n", &cpus));
    assert_int_equal(cpus.numbers.count, 4);
    assert_memory_equal(cpus.numbers.items, ((int[]){2, 3, 4, 7}), 4 * sizeof(int));
    VEC_FREE(&cpus.numbers);
}

/* A shell script, held before its exec. */
struct script {
    char words[3][200];
    char *command[4];
    struct target_spec spec;
    struct launch launch;
};

static void hold(struct script *script, const char *text)
{
    *script = (struct script){.words = {"sh", "-c"},
                              .command = {script->words[0], script->words[1], script->words[2]},
                              .spec.command = script->command};
    snprintf(script->words[2], sizeof script->words[2], "%s", text);
    assert_true(launch_hold(&script->launch, &script->spec, &(struct error){0}));
}

TEST(a_commands_status_is_a_shells_unless_we_end_it)
{
    const struct {
        const char *text;
        int status;
    } cases[] = {{"exit 7", 7}, {"kill -USR1 $$", 128 + SIGUSR1}, {"kill -STOP $$; exit 3", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script;
        hold(&script, cases[i].text);
        assert_true(launch_release(&script.launch, &(struct error){0}));
        if (cases[i].status != 0)
            launch_reap(&script.launch);
        assert_int_equal(launch_close(&script.launch), cases[i].status);
    }
}

TEST(the_process_list_has_others_but_not_us)
{
    struct script script;
    hold(&script, "exit");
    struct process_list list = {0};
    process_list_refresh(&list);
    process_list_refresh(&list);
    size_t found = 0;
    VEC_EACH (entry, &list.entries) {
        assert_int_not_equal(entry->pid, getpid());
        found += entry->pid == script.launch.pid && entry->is_permitted;
        assert_true(entry == list.entries.items || entry->cpu_percent <= entry[-1].cpu_percent);
    }
    assert_int_equal(found, 1);
    process_list_free(&list);
    launch_close(&script.launch);
}

/* Runs a script, and returns what the meter and the kernel's own accounts say of it. */
static void measure(const char *text, struct cpu_times *metered, struct cpu_times *truth)
{
    struct script script;
    hold(&script, text);
    struct target target;
    struct error error = {0};
    assert_true(target_resolve(&target, &script.spec, script.launch.pid, &error));
    struct usage_meter *meter = usage_open(&target);
    assert_true(launch_release(&script.launch, &error));
    *metered = (struct cpu_times){0};
    for (bool is_over = false; !is_over;) {
        poll(NULL, 0, 50);
        is_over = launch_is_over(&script.launch);
        target_find_children(&target);
        struct usage_record record = usage_read(meter);
        metered->user += record.user;
        metered->kernel += record.kernel;
    }
    launch_reap(&script.launch);
    *truth = script.launch.times;
    usage_close(meter);
    target_free(&target);
    launch_close(&script.launch);
}

TEST(usage_covers_children_that_have_exited_and_tells_user_from_kernel)
{
    struct cpu_times metered;
    struct cpu_times truth;
    uint64_t began = clock_now();
    measure("for n in 1 2 3; do (i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done); done",
            &metered, &truth);
    uint64_t total = truth.user + truth.kernel;
    /* The meter also counts what a hypervisor takes, but the children run one at a time. */
    uint64_t most = MAX(total * 3 / 2, clock_now() - began);
    assert_in_range(metered.user + metered.kernel, total * 3 / 4, most);
    assert_true(metered.user > 2 * metered.kernel);
    measure("dd if=/dev/urandom of=/dev/null bs=1M count=100 2>/dev/null; true", &metered, &truth);
    assert_true(metered.kernel > 2 * metered.user);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_forge_the_fields_of_a_stat_file),
        cmocka_unit_test(cpu_lists_are_sorted_and_checked),
        cmocka_unit_test(a_commands_status_is_a_shells_unless_we_end_it),
        cmocka_unit_test(the_process_list_has_others_but_not_us),
        cmocka_unit_test(usage_covers_children_that_have_exited_and_tells_user_from_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
