#include "binary/elf/demangle.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/cpu_limit.h"
#include "base/text.h"

#include <string.h>

#ifdef HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    /* The demangler's stack grows with the name, by a few hundred bytes a character at worst. */
    LONGEST_MANGLED_NAME = 8 * 1024,
    /* Its time can double every four characters, with no output to stop it by. */
    LONGEST_QUICK_NAME = 56,
    LONGEST_RESULT = LIMIT_NAME_BYTES / 2,
};

static const uint64_t MOST_CPU_TIME = 100 * MILLISECOND;

struct job {
    const char *name;
    int (*demangler)(const char *name, int options, demangle_callbackref take, void *opaque);
    int options;
    char *text; /* has room for LONGEST_RESULT bytes */
    size_t size;
    jmp_buf too_long;
};

/* Back-references let a short name expand exponentially, and a jump is the only way to stop. */
static void take_piece(const char *piece, size_t size, void *opaque)
{
    struct job *job = opaque;
    if (job->size + size > LONGEST_RESULT)
        longjmp(job->too_long, 1);
    memcpy(job->text + job->size, piece, size);
    job->size += size;
}

static bool run(void *opaque)
{
    struct job *job = opaque;
    job->size = 0;
    if (setjmp(job->too_long) != 0)
        return false;
    return job->demangler(job->name, job->options, take_piece, job);
}

/*
 * The demangler counts up to the N of "FG<N>_" and "DG<N>_", a number of lifetimes. Such text is
 * harmless inside a word or a hash, and just then the name stays valid with another letter for G.
 */
static bool has_endless_lifetimes(struct job trial)
{
    char *changed = xstrdup(trial.name);
    for (char *at = changed; (at = strchr(at + 1, 'G'));)
        if (strchr("FD", at[-1]) && strcspn(at + 1, "_") > 2)
            *at = 'Z';
    bool is_suspect = !text_equal(changed, trial.name);
    trial.name = changed;
    bool is_endless = is_suspect && !run(&trial);
    free(changed);
    return is_endless;
}

/* This demangler allocates, so it cannot be cut off by time. */
static bool run_as_rust(struct job *job)
{
    job->demangler = rust_demangle_callback;
    return !(text_starts_with(job->name, "_R") && has_endless_lifetimes(*job)) && run(job);
}

static bool run_as_cpp(struct job *job)
{
    job->demangler = cplus_demangle_v3_callback;
    job->options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return strlen(job->name) <= LONGEST_QUICK_NAME ? run(job)
                                                   : cpu_limit_run(MOST_CPU_TIME, run, job);
}

static bool add_demangled(struct buffer *out, const char *name)
{
    if ((!text_starts_with(name, "_Z") && !text_starts_with(name, "_R")) ||
        strlen(name) > LONGEST_MANGLED_NAME)
        return false;
    struct job job = {.name = name, .text = buffer_reserve(out, LONGEST_RESULT)};
    /* Rust comes first, because its older scheme is also valid C++. */
    bool is_demangled = run_as_rust(&job) || run_as_cpp(&job);
    out->size += is_demangled ? job.size : 0;
    return is_demangled;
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
    if (!add_demangled(out, stem))
        buffer_add_text(out, stem);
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

size_t demangle_unhashed_length(const char *name)
{
    static const size_t digits = 16;
    size_t hash = strlen("17h") + digits + strlen("E");
    const char *suffix = demangle_copy_suffix(name);
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    if (!text_starts_with(name, "_ZN") || length <= hash || name[length - 1] != 'E')
        return 0;
    const char *at = name + length - hash;
    bool is_hash =
        text_starts_with(at, "17h") && strspn(at + strlen("17h"), "0123456789abcdef") == digits;
    return is_hash ? length - hash : 0;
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
