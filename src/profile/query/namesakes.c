#include "profile/query/namesakes.h"

#include "base/text.h"
#include "profile/model/store.h"

enum {
    MOST_PARTS = 8
};

/* The tags of a survey's facts about the hash of a name, a base name or a name with a tail. */
enum fact {
    NAME_HAS_SOURCE,
    NAME_LACKS_SOURCE,
    BASE_IS_USED,
    NAME_IS_IN_BASE,
    TAIL_IS_TAKEN,
};

static uint64_t hash_of(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static uint64_t hash_with_tail(const struct function *function, unsigned parts)
{
    return hash_pair(hash_of(function->name), hash_of(text_path_tail(function->source, parts)));
}

static void require_depth(struct namesakes *set, const struct function *function, uint32_t parts)
{
    uint64_t name = hash_of(function->name);
    if (map_get(&set->depths, name, 0) < parts)
        map_put(&set->depths, name, 0, parts);
}

/* Notes a script function, and deepens its name until it differs from the earlier ones. */
static void note_script(struct namesakes *set, struct map *facts, const struct function *function)
{
    uint32_t source = (uint32_t)hash_of(function->source) | 1;
    map_put(facts, hash_of(function->name), NAME_HAS_SOURCE, 1);
    map_put(facts, hash_of(text_base_name(function->source)), BASE_IS_USED, 1);
    map_put(facts, hash_with_tail(function, 1), NAME_IS_IN_BASE, 1);
    for (uint32_t parts = 0; parts < MOST_PARTS; parts++) {
        uint64_t tail = hash_with_tail(function, parts);
        uint32_t owner = map_get(facts, tail, TAIL_IS_TAKEN + parts);
        if (owner == 0)
            map_put(facts, tail, TAIL_IS_TAKEN + parts, source);
        else if (owner != source)
            require_depth(set, function, parts + 1);
    }
}

/* A comparison copies functions into the other side's catalogue, so only locations tell. */
static void survey(struct namesakes *set, const struct profile *profile, struct map *facts)
{
    bool *is_seen = xcalloc(profile->catalogue.functions.count, sizeof *is_seen);
    VEC_EACH (frame, &profile->detail.locations.frames) {
        if (is_seen[frame->function])
            continue;
        is_seen[frame->function] = true;
        const struct function *function = profile_function(profile, frame->function);
        if (function->source)
            note_script(set, facts, function);
        else
            map_put(facts, hash_of(function->name), NAME_LACKS_SOURCE, 1);
    }
    free(is_seen);
}

/*
 * A lone function matches its namesake in a file of another name, as bundlers rename their output,
 * unless the other side has its file too. One whose file is unknown there matches by name alone.
 */
static void reconcile(struct namesakes *set, const struct profile *profile, const struct map *other)
{
    VEC_EACH (function, &profile->catalogue.functions) {
        if (!function->source)
            continue;
        uint64_t name = hash_of(function->name);
        if (!map_get(other, name, NAME_HAS_SOURCE)) {
            if (map_get(other, name, NAME_LACKS_SOURCE))
                map_remove(&set->depths, name, 0);
        } else if (map_get(other, hash_of(text_base_name(function->source)), BASE_IS_USED) &&
                   !map_get(other, hash_with_tail(function, 1), NAME_IS_IN_BASE)) {
            require_depth(set, function, 1);
        }
    }
}

void namesakes_find(struct namesakes *set, const struct profile *first,
                    const struct profile *second)
{
    struct map first_facts = {0};
    struct map second_facts = {0};
    survey(set, first, &first_facts);
    if (second != first) {
        survey(set, second, &second_facts);
        reconcile(set, first, &second_facts);
        reconcile(set, second, &first_facts);
    }
    map_free(&first_facts);
    map_free(&second_facts);
}

const char *namesakes_name(struct namesakes *set, const struct function *function)
{
    uint32_t parts = function->source ? map_get(&set->depths, hash_of(function->name), 0) : 0;
    if (parts == 0)
        return intern_string(&set->names, function->name);
    set->scratch.size = 0;
    buffer_printf(&set->scratch, "%s@%s", function->name, text_path_tail(function->source, parts));
    return intern_string(&set->names, buffer_text(&set->scratch));
}

void namesakes_free(struct namesakes *set)
{
    map_free(&set->depths);
    intern_free(&set->names);
    buffer_free(&set->scratch);
}
