/* Stacks as a call graph: the cost of each source line, and of the calls made from it. */
#include "base/text.h"
#include "format/measure.h"
#include "format/writers.h"
#include "profile/query/callers.h"

#include <ctype.h>
#include <inttypes.h>

/* The cost of a line itself if `callee` is 0, else of its calls to that function. */
struct cost_line {
    function_id function;
    uint32_t line;
    function_id callee;
    uint64_t weight;
    uint64_t calls;
};

struct function_state {
    module_id module;
    uint64_t last_stack; /* the latest that it was seen in */
};

struct graph {
    struct profile *profile;
    struct measure measure;
    struct map ids; /* (function and callee, line) to an index of `lines`, plus one */
    VEC(struct cost_line) lines;
    VEC(struct function_state) functions; /* by id */
    uint64_t stacks;
    uint64_t total;
    bool has_exact_calls;
};

/* The format numbers names on first use, apart for each of these kinds. */
struct names {
    FILE *out;
    struct intern objects;
    struct intern files;
    struct intern functions;
};

static struct cost_line *line_of(struct graph *graph, function_id function, uint32_t line,
                                 function_id callee)
{
    uint64_t key = (uint64_t)function << 32 | callee;
    uint32_t id = map_get(&graph->ids, key, line);
    if (id == 0) {
        VEC_PUSH(&graph->lines, (struct cost_line){function, line, callee});
        id = (uint32_t)graph->lines.count;
        map_put(&graph->ids, key, line, id);
    }
    return &graph->lines.items[id - 1];
}

/* callgrind_annotate splits a function by file, so a line of another file counts as unknown. */
static uint32_t line_number(const struct graph *graph, const struct visible_frame *frame)
{
    const char *file = profile_function(graph->profile, frame->function)->file;
    return text_equal(file, frame->file) ? frame->line : 0;
}

static bool add_stack(void *context, const struct visible_sample *sample)
{
    struct graph *graph = context;
    uint64_t weight = measure_of(&graph->measure, sample->sample.weight, sample->sample.count);
    graph->stacks++;
    for (size_t i = 0; i < sample->depth; i++) {
        const struct visible_frame *frame = &sample->frames[i];
        VEC_EXTEND(&graph->functions, (size_t)frame->function + 1);
        struct function_state *state = &graph->functions.items[frame->function];
        /* Readers sum the calls to a function, so only its outermost call has the cost. */
        uint64_t call_weight = state->last_stack == graph->stacks ? 0 : weight;
        *state = (struct function_state){frame->module, graph->stacks};
        if (i > 0 && !graph->has_exact_calls)
            line_of(graph, frame[-1].function, line_number(graph, frame - 1), frame->function)
                ->weight += call_weight;
        if (i + 1 == sample->depth) {
            line_of(graph, frame->function, line_number(graph, frame), 0)->weight += weight;
            graph->total += weight;
        }
    }
    return true;
}

/* A profile that was read as a call graph knows its edges better than stacks inferred from them. */
static void add_exact_calls(struct graph *graph, const struct query *query)
{
    struct analysis *analysis = analysis_new(graph->profile);
    analysis_update(analysis, query);
    size_t count = 0;
    const struct graph_link *links = analysis_exact_calls(analysis, &count);
    graph->has_exact_calls = links != NULL;
    for (size_t i = 0; links && i < count; i++) {
        struct cost_line *line = line_of(graph, links[i].caller, 0, links[i].callee);
        line->weight = links[i].weight;
        line->calls = links[i].calls;
    }
    VEC_EXTEND(&graph->functions, (size_t)profile_function_count(graph->profile) + 1);
    analysis_free(analysis);
}

static void write_name(FILE *out, const char *key, struct intern *known, const char *name)
{
    if (!name[strspn(name, " ")])
        name = "???";
    uint32_t count = intern_count(known);
    uint32_t id = intern_add(known, name, strlen(name));
    fprintf(out, "%s=(%" PRIu32 ")", key, id);
    if (id > count) {
        fputc(' ', out);
        text_write_safe(out, name);
    }
    fputc('\n', out);
}

static void write_function(struct names *names, const struct graph *graph, function_id id,
                           bool is_callee)
{
    const struct function *function = profile_function(graph->profile, id);
    const char *path = profile_module(graph->profile, graph->functions.items[id].module)->path;
    write_name(names->out, is_callee ? "cob" : "ob", &names->objects,
               *path ? path : function->module);
    write_name(names->out, is_callee ? "cfl" : "fl", &names->files, function->file);
    write_name(names->out, is_callee ? "cfn" : "fn", &names->functions, function->name);
}

static int compare_lines(const void *first, const void *second)
{
    const struct cost_line *a = first;
    const struct cost_line *b = second;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->callee, b->callee);
}

static void write_lines(FILE *out, struct graph *graph)
{
    struct names names = {.out = out};
    function_id current = 0;
    VEC_SORT(&graph->lines, compare_lines);
    VEC_EACH (line, &graph->lines) {
        if (line->function != current) {
            current = line->function;
            fputc('\n', out);
            write_function(&names, graph, current, false);
        }
        if (line->callee != 0) {
            write_function(&names, graph, line->callee, true);
            /* After calls=0, callgrind_annotate would take the cost for the caller's own. */
            fprintf(out, "calls=%" PRIu64 " 0\n", MAX(line->calls, 1));
        }
        fprintf(out, "%" PRIu32 " %" PRIu64 "\n", line->line, line->weight);
    }
    intern_free(&names.objects);
    intern_free(&names.files);
    intern_free(&names.functions);
}

static void write_event(FILE *out, const struct event_record *scale)
{
    char *word = xasprintf("%s%s", isalpha((unsigned char)*scale->name) ? "" : "e", scale->name);
    for (char *at = word; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    char *long_name = xasprintf("%s (%s%s%s)", scale->name, measure_step(scale).text,
                                scale->decimals > 0 ? " " : "", scale->unit);
    fprintf(out, "event: %s : ", word);
    text_write_safe(out, long_name);
    fprintf(out, "\nevents: %s\n", word);
    free(long_name);
    free(word);
}

static void write_header(FILE *out, const struct graph *graph, enum disclosure disclosure)
{
    char *command = privacy_fact(graph->profile, META_COMMAND, disclosure);
    fputs("# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\n", out);
    if (*command) {
        fputs("cmd: ", out);
        text_write_safe(out, command);
        fputc('\n', out);
    }
    free(command);
    if (!graph->has_exact_calls)
        fputs("desc: Calls: not counted by sampling, so each is given as 1\n", out);
    fputs("positions: line\n", out);
    write_event(out, &graph->measure.scale);
    fprintf(out, "summary: %" PRIu64 "\n", graph->total);
}

bool callgrind_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct graph graph = {.profile = request->profile};
    struct query query = request->query;
    if (!measure_choose(&graph.measure, graph.profile, &query, request->weigh_by_samples, error))
        return false;
    query.thread_roots = false;
    if ((graph.measure.event.flags & EVENT_IS_GRAPH) && !graph.measure.counts_samples)
        add_exact_calls(&graph, &query);
    measure_each_stack(graph.profile, &query, add_stack, &graph);
    write_header(out, &graph, request->disclosure);
    write_lines(out, &graph);
    fprintf(out, "\ntotals: %" PRIu64 "\n", graph.total);
    map_free(&graph.ids);
    VEC_FREE(&graph.lines);
    VEC_FREE(&graph.functions);
    return true;
}
