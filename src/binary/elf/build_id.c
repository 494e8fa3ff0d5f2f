#include "binary/elf/build_id.h"

#include "base/file.h"

#include <elf.h>
#include <stdio.h>

enum {
    PERF_ID_BYTES = 20
};

bool build_id_equal(const struct build_id *first, const struct build_id *second)
{
    const struct build_id *shorter = first->size < second->size ? first : second;
    const struct build_id *longer = shorter == first ? second : first;
    if (shorter->size == 0 || memcmp(first->bytes, second->bytes, shorter->size) != 0)
        return false;
    if (shorter->size == longer->size || shorter->size == PERF_ID_BYTES)
        return true;
    for (size_t i = shorter->size; i < longer->size; i++)
        if (longer->bytes[i] != 0)
            return false;
    return longer->size == PERF_ID_BYTES;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text result = {0};
    for (size_t i = 0; i < id->size && i < LIMIT_BUILD_ID_BYTES; i++)
        snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
    return result;
}

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = {0};
    if (size > 0 && size <= sizeof id.bytes) {
        id.size = (uint8_t)size;
        memcpy(id.bytes, bytes, size);
    }
    return id;
}

struct build_id build_id_in_notes(struct cursor notes)
{
    while (notes.left > 0) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, name_size);
        cursor_take(&notes, -name_size % 4);
        const uint8_t *bytes = cursor_take(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_from_bytes(bytes, size);
        cursor_take(&notes, -size % 4);
    }
    return (struct build_id){0};
}

struct build_id build_id_of_running_kernel(void)
{
    struct buffer notes = {0};
    struct build_id id = {0};
    if (file_read(&notes, "/sys/kernel/notes"))
        id = build_id_in_notes(cursor_over(notes.bytes, notes.size));
    buffer_free(&notes);
    return id;
}
