#include "profile/query/name_match.h"
#include "profile/query/owners.h"
#include "support/profiles.h"
#include "support/unit.h"

#include <string.h>

struct judged {
    const char *name;
    const char *module;
    const char *file;
    uint32_t flags;
};

static enum origin judge(struct judged given, const char *own)
{
    const char *slash = strrchr(given.module, '/');
    struct origin_clues clues = {{.name = given.name,
                                  .module = slash ? slash + 1 : given.module,
                                  .file = given.file,
                                  .flags = given.flags},
                                 given.module};
    return origin_judge(&clues, own);
}

static void expect_all(const struct judged *cases, size_t count, enum origin origin)
{
    for (size_t i = 0; i < count; i++)
        if (judge(cases[i], NULL) != origin)
            fail_msg("%s has the origin %d", cases[i].name, judge(cases[i], NULL));
}

TEST(own_native_code)
{
    static const struct judged cases[] = {
        {"main", "/home/u/app", "/home/u/main.c"},
        {"processCommand", "/usr/bin/redis-server", ""},
        {"nginx+0x4970", "/usr/sbin/nginx", "", FRAME_UNNAMED},
        {"serve", "/usr/bin/node_exporter", ""},
        {"render", "/home/u/build/libengine.so.2", ""},
        {"free", "/home/u/app", "/home/u/allocator.c"},
        {"std::vector<int> app::split<int>(int)", "/srv/app", ""},
        {"<alloc::vec::Vec<T> as words::Scorer>::score", "/srv/words", ""},
        {"<words::Tf as core::fmt::Debug>::fmt", "/srv/words", ""},
        {"main.(*server).handle", "/srv/app", "/home/u/app/main.go"},
        {"example.org/app/sort.Rows", "/srv/app", "example.org/app/sort/rows.go"},
        {"parse", "", ""},
    };
    expect_all(cases, COUNT_OF(cases), ORIGIN_OWN);
}

TEST(own_scripts)
{
    static const struct judged cases[] = {
        {"handle", "/srv/app/views.py", "/srv/app/views.py", FRAME_JIT},
        {"py::handle:/srv/app/views.py", "", "", FRAME_JIT},
        {"handle (app/views.py:12)", "", ""},
        {"JS:*run /srv/app/main.js:3:1", "", "", FRAME_JIT},
        {"run", "", "file:///srv/app/main.js"},
        {"java.lang.String shop.Cart.title(int)", "", "", FRAME_JIT},
        {"shop/Cart.total", "", "", FRAME_JIT},
    };
    expect_all(cases, COUNT_OF(cases), ORIGIN_SCRIPT);
}

TEST(libraries_and_runtimes)
{
    static const struct judged cases[] = {
        {"deflate", "/usr/lib/x86_64-linux-gnu/libz.so.1.2.13", "./deflate.c"},
        {"malloc", "libc.so.6", ""},
        {"_int_malloc", "/srv/static", ""},
        {"memcpy@plt", "/srv/app", ""},
        {"clock_gettime", "[vdso]", ""},
        {"app::Row* std::__do_uninit_copy<app::Row*>(app::Row*)", "/srv/app", ""},
        {"nlohmann::parse()", "/srv/app", "/usr/include/nlohmann/json.hpp"},
        {"<T as core::convert::Into<U>>::into", "/srv/words", ""},
        {"<words::Doc as core::clone::Clone>::clone", "/srv/words", "/home/u/words.rs"},
        {"regex::find", "/srv/words", "/home/u/.cargo/registry/src/x/regex-1.0/lib.rs"},
        {"runtime.mallocgc", "/srv/app", "/opt/go/src/runtime/malloc.go"},
        {"net/http.(*conn).serve", "/srv/app", ""},
        {"example.org/zap.Log", "/srv/app", "example.org/zap@v1.2.0/log.go"},
        {"method_vectorcall", "/usr/bin/python3.11", ""},
        {"loads", "", "/usr/lib/python3.11/json/__init__.py", FRAME_JIT},
        {"get", "/srv/venv/site-packages/requests/api.py", "", FRAME_JIT},
        {"py::_find_and_load:<frozen importlib._bootstrap>", "", "", FRAME_JIT},
        {"JS:^emit node:events:4:1", "", "", FRAME_JIT},
        {"next", "", "/srv/app/node_modules/express/index.js", FRAME_JIT},
        {"Builtin:ArrayMap", "", "", FRAME_JIT},
        {"shop.Cart java.util.HashMap.get(java.lang.Object)", "", "", FRAME_JIT},
        {"jdk/internal/misc/Unsafe.park", "", "", FRAME_JIT},
        {"Interpreter", "", "", FRAME_JIT},
    };
    expect_all(cases, COUNT_OF(cases), ORIGIN_LIBRARY);
}

TEST(own_corrects_the_guess)
{
    struct judged zlib = {"zip::Stream::deflate(int)", "/usr/lib/libz.so.1", "/src/zlib/deflate.c"};
    static const char *const fitting[] = {"libz", "libz.so.1",   "/usr/lib/libz*",
                                          "zlib", "/src/zlib/",  "*.c",
                                          "zip",  "zip::Stream", "x,zip::*"};
    for (size_t i = 0; i < COUNT_OF(fitting); i++)
        assert_int_equal(judge(zlib, fitting[i]), ORIGIN_OWN);
    static const char *const others[] = {"lib", "zi", "zli", "libz,!zip", ","};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(judge(zlib, others[i]), ORIGIN_LIBRARY);
    assert_int_equal(judge((struct judged){"lua_call", "/srv/app", "/app/deps/lua/api.c"}, "!deps"),
                     ORIGIN_LIBRARY);
}

static void expect_stacks(const char *lines, struct query query, const char *expected)
{
    struct profile *profile = test_profile(lines);
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &query);
    char *text = test_tree_text(profile, analysis_tree(analysis));
    assert_string_equal(text, expected);
    free(text);
    analysis_free(analysis);
    profile_free(profile);
}

#define MIXED                                                                                      \
    "libc.so!start;app!main;libc.so!qsort;app!compare;libc.so!strcmp 4\n"                          \
    "libc.so!start;app!main;libc.so!strcmp 1\n"                                                    \
    "libc.so!start;app!main;libc.so!write;ksys_write_[k] 2\n"                                      \
    "libc.so!start;libc.so!exit 1"

TEST(mine_keeps_the_whole)
{
    expect_stacks(MIXED, (struct query){.only_own = true},
                  "[no own code] 1\nmain 3\nmain;compare 4\n");
    expect_stacks(MIXED, (struct query){.only_own = true, .own = "!compare,exit"},
                  "exit 1\nmain 7\n");
}

TEST(most_lines_decide_whose_a_function_is)
{
    expect_stacks("app!run@/usr/include/x.h:9 1\napp!run@run.c:1 1\napp!run@run.c:2 1",
                  (struct query){.only_own = true}, "run 3\n");
}

TEST(generated_members_belong_to_their_users)
{
    expect_stacks("app!add@a.cc:9;app!Row::Row(Row&&)@a.cc:2 1\n"
                  "app!add@a.cc:9;app!Row::~Row()@a.cc:2 1\n"
                  "app!add@a.cc:9;app!Log::~Log()@a.cc:5 1\n"
                  "app!add@a.cc:9;app!Log::~Log()@a.cc:6 1",
                  (struct query){.only_own = true}, "add 2\nadd;Log::~Log() 2\n");
}

static void expect_owner(struct analysis *analysis, struct owner owner, const char *name,
                         uint64_t weight, uint64_t whole)
{
    assert_string_equal(profile_function(analysis_profile(analysis), owner.function)->name, name);
    assert_int_equal(owner.weight, weight);
    assert_int_equal(owner.whole, whole);
}

TEST(library_functions_have_owners)
{
    struct profile *profile = test_profile(MIXED);
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &(struct query){0});
    struct table table = analysis_table(analysis);
    expect_owner(analysis, analysis_owner(analysis, test_table_row(table, "strcmp")->function),
                 "compare", 4, 5);
    expect_owner(analysis, analysis_owner(analysis, test_table_row(table, "qsort")->function),
                 "main", 4, 4);
    expect_owner(analysis, analysis_owner(analysis, test_table_row(table, "exit")->function), "", 0,
                 1);
    expect_owner(analysis, analysis_heaviest_owner(analysis), "compare", 4, 8);
    analysis_free(analysis);
    profile_free(profile);
}

static struct query focus(const char *name)
{
    return (struct query){.filters = {{FILTER_FOCUS, name}}, .filter_count = 1};
}

TEST(filters_take_shown_names_and_patterns)
{
    const char *lines = "main;app::work(long) 1\nmain;app::get(char*) 2\nmain;app::get(char**) 4\n"
                        "main;get 8\nmain;o 16";
    expect_stacks(lines, focus("app::work"), "app::work(long) 1\n");
    expect_stacks(lines, focus("work"), "app::work(long) 1\n");
    expect_stacks(lines, focus("*::w*"), "app::work(long) 1\n");
    expect_stacks(lines, focus("app::get"), "app::get(char*) 2\napp::get(char**) 4\n");
    expect_stacks(lines, focus("app::get(char*)"), "app::get(char*) 2\n");
    expect_stacks(lines, focus("get"), "get 8\n");
    expect_stacks(lines, focus("[other]"), "");
    expect_stacks("app!main;libz.so.1!deflate 1\napp!main;libzip.so!open 2",
                  (struct query){.filters = {{FILTER_MODULES, "libz"}}, .filter_count = 1},
                  "main;deflate 1\n");
}

TEST(a_name_that_matches_nothing_is_explained)
{
    struct profile *profile = test_profile("app!main;app!app::work(long);libz.so.1!deflate 1");
    struct query query = {.filters = {{FILTER_FOCUS, "app::wrok"},
                                      {FILTER_DROP, "work"},
                                      {FILTER_MODULES, "app,libx"}},
                          .filter_count = 3,
                          .own = "app,!nowhere"};
    struct buffer text = {0};
    name_match_explain_misses(&text, &query, profile, NULL);
    assert_string_equal(
        buffer_text(&text),
        "no function matches 'app::wrok'; did you mean app::work?\n"
        "no module matches 'libx'; did you mean libz?\n"
        "--own 'nowhere' matches nothing; give a module, a source path or a namespace\n");
    buffer_free(&text);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_native_code),
        cmocka_unit_test(own_scripts),
        cmocka_unit_test(libraries_and_runtimes),
        cmocka_unit_test(own_corrects_the_guess),
        cmocka_unit_test(mine_keeps_the_whole),
        cmocka_unit_test(most_lines_decide_whose_a_function_is),
        cmocka_unit_test(generated_members_belong_to_their_users),
        cmocka_unit_test(library_functions_have_owners),
        cmocka_unit_test(filters_take_shown_names_and_patterns),
        cmocka_unit_test(a_name_that_matches_nothing_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
