/* Writes a large made-up recording. Usage: scale FILE STACKS SAMPLES. */
#include "base/clock.h"
#include "base/text.h"
#include "format/recording/recording.h"
#include "stream/emitter.h"

enum {
    FUNCTIONS = 5000,
    THREADS = 16,
    SHARED_DEPTH = 12, /* frames that all stacks have */
    FAN_OUT = 4,
    OWN_DEPTH = 2, /* frames that only one stack has */
    PERIOD = 1000000,
};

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
    emit_record(&emitter, &(struct record){RECORD_END, .end = {.time = sample.time}});
    free(stacks);
    emitter_free(&emitter);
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
    uint64_t stacks, samples;
    if (argc != 4 || !text_to_u64(argv[2], &stacks) || !text_to_u64(argv[3], &samples) ||
        stacks == 0) {
        fprintf(stderr, "usage: %s FILE STACKS SAMPLES\n", argv[0]);
        return 2;
    }
    return write_recording(argv[1], stacks, samples) ? 0 : 1;
}
