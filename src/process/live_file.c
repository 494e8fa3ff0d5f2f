#include "process/live_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    MOST_VDSO_BYTES = 64 * 1024
};

uint64_t mapping_device(dev_t device)
{
    return (uint64_t)major(device) << 32 | minor(device);
}

enum file_likeness file_likeness_to(const struct elf_file *file, const struct perf_mapping *mapping)
{
    struct stat status;
    if (!file)
        return FILE_IS_OTHER;
    if (mapping->build_id.size > 0)
        return build_id_equal(&file->build_id, &mapping->build_id) ? FILE_IS_SAME : FILE_IS_OTHER;
    if (fstat(file->descriptor, &status) != 0)
        return FILE_IS_OTHER;
    if (status.st_ino == mapping->inode)
        return FILE_IS_SAME;
    return mapping_device(status.st_dev) == mapping->device ? FILE_IS_OTHER : FILE_MAY_BE_SAME;
}

static struct elf_file *if_at_least(enum file_likeness least, struct elf_file *file,
                                    const struct perf_mapping *mapping)
{
    if (file_likeness_to(file, mapping) >= least)
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *open_same(int root, const char *path, const struct perf_mapping *mapping)
{
    return if_at_least(FILE_IS_SAME, elf_file_open(root, path), mapping);
}

/* These links lead to the file even after it is deleted. map_files is open to root alone. */
static struct elf_file *open_through_proc(const struct perf_mapping *mapping, uint32_t tid)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    struct elf_file *file = open_same(FILE_OWN_ROOT, path, mapping);
    snprintf(path, sizeof path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->start + mapping->size);
    return file ? file : open_same(FILE_OWN_ROOT, path, mapping);
}

struct elf_file *live_file_open(const struct perf_mapping *mapping, uint32_t tid, int root)
{
    char *path = module_file_path(mapping->path);
    struct elf_file *file = open_same(root, path, mapping);
    /* What a process mapped before it changed its root lies outside that root. */
    if (!file && root != FILE_OWN_ROOT)
        file = open_same(FILE_OWN_ROOT, path, mapping);
    if (!file)
        file = open_through_proc(mapping, tid);
    if (!file && text_equal(path, mapping->path))
        file = if_at_least(FILE_MAY_BE_SAME, elf_file_open(root, path), mapping);
    free(path);
    return file;
}

struct elf_file *live_file_open_vdso(const struct perf_mapping *mapping, uint32_t tid)
{
    if (vdso_is_32_bit(mapping) == (sizeof(void *) == sizeof(uint32_t)))
        return elf_file_own_vdso();
    int memory = file_open(O_RDONLY, "/proc/%u/mem", tid);
    char *image = xmalloc(MOST_VDSO_BYTES);
    ssize_t size = pread(memory, image, MIN(mapping->size, MOST_VDSO_BYTES), (off_t)mapping->start);
    /* A descriptor can be passed on to those who name its code. */
    int copy = size > 0 ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (copy >= 0 && !file_write_all(copy, image, (size_t)size))
        file_close(&copy);
    free(image);
    file_close(&memory);
    return elf_file_from_descriptor(copy);
}
