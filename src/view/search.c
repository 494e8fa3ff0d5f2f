#include "view/search.h"

#include "binary/elf/short_name.h"
#include "profile/query/analysis.h"
#include "view/tree_path.h"

#include <string.h>

enum outcome {
    UNTESTED,
    MATCHES,
    DIFFERS,
};

struct matcher {
    struct search *search;
    const struct profile *profile;
};

bool search_set(struct search *search, const char *pattern, struct error *error)
{
    bool has_capitals = strpbrk(pattern, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != NULL;
    regex_t *compiled = xmalloc(sizeof *compiled);
    int fault =
        regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB | (has_capitals ? 0 : REG_ICASE));
    if (fault != 0) {
        char reason[128];
        regerror(fault, compiled, reason, sizeof reason);
        free(compiled);
        return FAIL(error, "invalid regular expression (%s); put \\ before a literal ( [ * + or ?",
                    reason);
    }
    search_clear(search);
    search->pattern = compiled;
    search->typed = xstrdup(pattern);
    return true;
}

bool search_matches_text(const struct search *search, const char *text)
{
    return search->pattern && regexec(search->pattern, text, 0, NULL, 0) == 0;
}

/* A name is also found as the screen shows it, where + and ( are no operators. */
static bool matches_name(const struct search *search, const char *name)
{
    if (search_matches_text(search, name))
        return true;
    struct buffer shown = {0};
    short_name_add(&shown, name, NAME_DETAIL_PATH);
    bool found = search_matches_text(search, buffer_text(&shown)) ||
                 (strpbrk(search->typed, "+([{#") &&
                  (strstr(buffer_text(&shown), search->typed) ||
                   short_name_fit(search->typed, name) >= NAME_FIT_SHOWN));
    buffer_free(&shown);
    return found;
}

bool search_matches(struct search *search, const struct profile *profile, function_id function)
{
    if (!search->pattern || function == 0)
        return false;
    VEC_EXTEND(&search->verdicts, (size_t)function + 1);
    uint8_t *verdict = &search->verdicts.items[function];
    if (*verdict == UNTESTED)
        *verdict =
            matches_name(search, profile_function(profile, function)->name) ? MATCHES : DIFFERS;
    return *verdict == MATCHES;
}

static bool matches(void *context, function_id function)
{
    struct matcher *matcher = context;
    return search_matches(matcher->search, matcher->profile, function);
}

void search_measure(struct search *search, const struct profile *profile, struct tree tree)
{
    search->weight = tree_matched(tree, matches, &(struct matcher){search, profile}).total;
}

node_id search_tree(struct search *search, const struct profile *profile, struct tree tree,
                    node_id top, node_id node, bool forward)
{
    node_id found = 0;
    node_id at = node;
    do {
        at = tree_next(tree, at, top, true);
        if (!search_matches(search, profile, tree.nodes[at].function))
            continue;
        if (forward)
            return at;
        if (at != node || found == 0)
            found = at;
    } while (at != node);
    return found;
}

void search_clear(struct search *search)
{
    if (search->pattern)
        regfree(search->pattern);
    free(search->pattern);
    free(search->typed);
    VEC_FREE(&search->verdicts);
    *search = (struct search){0};
}
