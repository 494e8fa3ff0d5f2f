#include "binary/dwarf/source_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/module_file.h"

#include <sys/stat.h>

enum {
    MOST_SOURCE_BYTES = 64 * 1024 * 1024,
    LONGEST_LINE = 1024,
    TAB_WIDTH = 4,
};

/* The path after the first remapping whose FROM is a leading part of it. */
static char *remapped(const char *path, const struct source_search *search)
{
    for (size_t i = 0; i < search->remap_count; i++) {
        const char *from = search->remaps[i];
        const char *equals = strchr(from, '=');
        size_t length = equals ? (size_t)(equals - from) : 0;
        while (length > 0 && from[length - 1] == '/')
            length--;
        if (equals && strncmp(path, from, length) == 0 && (path[length] == '/' || !path[length]))
            return xasprintf("%s%s", equals + 1, path + length);
    }
    return xstrdup(path);
}

static int open_source(const char *path, const struct source_search *search)
{
    int descriptor = search->symfs ? module_file_open_in_symfs(search->symfs, path) : -1;
    if (descriptor < 0)
        descriptor = file_open_regular(FILE_OWN_ROOT, path);
    if (descriptor < 0 && path[0] != '/' && search->binary) {
        int folder_length = (int)(text_base_name(search->binary) - search->binary);
        char *beside = xasprintf("%.*s%s", folder_length, search->binary, path);
        descriptor = file_open_regular(FILE_OWN_ROOT, beside);
        free(beside);
    }
    return descriptor;
}

static void find_lines(struct source_file *file)
{
    const char *bytes = buffer_text(&file->contents);
    size_t at = text_starts_with(bytes, "\xef\xbb\xbf") ? 3 : 0;
    while (at < file->contents.size) {
        VEC_PUSH(&file->line_starts, at);
        const char *end = memchr(bytes + at, '\n', file->contents.size - at);
        at = end ? (size_t)(end - bytes) + 1 : file->contents.size;
    }
}

bool source_file_read(struct source_file *file, const char *path,
                      const struct source_search *search)
{
    file->path = remapped(path, search);
    int descriptor = open_source(file->path, search);
    struct stat status;
    bool found = descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_size > 0 &&
                 file_read_rest(descriptor, &file->contents, MOST_SOURCE_BYTES);
    file_close(&descriptor);
    if (found) {
        file->identity = (struct source_identity){status.st_dev, status.st_ino};
        file->modified = status.st_mtim;
        find_lines(file);
    }
    return found;
}

void source_file_add_line(const struct source_file *file, uint32_t line, struct buffer *out)
{
    if (line == 0 || line > file->line_starts.count)
        return;
    size_t start = out->size;
    for (const char *at = file->contents.bytes + file->line_starts.items[line - 1];
         *at && *at != '\n' && out->size - start < LONGEST_LINE; at++) {
        if (*at == '\t')
            buffer_printf(out, "%*s", TAB_WIDTH - (int)((out->size - start) % TAB_WIDTH), "");
        else if (*at != '\r' && *at != '\f')
            buffer_add_char(out, *at);
    }
}

void source_file_free(struct source_file *file)
{
    free(file->path);
    buffer_free(&file->contents);
    VEC_FREE(&file->line_starts);
}
