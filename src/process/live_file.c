#include "process/live_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    MOST_VDSO_BYTES = 64 * 1024,
    HEADER_BYTES = 4096, /* the program headers follow the file's header */
    COPY_STEP = 64 * 1024,
};

uint64_t mapping_device(dev_t device)
{
    return (uint64_t)major(device) << 32 | minor(device);
}

enum file_likeness file_likeness_to(const struct elf_file *file,
                                    const struct memory_mapping *mapping)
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
                                    const struct memory_mapping *mapping)
{
    if (file_likeness_to(file, mapping) >= least)
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *open_same(int root, const char *path, const struct memory_mapping *mapping)
{
    return if_at_least(FILE_IS_SAME, elf_file_open(root, path), mapping);
}

/* These links lead to the file even after it is deleted. map_files is open to root alone. */
static struct elf_file *open_through_proc(const struct memory_mapping *mapping, uint32_t tid)
{
    char *program = proc_path_of_file((pid_t)tid, NULL);
    char *mapped = proc_path_of_file((pid_t)tid, mapping);
    struct elf_file *file = open_same(FILE_OWN_ROOT, program, mapping);
    if (!file)
        file = open_same(FILE_OWN_ROOT, mapped, mapping);
    free(program);
    free(mapped);
    return file;
}

struct elf_file *live_file_open(const struct memory_mapping *mapping, uint32_t tid, int root)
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

struct elf_file *live_file_open_vdso(const struct memory_mapping *mapping, uint32_t tid)
{
    if (vdso_is_32_bit(mapping) == (sizeof(void *) == sizeof(uint32_t)))
        return elf_file_own_vdso();
    char *image = xmalloc(MOST_VDSO_BYTES);
    ssize_t size = proc_read_code((pid_t)tid, mapping->start, image,
                                  (size_t)MIN(mapping->size, MOST_VDSO_BYTES));
    /* A descriptor can be passed on to those who name its code. */
    int copy = size > 0 ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (copy >= 0 && !file_write_all(copy, image, (size_t)size))
        file_close(&copy);
    free(image);
    return elf_file_from_descriptor(copy);
}

/* The copy is held in memory, and sampling waits while it is made. */
static const uint64_t MOST_IMAGE_BYTES = 64 * MIB;

struct copying {
    pid_t task;
    int image;
    uint64_t bias; /* from the file's addresses to the process's */
    uint64_t bytes_left;
};

/* Where the process has the first byte of the file that it has at `wanted`, or 0. */
static uint64_t find_header(const struct memory_mapping *wanted, uint32_t tid)
{
    struct proc_maps maps = {0};
    struct memory_mapping first = {0};
    uint64_t header = 0;
    proc_read_maps((pid_t)tid, &maps);
    VEC_EACH (mapping, &maps.each) {
        if (mapping->inode == 0)
            continue;
        if (mapping->inode != first.inode || mapping->device != first.device)
            first = *mapping;
        if (wanted->start - mapping->start < mapping->size && first.offset == 0 &&
            (wanted->build_id.size > 0 || wanted->inode == mapping->inode))
            header = first.start;
    }
    proc_maps_free(&maps);
    return header;
}

/* The section headers are not loaded, so the copy must not claim to have them. */
static void drop_section_headers(char *header)
{
    bool is_64_bit = header[EI_CLASS] == ELFCLASS64;
    size_t table = is_64_bit ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff);
    size_t count = is_64_bit ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum);
    memset(header + table, 0, is_64_bit ? sizeof(Elf64_Off) : sizeof(Elf32_Off));
    memset(header + count, 0, 2 * sizeof(Elf64_Half)); /* with e_shstrndx */
}

static bool read_at(pid_t task, uint64_t address, void *out, size_t size)
{
    return proc_read_code(task, address, out, size) == (ssize_t)size;
}

bool live_file_is_copied_to(const struct elf_file *file, uint64_t address,
                            const struct memory_mapping *mapping, uint32_t tid)
{
    char ours[HEADER_BYTES], theirs[HEADER_BYTES];
    size_t size = elf_file_read_address(file, address, ours, sizeof ours);
    return size > 0 && read_at((pid_t)tid, mapping->start, theirs, size) &&
           memcmp(ours, theirs, size) == 0;
}

static bool write_at(int descriptor, uint64_t place, const void *bytes, size_t size)
{
    return place <= 2 * MOST_IMAGE_BYTES &&
           pwrite(descriptor, bytes, size, (off_t)place) == (ssize_t)size;
}

static bool copy_segment(struct copying *copying, const struct elf_segment *segment)
{
    if (segment->file_size > copying->bytes_left)
        return false;
    copying->bytes_left -= segment->file_size;
    char *block = xmalloc(COPY_STEP);
    bool copied = true;
    for (uint64_t done = 0; copied && done < segment->file_size; done += COPY_STEP) {
        size_t size = (size_t)MIN(segment->file_size - done, COPY_STEP);
        copied = read_at(copying->task, copying->bias + segment->address + done, block, size) &&
                 write_at(copying->image, segment->offset + done, block, size);
    }
    free(block);
    return copied;
}

static void put_word(char *out, uint64_t value, size_t word)
{
    uint32_t narrow = (uint32_t)value;
    memcpy(out, word == sizeof narrow ? (void *)&narrow : (void *)&value, word);
}

/* glibc adds the bias to the addresses of the dynamic section where they are; musl does not. */
static bool copy_dynamic(const struct copying *copying, const struct elf_file *headers)
{
    char bytes[HEADER_BYTES];
    const struct elf_segment *dynamic = &headers->dynamic;
    size_t word = elf_file_word_size(headers);
    size_t size = (size_t)MIN(dynamic->file_size, sizeof bytes);
    if (!read_at(copying->task, copying->bias + dynamic->address, bytes, size))
        return false;
    for (struct cursor entries = cursor_over(bytes, size); entries.left >= 2 * word;) {
        uint64_t tag = cursor_word(&entries, word);
        uint64_t value = cursor_word(&entries, word);
        if (elf_file_uses_dynamic_tag(tag) && value >= copying->bias)
            put_word(bytes + size - entries.left - word, value - copying->bias, word);
    }
    return write_at(copying->image, dynamic->offset, bytes, size);
}

static bool copy_file(struct copying *copying, uint64_t header_address)
{
    char header[HEADER_BYTES];
    if (!read_at(copying->task, header_address, header, sizeof header))
        return false;
    drop_section_headers(header);
    struct elf_file *headers = elf_file_from_memory(header, sizeof header);
    bool copied = headers && headers->segments.count > 0 && headers->segments.items[0].offset == 0;
    if (copied) {
        copying->bias = header_address - headers->segments.items[0].address;
        VEC_EACH (segment, &headers->segments)
            copied = copied && (segment->writable || copy_segment(copying, segment));
        copied = copied && copy_dynamic(copying, headers) &&
                 write_at(copying->image, 0, header, sizeof(Elf64_Ehdr));
    }
    elf_file_close(headers);
    return copied;
}

struct elf_file *live_file_from_memory(const struct memory_mapping *mapping, uint32_t tid)
{
    struct copying copying = {.task = (pid_t)tid, .image = -1, .bytes_left = MOST_IMAGE_BYTES};
    uint64_t header = find_header(mapping, tid);
    if (header != 0)
        copying.image = memfd_create("image", MFD_CLOEXEC);
    if (copying.image >= 0 && !copy_file(&copying, header))
        file_close(&copying.image);
    struct elf_file *file = elf_file_from_descriptor(copying.image);
    return mapping->build_id.size > 0 ? if_at_least(FILE_IS_SAME, file, mapping) : file;
}
