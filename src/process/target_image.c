#include "process/target_image.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/module_file.h"
#include "process/live_file.h"
#include "process/proc_scan.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process whose mappings are being read. */
struct mapper {
    pid_t task;
    int root;
    char program[PATH_MAX];
};

/* Yields FILE_OWN_ROOT if the task's own cannot be opened. */
static int open_root(pid_t task)
{
    int root = file_open(O_PATH | O_DIRECTORY, "/proc/%d/root", task);
    return root >= 0 ? root : FILE_OWN_ROOT;
}

static struct target_image *add_image(struct target_images *images, const char *path,
                                      struct elf_file *file)
{
    if (!file)
        return NULL;
    struct target_image *image = xcalloc(1, sizeof *image);
    image->path = module_file_path(path);
    image->file = file;
    VEC_PUSH(&images->each, image);
    return image;
}

static void add_mapping(struct target_images *images, const struct mapper *mapper,
                        const struct perf_mapping *mapping)
{
    struct target_image *image = NULL;
    VEC_EACH (known, &images->each)
        if ((*known)->device == mapping->device && (*known)->inode == mapping->inode)
            image = *known;
    if (!image)
        image = add_image(images, mapping->path,
                          live_file_open(mapping, (uint32_t)mapper->task, mapper->root));
    if (!image)
        return;
    image->device = mapping->device;
    image->inode = mapping->inode;
    image->is_program |= text_equal(mapping->path, mapper->program);
    uint64_t address = 0;
    if (!elf_file_mapping_address(image->file, mapping->offset, mapping->size, &address))
        return;
    image->bias_varies |= image->task != 0 && image->bias != mapping->start - address;
    image->bias = mapping->start - address;
    image->task = mapper->task;
}

void target_images_add_process(struct target_images *images, pid_t pid)
{
    struct mapper mapper = {.task = proc_live_thread(pid)};
    struct buffer maps = {0};
    if (file_read_link(mapper.program, sizeof mapper.program, "/proc/%d/exe", mapper.task) &&
        file_read(&maps, "/proc/%d/maps", mapper.task)) {
        mapper.root = open_root(mapper.task);
        char *rest = buffer_text(&maps);
        struct perf_mapping mapping;
        for (const char *line; (line = strsep(&rest, "\n"));)
            if (proc_scan_mapping(line, &mapping) && mapping.executable && mapping.path[0] == '/')
                add_mapping(images, &mapper, &mapping);
        file_close(&mapper.root);
    }
    buffer_free(&maps);
}

void target_images_add_all(struct target_images *images, struct target *target)
{
    struct pid_list processes = {0};
    target_list_processes(target, &processes);
    VEC_EACH (pid, &processes.ids)
        if (*pid != getpid())
            target_images_add_process(images, *pid);
    VEC_FREE(&processes.ids);
}

bool target_image_is_file(const struct target_image *image, const char *path)
{
    struct stat named;
    struct stat held;
    return stat(path, &named) == 0 && fstat(image->file->descriptor, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool target_images_have_file(const struct target_images *images, const char *path)
{
    VEC_EACH (image, &images->each)
        if (target_image_is_file(*image, path))
            return true;
    return false;
}

bool target_images_add_file(struct target_images *images, const char *path)
{
    struct target_image *image = add_image(images, path, elf_file_open(FILE_OWN_ROOT, path));
    struct stat about;
    if (image && fstat(image->file->descriptor, &about) == 0) {
        image->device = mapping_device(about.st_dev);
        image->inode = about.st_ino;
    }
    return image != NULL;
}

/* Takes over `file`, which may be NULL. */
static void add_symbols_of(struct target_image *image, struct elf_file *file)
{
    if (file)
        symbol_table_load(&image->symbols, file, SYMBOL_FUNCTION | SYMBOL_INDIRECT | SYMBOL_DATA);
    elf_file_close(file);
}

const struct symbol_table *target_image_symbols(struct target_image *image)
{
    if (image->has_symbols)
        return &image->symbols;
    image->has_symbols = true;
    symbol_table_load(&image->symbols, image->file, SYMBOL_CODE | SYMBOL_DATA);
    struct debug_search search = {.path = image->path, .root = open_root(image->task)};
    if (!image->symbols.is_complete)
        add_symbols_of(image, debug_file_find(&search, image->file));
    if (!image->symbols.is_complete)
        add_symbols_of(image, debug_file_embedded(image->file));
    file_close(&search.root);
    return &image->symbols;
}

struct exit_finder *target_image_exits(struct target_image *image)
{
    if (!image->exits)
        image->exits = exit_finder_new(image->file, target_image_symbols(image));
    return image->exits;
}

void target_images_free(struct target_images *images)
{
    VEC_EACH (image, &images->each) {
        exit_finder_free((*image)->exits);
        symbol_table_free(&(*image)->symbols);
        elf_file_close((*image)->file);
        free((*image)->path);
        free(*image);
    }
    VEC_FREE(&images->each);
}
