#include "collect/calls/function_lookup.h"

#include "base/text.h"
#include "perf/target.h"

#include <string.h>

#define WRAPPERS                                                                                   \
    "ash,bash,busybox,chroot,chrt,dash,env,fish,flock,ionice,ksh,make,nice,nohup,nsenter,"         \
    "numactl,prlimit,setarch,setpriv,setsid,sh,stdbuf,taskset,time,timeout,unshare,xargs,zsh"
#define SHELL_SEPARATORS " \t\n;&|()<>'\"`"

enum {
    MOST_NAMED_PROGRAMS = 32
};

static void load_images(struct function_lookup *lookup)
{
    target_images_add_all(&lookup->images, lookup->target);
    size_t programs = 0;
    const char *name = NULL;
    VEC_EACH (image, &lookup->images.each) {
        if ((*image)->is_program && programs++ == 0)
            name = text_base_name((*image)->path);
    }
    if (lookup->command && programs == 1 && text_list_has(WRAPPERS, name))
        lookup->wrapper = name;
}

static bool add_program(struct target_images *images, const char *word)
{
    char *path = target_find_program(word);
    bool is_new =
        path && !target_images_have_file(images, path) && target_images_add_file(images, path);
    if (is_new)
        VEC_LAST(&images->each)->is_program = true;
    free(path);
    return is_new;
}

/* An argument may be a program's path, or a whole script, as after `sh -c`. Returns how many. */
static size_t add_programs_in(struct target_images *images, const char *argument, size_t most)
{
    if (add_program(images, argument))
        return 1;
    size_t added = 0;
    char *words = xstrdup(argument);
    char *rest = words;
    for (const char *word; added < most && (word = strsep(&rest, SHELL_SEPARATORS));)
        added += *word && add_program(images, word);
    free(words);
    return added;
}

/* False if the command's arguments name no further program. */
static bool add_named_programs(struct function_lookup *lookup)
{
    if (!lookup->command || !lookup->reaches_later || lookup->has_tried_arguments)
        return false;
    lookup->has_tried_arguments = true;
    size_t added = 0;
    for (char *const *argument = lookup->command + 1; *argument && added < MOST_NAMED_PROGRAMS;
         argument++)
        added += add_programs_in(&lookup->images, *argument, MOST_NAMED_PROGRAMS - added);
    return added > 0;
}

const char *function_lookup_cure(const struct function_lookup *lookup)
{
    return lookup->reaches_later
               ? "give the program's path, as in ./app:NAME, or launch it directly"
               : "launch the program directly, or run with sudo";
}

/* A wrapper being stripped, or having a like name, is beside the point. */
static void blame_wrapper(const struct function_lookup *lookup, const char *name,
                          struct error *error)
{
    bool has_others = false;
    VEC_EACH (image, &lookup->images.each)
        has_others |= (*image)->task == 0;
    if (has_others && strstr(error->text, "did you mean"))
        return;
    FAIL(error, "no function matches '%.300s' in %s, and what that runs is not loaded yet; %s",
         name, lookup->wrapper, function_lookup_cure(lookup));
}

bool function_lookup_add(struct function_lookup *lookup, const char *text, struct error *error)
{
    if (lookup->images.each.count == 0)
        load_images(lookup);
    struct image_query query = image_query_parse(text);
    unsigned kinds = text_ends_with(text, "@plt") ? SYMBOL_PLT : SYMBOL_FUNCTION | SYMBOL_INDIRECT;
    image_symbols *functions = &lookup->functions;
    size_t before = functions->count;
    bool found = target_images_find(&lookup->images, &query, kinds, functions, error);
    /* A program's own function goes before a library's, also behind a wrapper. */
    bool may_be_hidden = !found || (lookup->wrapper && !functions->items[before].image->is_program);
    if (may_be_hidden && add_named_programs(lookup)) {
        functions->count = before;
        found = target_images_find(&lookup->images, &query, kinds, functions, error);
    }
    if (!found && lookup->wrapper && !*query.module)
        blame_wrapper(lookup, query.name, error);
    while (lookup->requests.count < functions->count)
        VEC_PUSH(&lookup->requests, text);
    return found;
}

bool function_lookup_is_doubtful(const struct function_lookup *lookup, size_t index)
{
    bool is_loaded = lookup->functions.items[index].image->task != 0;
    bool names_module = *image_query_parse(lookup->requests.items[index]).module;
    /* A breakpoint does not outlast an exec, so then even the right function is missed. */
    return lookup->wrapper && is_loaded && (!names_module || !lookup->reaches_later);
}

void function_lookup_free(struct function_lookup *lookup)
{
    VEC_FREE(&lookup->requests);
    VEC_FREE(&lookup->functions);
    target_images_free(&lookup->images);
}
