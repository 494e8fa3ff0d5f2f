/* pprof profiles. Each sample type becomes an event. */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/pprof/prune.h"
#include "format/reading.h"
#include "format/writers.h"

static bool is_message(uint64_t number)
{
    return (number >= PPROF_SAMPLE_TYPE && number <= PPROF_STRING) || number == PPROF_PERIOD_TYPE;
}

/* There is no magic number, so the first fields must be ones that a profile can have. */
static enum likelihood pprof_detect(struct cursor head)
{
    enum {
        CONVINCING_FIELDS = 3
    };
    bool is_text = reading_is_text(head.at, head.left);
    size_t messages = 0;
    bool has_empty_string = false;
    for (struct pprof_field field; pprof_next_field(&head, &field);) {
        bool may_be_either = field.number == PPROF_COMMENT || field.number >= PPROF_FIELD_END;
        if (field.number == 0 || (!may_be_either && field.is_delimited != is_message(field.number)))
            break;
        messages += is_message(field.number);
        has_empty_string |= field.number == PPROF_STRING && field.bytes.left == 0;
    }
    /* The table of strings starts with an empty one, and no text holds that zero byte. */
    if (has_empty_string && (messages >= CONVINCING_FIELDS || !head.failed))
        return LIKELY_YES;
    return !is_text && messages >= CONVINCING_FIELDS ? LIKELY_MAYBE : LIKELY_NOT;
}

#ifdef HAVE_PROTOBUF

#define NO_COLUMN SIZE_MAX

/* One of the values that every sample has. */
struct column {
    struct event_record event;
    event_id negative; /* the event for its values below zero, once one is seen */
    uint64_t factor;   /* to the event's unit */
    size_t counts;     /* the column that says how many samples a value stands for */
};

struct pprof_reader {
    struct pprof_tables tables;
    struct input *input;
    struct emitter *emitter;
    struct error *error;
    VEC(struct column) columns;
};

static bool is_type(const struct pprof_tables *tables, size_t column, const char *name)
{
    const Pprof__ValueType *type = tables->sample_types.items[column];
    return text_equal(pprof_string(tables, type->type), name) &&
           text_list_has("count,samples", pprof_string(tables, type->unit));
}

/* "samples" counts the samples of every type, unless a type has "NAME_samples" just before it. */
static size_t find_count_column(const struct pprof_tables *tables, size_t column)
{
    const char *name = pprof_string(tables, tables->sample_types.items[column]->type);
    char *own_name = xasprintf("%s_samples", name);
    bool has_own = column > 0 && is_type(tables, column - 1, own_name);
    free(own_name);
    if (has_own || text_ends_with(name, "_samples"))
        return column - has_own;
    for (size_t i = 0; i < tables->sample_types.count; i++) {
        if (is_type(tables, i, "samples") || is_type(tables, i, "sample"))
            return i;
    }
    return NO_COLUMN;
}

/* The default is named by an index into the strings, and without one it is the last type. */
static size_t find_default_column(const struct pprof_tables *tables)
{
    const char *wanted = pprof_string(tables, (int64_t)tables->numbers[PPROF_DEFAULT_SAMPLE_TYPE]);
    for (size_t i = 0; *wanted && i < tables->sample_types.count; i++) {
        if (text_equal(pprof_string(tables, tables->sample_types.items[i]->type), wanted))
            return i;
    }
    return tables->sample_types.count - 1;
}

static struct column describe_column(const struct pprof_tables *tables,
                                     const Pprof__ValueType *type)
{
    const char *name = pprof_string(tables, type->type);
    struct span unit = span_of(pprof_string(tables, type->unit));
    struct column column = {.factor = 1, .event.decimals = unit_take_step(&unit)};
    column.event.name = *name ? name : "value";
    column.event.unit = unit.size > 0 ? unit.at : UNIT_COUNT;
    int shift;
    if (unit_is_time(unit, &shift)) {
        column.factor = power_of_ten((unsigned)shift);
        column.event.unit = UNIT_NANOSECONDS;
        column.event.kind = reading_time_kind(span_of(name));
    }
    const Pprof__ValueType *period = tables->period_type;
    if (period && period->type == type->type && period->unit == type->unit &&
        tables->numbers[PPROF_PERIOD] <= INT64_MAX / column.factor)
        column.event.period = tables->numbers[PPROF_PERIOD] * column.factor;
    return column;
}

static void define_events(struct pprof_reader *reader)
{
    const struct pprof_tables *tables = &reader->tables;
    size_t preferred = find_default_column(tables);
    for (size_t i = 0; i < tables->sample_types.count; i++) {
        struct column column = describe_column(tables, tables->sample_types.items[i]);
        column.counts = find_count_column(tables, i);
        column.event.flags |= column.counts != NO_COLUMN ? EVENT_HAS_COUNTS : 0;
        column.event.flags |= i == preferred ? EVENT_IS_DEFAULT : 0;
        column.event.id = emit_event(reader->emitter, column.event);
        VEC_PUSH(&reader->columns, column);
    }
}

static void describe_run(const struct pprof_reader *reader)
{
    const uint64_t *numbers = reader->tables.numbers;
    time_t started = (time_t)(numbers[PPROF_TIME] / SECOND);
    struct tm parts;
    struct short_text date;
    if (started > 0 && gmtime_r(&started, &parts) &&
        strftime(date.text, sizeof date.text, "%FT%TZ", &parts))
        emit_meta(reader->emitter, META_STARTED, "%s", date.text);
    if (numbers[PPROF_DURATION] > 0)
        emit_meta(reader->emitter, "duration", "%s", units_time(numbers[PPROF_DURATION]).text);
}

/* A difference of two profiles has values below zero, which no weight can be. */
static event_id negative_event(struct pprof_reader *reader, struct column *column)
{
    if (column->negative != 0)
        return column->negative;
    char *name = xasprintf("%.200s (negative)", column->event.name);
    column->negative = emit_event(reader->emitter,
                                  (struct event_record){.name = name, .unit = column->event.unit});
    emit_notice(reader->emitter, NOTICE_WARNING, "negative values",
                "the profile has values below zero; see the event '%s' for them", name);
    free(name);
    return column->negative;
}

static uint32_t label_number(const struct pprof_tables *tables, const Pprof__Label *label)
{
    uint64_t number = (uint64_t)label->num;
    if (label->str != 0 && !text_to_u64(pprof_string(tables, label->str), &number))
        return 0;
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* The format has no threads, but its producers put them in labels. */
static thread_id thread_of(struct pprof_reader *reader, const Pprof__Sample *sample)
{
    struct thread_record thread = {0};
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        const char *key = pprof_string(&reader->tables, label->key);
        if (text_list_has("thread,thread name,thread_name,thread.name,thread_comm,comm", key) &&
            label->str != 0)
            thread.name = pprof_string(&reader->tables, label->str);
        else if (text_list_has("tid,thread,thread id,thread_id,thread.id", key))
            thread.tid = label_number(&reader->tables, label);
        else if (text_equal(key, "pid"))
            thread.pid = label_number(&reader->tables, label);
    }
    return thread.name || thread.tid || thread.pid ? emit_thread(reader->emitter, thread) : 0;
}

static bool emit_values(struct pprof_reader *reader, const int64_t *values,
                        struct sample_record sample)
{
    VEC_EACH (column, &reader->columns) {
        int64_t value = values[column - reader->columns.items];
        uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
        if (__builtin_mul_overflow(size, column->factor, &sample.weight))
            return reading_fail_overflow(reader->error);
        sample.event = value < 0 ? negative_event(reader, column) : column->event.id;
        bool is_counted = column->counts != NO_COLUMN && values[column->counts] > 0 && value > 0;
        sample.count = is_counted ? (uint64_t)values[column->counts] : 0;
        if (value != 0)
            emit_sample(reader->emitter, sample);
    }
    return true;
}

static bool read_sample(struct pprof_reader *reader, const Pprof__Sample *sample)
{
    if (!sample || sample->n_value != reader->columns.count)
        return pprof_fail_damaged(reader->error, "a sample does not match the sample types");
    size_t values = sample->n_location_id + sample->n_value;
    if (!reading_check_depth(sample->n_location_id, reader->error) ||
        !input_count(reader->input, INPUT_VALUES, values, reader->error) ||
        !input_count(reader->input, INPUT_RECORDS, sample->n_label, reader->error))
        return false;
    struct sample_record record = {.thread = thread_of(reader, sample)};
    size_t pruned = pprof_pruned_depth(&reader->tables, sample);
    for (size_t i = sample->n_location_id; i-- > pruned;) {
        if (reader->emitter->refused)
            return true;
        location_id place = pprof_location(&reader->tables, sample->location_id[i], reader->error);
        if (place == 0)
            return false;
        record.stack = emit_stack(reader->emitter, record.stack, place);
    }
    return emit_values(reader, sample->value, record);
}

static bool read_samples(struct pprof_reader *reader, struct cursor profile)
{
    enum {
        MOST_SAMPLE_BYTES = 16 * LIMIT_STACK_DEPTH
    };
    bool done = true;
    struct pprof_field field;
    while (done && !reader->emitter->refused && pprof_next_field(&profile, &field)) {
        if (!input_count(reader->input, INPUT_RECORDS, 1, reader->error))
            return false;
        if (field.number != PPROF_SAMPLE || !field.is_delimited)
            continue;
        if (field.bytes.left > MOST_SAMPLE_BYTES)
            return reading_check_depth(field.bytes.left, reader->error);
        Pprof__Sample *sample = pprof__sample__unpack(NULL, field.bytes.left, field.bytes.at);
        done = read_sample(reader, sample);
        pprof__sample__free_unpacked(sample, NULL);
    }
    return done;
}

static bool pprof_read(struct input *input, const struct read_options *options,
                       struct emitter *emitter, struct error *error)
{
    struct pprof_reader reader = {.tables = {.emitter = emitter, .binary = options->binary},
                                  .input = input,
                                  .emitter = emitter,
                                  .error = error};
    struct cursor profile;
    bool done = input_peek_all(input, LIMIT_PPROF_BYTES, &profile, error) &&
                pprof_tables_load(&reader.tables, profile, error);
    if (done && reader.tables.sample_types.count == 0) /* any protobuf message may get this far */
        done = pprof_fail_damaged(error, "it has no sample types");
    if (done) {
        define_events(&reader);
        describe_run(&reader);
        pprof_prune_locations(&reader.tables);
        done = read_samples(&reader, profile);
    }
    pprof_tables_free(&reader.tables);
    VEC_FREE(&reader.columns);
    return done;
}

#else

static bool pprof_read(struct input *input, const struct read_options *options,
                       struct emitter *emitter, struct error *error)
{
    (void)input;
    (void)options;
    (void)emitter;
    return reading_fail_without("protobuf-c", error);
}

#endif

const struct format pprof_format = {
    .name = "pprof",
    .description = "pprof",
    .extension = ".pb.gz",
    .is_binary = true,
    .detect = pprof_detect,
    .read = pprof_read,
    .write = pprof_write,
};
