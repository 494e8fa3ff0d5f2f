#include "support/unit.h"

#include "profile/annotate/annotation.h"
#include "support/profiles.h"

static const char LINES[] = "main@m.c:3;walk@w.c:10 5\n"
                            "main@m.c:3;walk@w.c:12;walk@w.c:12;walk@w.c:10 20\n"
                            "main@m.c:3;walk@w.c:14;step@s.h:2_[i] 7\n"
                            "main@m.c:3;walk@w.c:14;step@s.h:2_[i];leaf@l.c:1 1\n"
                            "main@m.c:4;other@o.c:1 100\n";

static function_id find(struct profile *profile, const char *name, size_t expected_rivals)
{
    struct error error = {0};
    size_t rivals = 0;
    function_id function =
        annotation_find_function(profile, &(struct query){0}, name, &rivals, &error);
    assert_int_equal(rivals, expected_rivals);
    return function;
}

static void check_row(const listing *rows, size_t row, uint32_t line, uint64_t self, uint64_t total)
{
    assert_in_range(row, 0, rows->count - 1);
    assert_int_equal(rows->items[row].line, line);
    assert_int_equal(rows->items[row].cost.self, self);
    assert_int_equal(rows->items[row].cost.total, total);
}

TEST(lines_count_recursion_once_and_inlined_code_as_their_own)
{
    struct profile *profile = test_profile(LINES);
    struct annotation annotation = {0};
    annotation_update(&annotation, profile, &(struct query){.hide_inlined = true},
                      find(profile, "walk", 0), &(struct annotation_options){0});
    assert_int_equal(annotation.cost.total, 33);
    assert_int_equal(annotation.cost.self, 32);
    assert_contains(VEC_LAST(&annotation.notes), "source not found: w.c");

    const listing *source = &annotation.source;
    size_t first = listing_next_hottest(source, SIZE_MAX, false);
    size_t second = listing_next_hottest(source, first, false);
    size_t third = listing_next_hottest(source, second, false);
    check_row(source, first, 10, 25, 25);
    check_row(source, second, 14, 7, 8);
    check_row(source, third, 12, 0, 20);
    assert_int_equal(source->items[second].callee, find(profile, "step", 0));
    assert_int_equal(listing_next_hottest(source, third, false), SIZE_MAX);
    assert_int_equal(listing_next_hottest(source, third, true), second);
    annotation_free(&annotation);
    profile_free(profile);
}

TEST(a_function_is_found_by_its_closest_name)
{
    struct profile *profile = test_profile("A::add(int) 1\nA::add(double) 9\nB::run() 50\nrun 1\n");
    assert_string_equal(profile_function(profile, find(profile, "A::add(int)", 0))->name,
                        "A::add(int)");
    assert_string_equal(profile_function(profile, find(profile, "add", 1))->name, "A::add(double)");
    assert_string_equal(profile_function(profile, find(profile, "run.isra.0", 0))->name, "run");
    assert_int_equal(find(profile, "absent", 0), 0);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_count_recursion_once_and_inlined_code_as_their_own),
        cmocka_unit_test(a_function_is_found_by_its_closest_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
