#include "support/unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/options/arguments.h"
#include "cli/options/config_file.h"
#include "cli/options/options.h"

#include <string.h>

struct parsed {
    struct settings settings;
    struct error error;
    bool accepted;
    char *words[32];
};

/* Parses "COMMAND WORDS...". Release it with arena_free() on the settings' storage. */
static void parse(struct parsed *parsed, const char *line)
{
    *parsed = (struct parsed){0};
    char *rest = arena_strdup(&parsed->settings.storage, line);
    for (size_t i = 0; rest; i++)
        parsed->words[i] = strsep(&rest, " ");
    parsed->accepted = arguments_parse(command_named(parsed->words[0]), parsed->words + 1,
                                       &parsed->settings, &parsed->error);
}

static void assert_refused(const char *line, const char *message)
{
    struct parsed parsed;
    parse(&parsed, line);
    assert_false(parsed.accepted);
    assert_int_equal(parsed.error.kind, ERROR_USAGE);
    assert_contains(parsed.error.text, message);
    arena_free(&parsed.settings.storage);
}

TEST(a_perf_command_line_works)
{
    struct parsed parsed;
    parse(&parsed, "record -F99 -p 12 -p 13 -ag --call-graph=dwarf,16K -m 100 -- sleep -F 20");
    const struct capture_config *capture = &parsed.settings.capture;
    assert_true(parsed.accepted);
    assert_int_equal(capture->frequency, 99);
    assert_string_equal(capture->target.processes, "12,13");
    assert_true(capture->target.all_cpus);
    assert_int_equal(capture->dump_bytes, 16384);
    assert_int_equal(capture->ring_pages, 128);
    assert_string_equal(capture->target.command[1], "-F");
    arena_free(&parsed.settings.storage);
}

static void assert_accepted(const char *line)
{
    struct parsed parsed;
    parse(&parsed, line);
    assert_string_equal(parsed.error.text, "");
    assert_true(parsed.accepted);
    arena_free(&parsed.settings.storage);
}

TEST(the_rest_of_perfs_options_are_translated_ignored_or_answered)
{
    struct parsed parsed;
    parse(&parsed, "record -BNg -k mono -z3 --off-cpu -G web -F 99 sleep 1");
    assert_true(parsed.accepted);
    assert_int_equal(parsed.settings.capture.mode, CAPTURE_WALL);
    assert_int_equal(parsed.settings.capture.frequency, 99);
    assert_string_equal(parsed.settings.capture.target.cgroup, "web");
    assert_string_equal(parsed.settings.capture.target.command[0], "sleep");
    arena_free(&parsed.settings.storage);

    parse(&parsed, "report --header -f -d libc.so.6 -cworker");
    assert_int_equal(parsed.settings.request.query.filter_count, 2);
    assert_int_equal(parsed.settings.arguments.count, 0);
    arena_free(&parsed.settings.storage);

    assert_accepted("script -F +pid -c app");
    assert_accepted("stat -ddd -j -G web");
    assert_accepted("trace -s ls");
    assert_accepted("annotate --stdio2 -l -d app main");
    assert_accepted("diff -d app a b");
    assert_refused("script -F comm,ip", "always those of");
    assert_refused("script -F", "needs a value");
    assert_refused("report -S main", "--focus");
}

TEST(a_plain_word_launches_only_where_no_files_are_read)
{
    struct parsed parsed;
    parse(&parsed, "stat -r 3 ls -l");
    assert_int_equal(parsed.settings.repeat, 3);
    assert_string_equal(parsed.settings.capture.target.command[1], "-l");
    arena_free(&parsed.settings.storage);

    parse(&parsed, "report a -g b - -i c --time 1.5, -- -d");
    assert_true(parsed.accepted);
    assert_int_equal(parsed.settings.arguments.count, 5);
    assert_string_equal(parsed.settings.arguments.items[4], "-d");
    assert_true(parsed.settings.request.call_graphs);
    assert_int_equal(parsed.settings.request.query.range.from, 1500 * MILLISECOND);
    arena_free(&parsed.settings.storage);
}

TEST(bad_values_name_the_option_and_the_cure)
{
    assert_refused("record -F 0", "-F cannot be '0'; give a whole number");
    assert_refused("record -F", "-F needs a value");
    assert_refused("record --duration nan", "--duration cannot be 'nan'");
    assert_refused("record --duration 1e30", "--duration cannot be");
    assert_refused("record --call-graph fp,8", "dwarf,BYTES");
    assert_refused("record --durration 1", "did you mean --duration?");
    assert_refused("record --", "name the command");
    assert_refused("report --time 3,1", "FROM,TO");
    assert_refused("report --sort sym,", "comm,pid,tid,dso,sym,srcline");
    assert_refused("report --symfs /dev/null", "a directory that exists");
    assert_refused("report --tid main", "numbers");
    assert_refused("report --stdio=yes", "takes no value");
}

TEST(no_command_has_two_options_with_one_spelling)
{
    size_t count;
    const struct option_spec *options = options_all(&count);
    for (const struct option_spec *one = options; one < options + count; one++) {
        for (const struct option_spec *other = options; other < one; other++) {
            bool alike = (one->letter && one->letter == other->letter) ||
                         (one->name && text_equal(one->name, other->name));
            assert_false(alike && (one->commands & other->commands));
        }
    }
}

TEST(the_config_file_sets_what_concerns_the_command)
{
    static const char text[] = "\xef\xbb\xbf# mine\r\n freq = 99\r\n\nvi\nascii = no\nkey = ==zero";
    struct settings settings = {0};
    assert_true(config_apply(text, command_named("report"), &settings, &(struct error){0}));
    assert_int_equal(settings.capture.frequency, 0);
    assert_true(settings.screen.vi_keys);
    assert_false(settings.screen.ascii);
    assert_string_equal(settings.screen.key_bindings.items[0], "==zero");
    assert_true(config_apply(text, command_named("record"), &settings, &(struct error){0}));
    assert_int_equal(settings.capture.frequency, 99);
    assert_true(config_apply("#\rfreq = 7\r", command_named("top"), &settings, &(struct error){0}));
    assert_int_equal(settings.capture.frequency, 7);
    arena_free(&settings.storage);
}

TEST(the_config_file_cannot_choose_targets_or_outputs)
{
    struct settings settings = {0};
    struct error error;
    assert_false(config_apply("vi\noutput = /etc/passwd", command_named("top"), &settings, &error));
    assert_contains(error.text, "line 2: 'output' is not a setting");
    arena_free(&settings.storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_command_line_works),
        cmocka_unit_test(the_rest_of_perfs_options_are_translated_ignored_or_answered),
        cmocka_unit_test(a_plain_word_launches_only_where_no_files_are_read),
        cmocka_unit_test(bad_values_name_the_option_and_the_cure),
        cmocka_unit_test(no_command_has_two_options_with_one_spelling),
        cmocka_unit_test(the_config_file_sets_what_concerns_the_command),
        cmocka_unit_test(the_config_file_cannot_choose_targets_or_outputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
