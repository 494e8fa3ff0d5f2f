#include "pipeline/held_files.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"

enum {
    MOST_HELD = 256
};

void held_files_add(struct held_files *held, const struct module_record *module)
{
    if (module->file <= 0 || held->files.count >= MOST_HELD)
        return;
    int descriptor = file_duplicate(module->file);
    if (descriptor >= 0)
        VEC_PUSH(&held->files, (struct held_file){xstrdup(module->path), module->build_id,
                                                  module->stamp, descriptor});
}

/* Without a build id, only the stamp tells a file from the one that it has replaced. */
static bool is_file_of(const struct held_file *file, const struct module_record *module)
{
    if (!text_equal(file->path, module->path))
        return false;
    return module->build_id.size > 0 ? build_id_equal(&file->build_id, &module->build_id)
                                     : file->stamp == module->stamp;
}

int held_files_open(const struct held_files *held, const struct module_record *module)
{
    VEC_EACH (file, &held->files)
        if (is_file_of(file, module))
            return file_duplicate(file->descriptor);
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
