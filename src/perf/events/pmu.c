/* The PMUs that the kernel describes in sysfs, their named events, and /TERMS/ in general. */

#include "base/file.h"
#include "base/nearest.h"
#include "base/text.h"
#include "perf/events/families_internal.h"

#include <glob.h>
#include <string.h>

struct term {
    const char *key;
    const char *value; /* "1" for a bare key */
    bool bare;
};

/* What applying the terms of one event works on. */
struct encoder {
    struct event_list *list;
    const char *pmu;
    struct event_spec *spec;
    struct error *error;
};

static const char *pmu_folder(const struct event_list *list)
{
    return list->pmu_folder ? list->pmu_folder : "/sys/bus/event_source/devices";
}

/* The first line of the PMU's file whose path is the three parts joined, or NULL. */
static char *read_pmu_file(struct event_list *list, const char *pmu, const char *folder,
                           const char *name, const char *suffix)
{
    struct buffer text = {0};
    char *line = NULL;
    if (*pmu && *pmu != '.' && !strchr(name, '/') &&
        file_read(&text, "%s/%s/%s%s%s", pmu_folder(list), pmu, folder, name, suffix))
        line = arena_copy(&list->storage, buffer_text(&text), strcspn(buffer_text(&text), "\n"));
    buffer_free(&text);
    return line;
}

/* The sorted paths FOLDER/PMU/KIND/NAME. `pmu` may be a pattern. */
static glob_t list_pmu_files(const struct event_list *list, const char *pmu, const char *kind)
{
    glob_t found = {0};
    char *pattern = xasprintf("%s/%s/%s/*", pmu_folder(list), pmu, kind);
    if (glob(pattern, 0, NULL, &found) != 0)
        found.gl_pathc = 0;
    free(pattern);
    return found;
}

/* The PMU in a path from list_pmu_files(). */
static const char *pmu_of_path(struct event_list *list, const char *path)
{
    const char *start = path + strlen(pmu_folder(list)) + 1;
    return arena_copy(&list->storage, start, strcspn(start, "/"));
}

/* Files such as energy-pkg.unit describe an event and are none themselves. */
static bool is_attribute(const char *name)
{
    return text_ends_with(name, ".scale") || text_ends_with(name, ".unit") ||
           text_ends_with(name, ".per-pkg") || text_ends_with(name, ".snapshot");
}

bool event_pmu_select(struct event_list *list, const char *pmu, struct event_spec *spec)
{
    const char *text = read_pmu_file(list, pmu, "", "type", "");
    uint64_t type = 0;
    if (!text || !text_to_u64(text, &type) || type > UINT32_MAX)
        return false;
    spec->attr.type = (uint32_t)type;
    spec->cpus = read_pmu_file(list, pmu, "", "cpumask", "");
    spec->is_on_some_cpus = read_pmu_file(list, pmu, "", "cpus", "") != NULL;
    return true;
}

static bool next_term(char **terms, struct term *term)
{
    char *value = *terms && **terms ? strsep(terms, ",") : NULL;
    if (!value)
        return false;
    term->key = strsep(&value, "=");
    term->key += strspn(term->key, " ");
    term->bare = !value;
    term->value = value ? value : "1";
    return true;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (text_equal(name, "config"))
        return &attr->config;
    if (text_equal(name, "config1"))
        return &attr->config1;
    return text_equal(name, "config2") ? &attr->config2 : NULL;
}

/* The mask of a list of bits such as "0-7,32-35"; 0 if it is malformed. */
static uint64_t parse_bits(char *ranges)
{
    uint64_t mask = 0;
    for (char *range; (range = strsep(&ranges, ","));) {
        const char *first = strsep(&range, "-");
        uint64_t low = 0;
        uint64_t high = 0;
        if (!text_to_u64(first, &low) || !text_to_u64(range ? range : first, &high) || high > 63 ||
            low > high)
            return 0;
        mask |= (UINT64_MAX >> (63 - high)) & (UINT64_MAX << low);
    }
    return mask;
}

static bool term_number(struct encoder *encoder, struct term term, uint64_t *value)
{
    return text_to_u64(term.value, value) ||
           FAIL_USAGE(encoder->error, "the term %s of '%s' needs a number; write %s=NUMBER",
                      term.key, encoder->spec->name, term.key);
}

/* Spreads the term's value over the bits that `layout` names, as in "config:0-7,32-35". */
static bool set_field(struct encoder *encoder, struct term term, char *layout)
{
    __u64 *word = config_word(&encoder->spec->attr, strsep(&layout, ":"));
    uint64_t mask = parse_bits(layout);
    uint64_t value = 0;
    if (!word || !mask)
        return FAIL(encoder->error,
                    "the layout of %s's term %s is not known here; use config=", encoder->pmu,
                    term.key);
    if (!term_number(encoder, term, &value))
        return false;
    *word &= ~mask;
    for (uint64_t left = mask; left; left &= left - 1, value >>= 1)
        *word |= value & 1 ? left & -left : 0;
    return value == 0 ||
           FAIL_USAGE(encoder->error, "%s=%s is too large in '%s'; the field has %d bits", term.key,
                      term.value, encoder->spec->name, __builtin_popcountll(mask));
}

static bool refuse_term(struct encoder *encoder, const char *key)
{
    static const char *const general[] = {"name", "period", "freq", "config", "config1", "config2"};
    static const char *const kinds[] = {"events", "format"};
    struct nearest nearest = {.typed = key};
    for (size_t i = 0; i < COUNT_OF(general); i++)
        nearest_offer(&nearest, general[i]);
    for (size_t i = 0; encoder->pmu && i < COUNT_OF(kinds); i++) {
        glob_t files = list_pmu_files(encoder->list, encoder->pmu, kinds[i]);
        for (size_t j = 0; j < files.gl_pathc; j++)
            if (!is_attribute(files.gl_pathv[j]))
                nearest_offer(&nearest, text_base_name(files.gl_pathv[j]));
        globfree(&files);
    }
    return FAIL_USAGE(encoder->error, "unknown term '%s' in '%s'; %s", key, encoder->spec->name,
                      nearest_advice(&nearest, "use name=, period=, freq= or a field of the PMU"));
}

/* Applies any term but a named event. */
static bool apply_plain(struct encoder *encoder, struct term term)
{
    struct perf_event_attr *attr = &encoder->spec->attr;
    if (text_equal(term.key, "name") && !term.bare && *term.value) {
        encoder->spec->name = term.value;
        return true;
    }
    __u64 *word = config_word(attr, term.key);
    if (text_equal(term.key, "period") || text_equal(term.key, "freq")) {
        word = &attr->sample_period;
        attr->freq = text_equal(term.key, "freq");
    }
    if (word) {
        uint64_t value = 0;
        bool valid = term_number(encoder, term, &value);
        *word = value;
        return valid;
    }
    if (!encoder->pmu)
        return refuse_term(encoder, term.key);
    char *layout = read_pmu_file(encoder->list, encoder->pmu, "format/", term.key, "");
    if (layout)
        return set_field(encoder, term, layout);
    struct event_spec generic = {0};
    if (!term.bare || !event_find_generic(term.key, &generic))
        return refuse_term(encoder, term.key);
    attr->config = generic.attr.config;
    if (generic.attr.type == PERF_TYPE_HARDWARE || generic.attr.type == PERF_TYPE_HW_CACHE) {
        /* Where cores differ, the upper half of a generic event says which kind counts it. */
        attr->config |= text_equal(encoder->pmu, "cpu") ? 0 : (uint64_t)attr->type << 32;
        attr->type = generic.attr.type;
    }
    return true;
}

static bool apply_alias(struct encoder *encoder, const char *name, char *terms)
{
    struct event_list *list = encoder->list;
    const char *scale = read_pmu_file(list, encoder->pmu, "events/", name, ".scale");
    encoder->spec->scale = scale ? strtod(scale, NULL) : 1;
    encoder->spec->scaled_unit = read_pmu_file(list, encoder->pmu, "events/", name, ".unit");
    for (struct term term; next_term(&terms, &term);)
        if (!text_equal(term.value, "?") && !apply_plain(encoder, term)) /* ? is the user's part */
            return false;
    return true;
}

bool event_apply_terms(struct event_list *list, const char *pmu, const char *terms,
                       struct event_spec *spec, struct error *error)
{
    struct encoder encoder = {.list = list, .pmu = pmu, .spec = spec, .error = error};
    char *rest = arena_strdup(&list->storage, terms);
    for (struct term term; next_term(&rest, &term);) {
        char *alias = pmu && term.bare && !is_attribute(term.key)
                          ? read_pmu_file(list, pmu, "events/", term.key, "")
                          : NULL;
        if (!(alias ? apply_alias(&encoder, term.key, alias) : apply_plain(&encoder, term)))
            return false;
    }
    return true;
}

bool event_pmu_find_alias(struct event_list *list, const char *name, struct event_spec *spec)
{
    glob_t files = list_pmu_files(list, "*", "events");
    bool found = false;
    for (size_t i = 0; i < files.gl_pathc && !found; i++) {
        const char *alias = text_base_name(files.gl_pathv[i]);
        if (strcasecmp(alias, name) != 0)
            continue;
        const char *pmu = pmu_of_path(list, files.gl_pathv[i]);
        struct event_spec encoded = *spec;
        struct error ignored = {0};
        found = event_pmu_select(list, pmu, &encoded) &&
                event_apply_terms(list, pmu, alias, &encoded, &ignored);
        if (found)
            *spec = encoded;
    }
    globfree(&files);
    return found;
}

void event_pmu_catalog(struct event_list *list, struct event_catalog *catalog)
{
    glob_t files = list_pmu_files(list, "*", "events");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *alias = text_base_name(files.gl_pathv[i]);
        if (is_attribute(alias))
            continue;
        const char *pmu = pmu_of_path(list, files.gl_pathv[i]);
        char *name = xasprintf("%s/%s/", pmu, alias);
        const char *terms = read_pmu_file(list, pmu, "events/", alias, "");
        event_catalog_add(catalog, (struct catalog_entry){FAMILY_PMU, name, NULL, terms});
        free(name);
    }
    globfree(&files);
}
