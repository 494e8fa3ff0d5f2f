#include "perf/events/spec.h"

#include "base/text.h"
#include "perf/events/families_internal.h"
#include "perf/perf_open.h"
#include "stream/record.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

#define MODIFIERS "ukhIGHpPDeSW"
#define WATCHPOINT_PREFIX "mem:"

enum {
    MOST_PRECISE = 3,
    LONGEST_EVENT_TEXT = 1024,
};

/* One event cut into its pieces: BASE[/TERMS/][:MODIFIERS]. */
struct event_text {
    const char *whole;
    char *base;
    char *terms; /* NULL without slashes */
    const char *modifiers;
};

static bool made_of(const char *text, const char *letters)
{
    return *text && text[strspn(text, letters)] == '\0';
}

/* Cuts ":LETTERS" off the end of `text` and returns the letters, or "" if it has no such end. */
static const char *cut_suffix(char *text, const char *letters)
{
    char *colon = strrchr(text, ':');
    if (!colon || colon == text || colon[-1] == ':' || !made_of(colon + 1, letters))
        return "";
    *colon = '\0';
    return colon + 1;
}

static void apply_levels(struct event_spec *spec, const char *modifiers)
{
    struct perf_event_attr *attr = &spec->attr;
    if (strpbrk(modifiers, "ukh")) {
        /* A group's levels add to those of its member. */
        bool fresh = !spec->chose_levels;
        attr->exclude_user = !strchr(modifiers, 'u') && (fresh || attr->exclude_user);
        attr->exclude_kernel = !strchr(modifiers, 'k') && (fresh || attr->exclude_kernel);
        attr->exclude_hv = !strchr(modifiers, 'h') && (fresh || attr->exclude_hv);
        spec->chose_levels = true;
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    } else if (strchr(modifiers, 'p')) {
        attr->exclude_guest = true;
    }
}

static bool apply_modifiers(struct event_spec *spec, const char *modifiers, bool leads,
                            struct error *error)
{
    unsigned precision = spec->attr.precise_ip;
    for (const char *letter = modifiers; *letter; letter++) {
        if (!strchr(MODIFIERS, *letter))
            return FAIL_USAGE(error,
                              "unknown modifier in '%s'; use u (user), k (kernel), p (precise) or "
                              "another of " MODIFIERS,
                              spec->name);
        precision += *letter == 'p';
    }
    if (precision > MOST_PRECISE)
        return FAIL_USAGE(error, "'%s' asks for too much precision; use at most :ppp", spec->name);
    spec->most_precise |= strchr(modifiers, 'P') != NULL;
    spec->attr.precise_ip = (spec->most_precise ? MOST_PRECISE : precision) & MOST_PRECISE;
    spec->attr.exclude_idle |= strchr(modifiers, 'I') != NULL;
    spec->attr.pinned |= leads && strchr(modifiers, 'D');
    spec->attr.exclusive |= leads && strchr(modifiers, 'e');
    apply_levels(spec, modifiers);
    return true;
}

static bool set_access(struct event_spec *spec, const char *access, struct error *error)
{
    spec->attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                         (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                         (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    if (spec->attr.bp_type == 0)
        spec->attr.bp_type = HW_BREAKPOINT_RW;
    if (spec->attr.bp_type > HW_BREAKPOINT_X)
        return FAIL_USAGE(error, "'%s' mixes x with r or w; give them as two events", spec->name);
#if defined(__x86_64__) || defined(__i386__)
    if (spec->attr.bp_type == HW_BREAKPOINT_R)
        return FAIL(error, "x86 cannot watch reads alone, as '%s' asks; use :rw", spec->name);
#endif
    return true;
}

/* PLACE[/LENGTH][:ACCESS][:MODIFIERS], read from the right since C++ names hold colons. */
static bool parse_watchpoint(struct event_spec *spec, char *place, struct error *error)
{
    const char *modifiers = cut_suffix(place, MODIFIERS);
    if (!set_access(spec, cut_suffix(place, "rwx"), error))
        return false;
    uint64_t length = 0;
    char *slash = strchr(place, '/');
    if (slash) {
        *slash = '\0';
        if (!text_to_u64(slash + 1, &length) || length > 8 || __builtin_popcountll(length) != 1)
            return FAIL_USAGE(error, "bad length or access in '%s'; use mem:PLACE[/1|2|4|8][:rwx]",
                              spec->name);
    }
    uint64_t address = 0;
    if (!*place || (!text_to_u64(place, &address) && strchr("0123456789", *place)))
        return FAIL_USAGE(error, "bad place in '%s'; give a symbol or an address such as 0x601040",
                          spec->name);
    if (!strchr("0123456789", *place))
        spec->symbol = place;
    if (length == 0 && spec->attr.bp_type == HW_BREAKPOINT_X)
        length = EVENT_INSTRUCTION_LENGTH;
    else if (length == 0 && !spec->symbol)
        length = address % HW_BREAKPOINT_LEN_4 == 0 ? HW_BREAKPOINT_LEN_4 : HW_BREAKPOINT_LEN_1;
    else if (length != 0 && address % length != 0)
        return FAIL_USAGE(error, "the address in '%s' is no multiple of the length; shorten that",
                          spec->name);
    spec->attr.type = PERF_TYPE_BREAKPOINT;
    spec->attr.bp_addr = address;
    spec->attr.bp_len = length;
    spec->samples_each = true;
    return apply_modifiers(spec, modifiers, true, error);
}

static bool cut_event(struct event_text *text, struct error *error)
{
    char *slash = strchr(text->base, '/');
    if (!slash) {
        text->modifiers = cut_suffix(text->base, MODIFIERS);
        return true;
    }
    char *closing = strchr(slash + 1, '/');
    if (!closing)
        return FAIL_USAGE(error, "'%s' lacks its closing slash; write PMU/TERMS/", text->whole);
    *slash = *closing = '\0';
    text->terms = slash + 1;
    text->modifiers = closing + 1 + (closing[1] == ':');
    return true;
}

/* Appends the event or, for a pattern, the events that the base name stands for. */
static bool add_named(struct event_list *list, struct event_spec spec,
                      const struct event_text *text, struct error *error)
{
    char *colon = strchr(text->base, ':');
    bool found = event_find_generic(text->base, &spec) ||
                 event_pmu_find_alias(list, text->base, &spec) ||
                 event_vendor_find(text->base, &spec);
    if (found) {
        VEC_PUSH(list, spec);
        return true;
    }
    if (!colon)
        return event_refuse_unknown(list, text->base, error);
    *colon = '\0';
    if (event_find_generic(text->base, &spec))
        return apply_modifiers(&spec, colon[1] ? colon + 1 : ":", true, error) &&
               FAIL_USAGE(error, "'%s' has two sets of modifiers; join them", text->whole);
    return event_add_tracepoints(list, spec, text->base, colon + 1, text->modifiers, error);
}

static bool add_event(struct event_list *list, const char *whole, struct error *error)
{
    struct event_spec spec = {
        .name = whole, .attr.size = sizeof spec.attr, .unit = UNIT_COUNT, .scale = 1};
    struct event_text text = {.whole = whole, .base = arena_strdup(&list->storage, whole)};
    if (text_starts_with(whole, WATCHPOINT_PREFIX)) {
        if (!parse_watchpoint(&spec, text.base + strlen(WATCHPOINT_PREFIX), error))
            return false;
        VEC_PUSH(list, spec);
        return true;
    }
    if (!cut_event(&text, error))
        return false;
    size_t first = list->count;
    const char *pmu = text.terms && event_pmu_select(list, text.base, &spec) ? text.base : NULL;
    if (pmu)
        VEC_PUSH(list, spec);
    else if (!add_named(list, spec, &text, error))
        return false;
    for (size_t i = first; i < list->count; i++) {
        struct event_spec *added = &list->items[i];
        if ((text.terms && !event_apply_terms(list, pmu, text.terms, added, error)) ||
            !apply_modifiers(added, text.modifiers, true, error))
            return false;
        if (event_is_clock(added))
            added->unit = UNIT_NANOSECONDS;
    }
    return true;
}

/* The length of the event at `text`: up to a comma or brace that is not between slashes. */
static size_t event_length(const char *text)
{
    bool has_terms = !text_starts_with(text, WATCHPOINT_PREFIX);
    bool inside = false;
    size_t length = 0;
    for (; text[length] && (inside || !strchr(",{}", text[length])); length++)
        inside ^= has_terms && text[length] == '/';
    return length;
}

static bool parse_event(struct event_list *list, const char **text, struct error *error)
{
    *text += strspn(*text, " ");
    const char *start = *text;
    size_t length = event_length(start);
    *text += length;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    if (length == 0 || length > LONGEST_EVENT_TEXT)
        return FAIL_USAGE(error, "an event's name is %s; write -e NAME[,NAME] or -e '{NAME,NAME}'",
                          length ? "too long" : "missing");
    if (!add_event(list, arena_copy(&list->storage, start, length), error))
        return false;
    if (list->count > LIMIT_EVENTS)
        return FAIL_USAGE(error, "more than %d events; use a narrower pattern", LIMIT_EVENTS);
    return true;
}

/* {EVENT,...}[:MODIFIERS], with `*text` at the opening brace. */
static bool parse_group(struct event_list *list, const char **text, struct error *error)
{
    size_t first = list->count;
    do {
        (*text)++;
        if (!parse_event(list, text, error))
            return false;
    } while (**text == ',');
    if (**text != '}')
        return FAIL_USAGE(error, "a group lacks its closing brace; write -e '{NAME,NAME}'");
    (*text)++;
    const char *modifiers = "";
    if (**text == ':') {
        size_t length = strcspn(*text + 1, ",");
        modifiers = arena_copy(&list->storage, *text + 1, length);
        *text += 1 + length;
    }
    list->groups++;
    for (size_t i = first; i < list->count; i++) {
        list->items[i].group = list->groups;
        if (!apply_modifiers(&list->items[i], modifiers, i == first, error))
            return false;
    }
    return true;
}

bool event_list_parse(struct event_list *list, const char *text, struct error *error)
{
    for (;; text++) {
        text += strspn(text, " ");
        if (!(*text == '{' ? parse_group(list, &text, error) : parse_event(list, &text, error)))
            return false;
        if (*text == '\0')
            return true;
        if (*text != ',')
            return FAIL_USAGE(error, "unexpected '%s' in the events; put commas between them",
                              text);
    }
}

void event_list_free(struct event_list *list)
{
    VEC_FREE(list);
    tracefs_close(&list->tracefs);
    arena_free(&list->storage);
}

void event_fall_back(struct event_spec *spec)
{
    spec->name = "cpu-clock";
    spec->unit = UNIT_NANOSECONDS;
    spec->attr.type = PERF_TYPE_SOFTWARE;
    spec->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    spec->attr.precise_ip = 0;
    spec->most_precise = false;
    spec->falls_to_clock = false;
}

bool event_is_clock(const struct event_spec *spec)
{
    return perf_is_clock(&spec->attr);
}
