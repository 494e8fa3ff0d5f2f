#include "format/pprof/prune.h"

#ifdef HAVE_PROTOBUF
#include "base/clock.h"
#include "base/span.h"

#include <ctype.h>
#include <regex.h>
#include <stdbool.h>

/* The regular expressions in which a pprof profile names frames. The file is not trusted. */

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

/*
 * Compiles a pattern in Go's syntax to match whole names; regfree() it. False if it is malformed,
 * or has what can take regcomp() exponential time: counted repeats, repeated groups, references.
 */
static bool pprof_pattern_compile(regex_t *compiled, const char *pattern)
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

/* Whether the pattern matches a function's name, less its parameters. */
static bool pprof_pattern_matches(const regex_t *compiled, const char *name)
{
    struct span text = {name, strnlen(name, MATCHED_BYTES)};
    span_drop_prefix(&text, "."); /* PowerPC's mark of an entry point */
    struct buffer copy = {0};
    bool matches = regexec(compiled, span_copy(without_parameters(text), &copy), 0, NULL, 0) == 0;
    buffer_free(&copy);
    return matches;
}

/* Real patterns take a microsecond a name, but one can be built to take milliseconds. */
#define MOST_MATCHING_TIME SECOND

/* Whether each function, by position, is to be dropped; free() it. NULL if that takes too long. */
static bool *match_functions(const struct pprof_tables *tables, const regex_t *drop,
                             const regex_t *keep)
{
    uint64_t deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + MOST_MATCHING_TIME;
    bool *dropped = xcalloc(tables->functions.messages.count + 1, sizeof *dropped);
    for (size_t i = 0; i < tables->functions.messages.count; i++) {
        if (clock_read(CLOCK_THREAD_CPUTIME_ID) > deadline) {
            free(dropped);
            return NULL;
        }
        struct arena scratch = {0};
        const char *name =
            pprof_function_name(tables, tables->functions.messages.items[i], &scratch);
        dropped[i + 1] =
            pprof_pattern_matches(drop, name) && !(keep && pprof_pattern_matches(keep, name));
        arena_free(&scratch);
    }
    return dropped;
}

/* As match_functions(), and NULL if a pattern cannot be used. */
static bool *find_dropped(const struct pprof_tables *tables, const char *drop_pattern)
{
    const char *keep_pattern = pprof_string(tables, (int64_t)tables->numbers[PPROF_KEEP_FRAMES]);
    regex_t drop;
    regex_t keep;
    if (!pprof_pattern_compile(&drop, drop_pattern))
        return NULL;
    bool *dropped = NULL;
    if (!*keep_pattern) {
        dropped = match_functions(tables, &drop, NULL);
    } else if (pprof_pattern_compile(&keep, keep_pattern)) {
        dropped = match_functions(tables, &drop, &keep);
        regfree(&keep);
    }
    regfree(&drop);
    return dropped;
}

void pprof_prune_locations(struct pprof_tables *tables)
{
    const char *pattern = pprof_string(tables, (int64_t)tables->numbers[PPROF_DROP_FRAMES]);
    if (!*pattern)
        return;
    bool *dropped = find_dropped(tables, pattern);
    if (!dropped) {
        emit_notice(tables->emitter, NOTICE_WARNING, "dropped frames",
                    "the profile's drop_frames or keep_frames is too complex, so frames that pprof "
                    "would hide are shown; save it again with `pprof -proto`");
        return;
    }
    VEC_EACH (message, &tables->locations.messages) {
        const Pprof__Location *location = *message;
        size_t count = location->n_line;
        while (count > 0 && !dropped[map_get(&tables->functions.positions,
                                             location->line[count - 1]->function_id, 0)])
            count--;
        VEC_PUSH(&tables->dropped_lines, count);
    }
    free(dropped);
}

size_t pprof_pruned_depth(const struct pprof_tables *tables, const Pprof__Sample *sample)
{
    /* As in pprof, nothing goes before one frame has stayed, so that no stack is left empty. */
    bool has_root = false;
    for (size_t i = sample->n_location_id; tables->dropped_lines.count > 0 && i-- > 0;) {
        uint32_t position = map_get(&tables->locations.positions, sample->location_id[i], 0);
        size_t dropped = position ? tables->dropped_lines.items[position - 1] : 0;
        if (dropped > 0 && has_root) {
            const Pprof__Location *location = tables->locations.messages.items[position - 1];
            return dropped == location->n_line ? i + 1 : i;
        }
        has_root |= dropped == 0;
    }
    return 0;
}

#endif
