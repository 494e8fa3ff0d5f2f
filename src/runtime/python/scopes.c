#include "runtime/python/scopes.h"

#include "base/text.h"

#include <string.h>

enum {
    MOST_SCOPES = 100 /* Python's own limit on indentation */
};

struct python_scope {
    const char *name; /* NULL if the statement defines nothing */
    size_t length;
    size_t indent;
    bool is_class;
};

struct source_scan {
    const char *at;
    uint32_t line;
};

static void advance(struct source_scan *scan, size_t count)
{
    for (; count > 0 && *scan->at; count--)
        scan->line += *scan->at++ == '\n';
}

static void skip_string(struct source_scan *scan)
{
    const char triple[] = {*scan->at, *scan->at, *scan->at, '\0'};
    size_t quotes = text_starts_with(scan->at, triple) ? 3 : 1;
    advance(scan, quotes);
    while (*scan->at && strncmp(scan->at, triple, quotes) != 0)
        advance(scan, *scan->at == '\\' ? 2 : 1);
    advance(scan, quotes);
}

/* Goes past a logical line, which brackets, strings and backslashes may make several. */
static void skip_statement(struct source_scan *scan)
{
    for (size_t depth = 0; *scan->at && (*scan->at != '\n' || depth > 0);) {
        char next = *scan->at;
        if (next == '#')
            scan->at = strchrnul(scan->at, '\n');
        else if (next == '"' || next == '\'')
            skip_string(scan);
        else if (next == '\\')
            advance(scan, scan->at[1] == '\r' ? 3 : 2);
        else
            advance(scan, 1);
        if (strchr("([{", next))
            depth++;
        else if (strchr(")]}", next) && depth > 0)
            depth--;
    }
    advance(scan, 1);
}

static bool take_keyword(const char **text, const char *keyword)
{
    size_t length = strlen(keyword);
    size_t spaces = text_starts_with(*text, keyword) ? strspn(*text + length, " \t") : 0;
    if (spaces > 0)
        *text += length + spaces;
    return spaces > 0;
}

static struct python_scope scope_of(const char *text, size_t indent)
{
    take_keyword(&text, "async");
    bool is_class = take_keyword(&text, "class");
    bool defines = is_class || take_keyword(&text, "def");
    return (struct python_scope){defines ? text : NULL, strcspn(text, " \t(:\r\n"), indent,
                                 is_class};
}

static void add_all(const struct python_scope *scopes, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add(out, scopes[i].name, scopes[i].length);
        buffer_add_text(out, scopes[i].is_class ? "." : ".<locals>.");
    }
}

void python_add_scopes(const char *source, uint32_t line, const char *name, struct buffer *out)
{
    struct python_scope scopes[MOST_SCOPES];
    size_t count = 0;
    struct source_scan scan = {source + (text_starts_with(source, "\xef\xbb\xbf") ? 3 : 0), 1};
    while (*scan.at && count < MOST_SCOPES && !text_equal(name, "<module>")) {
        size_t indent = strspn(scan.at, " \t\f");
        const char *text = scan.at + indent;
        skip_statement(&scan);
        if (strchr("#\r\n", *text))
            continue;
        while (count > 0 && scopes[count - 1].indent >= indent)
            count--;
        struct python_scope scope = scope_of(text, indent);
        bool is_reached = scan.line > line || !*scan.at;
        /* A function starts at its first decorator; a lambda or comprehension may be anywhere. */
        if (is_reached && (name[0] == '<' || *text != '@')) {
            if (name[0] == '<' ||
                (scope.name && scope.length == strlen(name) && text_starts_with(scope.name, name)))
                add_all(scopes, count, out);
            return;
        }
        if (scope.name)
            scopes[count++] = scope;
    }
}
