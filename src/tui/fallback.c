/* The compiled format is that of term(5). */
#include "tui/fallback.h"

#include "base/text.h"

#include <curses.h>
#include <string.h>
#include <term.h>

enum {
    TERMINFO_MAGIC = 0432,
    ABSENT = -1,
};

struct capability {
    const char *name;
    const char *value;
};

static const struct capability ansi[] = {
    {"clear", "\033[H\033[2J"},
    {"cr", "\r"},
    {"cup", "\033[%i%p1%d;%p2%dH"},
    {"ed", "\033[J"},
    {"el", "\033[K"},
    {"bold", "\033[1m"},
    {"rev", "\033[7m"},
    {"smul", "\033[4m"},
    {"rmul", "\033[24m"},
    {"sgr0", "\033[m"},
    {"civis", "\033[?25l"},
    {"cnorm", "\033[?25h"},
    {"smam", "\033[?7h"},
    {"rmam", "\033[?7l"},
    {"smcup", "\033[?1049h"},
    {"rmcup", "\033[?1049l"},
    {"kmous", "\033[M"},
    {"op", "\033[39;49m"},
    {"setaf", "\033[%?%p1%{8}%<%t3%e38;5;%;%p1%dm"},
    {"setab", "\033[%?%p1%{8}%<%t4%e48;5;%;%p1%dm"},
};

static void add_short(struct buffer *out, int value)
{
    buffer_add_char(out, (char)(value & 0xff));
    buffer_add_char(out, (char)((unsigned)value >> 8 & 0xff));
}

static int colour_count(const char *term)
{
    if (text_starts_with(term, "vt") || !*term)
        return 0;
    bool basic = text_list_has("xterm,screen,linux,ansi,rxvt", term);
    return basic ? 8 : 256;
}

static int number_named(const char *name, const char *term)
{
    int colours = colour_count(term);
    if (text_list_has("colors,pairs", name) && colours > 0)
        return text_equal(name, "colors") ? colours : 64;
    return text_equal(name, "cols") ? 80 : text_equal(name, "lines") ? 24 : ABSENT;
}

/* Adds the value of a capability to `values`, and returns where it starts. */
static int add_string(struct buffer *values, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ansi); i++) {
        if (text_equal(ansi[i].name, name)) {
            int offset = (int)values->size;
            buffer_add(values, ansi[i].value, strlen(ansi[i].value) + 1);
            return offset;
        }
    }
    return ABSENT;
}

static void compile(const char *term, struct buffer *out)
{
    struct buffer body = {0};
    struct buffer values = {0};
    int flags = 0;
    int numbers = 0;
    int strings = 0;
    buffer_add(&body, FALLBACK_TERMINAL, sizeof FALLBACK_TERMINAL);
    for (; boolnames[flags]; flags++)
        buffer_add_char(&body, text_list_has("am,xenl,msgr", boolnames[flags]) ? 1 : 0);
    if (body.size % 2)
        buffer_add_char(&body, 0);
    for (; numnames[numbers]; numbers++)
        add_short(&body, number_named(numnames[numbers], term));
    for (; strnames[strings]; strings++)
        add_short(&body, add_string(&values, strnames[strings]));
    const int header[] = {TERMINFO_MAGIC, sizeof FALLBACK_TERMINAL, flags, numbers,
                          strings,        (int)values.size};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_short(out, header[i]);
    buffer_add(out, body.bytes, body.size);
    buffer_add(out, values.bytes, values.size);
    buffer_free(&body);
    buffer_free(&values);
}

void fallback_describe(const char *term, struct buffer *out)
{
    struct buffer compiled = {0};
    compile(term ? term : "", &compiled);
    buffer_add_text(out, "hex:");
    for (size_t i = 0; i < compiled.size; i++)
        buffer_printf(out, "%02X", (unsigned char)compiled.bytes[i]);
    buffer_free(&compiled);
}
