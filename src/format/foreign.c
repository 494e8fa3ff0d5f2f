#include "format/foreign.h"

#include "format/io/lines.h"
#include "format/json/json_reader.h"
#include "format/reading.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
    MOST_SIGNS = 3,
    SEARCHED_LINES = 300,
    MATCHED_BYTES = 200, /* of a line */
};

/* A file is of the format if it has every sign in the row. Rows of one format follow each other. */
struct foreign_format {
    const char *name; /* NULL for another look of the format above, which has the cure too */
    const char *cure;
    const char *lines[MOST_SIGNS]; /* patterns for fnmatch(), of lines without their indentation */
    const char *keys[MOST_SIGNS];  /* in JSON */
    bool (*has_magic)(struct span head);
};

static bool is_jfr(struct span head)
{
    return head.size >= sizeof "FLR" && memcmp(head.at, "FLR", sizeof "FLR") == 0;
}

/* Mostly ASCII, with a zero byte or three beside each character. */
static bool is_wide_text(struct span head)
{
    size_t size = MIN(head.size, (size_t)64);
    size_t zeros = 0;
    size_t ascii = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)head.at[i];
        zeros += byte == 0;
        ascii += isascii(byte) && (isprint(byte) || isspace(byte));
    }
    return 3 * zeros > size && 5 * ascii > size && 4 * (zeros + ascii) > 3 * size;
}

static const struct foreign_format foreign_formats[] = {
    {"UTF-16 or UTF-32 text without a byte order mark",
     "convert it with `iconv -f UTF-16LE -t UTF-8 FILE`, or with the encoding that it has",
     .has_magic = is_wide_text},
    {"a Java Flight Recorder file",
     "convert it with async-profiler's `jfrconv -o collapsed FILE out.folded`",
     .has_magic = is_jfr},
    {"a Firefox or samply profile", "open it at profiler.firefox.com, or record with stacktop",
     .keys = {"meta", "preprocessedProfileVersion"}},
    {.keys = {"meta", "threads", "stackTable"}},
    {.keys = {"meta", "stackwalk", "interval"}},
    {"a heaptrack file", "convert it with `heaptrack_print FILE -F out.folded`",
     .lines = {"v [0-9a-f]*", "I [0-9a-f]* [0-9a-f]*"}},
    {"a massif file",
     "run massif again with `--xtree-memory=full`, and open the xtmemory.kcg.PID that it writes",
     .lines = {"time_unit: *", "snapshot=0"}},
    {"a flame graph SVG", "open the profile or the folded stacks that it was drawn from",
     .lines = {"*<svg*", "*[Ff]lame [Gg]raph*"}},
    {.lines = {"*<svg*", "*<g id=\"frames\"*"}},
    {"a GHC .prof report", "convert it with `inferno-collapse-ghcprof FILE > out.folded`",
     .lines = {"* Time and Allocation Profiling Report *(*)"}},
    {"the output of Python's -X importtime",
     "profile the imports with `stacktop record -- python3 -c 'import MODULE'`",
     .lines = {"import time: *|*|*"}},
    {"the raw dump of perf's -D", "open the perf.data itself",
     .lines = {". ... raw event: size * bytes"}},
    {"the output of perf report", "open the perf.data itself, or the output of `perf script`",
     .lines = {"# Samples: * of event*"}},
    {"the output of pprof -raw", "open the profile itself, or save it with `pprof -proto`",
     .lines = {"PeriodType:*", "Samples:"}},
    {"DTrace output without stacks", "aggregate by them, as in `@[ustack()] = count()`",
     .lines = {"CPU *ID *FUNCTION:NAME"}},
    {"bpftrace output without stacks", "count by them, as in `@[ustack] = count()`",
     .lines = {"Attach* probe*", "@*"}},
    {"a Go profile in debug=1 text", "fetch it again without debug=1",
     .lines = {"* profile: total [0-9]*", "[0-9]* @ 0x*"}},
    {"a V8 heap snapshot", "open it in the Memory panel of Chrome's DevTools",
     .keys = {"snapshot", "node_fields"}},
};

static bool has_line(struct cursor head, const char *pattern)
{
    if (!reading_is_text(head.at, head.left))
        return false;
    struct buffer text = {0};
    struct lines lines = lines_of_head(head);
    bool found = false;
    for (int count = 0; count < SEARCHED_LINES && !found && lines_next(&lines); count++) {
        struct span line = span_trim_start(lines.line);
        line.size = MIN(line.size, (size_t)MATCHED_BYTES);
        found = fnmatch(pattern, span_copy(line, &text), 0) == 0;
    }
    buffer_free(&text);
    return found;
}

static bool has_signs(struct cursor head, const struct foreign_format *format)
{
    for (size_t i = 0; i < MOST_SIGNS; i++) {
        if ((format->lines[i] && !has_line(head, format->lines[i])) ||
            (format->keys[i] && !json_head_has_key(head, format->keys[i])))
            return false;
    }
    return !format->has_magic || format->has_magic((struct span){(const char *)head.at, head.left});
}

bool foreign_check(struct cursor head, struct error *error)
{
    const struct foreign_format *named = foreign_formats;
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        named = foreign_formats[i].name ? &foreign_formats[i] : named;
        if (has_signs(head, &foreign_formats[i]))
            return FAIL(error, "this looks like %s, which stacktop does not read; %s", named->name,
                        named->cure);
    }
    return true;
}
