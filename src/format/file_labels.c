#include "format/file_labels.h"

#include "base/bounds.h"
#include "base/text.h"

#include <string.h>

enum {
    MOST_PARTS = 8,
    IS_SHARED = MOST_PARTS, /* the tag of a name's depth; lower ones mark tails that are taken */
    IS_NOTED,
};

/* These formats also list a function under each file whose code was inlined into it. */
static bool may_have_namesakes(struct listed_function function)
{
    const char *extension = strrchr(text_base_name(function.file), '.');
    return extension && !text_list_has(".h,.hh,.hpp,.hxx,.tcc,.inc,.inl,.def", extension) &&
           !strstr(function.name, "::") &&
           strlen(function.name) + strlen(function.file) < LIMIT_NAME_BYTES;
}

/* Without the extension, since the lines of parser.c may come from parser.y. */
static uint64_t key_of(struct listed_function function, unsigned parts)
{
    const char *tail = text_path_tail(function.file, parts);
    const char *dot = strrchr(tail, '.');
    return hash_pair(hash_pair(hash_bytes(function.name, strlen(function.name)), function.module),
                     hash_bytes(tail, dot ? (size_t)(dot - tail) : 0));
}

void file_labels_note(struct file_labels *labels, struct listed_function function)
{
    if (!may_have_namesakes(function) ||
        map_get(&labels->facts, key_of(function, MOST_PARTS), IS_NOTED))
        return;
    uint32_t depth = 0;
    for (uint32_t parts = 0; parts < MOST_PARTS; parts++) {
        if (map_get(&labels->facts, key_of(function, parts), parts))
            depth = parts + 1;
        else
            map_put(&labels->facts, key_of(function, parts), parts, 1);
    }
    map_put(&labels->facts, key_of(function, MOST_PARTS), IS_NOTED, depth + 1);
    if (depth > map_get(&labels->facts, key_of(function, 0), IS_SHARED))
        map_put(&labels->facts, key_of(function, 0), IS_SHARED, depth);
}

const char *file_labels_name(struct file_labels *labels, struct listed_function function)
{
    uint32_t noted = may_have_namesakes(function)
                         ? map_get(&labels->facts, key_of(function, MOST_PARTS), IS_NOTED)
                         : 0;
    if (noted == 0)
        return function.name;
    uint32_t parts =
        labels->spares_first ? noted - 1 : map_get(&labels->facts, key_of(function, 0), IS_SHARED);
    if (parts == 0)
        return function.name;
    labels->name.size = 0;
    buffer_printf(&labels->name, "%s@%s", function.name, text_path_tail(function.file, parts));
    return buffer_text(&labels->name);
}

void file_labels_free(struct file_labels *labels)
{
    map_free(&labels->facts);
    buffer_free(&labels->name);
}
