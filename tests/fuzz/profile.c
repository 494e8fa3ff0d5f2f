/* What must hold of any profile, and the outputs that must cope with it. */
#include "format/format.h"
#include "fuzz/harness.h"
#include "profile/query/analysis.h"
#include "view/screen.h"

enum {
    MOST_EVENTS = 3
};

static void check_table(struct table table, uint64_t weight)
{
    for (const struct table_row *row = table.rows; row != table.rows + table.count; row++) {
        REQUIRE(row->cost.self <= weight);
        weight -= row->cost.self;
    }
    REQUIRE(weight == 0);
}

static void check_tree(struct tree tree, uint64_t weight)
{
    REQUIRE(tree.nodes[0].cost.total == weight);
    for (size_t i = 0; i < tree.count; i++) {
        uint64_t sum = tree.nodes[i].cost.self;
        for (node_id id = tree.nodes[i].first_child; id; id = tree.nodes[id].next_sibling)
            REQUIRE(!__builtin_add_overflow(sum, tree.nodes[id].cost.total, &sum));
        REQUIRE(sum == tree.nodes[i].cost.total);
    }
}

void fuzz_check_profile(struct profile *profile)
{
    struct analysis *analysis = analysis_new(profile);
    for (event_id id = 1; id <= profile_event_count(profile) && id <= MOST_EVENTS; id++) {
        analysis_update(analysis, &(struct query){.event = profile_event(profile, id)->name});
        uint64_t weight = analysis_totals(analysis)->weight;
        struct table table = analysis_table(analysis);
        if (table.count > 0 || weight > 0)
            check_table(table, weight);
        check_tree(analysis_tree(analysis), weight);
    }
    analysis_free(analysis);
}

static void export_as(struct profile *profile, const char *name)
{
    struct error error = {0};
    FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    const struct format *format = format_for_output(name, NULL, &error);
    struct export_request request = {.profile = profile, .call_graphs = true};
    if (!format->write(&request, nowhere, &error))
        fuzz_check_error(&error);
    fclose(nowhere);
}

static struct session_status has_finished(struct host *host)
{
    (void)host;
    return (struct session_status){.finished = true};
}

static void draw_view(struct profile *profile, char key)
{
    struct host host = {.status = has_finished};
    struct keymap keymap = {0};
    struct grid grid = {0};
    struct screen *screen =
        screen_new(&(struct screen_config){.host = &host, .keymap = &keymap, .start = {profile}});
    screen_press(screen, (struct keystroke){(key_code)key});
    screen_draw(screen, grid_reset(&grid, 80, 24));
    screen_free(screen);
    grid_free(&grid);
}

void fuzz_show_profile(struct profile *profile, size_t choice)
{
    static const char *const formats[] = {"folded", "svg",  "pprof", "speedscope", "callgrind",
                                          "script", "prof", "text",  "json",       "csv"};
    static const char view_keys[] = "1234567!";
    choice %= COUNT_OF(formats) + strlen(view_keys);
    if (choice < COUNT_OF(formats))
        export_as(profile, formats[choice]);
    else
        draw_view(profile, view_keys[choice - COUNT_OF(formats)]);
}
