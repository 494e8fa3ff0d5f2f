#include "format/json/json_reader.h"

#include "base/units.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/reading.h"

#include <inttypes.h>

static struct span without_space(struct span text)
{
    while (text.size > 0 && (is_blank(text.at[0]) || text.at[0] == '\n' || text.at[0] == '\r'))
        text = span_after(text, 1);
    return text;
}

static bool opens_object(struct span text)
{
    return span_drop_prefix(&text, "{") && span_starts_with(without_space(text), "\"");
}

/* The head from where an object or an array of objects opens, after at most a few other lines. */
static struct span find_start(struct cursor head)
{
    enum {
        MOST_LINES_ABOVE = 30
    };
    struct span text = without_space((struct span){(const char *)head.at, head.left});
    for (int count = 0; count <= MOST_LINES_ABOVE && text.size > 0; count++) {
        struct span inside = text;
        if (opens_object(span_drop_prefix(&inside, "[") ? without_space(inside) : text))
            return text;
        while (text.size > 0 && text.at[0] != '\n' && text.at[0] != '\r')
            text = span_after(text, 1);
        text = without_space(text);
    }
    return (struct span){text.at, 0};
}

static bool has_key(struct span text, const char *key)
{
    char *quoted = xasprintf("\"%s\"", key);
    bool found = false;
    for (const char *at; !found && (at = span_find_text(text, quoted));) {
        text = span_between(at + strlen(quoted), span_end(text));
        found = span_starts_with(without_space(text), ":");
    }
    free(quoted);
    return found;
}

bool json_head_has_key(struct cursor head, const char *key)
{
    struct span text = find_start(head);
    return span_starts_with(text, "{") && has_key(text, key);
}

bool json_head_lists_key(struct cursor head, const char *key)
{
    struct span text = find_start(head);
    return span_starts_with(text, "[") && has_key(text, key);
}

bool json_to_nanoseconds(const struct json_value *value, int64_t *nanoseconds)
{
    struct span text = value->text;
    bool negative = span_drop_prefix(&text, "-");
    struct decimal time;
    if (!decimal_parse(text, 3, &time) || time.whole >= JSON_MOST_NANOSECONDS)
        return false;
    int64_t size = (int64_t)decimal_scaled(time, 0);
    *nanoseconds = negative ? -size : size;
    return true;
}

bool json_to_index(const struct json_value *value, uint32_t most, uint32_t *index)
{
    struct span digits = value->text;
    span_drop_suffix(&digits, ".0");
    uint64_t number;
    if (!span_to_decimal(digits, &number) || number > most)
        return false;
    *index = (uint32_t)number;
    return true;
}

bool json_to_name(const struct json_value *value, struct intern *names, const char **name,
                  struct error *error)
{
    if (!reading_check_name(value->text.size, error))
        return false;
    *name = intern_text(names, intern_add(names, value->text.at, value->text.size));
    return true;
}

#ifdef HAVE_YAJL
#include <yajl/yajl_parse.h>

struct json_reader {
    struct json_handler *handler;
    struct input *input;
    struct error *error;
    VEC(int) roles; /* of the open containers */
    struct buffer key;
    bool is_complete;
    bool has_advanced; /* something was reported since this was last cleared */
};

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct json_reader *reader = context;
    span_copy((struct span){(const char *)text, size}, &reader->key);
    return true;
}

/* The key of the value at hand, which is then used up. */
static struct span take_key(struct json_reader *reader)
{
    struct span key = {buffer_text(&reader->key), reader->key.size};
    reader->key.size = 0;
    reader->has_advanced = true;
    return key;
}

static int on_scalar(struct json_reader *reader, struct span text)
{
    struct json_value value = {VEC_LAST(&reader->roles), take_key(reader), text};
    return input_count(reader->input, INPUT_VALUES, 1, reader->error) &&
           (value.parent == JSON_ROLE_IGNORED ||
            reader->handler->value(reader->handler, &value, reader->error));
}

static int on_null(void *context)
{
    return on_scalar(context, span_of(""));
}

static int on_boolean(void *context, int value)
{
    return on_scalar(context, span_of(value ? "true" : "false"));
}

static int on_number(void *context, const char *text, size_t size)
{
    return on_scalar(context, (struct span){text, size});
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return on_scalar(context, (struct span){(const char *)text, size});
}

static int role_of(const struct json_handler *handler, int parent, struct span key)
{
    for (size_t i = 0; i < handler->rule_count; i++) {
        const struct json_rule *rule = &handler->rules[i];
        if (rule->parent == parent && span_is(key, rule->key ? rule->key : ""))
            return rule->role;
    }
    return JSON_ROLE_IGNORED;
}

static int on_open(void *context)
{
    struct json_reader *reader = context;
    if (reader->roles.count >= LIMIT_JSON_NESTING)
        return FAIL(reader->error,
                    "the JSON nests deeper than the limit of %s; check what wrote the file",
                    units_count(LIMIT_JSON_NESTING).text);
    if (!input_count(reader->input, INPUT_VALUES, 1, reader->error))
        return false;
    struct span key = take_key(reader);
    int role = reader->roles.count == 0 ? JSON_ROLE_TOP
                                        : role_of(reader->handler, VEC_LAST(&reader->roles), key);
    VEC_PUSH(&reader->roles, role);
    return role < JSON_ROLE_FIRST || reader->handler->enter(reader->handler, role, reader->error);
}

static int on_close(void *context)
{
    struct json_reader *reader = context;
    int role = reader->roles.items[--reader->roles.count];
    reader->is_complete = reader->roles.count == 0;
    return role < JSON_ROLE_FIRST || reader->handler->leave(reader->handler, role, reader->error);
}

static bool fail_syntax(yajl_handle parser, uint64_t offset, struct error *error)
{
    unsigned char *message = yajl_get_error(parser, 0, NULL, 0);
    const char *cause = message ? (const char *)message : "";
    error_set(error, ERROR_FAILURE,
              "the JSON is malformed near byte %" PRIu64 " (%.*s); save the profile again", offset,
              (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(parser, message);
    return false;
}

/* A log may leave its array open. Anything else that is open was cut. */
static bool accept_early_end(struct json_reader *reader, struct emitter *emitter)
{
    const struct error *cause = input_error(reader->input);
    if (cause && !(reader->handler->is_log && input_is_cut(reader->input))) {
        *reader->error = *cause;
        return false;
    }
    if (!reader->handler->is_log)
        return FAIL(reader->error, "the JSON is cut short; copy the file again");
    if (cause || reader->roles.count > 1)
        emit_notice(emitter, NOTICE_WARNING, "cut input",
                    "the JSON is cut short, so its last events are missing; copy the file again");
    return true;
}

static bool feed(struct json_reader *reader, yajl_handle parser, struct emitter *emitter)
{
    struct input *input = reader->input;
    uint64_t pending = 0; /* yajl keeps an unfinished string in memory */
    while (!reader->is_complete) {
        struct cursor bytes = input_peek(input, (size_t)pending / 2 + 1);
        if (bytes.left == 0)
            return accept_early_end(reader, emitter);
        reader->has_advanced = false;
        yajl_status status = yajl_parse(parser, bytes.at, bytes.left);
        bool took_all = status == yajl_status_ok && !reader->is_complete;
        input_consume(input, took_all ? bytes.left : yajl_get_bytes_consumed(parser));
        if (status != yajl_status_ok)
            return status == yajl_status_error &&
                   fail_syntax(parser, input_offset(input), reader->error);
        if (!input_check_growth(input, reader->handler->bytes_held(reader->handler), reader->error))
            return false;
        pending = reader->has_advanced ? 0 : pending + bytes.left;
        if (pending > LIMIT_LINE_BYTES)
            return FAIL(reader->error, "a JSON value is over the limit of %s; check what wrote it",
                        units_bytes(LIMIT_LINE_BYTES).text);
    }
    return true;
}

/* Reads on to the end, where compressed data has its checksum. */
static void skip_rest(struct input *input, struct emitter *emitter)
{
    bool has_text = false;
    for (struct cursor rest; (rest = input_peek(input, 1)).left > 0;) {
        has_text |= without_space((struct span){(const char *)rest.at, rest.left}).size > 0;
        input_consume(input, rest.left);
    }
    if (has_text)
        emit_notice(emitter, NOTICE_WARNING, "text after JSON",
                    "skipped the text after the JSON object; put each profile in its own file");
}

bool json_read(struct input *input, struct json_handler *handler, struct emitter *emitter,
               struct error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close,
    };
    struct cursor head;
    if (!input_head(input, &head, error))
        return false;
    struct span object = find_start(head);
    if (object.size == 0)
        return FAIL(error, "the file holds no JSON object; check what wrote it");
    head.left -= object.size;
    struct lines above = lines_of_head(head);
    while (lines_next(&above))
        lines_skip(&above);
    above.input = input;
    input_consume(input, head.left);

    struct json_reader reader = {.handler = handler, .input = input, .error = error};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_config(parser, yajl_allow_trailing_garbage, 1);
    bool done = feed(&reader, parser, emitter);
    yajl_free(parser);
    VEC_FREE(&reader.roles);
    buffer_free(&reader.key);
    if (done)
        skip_rest(input, emitter);
    return done && lines_finish(&above, NULL, emitter, error);
}

#else

bool json_read(struct input *input, struct json_handler *handler, struct emitter *emitter,
               struct error *error)
{
    (void)input;
    (void)handler;
    (void)emitter;
    return reading_fail_without("yajl", error);
}

#endif
