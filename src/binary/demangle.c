#include "binary/demangle.h"

#include "base/bounds.h"
#include "base/text.h"

#include <string.h>

#ifdef HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    /* The demangler's stack grows with the name, by a few hundred bytes a character at worst. */
    LONGEST_MANGLED_NAME = 8 * 1024
};

struct output {
    struct buffer *buffer;
    size_t limit;
    jmp_buf too_long;
};

/* Back-references let a short name expand exponentially, and a jump is the only way to stop. */
static void take_piece(const char *piece, size_t size, void *opaque)
{
    struct output *output = opaque;
    if (output->buffer->size + size > output->limit)
        longjmp(output->too_long, 1);
    buffer_add(output->buffer, piece, size);
}

static bool run_demanglers(struct output *output, const char *name)
{
    size_t start = output->buffer->size;
    /* Rust comes first, because its older scheme is also valid C++. */
    if (rust_demangle_callback(name, 0, take_piece, output))
        return true;
    output->buffer->size = start;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      take_piece, output);
}

static bool add_demangled(struct buffer *out, const char *name)
{
    if ((!text_starts_with(name, "_Z") && !text_starts_with(name, "_R")) ||
        strlen(name) > LONGEST_MANGLED_NAME)
        return false;
    struct output output = {.buffer = out, .limit = out->size + LIMIT_NAME_BYTES / 2};
    if (setjmp(output.too_long) != 0)
        return false;
    return run_demanglers(&output, name);
}
#else
static bool add_demangled(struct buffer *out, const char *name)
{
    (void)out;
    (void)name;
    return false;
}
#endif

static void add_stem(struct buffer *out, const char *name, size_t length)
{
    char *stem = xstrndup(name, MIN(length, LIMIT_NAME_BYTES / 2));
    size_t start = out->size;
    if (!add_demangled(out, stem)) {
        out->size = start;
        buffer_add_text(out, stem);
    }
    free(stem);
}

/* The length of a name without a final "@plt". */
static size_t stem_length(const char *name)
{
    return strlen(name) - (text_ends_with(name, "@plt") ? strlen("@plt") : 0);
}

void demangle(struct buffer *out, const char *name)
{
    size_t length = stem_length(name);
    add_stem(out, name, length);
    buffer_add_text(out, name + length);
}

/* Whether `text` begins with ".WORD", followed by its end or another dot. */
static bool starts_with_tag(const char *text, const char *word)
{
    size_t length = strlen(word);
    return strncmp(text + 1, word, length) == 0 &&
           (text[length + 1] == '\0' || text[length + 1] == '.');
}

static const char *find_tag(const char *name, const char *const *words, size_t count)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        for (size_t i = 0; dot > name && dot[-1] != '.' && i < count; i++)
            if (starts_with_tag(dot, words[i]))
                return dot;
    return NULL;
}

const char *demangle_copy_suffix(const char *name)
{
    static const char *const tags[] = {"cold",       "part", "constprop", "isra",       "lto_priv",
                                       "localalias", "llvm", "__uniq",    "specialized"};
    return find_tag(name, tags, COUNT_OF(tags));
}

void demangle_function(struct buffer *out, const char *name)
{
    const char *tag = demangle_copy_suffix(name);
    if (tag)
        add_stem(out, name, (size_t)(tag - name));
    else
        demangle(out, name);
}

bool demangle_is_fragment(const char *name)
{
    static const char *const tags[] = {"cold", "part"};
    return find_tag(name, tags, COUNT_OF(tags)) != NULL;
}
