#include "pipeline/held_files.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum {
    MOST_HELD = 256
};

void held_files_add(struct held_files *held, const struct module_record *module)
{
    if (module->file <= 0 || held->files.count >= MOST_HELD)
        return;
    int descriptor = file_duplicate(module->file);
    if (descriptor >= 0)
        VEC_PUSH(&held->files,
                 (struct held_file){xstrdup(module->path), module->build_id, descriptor});
}

int held_files_open(const struct held_files *held, const struct module_record *module)
{
    const struct build_id *wanted = &module->build_id;
    VEC_EACH (file, &held->files) {
        if (text_equal(file->path, module->path) && file->build_id.size == wanted->size &&
            memcmp(file->build_id.bytes, wanted->bytes, wanted->size) == 0)
            return file_duplicate(file->descriptor);
    }
    return -1;
}

void held_files_free(struct held_files *held)
{
    VEC_EACH (file, &held->files) {
        free(file->path);
        file_close(&file->descriptor);
    }
    VEC_FREE(&held->files);
}
