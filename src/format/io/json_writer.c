#include "format/io/json_writer.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

#ifdef HAVE_YAJL
#include <yajl/yajl_gen.h>
#endif

enum token {
    TOKEN_OPEN_OBJECT,
    TOKEN_CLOSE_OBJECT,
    TOKEN_OPEN_ARRAY,
    TOKEN_CLOSE_ARRAY,
    TOKEN_STRING,
    TOKEN_LITERAL, /* a number, true, false or null, already spelled out */
};

#ifdef HAVE_YAJL

struct json_writer {
    yajl_gen generator;
    FILE *out;
    bool indented;
    struct buffer safe;
};

static void print(void *context, const char *text, size_t size)
{
    struct json_writer *json = context;
    fwrite_unlocked(text, 1, size, json->out);
}

struct json_writer *json_writer_new(FILE *out, bool indented, struct error *error)
{
    (void)error;
    struct json_writer *json = xmalloc(sizeof *json);
    *json = (struct json_writer){yajl_gen_alloc(NULL), out, indented};
    if (!json->generator)
        out_of_memory();
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, json);
    yajl_gen_config(json->generator, yajl_gen_beautify, (int)indented);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    return json;
}

void json_writer_finish(struct json_writer *json)
{
    if (!json->indented)
        fputc('\n', json->out);
    yajl_gen_free(json->generator);
    buffer_free(&json->safe);
    free(json);
}

static void write_string(struct json_writer *json, const char *text)
{
    json->safe.size = 0;
    text_add_safe(&json->safe, text);
    const char *safe = buffer_text(&json->safe);
    yajl_gen_string(json->generator, (const unsigned char *)safe, json->safe.size);
}

static void write_token(struct json_writer *json, const char *key, enum token token,
                        const char *text)
{
    if (key)
        write_string(json, key);
    switch (token) {
    case TOKEN_OPEN_OBJECT:
        yajl_gen_map_open(json->generator);
        break;
    case TOKEN_CLOSE_OBJECT:
        yajl_gen_map_close(json->generator);
        break;
    case TOKEN_OPEN_ARRAY:
        yajl_gen_array_open(json->generator);
        break;
    case TOKEN_CLOSE_ARRAY:
        yajl_gen_array_close(json->generator);
        break;
    case TOKEN_STRING:
        write_string(json, text);
        break;
    case TOKEN_LITERAL:
        yajl_gen_number(json->generator, text, strlen(text));
        break;
    }
}

#else

struct json_writer *json_writer_new(FILE *out, bool indented, struct error *error)
{
    (void)out, (void)indented;
    error_set(error, ERROR_FAILURE,
              "this stacktop was built without JSON; install libyajl-dev and build it again");
    return NULL;
}

void json_writer_finish(struct json_writer *json)
{
    (void)json;
}

static void write_token(struct json_writer *json, const char *key, enum token token,
                        const char *text)
{
    (void)json, (void)key, (void)token, (void)text;
}

#endif

void json_open_object(struct json_writer *json, const char *key)
{
    write_token(json, key, TOKEN_OPEN_OBJECT, "");
}

void json_close_object(struct json_writer *json)
{
    write_token(json, NULL, TOKEN_CLOSE_OBJECT, "");
}

void json_open_array(struct json_writer *json, const char *key)
{
    write_token(json, key, TOKEN_OPEN_ARRAY, "");
}

void json_close_array(struct json_writer *json)
{
    write_token(json, NULL, TOKEN_CLOSE_ARRAY, "");
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        write_token(json, key, TOKEN_STRING, text);
    else
        json_put_null(json, key);
}

void json_put_u64(struct json_writer *json, const char *key, uint64_t value)
{
    json_put_decimal(json, key, value, 0);
}

void json_put_decimal(struct json_writer *json, const char *key, uint64_t value, unsigned decimals)
{
    write_token(json, key, TOKEN_LITERAL, units_decimal(value, decimals).text);
}

void json_put_double(struct json_writer *json, const char *key, double value)
{
    struct short_text number = {"null"};
    if (isfinite(value))
        snprintf(number.text, sizeof number.text, "%.15g", value);
    write_token(json, key, TOKEN_LITERAL, number.text);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    write_token(json, key, TOKEN_LITERAL, value ? "true" : "false");
}

void json_put_null(struct json_writer *json, const char *key)
{
    write_token(json, key, TOKEN_LITERAL, "null");
}
