#include "binary/elf/short_name.h"

#include "base/containers/hash.h"
#include "base/span.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

struct short_name_entry {
    uint32_t forms[NAME_DETAIL_WHOLE]; /* of a whole name: the ids of its shorter forms */
    uint32_t users;                    /* how many whole names can be shown as this text */
};

#define ANONYMOUS "(anonymous namespace)"
#define ELLIPSIS "…"

enum {
    LONGEST_TELLING_FORM = 100 /* bytes; past this, a tag tells namesakes apart better */
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of "operator<<", "operator()" and the like at `at`, whose signs are no brackets. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                        ">>", "<=", ">=",  "->",  "<",   ">"};
    static const char word[] = "operator";
    if (*at != 'o' || !text_starts_with(at, word) || (at > name && is_word_character(at[-1])))
        return 0;
    const char *rest = at + strlen(word);
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_starts_with(rest, signs[i]))
            return strlen(word) + strlen(signs[i]) + (rest[strlen(signs[i])] == ' ');
    /* A conversion or `new`: its spaces do not end a return type. */
    return *rest == ' ' ? strlen(word) + strcspn(rest, "(<") : 0;
}

/* The length of a run at `at` that looks like brackets but is part of a word, or 0. */
static size_t literal_length(const char *name, const char *at)
{
    if (*at == '(' && text_starts_with(at, ANONYMOUS))
        return strlen(ANONYMOUS);
    if (at[0] == '-' && at[1] == '>')
        return 2;
    return operator_length(name, at);
}

/* Just past the bracket that closes the one at `open`; NULL if there is none. */
static const char *skip_group(const char *name, const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at;) {
        size_t literal = literal_length(name, at);
        if (literal > 0) {
            at += literal;
            continue;
        }
        if (strchr("<({[", *at))
            depth++;
        else if (strchr(">)}]", *at) && --depth == 0)
            return at + 1;
        at++;
    }
    return NULL;
}

/* Whether the `<` at `at` starts a list of arguments, rather than Rust's `<Type as Trait>`. */
static bool opens_arguments(const char *name, const char *at)
{
    if (*at != '<' || at == name || text_starts_with(at, "<impl "))
        return false;
    if (at[-1] == ' ')
        return at - name >= 2 && at[-2] == '<'; /* operator<< <int> */
    return !strchr("<(&[", at[-1]);
}

/* Copies a stretch of a name, emptying the argument lists nested deeper than `kept_depth`. */
static void add_pruned(struct buffer *out, const char *name, const char *at, const char *end,
                       size_t kept_depth)
{
    size_t depth = 0;
    while (at < end) {
        size_t length = literal_length(name, at);
        const char *after = NULL;
        if (length == strlen(ANONYMOUS) && *at == '(') {
            buffer_add_text(out, "(anon)");
            at += length;
        } else if (length == 0 && depth >= kept_depth && opens_arguments(name, at) &&
                   (after = skip_group(name, at))) {
            buffer_add_text(out, "<>");
            at = after;
        } else if (*at == '[' && text_starts_with(at, "[abi:") && (after = skip_group(name, at))) {
            at = after;
        } else if (at[0] == ' ' && at[1] == '>') {
            at++;
        } else {
            depth += length == 0 && *at == '<';
            depth -= length == 0 && *at == '>' && depth > 0;
            length = MIN(MAX(length, 1), (size_t)(end - at));
            buffer_add(out, at, length);
            at += length;
        }
    }
}

struct name_parts {
    const char *path;       /* after any return type */
    const char *parameters; /* with the qualifiers after them */
    const char *suffix;     /* "@plt", or the end */
};

/* Whether only qualifiers such as " const &" stand between `at` and `end`. */
static bool only_qualifiers(const char *at, const char *end)
{
    if (at < end && *at != ' ')
        return false;
    while (at < end && *at == ' ') {
        size_t length = strcspn(at + 1, " @");
        if (strncmp(at + 1, "const", length) != 0 && strncmp(at + 1, "volatile", length) != 0 &&
            strncmp(at + 1, "&&", length) != 0)
            return false;
        at += length + 1;
    }
    return at == end;
}

/* Splits a name. False if its brackets do not pair up. */
static bool split(const char *name, struct name_parts *parts)
{
    const char *end = name + strlen(name) - (text_ends_with(name, "@plt") ? strlen("@plt") : 0);
    *parts = (struct name_parts){name, end, end};
    const char *last_word = name;
    for (const char *at = name; at < end;) {
        size_t literal = literal_length(name, at);
        if (literal > 0 || !strchr("<({[", *at)) {
            if (*at == ' ' && !text_starts_with(at, " const::"))
                last_word = at + 1;
            at += MAX(literal, 1);
            continue;
        }
        const char *after = skip_group(name, at);
        if (!after)
            return false;
        if (*at == '(' && at > last_word && only_qualifiers(after, end)) {
            parts->parameters = at;
            /* Only templates have their return type in the name. */
            parts->path = at[-1] == '>' ? last_word : name;
            break;
        }
        at = after;
    }
    return true;
}

/* Leaves out markers, and JIT names such as "JS:*run /app/main.js:3:1" and "py::<module>:x.py". */
static bool is_native_name(const char *name)
{
    if (name[0] == '[' || (strchr(name, '/') && !strstr(name, "operator/")))
        return false;
    if (text_starts_with(name, "py::"))
        return false;
    return strstr(name, "::") || strstr(name, "[abi:") ||
           (strchr(name, '(') && !strchr(name, '.') && !strchr(name, ':'));
}

/* Splits a method as Java's perf map has it: "int java.lang.String.indexOf(int, int)". */
static bool split_java(const char *name, struct name_parts *parts)
{
    const char *path = name + strcspn(name, " (:");
    if (*path++ != ' ' || !text_ends_with(name, ")"))
        return false;
    size_t length = strcspn(path, " (:");
    *parts = (struct name_parts){path, path + length, name + strlen(name)};
    return path[length] == '(' && memchr(path, '.', length);
}

/* Copies a type or a trait with only the last word of each path: &alloc::vec::Vec<T> is &Vec<>. */
static void add_unqualified(struct buffer *out, const char *name, const char *at, const char *end)
{
    struct buffer pruned = {0};
    add_pruned(&pruned, name, at, end, 0);
    size_t word = out->size;
    for (const char *from = buffer_text(&pruned); *from; from++) {
        /* A closure means nothing without its function. */
        if (from[0] == ':' && from[1] == ':' && is_word_character(from[2])) {
            out->size = word;
            from++;
            continue;
        }
        buffer_add_char(out, *from);
        if (!is_word_character(*from))
            word = out->size;
    }
    buffer_free(&pruned);
}

/* The first `word` between `at` and `end` that is in no brackets, or NULL. */
static const char *find_outside(const char *name, const char *at, const char *end, const char *word)
{
    while (at && at < end && !text_starts_with(at, word))
        at = strchr("<({[", *at) ? skip_group(name, at) : at + 1;
    return at && at < end ? at : NULL;
}

/* Shortens Rust's <Type as Trait>::method and path::<impl Trait for Type>::method, or is false. */
static bool add_rust_method(struct buffer *out, const char *name, const char *end, bool with_trait)
{
    const char *open = name[0] == '<' ? name : find_outside(name, name, end, "<impl ");
    const char *after = open ? skip_group(name, open) : NULL;
    if (!after || after > end || !text_starts_with(after, "::"))
        return false;
    bool is_impl = text_starts_with(open, "<impl ");
    const char *word = is_impl ? " for " : " as ";
    struct span type = span_between(open + (is_impl ? strlen("<impl ") : 1), after - 1);
    struct span trait = {0};
    const char *middle = find_outside(name, type.at, span_end(type), word);
    if (middle) {
        struct span first = span_between(type.at, middle);
        struct span second = span_between(middle + strlen(word), span_end(type));
        type = is_impl ? second : first;
        trait = is_impl ? first : second;
    }
    with_trait &= trait.size > 0;
    buffer_add_text(out, with_trait ? "<" : "");
    add_unqualified(out, name, type.at, span_end(type));
    if (with_trait) {
        buffer_add_text(out, " as ");
        add_unqualified(out, name, trait.at, span_end(trait));
        buffer_add_char(out, '>');
    }
    add_pruned(out, name, after, end, 0);
    return true;
}

/* The length of "libz" in "libz.so.1.2"; that of all of any other name. */
static size_t module_stem_length(struct span module)
{
    const char *ending = span_find_text(module, ".cpython-");
    ending = ending ? ending : span_find_text(module, ".so.");
    if (!ending && span_ends_with(module, ".so"))
        ending = span_end(module) - strlen(".so");
    return ending && ending > module.at ? (size_t)(ending - module.at) : module.size;
}

/* Shortens "libz.so.1.2+0x4970", or is false. */
static bool add_stand_in(struct buffer *out, const char *name)
{
    const char *offset = strstr(name, "+0x");
    if (!offset || strpbrk(name, " (:"))
        return false;
    buffer_add(out, name, module_stem_length(span_between(name, offset)));
    buffer_add_text(out, offset);
    return true;
}

static void add_untagged(struct buffer *out, const char *name, enum name_detail detail)
{
    struct name_parts parts;
    if (detail != NAME_DETAIL_WHOLE && split_java(name, &parts)) {
        const char *end = detail == NAME_DETAIL_PATH ? parts.parameters : parts.suffix;
        buffer_add(out, parts.path, (size_t)(end - parts.path));
        return;
    }
    if (detail == NAME_DETAIL_PATH && add_stand_in(out, name))
        return;
    if (detail == NAME_DETAIL_WHOLE || !is_native_name(name) || !split(name, &parts)) {
        buffer_add_text(out, name);
        return;
    }
    if (detail == NAME_DETAIL_ARGUMENTS ||
        !add_rust_method(out, name, parts.parameters, detail == NAME_DETAIL_PARAMETERS))
        add_pruned(out, name, parts.path, parts.parameters, detail == NAME_DETAIL_ARGUMENTS);
    if (detail != NAME_DETAIL_PATH)
        add_pruned(out, name, parts.parameters, parts.suffix, 0);
    buffer_add_text(out, parts.suffix);
}

void short_name_add(struct buffer *out, const char *name, enum name_detail detail)
{
    add_untagged(out, name, detail == NAME_DETAIL_TAGGED ? NAME_DETAIL_PATH : detail);
    if (detail == NAME_DETAIL_TAGGED)
        short_name_add_tag(out, name);
}

struct brief_name short_name_brief(const char *name)
{
    struct brief_name brief;
    struct buffer path = {0};
    short_name_add(&path, name, NAME_DETAIL_PATH);
    const char *tail = short_name_tail(buffer_text(&path), sizeof brief.text - 1);
    snprintf(brief.text, sizeof brief.text, "%s", tail);
    buffer_free(&path);
    return brief;
}

void short_name_add_tag(struct buffer *out, const char *name)
{
    buffer_printf(out, "#%04x", (unsigned)(hash_bytes(name, strlen(name)) & UINT16_MAX));
}

static void remove_all(char *text, const char *part)
{
    for (char *at = text; (at = strstr(at, part));)
        memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
}

/* A symbol's version, such as GLIBC_2.2.5, has a number after its last dot. */
static bool is_file_name(const char *text)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./");
    const char *dot = strrchr(text, '.');
    return text[length] == '\0' && dot && isalpha((unsigned char)dot[1]);
}

void short_name_add_file(struct buffer *out, const char *file)
{
    if (is_file_name(file) && strlen(file) <= NAME_MAX)
        buffer_printf(out, "@%s", file);
}

size_t short_name_bare_length(const char *name)
{
    const char *at = strrchr(name, '@');
    return at && at > name && at[-1] != '@' && is_file_name(at + 1) ? (size_t)(at - name)
                                                                    : strlen(name);
}

static bool is_tail(const char *typed, const char *form)
{
    if (!text_ends_with(form, typed) || strlen(form) == strlen(typed))
        return false;
    return strchr(":./", form[strlen(form) - strlen(typed) - 1]) != NULL;
}

/* Brackets alone make no pattern of a marker's name, such as [other]. */
static enum name_fit fit_form(const char *typed, const char *form)
{
    if (text_equal(typed, form))
        return NAME_FIT_SHOWN;
    bool is_pattern = strpbrk(typed, "*?\\") || (strchr(typed, '[') && typed[0] != '[');
    if (is_pattern && fnmatch(typed, form, 0) == 0)
        return NAME_FIT_PATTERN;
    return is_tail(typed, form) ? NAME_FIT_TAIL : NAME_FIT_NONE;
}

static void try_form(enum name_fit *best, const char *typed, const char *form)
{
    enum name_fit fit = fit_form(typed, form);
    *best = MAX(*best, fit);
}

static enum name_fit fit_untagged(const char *typed, const char *name)
{
    char *bare = xstrndup(name, short_name_bare_length(name));
    enum name_fit best = text_equal(typed, name) || text_equal(typed, bare) ? NAME_FIT_WHOLE : 0;
    try_form(&best, typed, name);
    try_form(&best, typed, bare);
    struct buffer form = {0};
    enum name_detail longest = strpbrk(typed, "(<") ? NAME_DETAIL_ARGUMENTS : NAME_DETAIL_PATH;
    for (enum name_detail detail = 0; detail <= longest && best < NAME_FIT_SHOWN; detail++) {
        form.size = 0;
        short_name_add(&form, bare, detail);
        char *text = buffer_text(&form);
        try_form(&best, typed, text);
        buffer_add_text(&form, name + strlen(bare));
        try_form(&best, typed, text = buffer_text(&form));
        text[form.size - strlen(name + strlen(bare))] = '\0';
        remove_all(text, "::<>");
        remove_all(text, "<>");
        remove_all(text, "(anon)::");
        try_form(&best, typed, text);
    }
    buffer_free(&form);
    free(bare);
    return best;
}

char *short_name_take_merged(const char **rest)
{
    const char *start = *rest;
    const char *end = strstr(start, MERGED_NAME_SEPARATOR);
    *rest = end ? end + strlen(MERGED_NAME_SEPARATOR) : NULL;
    return end ? xstrndup(start, (size_t)(end - start)) : xstrdup(start);
}

/* Functions that the linker has merged each keep their name. */
static enum name_fit fit_any_merged(const char *typed, const char *name)
{
    enum name_fit best = fit_untagged(typed, name);
    if (!strstr(name, MERGED_NAME_SEPARATOR))
        return best;
    for (const char *rest = name; rest;) {
        char *part = short_name_take_merged(&rest);
        enum name_fit fit = fit_untagged(typed, part);
        best = MAX(best, MIN(fit, NAME_FIT_SHOWN));
        free(part);
    }
    return best;
}

enum name_fit short_name_fit(const char *typed, const char *name)
{
    if (text_starts_with(typed, ELLIPSIS))
        typed += strlen(ELLIPSIS);
    if (!*typed)
        return NAME_FIT_NONE;
    if (!strchr(typed, '#'))
        return fit_any_merged(typed, name);
    struct buffer tag = {0};
    short_name_add_tag(&tag, name);
    bool is_tagged = text_ends_with(typed, buffer_text(&tag));
    char *rest = xstrndup(typed, strlen(typed) - (is_tagged ? tag.size : 0));
    enum name_fit fit = fit_any_merged(rest, name);
    free(rest);
    buffer_free(&tag);
    return is_tagged ? MIN(fit, NAME_FIT_SHOWN) : fit;
}

bool short_name_matches(const char *pattern, const char *name)
{
    return short_name_fit(pattern, name) >= NAME_FIT_PATTERN;
}

bool short_name_matches_module(const char *pattern, const char *module)
{
    size_t length = strlen(pattern);
    if (length >= module_stem_length(span_of(module)) && text_starts_with(module, pattern))
        return length > 0 && (module[length] == '\0' || module[length] == '.');
    return *module && fit_form(pattern, module) >= NAME_FIT_PATTERN;
}

static uint32_t add_text(struct short_names *names, const char *text, size_t size)
{
    uint32_t id = intern_add(&names->texts, text, size);
    VEC_EXTEND(&names->entries, (size_t)id + 1);
    return id;
}

static uint32_t add_whole_name(struct short_names *names, const char *name)
{
    uint32_t whole = add_text(names, name, strlen(name));
    if (names->entries.items[whole].forms[0] != 0)
        return whole;
    names->entries.items[whole].users++;
    uint32_t previous = 0;
    for (enum name_detail detail = 0; detail < NAME_DETAIL_WHOLE; detail++) {
        names->scratch.size = 0;
        short_name_add(&names->scratch, name, detail);
        uint32_t form = add_text(names, buffer_text(&names->scratch), names->scratch.size);
        names->entries.items[whole].forms[detail] = form;
        names->entries.items[form].users += form != previous && form != whole;
        previous = form;
    }
    return whole;
}

void short_names_add(struct short_names *names, const char *name)
{
    add_whole_name(names, name);
}

const char *short_names_get(struct short_names *names, const char *name)
{
    uint32_t whole = add_whole_name(names, name);
    for (enum name_detail detail = 0; detail < NAME_DETAIL_WHOLE; detail++) {
        uint32_t form = names->entries.items[whole].forms[detail];
        const char *text = intern_text(&names->texts, form);
        bool is_brief = detail == NAME_DETAIL_PATH || detail == NAME_DETAIL_TAGGED ||
                        strlen(text) <= LONGEST_TELLING_FORM;
        if (detail == NAME_DETAIL_TAGGED && strlen(name) <= LONGEST_TELLING_FORM)
            break;
        if (names->entries.items[form].users == 1 && is_brief)
            return text;
    }
    return intern_text(&names->texts, whole);
}

void short_names_free(struct short_names *names)
{
    intern_free(&names->texts);
    VEC_FREE(&names->entries);
    buffer_free(&names->scratch);
}

const char *short_name_tail(const char *name, size_t width)
{
    const char *end = name + strlen(name);
    const char *tail = name;
    for (const char *at = name; at && *at && (size_t)(end - tail) > width;) {
        size_t literal = literal_length(name, at);
        if (at[0] == ':' && at[1] == ':') {
            at += 2;
            /* Closures and argument lists mean nothing without the function before them. */
            if (*at && !strchr("{<", *at) && !text_starts_with(at, "operator()"))
                tail = at;
        } else if (literal == 0 && strchr("<({[", *at)) {
            at = skip_group(name, at);
        } else {
            at += MAX(literal, 1);
        }
    }
    return tail;
}
