#include "profile/query/common_names.h"

#include "binary/elf/short_name.h"
#include "profile/model/store.h"

/* The catalogue will not do: it also has the names that better ones have replaced. */
static void list_names(const struct profile *profile, struct intern *names)
{
    const struct location_table *table = &profile->detail.locations;
    VEC_EACH (location, &table->locations) {
        for (uint32_t i = 0; i < location->frame_count; i++) {
            function_id function = table->frames.items[location->first_frame + i].function;
            intern_string(names, profile_function(profile, function)->name);
        }
    }
}

static void find_ambiguous(const struct intern *own, const struct intern *other,
                           struct intern *ambiguous)
{
    VEC_EACH (name, &own->strings) {
        size_t bare = short_name_bare_length(name->bytes);
        if (!intern_find(other, name->bytes, name->size) && intern_find(other, name->bytes, bare))
            intern_add(ambiguous, name->bytes, bare);
    }
}

static void remove_labels(struct profile *profile, const struct intern *ambiguous)
{
    VEC_EACH (frame, &profile->detail.locations.frames) {
        struct function function = *profile_function(profile, frame->function);
        uint32_t id = intern_find(ambiguous, function.name, short_name_bare_length(function.name));
        if (id == 0)
            continue;
        function.name = intern_text(ambiguous, id);
        frame->function = catalogue_function(&profile->catalogue, function);
    }
    profile->detail.locations.relabels++;
    profile->generation++;
    profile->revision++;
}

void profiles_agree_on_names(struct profile *first, struct profile *second)
{
    struct intern first_names = {0};
    struct intern second_names = {0};
    struct intern ambiguous = {0};
    list_names(first, &first_names);
    list_names(second, &second_names);
    find_ambiguous(&first_names, &second_names, &ambiguous);
    find_ambiguous(&second_names, &first_names, &ambiguous);
    if (intern_count(&ambiguous) > 0) {
        remove_labels(first, &ambiguous);
        remove_labels(second, &ambiguous);
    }
    intern_free(&first_names);
    intern_free(&second_names);
    intern_free(&ambiguous);
}
