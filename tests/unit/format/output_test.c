#include "base/file.h"
#include "base/text.h"
#include "format/io/destination.h"
#include "format/output.h"
#include "support/profiles.h"
#include "support/unit.h"

#include <glob.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct scratch {
    char folder[32];
    struct export_request request;
    struct error error;
};

static glob_t list_files(void)
{
    glob_t files = {0};
    glob("{.stacktop*,*}", GLOB_BRACE, NULL, &files);
    return files;
}

static size_t count_files(void)
{
    glob_t files = list_files();
    size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

static int enter_scratch(void **state)
{
    struct scratch *scratch = xmalloc(sizeof *scratch);
    *scratch = (struct scratch){"/tmp/stacktop-output-XXXXXX", {test_profile("main;work 5")}};
    *state = scratch;
    return mkdtemp(scratch->folder) ? chdir(scratch->folder) : -1;
}

static int leave_scratch(void **state)
{
    struct scratch *scratch = *state;
    glob_t files = list_files();
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
    int result = chdir("/") | rmdir(scratch->folder);
    profile_free(scratch->request.profile);
    free(scratch);
    return result;
}

static void put_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void assert_file_holds(const char *path, const char *text)
{
    struct buffer contents = {0};
    assert_true(file_read(&contents, "%s", path));
    assert_string_equal(buffer_text(&contents), text);
    buffer_free(&contents);
}

static bool fail_halfway(const struct export_request *request, FILE *out, struct error *error)
{
    (void)request;
    fputs("half", out);
    fflush(out);
    assert_file_holds("out", "earlier");
    return FAIL(error, "gave up");
}

static void a_failed_export_leaves_the_earlier_file_and_nothing_else(void **state)
{
    struct scratch *scratch = *state;
    put_file("out", "earlier");
    struct format failing = {.write = fail_halfway};
    assert_false(output_export(&failing, &scratch->request, "out", &scratch->error));
    assert_string_equal(scratch->error.text, "gave up");
    assert_file_holds("out", "earlier");
    assert_int_equal(count_files(), 1);
}

static void a_replaced_file_stays_private(void **state)
{
    struct scratch *scratch = *state;
    struct stat status;
    put_file("out", "earlier");
    chmod("out", 0600);
    assert_true(output_export(&folded_format, &scratch->request, "out", &scratch->error));
    assert_file_holds("out", "main;work 5\n");
    assert_int_equal(stat("out", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(count_files(), 1);
}

static void a_link_is_replaced_or_refused_but_never_followed(void **state)
{
    struct scratch *scratch = *state;
    put_file("precious", "kept");
    assert_int_equal(symlink("precious", "out") | symlink("absent", "dangling"), 0);
    assert_false(output_export_new(&folded_format, &scratch->request, "out", &scratch->error));
    assert_false(output_export_new(&folded_format, &scratch->request, "dangling", &scratch->error));
    assert_true(output_export(&folded_format, &scratch->request, "out", &scratch->error));
    assert_file_holds("precious", "kept");
    assert_file_holds("out", "main;work 5\n");
    assert_int_equal(count_files(), 3);
}

static void snapshots_take_free_names(void **state)
{
    enum {
        SECONDS_PLANTED = 100
    };
    struct scratch *scratch = *state;
    put_file("precious", "kept");
    time_t start = time(NULL);
    for (time_t when = start; when < start + SECONDS_PLANTED; when++) {
        char path[64];
        strftime(path, sizeof path, "stacktop-profile-%Y%m%d-%H%M%S.svg", localtime(&when));
        assert_int_equal(symlink("precious", path), 0);
    }
    char *first = output_snapshot(&scratch->request, &scratch->error);
    char *second = output_snapshot(&scratch->request, &scratch->error);
    assert_true(first && second && text_ends_with(first, "-2") && !text_equal(first, second));
    assert_file_holds("precious", "kept");
    assert_int_equal(count_files(), 1 + SECONDS_PLANTED + 4);
    char *folded = xasprintf("%s.folded", second);
    assert_file_holds(folded, "main;work 5\n");
    free(folded);
    free(first);
    free(second);
}

static void checking_creates_nothing_and_names_the_obstacle(void **state)
{
    struct scratch *scratch = *state;
    assert_true(destination_check("out", false, &scratch->error));
    assert_int_equal(count_files(), 0);
    assert_false(destination_check("absent/out", false, &scratch->error));
    assert_contains(scratch->error.text, "no such folder");
    assert_false(destination_check(".", false, &scratch->error));
    assert_contains(scratch->error.text, "is a folder");
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_failed_export_leaves_the_earlier_file_and_nothing_else),
        IN_SCRATCH(a_replaced_file_stays_private),
        IN_SCRATCH(a_link_is_replaced_or_refused_but_never_followed),
        IN_SCRATCH(snapshots_take_free_names),
        IN_SCRATCH(checking_creates_nothing_and_names_the_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
