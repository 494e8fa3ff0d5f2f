#include "binary/elf/short_name.h"
#include "support/unit.h"

#include <string.h>

TEST(methods_are_named_by_their_types)
{
    static const char *const cases[][2] = {
        {"<alloc::string::String as core::clone::Clone>::clone", "String::clone"},
        {"core::slice::cmp::<impl core::cmp::PartialEq<[U]> for [T]>::eq", "[T]::eq"},
        {"core::slice::<impl [T]>::sort_by", "[T]::sort_by"},
        {"<&mut alloc::vec::Vec<T,A> as core::fmt::Debug>::fmt", "&mut Vec<>::fmt"},
        {"<words::Tf as words::Scorer>::score::{closure#0}", "Tf::score::{closure#0}"},
        {"libz.so.1.2.13+0x4970", "libz+0x4970"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(short_name_brief(cases[i][0]).text, cases[i][1]);
        assert_int_equal(short_name_fit(cases[i][1], cases[i][0]), NAME_FIT_SHOWN);
    }
}

TEST(namesakes_stay_apart_and_short_and_can_be_typed)
{
    char *first = xasprintf("void f<g<%0200d>>(int)", 1);
    char *second = xasprintf("void f<g<%0200d>>(int)", 2);
    const char *wholes[] = {"<a::T as core::fmt::Debug>::fmt", "<a::T as core::fmt::Display>::fmt",
                            first, second};
    struct short_names names = {0};
    for (size_t i = 0; i < COUNT_OF(wholes); i++)
        short_names_add(&names, wholes[i]);
    assert_string_equal(short_names_get(&names, wholes[0]), "<T as Debug>::fmt");
    assert_int_equal(strlen(short_names_get(&names, first)), strlen("f<>#1234"));
    for (size_t i = 0; i < COUNT_OF(wholes); i++)
        for (size_t k = 0; k < COUNT_OF(wholes); k++)
            assert_int_equal(short_name_matches(short_names_get(&names, wholes[i]), wholes[k]),
                             i == k);
    short_names_free(&names);
    free(first);
    free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_are_named_by_their_types),
        cmocka_unit_test(namesakes_stay_apart_and_short_and_can_be_typed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
