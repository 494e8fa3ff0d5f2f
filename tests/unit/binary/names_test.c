#include "support/unit.h"

#include "binary/elf/demangle.h"
#include "binary/elf/short_name.h"

#include <string.h>

static void check_function(const char *symbol, const char *expected)
{
    struct buffer name = {0};
    demangle_function(&name, symbol);
    assert_string_equal(buffer_text(&name), expected);
    buffer_free(&name);
}

static void check_short(const char *whole, enum name_detail detail, const char *expected)
{
    struct buffer name = {0};
    short_name_add(&name, whole, detail);
    assert_string_equal(buffer_text(&name), expected);
    buffer_free(&name);
}

TEST(copies_and_pieces_take_their_functions_name)
{
    check_function("parse.constprop.0.isra.0", "parse");
    check_function("parse.cold", "parse");
    check_function("parse.llvm.123456", "parse");
    check_function("runtime.partition", "runtime.partition");
    assert_true(demangle_is_fragment("parse.constprop.0.cold"));
    assert_false(demangle_is_fragment("parse.isra.0"));
}

TEST(cpp_and_rust_are_demangled)
{
#ifndef HAVE_LIBIBERTY
    SKIP_BECAUSE("this build has no demangler");
#endif
    check_function("_ZN4shop4Cart3addEi", "shop::Cart::add(int)");
    check_function("_ZN4shop4Cart3addEd.cold", "shop::Cart::add(double)");
    check_function("_Znwm@plt", "operator new(unsigned long)@plt");
    check_function("_ZN4shop5total17h0123456789abcdefE", "shop::total");
    check_function("_ZN4shop5total17h0123456789abcdefE.llvm.99", "shop::total");
    check_function("_RNvCs1234_4shop5total", "shop::total");
    check_function("_Znonsense", "_Znonsense");
}

TEST(a_name_that_expands_without_end_stays_mangled)
{
    struct buffer symbol = {0};
    buffer_add_text(&symbol, "_Z1f1A1BIS_S_E");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        buffer_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
    check_function(buffer_text(&symbol), buffer_text(&symbol));
    buffer_free(&symbol);
}

TEST(a_name_that_takes_forever_stays_mangled)
{
#if defined __SANITIZE_THREAD__ || !defined HAVE_LIBIBERTY
    SKIP_BECAUSE("this build has no demangler, or has TSan, which holds signals back");
#endif
    check_function("_RC1aINvC1a1bFGzzzzzzzzzz_EuE", "_RC1aINvC1a1bFGzzzzzzzzzz_EuE");
    check_function("_RNvCs1FGzzzzzz_4shop8CFGNodes", "shop::CFGNodes");
    char nested[200] = "_ZN1Acv";
    for (size_t i = strlen(nested); i < sizeof nested - 1; i++)
        nested[i] = "IT_"[i % 3];
    check_function(nested, nested);
    check_function("_ZN9warehouse9inventory11reservation12confirmation8announceEv",
                   "warehouse::inventory::reservation::confirmation::announce()");
}

TEST(shortening_keeps_the_method)
{
    static const char *const cases[][2] = {
        {"std::vector<int, std::allocator<int> >::push_back(int const&)",
         "std::vector<>::push_back"},
        {"std::pair<int, int> make<int>(int) const &", "make<>"},
        {"(anonymous namespace)::Sum::operator()(int) const", "(anon)::Sum::operator()"},
        {"bool operator< <int>(A<int> const&, A<int> const&)", "operator< <>"},
        {"std::ostream::operator<<(int)", "std::ostream::operator<<"},
        {"A<int>::operator->() const", "A<>::operator->"},
        {"A::operator unsigned long() const", "A::operator unsigned long"},
        {"operator new(unsigned long)@plt", "operator new@plt"},
        {"run(int)::{lambda(int)#2}::operator()(int) const",
         "run(int)::{lambda(int)#2}::operator()"},
        {"name[abi:cxx11](int)", "name"},
        {"<alloc::vec::Vec<T,A> as core::ops::Drop>::drop", "Vec<>::drop"},
        {"core::num::<impl u64>::pow", "u64::pow"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_short(cases[i][0], NAME_DETAIL_PATH, cases[i][1]);
    check_short("A<B<int> >::f(C<int>)", NAME_DETAIL_PARAMETERS, "A<>::f(C<>)");
    check_short("A<B<int> >::f(C<int>)", NAME_DETAIL_ARGUMENTS, "A<B<>>::f(C<>)");
}

TEST(other_names_stay_whole)
{
    static const char *const names[] = {"",
                                        "[wait: lock]",
                                        "main.(*Server).Serve",
                                        "A::f<(",
                                        "<",
                                        "JS:*run /app/main.js:3:1",
                                        "py::<module>:x.py",
                                        "handle (app.py:12)"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_short(names[i], NAME_DETAIL_PATH, names[i]);
}

TEST(java_methods_lose_their_return_type_and_then_their_parameters)
{
    const char *name = "java.lang.Object java.util.Map.put(java.lang.Object, int[])";
    check_short(name, NAME_DETAIL_PATH, "java.util.Map.put");
    check_short(name, NAME_DETAIL_ARGUMENTS, "java.util.Map.put(java.lang.Object, int[])");
    check_short(name, NAME_DETAIL_WHOLE, name);
}

TEST(different_functions_never_look_the_same)
{
    static const char *const cases[][2] = {
        {"A::only(int)", "A::only"},
        {"A::add(int)", "A::add(int)"},
        {"A::add(double)", "A::add(double)"},
        {"void weigh<2>(int)", "weigh<2>(int)"},
        {"void weigh<3>(int)", "weigh<3>(int)"},
        {"read", "read"},
        {"read(File&)", "read(File&)"},
        {"int f<A<B<1> > >()", "int f<A<B<1> > >()"},
        {"int f<A<B<2> > >()", "int f<A<B<2> > >()"},
    };
    struct short_names names = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++)
        short_names_add(&names, cases[i / 2][0]);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(short_names_get(&names, cases[i][0]), cases[i][1]);
    short_names_free(&names);
}

TEST(scopes_go_first_when_room_is_short)
{
    assert_string_equal(short_name_tail("a::b<c::d>::run", 100), "a::b<c::d>::run");
    assert_string_equal(short_name_tail("a::b<c::d>::run", 12), "b<c::d>::run");
    assert_string_equal(short_name_tail("a::b<c::d>::run", 1), "run");
    assert_string_equal(short_name_tail("a::run::{{closure}}", 1), "run::{{closure}}");
}

TEST(patterns_need_no_parameters_or_arguments)
{
    assert_true(short_name_matches("A::f", "void A<int>::f<2>(int)"));
    assert_true(short_name_matches("A::*", "(anonymous namespace)::A::f(int)"));
    assert_true(short_name_matches("f(char*)", "f(char*)"));
    assert_false(short_name_matches("A::f", "A::fill(int)"));
    assert_true(short_name_matches("parse", "parse@lexer.c"));
    assert_false(short_name_matches("memcpy", "memcpy@GLIBC_2.2.5"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_pieces_take_their_functions_name),
        cmocka_unit_test(cpp_and_rust_are_demangled),
        cmocka_unit_test(a_name_that_expands_without_end_stays_mangled),
        cmocka_unit_test(a_name_that_takes_forever_stays_mangled),
        cmocka_unit_test(shortening_keeps_the_method),
        cmocka_unit_test(other_names_stay_whole),
        cmocka_unit_test(java_methods_lose_their_return_type_and_then_their_parameters),
        cmocka_unit_test(different_functions_never_look_the_same),
        cmocka_unit_test(scopes_go_first_when_room_is_short),
        cmocka_unit_test(patterns_need_no_parameters_or_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
