#include "binary/dwarf/debug_file.h"

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"

#include <lzma.h>
#include <stdarg.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

enum {
    BLOCK_BYTES = 256 * 1024,
    MOST_EMBEDDED_BYTES = 256 * 1024 * 1024,
};

/* What a candidate has to be. With neither an id nor a checksum, the caller checks it. */
struct wanted {
    const struct debug_search *search;
    struct build_id id;
    bool has_checksum;
    uint32_t checksum;
};

uint64_t debug_file_dwarf_size(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".debug_info");
    if (!section)
        section = elf_file_section(file, ".zdebug_info");
    return section ? section->size : 0;
}

static bool has_checksum(const struct elf_file *file, const struct wanted *wanted)
{
    uint8_t *block = xmalloc(BLOCK_BYTES);
    uLong checksum = crc32(0, NULL, 0);
    uint64_t at = 0;
    while (at < file->size && !is_cancelled(wanted->search->cancel)) {
        size_t size = (size_t)MIN(file->size - at, BLOCK_BYTES);
        if (!elf_file_read(file, at, block, size))
            break;
        checksum = crc32(checksum, block, (uInt)size);
        at += size;
    }
    free(block);
    return at == file->size && checksum == wanted->checksum;
}

static bool is_wanted(const struct elf_file *file, const struct wanted *wanted)
{
    if (wanted->id.size == 0 && !wanted->has_checksum)
        return true;
    /* A debug link may well name the stripped file itself. dwz's may hold only strings. */
    if (debug_file_dwarf_size(file) == 0 && !elf_file_section(file, ".symtab") &&
        !elf_file_section(file, ".debug_str"))
        return false;
    if (wanted->id.size > 0 && (file->build_id.size > 0 || !wanted->has_checksum))
        return build_id_equal(&file->build_id, &wanted->id);
    return has_checksum(file, wanted);
}

static struct elf_file *accept(int descriptor, const struct wanted *wanted)
{
    struct elf_file *file = elf_file_from_descriptor(descriptor);
    if (file && is_wanted(file, wanted))
        return file;
    elf_file_close(file);
    return NULL;
}

/* Unless `*found` is set, tries a path in symfs and in the target's root. */
PRINTF_LIKE(3, 4)
static void try_path(struct elf_file **found, const struct wanted *wanted, const char *format, ...)
{
    const struct debug_search *search = wanted->search;
    char path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (!*found && search->symfs)
        *found = accept(module_file_open_in_symfs(search->symfs, path), wanted);
    if (!*found)
        *found = accept(file_open_regular(search->root, path), wanted);
}

/* The length of the module's folder, with its last slash. */
static int folder_length(const struct debug_search *search)
{
    return (int)(text_base_name(search->path) - search->path);
}

struct elf_file *debug_file_by_build_id(const struct debug_search *search,
                                        const struct build_id *id)
{
    if (id->size < 2)
        return NULL;
    struct wanted wanted = {.search = search, .id = *id};
    struct build_id_text text = build_id_text(id);
    char *path = xasprintf(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", text.text, text.text + 2);
    struct elf_file *found = NULL;
    try_path(&found, &wanted, "%s", path);
    if (!found && search->root != FILE_OWN_ROOT)
        found = accept(file_open_regular(FILE_OWN_ROOT, path), &wanted);
    free(path);
    if (!found)
        found = accept(module_file_open_cached(search->symfs, id, "debug"), &wanted);
    if (!found)
        found = accept(debuginfod_open_cached(id, "debuginfo"), &wanted);
    return found;
}

static struct elf_file *follow_debug_link(const struct debug_search *search,
                                          const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debuglink");
    char *bytes = elf_file_load_section(file, section);
    struct cursor link = elf_file_cursor(file, bytes, bytes ? section->size : 0);
    const char *name = cursor_string(&link);
    cursor_take(&link, -(strlen(name) + 1) % sizeof(uint32_t));
    struct wanted wanted = {search, file->build_id, true, cursor_u32(&link)};
    struct elf_file *found = NULL;
    if (!link.failed && !strchr(name, '/')) {
        int length = folder_length(search);
        try_path(&found, &wanted, "%.*s%s", length, search->path, name);
        try_path(&found, &wanted, "%.*s.debug/%s", length, search->path, name);
        try_path(&found, &wanted, SYSTEM_FOLDER "%.*s%s", length, search->path, name);
    }
    free(bytes);
    return found;
}

static struct elf_file *open_unstripped(const char *path, const struct wanted *wanted)
{
    return accept(module_file_open_in_symfs(wanted->search->symfs, path), wanted);
}

struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file)
{
    struct elf_file *found = debug_file_by_build_id(search, &file->build_id);
    if (!found)
        found = follow_debug_link(search, file);
    if (file->build_id.size > 0) {
        struct wanted wanted = {.search = search, .id = file->build_id};
        try_path(&found, &wanted, "%s.debug", search->path);
        try_path(&found, &wanted, SYSTEM_FOLDER "%s.debug", search->path);
        try_path(&found, &wanted, SYSTEM_FOLDER "%s", search->path);
        /* What runs may be a stripped copy of a build that is kept whole. */
        if (!found && search->symfs)
            found = open_unstripped(search->path, &wanted);
        if (!found && search->symfs)
            found = open_unstripped(text_base_name(search->path), &wanted);
    }
    return found;
}

static bool unpack_xz(const char *packed, size_t size, struct buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MOST_EMBEDDED_BYTES, 0);
    stream.next_in = (const uint8_t *)packed;
    stream.avail_in = size;
    while (status == LZMA_OK && out->size < MOST_EMBEDDED_BYTES) {
        stream.next_out = (uint8_t *)buffer_reserve(out, BLOCK_BYTES);
        stream.avail_out = BLOCK_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size += BLOCK_BYTES - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file *debug_file_embedded(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
    char *packed = elf_file_load_section(file, section);
    struct buffer image = {0};
    struct elf_file *embedded = NULL;
    if (packed && unpack_xz(packed, section->size, &image))
        embedded = elf_file_from_memory(image.bytes, image.size);
    buffer_free(&image);
    free(packed);
    return embedded;
}

/* The contents of dwz's link: a path, to be freed, and the build id after it. NULL if none. */
static char *read_shared_link(const struct elf_file *file, struct build_id *id)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debugaltlink");
    char *bytes = elf_file_load_section(file, section);
    struct cursor link = cursor_over(bytes, bytes ? section->size : 0);
    cursor_string(&link);
    *id = build_id_from_bytes(link.at, link.left);
    return bytes;
}

struct build_id debug_file_shared_id(const struct elf_file *file)
{
    struct build_id id;
    free(read_shared_link(file, &id));
    return id;
}

struct elf_file *debug_file_shared(const struct debug_search *search, const struct elf_file *file)
{
    struct wanted wanted = {.search = search};
    char *path = read_shared_link(file, &wanted.id);
    struct elf_file *found = debug_file_by_build_id(search, &wanted.id);
    if (wanted.id.size > 0) {
        /* A relative path counts from the debug file, which is in one of these folders. */
        int length = folder_length(search);
        const char *in_store = strstr(path, "/.dwz/");
        if (path[0] == '/')
            try_path(&found, &wanted, "%s", path);
        try_path(&found, &wanted, "%.*s%s", length, search->path, path);
        try_path(&found, &wanted, "%.*s.debug/%s", length, search->path, path);
        if (in_store)
            try_path(&found, &wanted, SYSTEM_FOLDER "%s", in_store);
    }
    free(path);
    return found;
}

struct elf_file *debug_file_split(const struct debug_search *search, const char *folder,
                                  const char *name)
{
    struct wanted wanted = {.search = search};
    struct elf_file *found = NULL;
    int length = folder_length(search);
    if (name[0] == '/')
        try_path(&found, &wanted, "%s", name);
    else if (folder && folder[0] == '/')
        try_path(&found, &wanted, "%s/%s", folder, name);
    try_path(&found, &wanted, "%.*s%s", length, search->path, name);
    try_path(&found, &wanted, "%.*s%s", length, search->path, text_base_name(name));
    return found;
}
