/*
 * Measures the model alone on a made-up profile: loading, and what each kind of key costs.
 * Usage: scale [STACKS [SAMPLES [CAP_MIB]]]. Times are CPU times.
 * With `-o FILE` first, it writes that profile as a recording instead.
 */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/recording.h"
#include "profile/analysis.h"
#include "profile/timeline.h"
#include "stream/emitter.h"

#include <sys/resource.h>

enum {
    FUNCTIONS = 5000,
    THREADS = 16,
    SHARED_DEPTH = 12, /* frames that all stacks have */
    FAN_OUT = 4,
    OWN_DEPTH = 2, /* frames that only one stack has */
    PERIOD = 1000000,
};

static uint64_t lap_start;

static void lap(const char *what)
{
    uint64_t now = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    printf("%-36s %10s\n", what, units_time(now - lap_start).text);
    lap_start = now;
}

static void define_functions(struct emitter *emitter)
{
    module_id module = emit_module_path(emitter, MODULE_FILE, "/bin/app");
    for (uint32_t i = 1; i <= FUNCTIONS; i++) {
        char name[32];
        snprintf(name, sizeof name, "function%u", i);
        struct frame frame = {name, "app.c", i, i % 10 == 0 ? FRAME_KERNEL : 0};
        emit_named(emitter, module, i, (struct frame_list){&frame, 1});
    }
}

/* The digits of `number` choose the way down a bushy tree. */
static stack_id define_stack(struct emitter *emitter, uint64_t number, uint64_t count)
{
    stack_id stack = 0;
    for (location_id i = 1; i <= SHARED_DEPTH; i++)
        stack = emit_stack(emitter, stack, i);
    for (; count > 1; count = (count + FAN_OUT - 1) / FAN_OUT, number /= FAN_OUT)
        stack = emit_stack(emitter, stack,
                           (location_id)((hash_pair(stack, 0) + number % FAN_OUT) % FUNCTIONS + 1));
    for (int i = 0; i < OWN_DEPTH; i++)
        stack = emit_stack(emitter, stack, (location_id)(hash_pair(stack, 1) % FUNCTIONS + 1));
    return stack;
}

static void make_up(struct sink *sink, uint64_t stack_count, uint64_t sample_count)
{
    struct emitter emitter = {.sink = sink};
    struct event_record event = {0, EVENT_CPU, EVENT_HAS_COUNTS, "cpu-clock", UNIT_NANOSECONDS};
    struct sample_record sample = {emit_event(&emitter, event), .weight = PERIOD, .count = 1};
    define_functions(&emitter);
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        emit_thread(&emitter, (struct thread_record){.pid = 1, .tid = tid, .name = "worker"});
    stack_id *stacks = xcalloc(stack_count, sizeof *stacks);
    for (uint64_t i = 0; i < sample_count; i++) {
        uint64_t number = i < stack_count ? i : hash_pair(i, 2) % stack_count;
        if (i < stack_count)
            stacks[number] = define_stack(&emitter, number, stack_count);
        sample.stack = stacks[number];
        sample.thread = (thread_id)(number % THREADS + 1);
        sample.time = SECOND + i * (PERIOD / THREADS);
        emit_sample(&emitter, sample);
    }
    printf("%s stacks in %s nodes, %s samples\n", units_count(stack_count).text,
           units_count(emitter.stacks.nodes.count).text, units_count(sample_count).text);
    emit_record(&emitter, &(struct record){RECORD_END, .end = {.time = sample.time}});
    free(stacks);
    emitter_free(&emitter);
}

static void show_table(struct analysis *analysis, const struct query *query, const char *what)
{
    analysis_update(analysis, query);
    analysis_table(analysis);
    lap(what);
}

static void press_keys(struct profile *profile)
{
    struct analysis *analysis = analysis_new(profile);
    struct query query = {0};
    show_table(analysis, &query, "first table");
    analysis_tree(analysis);
    lap("first tree");
    query.hide_kernel = true;
    show_table(analysis, &query, "table after hiding the kernel");
    query.hide_kernel = false;
    analysis_update(analysis, &query);
    analysis_tree(analysis);
    lap("tree after showing the kernel");
    query_add_filter(&query, (struct filter){FILTER_TIDS, "3"});
    show_table(analysis, &query, "table of one thread");
    query.filters[0] = (struct filter){FILTER_LEAVE_OUT, "function7"};
    show_table(analysis, &query, "table without one function");
    query.window = profile_duration(profile) / 2;
    show_table(analysis, &query, "table of the second half");
    analysis_free(analysis);
    struct timeline timeline = {0};
    timeline_build(&timeline, profile, &(struct query){0}, 200);
    lap("timeline");
    timeline_free(&timeline);
}

static void time_queries(uint64_t stack_count, uint64_t sample_count, uint64_t cap)
{
    struct profile *profile = profile_new(cap);
    struct profile_feed *feed = profile_feed_new(profile);
    make_up(profile_feed_sink(feed), stack_count, sample_count);
    profile_feed_free(feed);
    lap("load, without parsing");
    press_keys(profile);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("the profile holds %s; the peak was %s\n", units_bytes(profile_bytes(profile)).text,
           units_bytes((uint64_t)usage.ru_maxrss * KIB).text);
    profile_free(profile);
}

static bool write_recording(const char *path, uint64_t stack_count, uint64_t sample_count)
{
    struct error error;
    struct recording_writer *writer = recording_create(path, &error);
    if (writer)
        make_up(recording_sink(writer), stack_count, sample_count);
    if (writer && recording_close(writer, &error))
        return true;
    fprintf(stderr, "scale: %s\n", error.text);
    return false;
}

int main(int argc, char **argv)
{
    uint64_t numbers[] = {1000000, 10000000, 0};
    const char *path = argc > 2 && text_equal(argv[1], "-o") ? argv[2] : NULL;
    int first = path ? 3 : 1;
    for (int i = 0; first + i < argc; i++) {
        if (i >= (int)COUNT_OF(numbers) || !text_to_u64(argv[first + i], &numbers[i]) ||
            numbers[0] == 0) {
            fprintf(stderr, "usage: %s [-o FILE] [STACKS [SAMPLES [CAP_MIB]]]\n", argv[0]);
            return 2;
        }
    }
    if (path)
        return write_recording(path, numbers[0], numbers[1]) ? 0 : 1;
    time_queries(numbers[0], numbers[1], numbers[2] * MIB);
    return 0;
}
