#include "format/pprof/pattern.h"

#include "base/span.h"

#include <ctype.h>

enum {
    LONGEST_PATTERN = 4096,
    DEEPEST_GROUP = 16,
    MOST_REPEATS = 256,
    MATCHED_BYTES = 1024, /* of a name, since each may add a state to the matcher */
};

/* What a piece of a pattern is, which decides what may follow it. */
enum piece {
    PIECE_REFUSED,
    PIECE_CHARACTER,
    PIECE_GROUP_END,
    PIECE_OTHER,
};

struct translation {
    struct span rest;
    struct buffer out;
    unsigned depth;
    unsigned repeats;
    enum piece last;
};

static void copy_bytes(struct translation *text, size_t count)
{
    buffer_add(&text->out, text->rest.at, count);
    text->rest = span_after(text->rest, count);
}

static enum piece translate_escape(struct translation *text)
{
    unsigned char escaped = (unsigned char)text->rest.at[1];
    if (span_drop_prefix(&text->rest, "\\d")) {
        buffer_add_text(&text->out, "[0-9]");
    } else if (escaped != '\0' && strchr(".[]()*+?{}|^$\\wWsS", escaped)) {
        copy_bytes(text, 2);
    } else if (ispunct(escaped)) { /* after a backslash, some of these are anchors to glibc */
        text->rest = span_after(text->rest, 1);
        copy_bytes(text, 1);
    } else {
        return PIECE_REFUSED;
    }
    return PIECE_CHARACTER;
}

/* Only sets of plain characters and ranges mean the same in both syntaxes. */
static enum piece translate_set(struct translation *text)
{
    const char *first = text->rest.at + (span_starts_with(text->rest, "[^") ? 2 : 1);
    const char *end = first + strcspn(first, "[]\\");
    if (end == first || *end != ']')
        return PIECE_REFUSED;
    copy_bytes(text, (size_t)(end + 1 - text->rest.at));
    return PIECE_CHARACTER;
}

static enum piece translate_piece(struct translation *text)
{
    char next = text->rest.at[0];
    if (next == '\\')
        return translate_escape(text);
    if (next == '[')
        return translate_set(text);
    if (span_drop_prefix(&text->rest, "^") || span_drop_prefix(&text->rest, "$"))
        return PIECE_OTHER; /* the whole name must match anyway */
    copy_bytes(text, 1);
    if (strchr("*+?", next) && ++text->repeats > MOST_REPEATS)
        return PIECE_REFUSED;
    switch (next) {
    case '(':
        span_drop_prefix(&text->rest, "?:");
        return ++text->depth <= DEEPEST_GROUP ? PIECE_OTHER : PIECE_REFUSED;
    case ')':
        return text->depth-- > 0 ? PIECE_GROUP_END : PIECE_REFUSED;
    case '*':
    case '+':
        return text->last == PIECE_CHARACTER ? PIECE_OTHER : PIECE_REFUSED;
    case '?':
        return text->last != PIECE_OTHER ? PIECE_OTHER : PIECE_REFUSED;
    case '{':
        return PIECE_REFUSED;
    default:
        return next == '|' ? PIECE_OTHER : PIECE_CHARACTER;
    }
}

bool pprof_pattern_compile(regex_t *compiled, const char *pattern)
{
    struct translation text = {.rest = span_of(pattern)};
    text.last = text.rest.size <= LONGEST_PATTERN ? PIECE_OTHER : PIECE_REFUSED;
    buffer_add_text(&text.out, "^(");
    while (text.rest.size > 0 && text.last != PIECE_REFUSED)
        text.last = translate_piece(&text);
    buffer_add_text(&text.out, ")$");
    bool done = text.last != PIECE_REFUSED &&
                regcomp(compiled, buffer_text(&text.out), REG_EXTENDED | REG_NOSUB) == 0;
    buffer_free(&text.out);
    return done;
}

static struct span without_parameters(struct span name)
{
    struct span rest = name;
    while (rest.size > 0) {
        if (span_drop_prefix(&rest, "(anonymous namespace)") ||
            span_drop_prefix(&rest, "operator()"))
            continue;
        if (rest.at[0] == '(')
            break;
        rest = span_after(rest, 1);
    }
    return span_between(name.at, rest.at);
}

bool pprof_pattern_matches(const regex_t *compiled, const char *name)
{
    struct span text = {name, strnlen(name, MATCHED_BYTES)};
    span_drop_prefix(&text, "."); /* PowerPC's mark of an entry point */
    struct buffer copy = {0};
    bool matches = regexec(compiled, span_copy(without_parameters(text), &copy), 0, NULL, 0) == 0;
    buffer_free(&copy);
    return matches;
}
