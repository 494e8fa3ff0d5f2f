#include "support/profiles.h"

#include "base/text.h"
#include "stream/emitter.h"
#include "support/unit.h"

#include <inttypes.h>
#include <string.h>

struct builder {
    struct emitter emitter;
    struct intern events;
};

static event_id event_named(struct builder *builder, const char *name)
{
    event_id id = intern_add(&builder->events, name, strlen(name));
    if (id <= builder->emitter.last_event)
        return id;
    enum event_kind kind = text_equal(name, "cpu-clock")       ? EVENT_CPU
                           : text_equal(name, EVENT_NAME_WAIT) ? EVENT_WAIT
                                                               : EVENT_OTHER;
    struct event_record event = {
        .kind = kind,
        .flags = EVENT_HAS_COUNTS | EVENT_MARKS_CUTS,
        .name = name,
        .unit = kind == EVENT_OTHER ? UNIT_COUNT : UNIT_NANOSECONDS,
    };
    return emit_event(&builder->emitter, event);
}

static uint32_t take_suffix(char *text, const char *suffix, uint32_t flag)
{
    if (!text_ends_with(text, suffix))
        return 0;
    text[strlen(text) - strlen(suffix)] = '\0';
    return flag;
}

static location_id parse_frame(struct emitter *emitter, char *text)
{
    struct frame frame = {.flags = take_suffix(text, "_[k]", FRAME_KERNEL)};
    frame.flags |= take_suffix(text, "_[i]", FRAME_INLINED);
    frame.flags |= take_suffix(text, "_[j]", FRAME_JIT);
    module_id module = 0;
    if (strchr(text, '!'))
        module = emit_module_path(emitter, MODULE_FILE, strsep(&text, "!"));
    frame.name = strsep(&text, "@");
    frame.file = strsep(&text, ":");
    frame.line = text ? (uint32_t)strtoul(text, NULL, 10) : 0;
    return emit_named(emitter, module, 0, (struct frame_list){&frame, 1});
}

/* Removes " KEY=VALUE" words from the end of a line, and applies them. */
static void take_words(struct builder *builder, char *line, struct sample_record *sample)
{
    struct thread_record thread = {0};
    for (char *word; (word = strrchr(line, ' ')) && strchr(word, '=');) {
        *word++ = '\0';
        const char *value = strchr(word, '=') + 1;
        uint64_t number = strtoull(value, NULL, 10);
        if (text_starts_with(word, "thread="))
            thread.name = thread.process = value;
        else if (text_starts_with(word, "pid="))
            thread.pid = (uint32_t)number;
        else if (text_starts_with(word, "tid="))
            thread.tid = (uint32_t)number;
        else if (text_starts_with(word, "at="))
            sample->time = TEST_PROFILE_ORIGIN + number;
        else if (text_starts_with(word, "count="))
            sample->count = number;
        else if (text_starts_with(word, "event="))
            sample->event = event_named(builder, value);
        else
            fail_msg("unknown word %s", word);
    }
    if (thread.name || thread.pid || thread.tid)
        sample->thread = emit_thread(&builder->emitter, thread);
}

static void send_line(struct builder *builder, char *line)
{
    struct sample_record sample = {.count = 1};
    take_words(builder, line, &sample);
    if (sample.event == 0)
        sample.event = event_named(builder, "cpu-clock");
    char *weight = strrchr(line, ' ');
    if (!weight || !text_to_u64(weight + 1, &sample.weight)) {
        fail_msg("no weight in %s", line);
        return;
    }
    *weight = '\0';
    while (line && *line) {
        location_id location = parse_frame(&builder->emitter, strsep(&line, ";"));
        sample.stack = emit_stack(&builder->emitter, sample.stack, location);
    }
    emit_sample(&builder->emitter, sample);
}

void test_profile_send(const char *lines, struct sink *sink)
{
    struct builder builder = {.emitter.sink = sink};
    if (strstr(lines, " at="))
        emit_record(&builder.emitter,
                    &(struct record){.kind = RECORD_TICK, .tick = {TEST_PROFILE_ORIGIN}});
    char *copy = xstrdup(lines);
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");
        if (*line)
            send_line(&builder, line);
    }
    free(copy);
    emitter_flush(&builder.emitter);
    emitter_free(&builder.emitter);
    intern_free(&builder.events);
}

struct profile *test_profile(const char *lines)
{
    struct profile *profile = profile_new(0);
    struct profile_feed *feed = profile_feed_new(profile);
    test_profile_send(lines, profile_feed_sink(feed));
    assert_null(profile_feed_error(feed));
    profile_feed_free(feed);
    return profile;
}

const struct table_row *test_table_row(struct table table, const char *name)
{
    for (size_t i = 0; i < table.count; i++) {
        if (text_equal(table.rows[i].name, name))
            return &table.rows[i];
    }
    fail_msg("no row for %s", name);
    abort();
}

static char *stack_line(const struct profile *profile, struct tree tree, node_id leaf)
{
    char *line = xasprintf(" %" PRIu64 "\n", tree.nodes[leaf].cost.self);
    for (node_id at = leaf; at != 0; at = tree.nodes[at].parent) {
        const char *name = profile_function(profile, tree.nodes[at].function)->name;
        char *longer = xasprintf("%s%s%s", tree.nodes[at].parent ? ";" : "", name, line);
        free(line);
        line = longer;
    }
    return line;
}

static int compare_lines(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

char *test_tree_text(const struct profile *profile, struct tree tree)
{
    VEC(char *) lines = {0};
    for (node_id node = 0; node < tree.count; node++) {
        if (tree.nodes[node].cost.self > 0)
            VEC_PUSH(&lines, stack_line(profile, tree, node));
    }
    VEC_SORT(&lines, compare_lines);
    struct buffer text = {0};
    VEC_EACH (line, &lines) {
        buffer_add_text(&text, *line);
        free(*line);
    }
    VEC_FREE(&lines);
    return buffer_text(&text);
}
