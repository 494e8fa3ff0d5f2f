/* Whatever a query shows of a random profile, each export holds when it is read again. */
#include "base/text.h"
#include "format/format.h"
#include "support/unit.h"
#include "support/worlds.h"

/* The table's rows may tell modules apart, and some formats cannot. */
static struct cost cost_of_name(struct analysis *analysis, const char *name)
{
    struct tree tree = analysis_tree(analysis);
    bool *is_within = xcalloc(tree.count, sizeof *is_within);
    struct cost cost = {0};
    for (node_id id = 1; id < tree.count; id++) {
        const struct tree_node *node = &tree.nodes[id];
        bool is_it =
            text_equal(profile_function(analysis_profile(analysis), node->function)->name, name);
        cost.self += is_it ? node->cost.self : 0;
        cost.total += is_it && !is_within[node->parent] ? node->cost.total : 0;
        is_within[id] = is_it || is_within[node->parent];
    }
    free(is_within);
    return cost;
}

static struct feeding export_and_read(const struct format *format,
                                      const struct export_request *request)
{
    char *bytes = NULL;
    size_t size = 0;
    struct error error = {0};
    FILE *out = open_memstream(&bytes, &size);
    bool done = format->write(request, out, &error);
    fclose(out);
    struct feeding copy = feeding_start(0);
    struct input *input = input_from_memory(bytes, size);
    if (!done || !format_read(format, input, &(struct read_options){0}, copy.emitter.sink, &error))
        fail_msg("%s", error.text);
    input_close(input);
    free(bytes);
    return copy;
}

static void check_export(const struct format *format, struct feeding *original, struct query query)
{
    uint64_t weight = feeding_ask(original, query)->weight;
    if (weight == 0)
        return;
    struct feeding copy =
        export_and_read(format, &(struct export_request){original->profile, query});
    assert_int_equal(feeding_ask(&copy, (struct query){0})->weight, weight);
    struct table table = analysis_table(original->analysis);
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        struct cost wanted = cost_of_name(original->analysis, row->name);
        struct cost found = cost_of_name(copy.analysis, row->name);
        assert_int_equal(found.self, wanted.self);
        if (format != &callgrind_format) /* whose stacks are estimated from a call graph */
            assert_int_equal(found.total, wanted.total);
    }
    feeding_end(&copy);
}

static void check_format(const struct format *format)
{
    if (!format->read || !format->write)
        SKIP_BECAUSE("this build lacks the format's library");
    for (uint64_t round = 0; round < random_rounds(30); round++) {
        struct world world = world_new(round);
        world_grow(&world, 200);
        struct query query = world_draw_query(&world);
        query.group = 0;
        check_export(format, &world.feeding, query);
        feeding_end(&world.feeding);
    }
}

TEST(a_recording)
{
    check_format(&recording_format);
}

TEST(folded_stacks)
{
    check_format(&folded_format);
}

TEST(pprof)
{
    check_format(&pprof_format);
}

TEST(speedscope)
{
    check_format(&speedscope_format);
}

TEST(callgrind)
{
    check_format(&callgrind_format);
}

TEST(perf_script)
{
    check_format(&perf_script_format);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording), cmocka_unit_test(folded_stacks),
        cmocka_unit_test(pprof),       cmocka_unit_test(speedscope),
        cmocka_unit_test(callgrind),   cmocka_unit_test(perf_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
