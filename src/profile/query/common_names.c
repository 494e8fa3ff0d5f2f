#include "profile/query/common_names.h"

#include "base/text.h"
#include "binary/elf/short_name.h"
#include "profile/model/store.h"
#include "profile/query/namesakes.h"

/* The catalogue will not do: it also has the names that better ones have replaced. */
static void list_names(const struct profile *profile, struct intern *names)
{
    struct namesakes namesakes = {0};
    namesakes_find(&namesakes, profile, profile);
    bool *is_seen = xcalloc(profile->catalogue.functions.count, sizeof *is_seen);
    const struct location_table *table = &profile->detail.locations;
    VEC_EACH (location, &table->locations) {
        for (uint32_t i = 0; i < location->frame_count; i++) {
            function_id id = table->frames.items[location->first_frame + i].function;
            if (!is_seen[id])
                intern_string(names, namesakes_name(&namesakes, profile_function(profile, id)));
            is_seen[id] = true;
        }
    }
    free(is_seen);
    namesakes_free(&namesakes);
}

/* Old names, each with the one that replaces it. */
struct renaming {
    struct intern names;
    struct map new_ids;
};

static void rename_to(struct renaming *renaming, const char *old, const char *name, size_t size)
{
    uint32_t id = intern_add(&renaming->names, old, strlen(old));
    map_put(&renaming->new_ids, id, 0, intern_add(&renaming->names, name, size));
}

static void apply(const struct renaming *renaming, struct profile *profile)
{
    if (renaming->new_ids.count == 0)
        return;
    VEC_EACH (frame, &profile->detail.locations.frames) {
        struct function function = *profile_function(profile, frame->function);
        uint32_t old = intern_find(&renaming->names, function.name, strlen(function.name));
        uint32_t id = map_get(&renaming->new_ids, old, 0);
        if (id == 0)
            continue;
        function.name = intern_text(&renaming->names, id);
        frame->function = catalogue_function(&profile->catalogue, function);
    }
    profile->detail.locations.relabels++;
    profile->generation++;
    profile->revision++;
}

static bool has_name(const struct intern *names, const struct interned *name)
{
    return intern_find(names, name->bytes, name->size) != 0;
}

static void drop_labels(const struct intern sides[static 2], struct renaming *renaming)
{
    struct intern ambiguous = {0};
    for (int side = 0; side < 2; side++) {
        VEC_EACH (name, &sides[side].strings) {
            size_t bare = short_name_bare_length(name->bytes);
            if (!has_name(&sides[!side], name) && intern_find(&sides[!side], name->bytes, bare))
                intern_add(&ambiguous, name->bytes, bare);
        }
    }
    for (int side = 0; side < 2; side++) {
        VEC_EACH (name, &sides[side].strings) {
            size_t bare = short_name_bare_length(name->bytes);
            if (bare < name->size && intern_find(&ambiguous, name->bytes, bare))
                rename_to(renaming, name->bytes, name->bytes, bare);
        }
    }
    intern_free(&ambiguous);
}

/* What a name holds besides its path. It depends on whether a symbol or debug info gave it. */
enum name_trait {
    HAS_PARAMETERS = 1 << 0,
    HAS_ARGUMENTS = 1 << 1, /* at its end */
    HAS_NUMBER = 1 << 2,    /* in their place */
};

/* The names with one path that only one side has. */
struct strays {
    uint32_t count[2];
    uint32_t forms[2]; /* a bit for each set of traits */
    const char *last[2];
};

/* Puts the path of a name in `path`, and returns its traits. */
static unsigned take_apart(const struct interned *name, struct buffer *path)
{
    char *bare = xstrndup(name->bytes, short_name_bare_length(name->bytes));
    path->size = 0;
    short_name_add(path, bare, NAME_DETAIL_PARAMETERS);
    size_t longer = path->size;
    path->size = 0;
    short_name_add(path, bare, NAME_DETAIL_PATH);
    unsigned traits = path->size < longer ? HAS_PARAMETERS : 0;
    if (text_ends_with(buffer_text(path), "<>")) {
        path->size -= strlen("<>");
        traits |= strstr(bare, "<#") ? HAS_NUMBER : HAS_ARGUMENTS;
    }
    free(bare);
    return traits;
}

/* Two overloads or instances that are spelled out alike are different functions. */
static bool may_be_the_same(const struct strays *strays)
{
    return strays->forms[0] && strays->forms[1] && strays->forms[0] != strays->forms[1];
}

static void rename_stray(struct renaming *renaming, const struct strays *strays, const char *name,
                         struct buffer *path)
{
    const char *fuller = strays->last[strlen(strays->last[1]) > strlen(strays->last[0])];
    if (strays->count[0] == 1 && strays->count[1] == 1)
        rename_to(renaming, name, fuller, strlen(fuller));
    else
        rename_to(renaming, name, buffer_text(path), path->size);
}

static void join_spellings(const struct intern sides[static 2], struct renaming *renaming)
{
    struct intern paths = {0};
    VEC(struct strays) groups = {0}; /* by the id of a path */
    struct buffer path = {0};
    for (int side = 0; side < 2; side++) {
        VEC_EACH (name, &sides[side].strings) {
            if (has_name(&sides[!side], name))
                continue;
            unsigned traits = take_apart(name, &path);
            uint32_t id = intern_add(&paths, buffer_text(&path), path.size);
            VEC_EXTEND(&groups, (size_t)id + 1);
            groups.items[id].count[side]++;
            groups.items[id].forms[side] |= 1U << traits;
            groups.items[id].last[side] = name->bytes;
        }
    }
    for (int side = 0; side < 2 && groups.count > 0; side++) {
        VEC_EACH (name, &sides[side].strings) {
            if (has_name(&sides[!side], name))
                continue;
            take_apart(name, &path);
            const struct strays *strays =
                &groups.items[intern_find(&paths, buffer_text(&path), path.size)];
            if (may_be_the_same(strays))
                rename_stray(renaming, strays, name->bytes, &path);
        }
    }
    intern_free(&paths);
    VEC_FREE(&groups);
    buffer_free(&path);
}

typedef void name_rule(const struct intern sides[static 2], struct renaming *renaming);

static void agree_by(name_rule *rule, struct profile *first, struct profile *second)
{
    struct intern sides[2] = {0};
    struct renaming renaming = {0};
    list_names(first, &sides[0]);
    list_names(second, &sides[1]);
    rule(sides, &renaming);
    apply(&renaming, first);
    apply(&renaming, second);
    intern_free(&sides[0]);
    intern_free(&sides[1]);
    intern_free(&renaming.names);
    map_free(&renaming.new_ids);
}

void profiles_agree_on_names(struct profile *first, struct profile *second)
{
    agree_by(drop_labels, first, second);
    agree_by(join_spellings, first, second);
}
