#include "process/memory_image.h"

#include "base/file.h"
#include "binary/elf/build_id.h"
#include "binary/elf/elf_file.h"
#include "process/proc_scan.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 4096, /* the program headers follow the file's header */
    COPY_STEP = 64 * 1024,
};

/* The copy is held in memory, and sampling waits while it is made. */
static const uint64_t MOST_IMAGE_BYTES = 64 * MIB;

struct copying {
    int memory;
    int image;
    uint64_t bias; /* from the file's addresses to the process's */
    uint64_t bytes_left;
};

/* Where the process has the first byte of the file that it has at `wanted`, or 0. */
static uint64_t find_header(const struct perf_mapping *wanted, uint32_t tid)
{
    struct buffer maps = {0};
    struct perf_mapping first = {0};
    uint64_t header = 0;
    file_read(&maps, "/proc/%u/maps", tid);
    char *rest = buffer_text(&maps);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct perf_mapping mapping;
        if (!proc_scan_mapping(line, &mapping) || mapping.inode == 0)
            continue;
        if (mapping.inode != first.inode || mapping.device != first.device)
            first = mapping;
        if (wanted->start - mapping.start < mapping.size && first.offset == 0 &&
            (wanted->build_id.size > 0 || wanted->inode == mapping.inode))
            header = first.start;
    }
    buffer_free(&maps);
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

static bool read_at(int descriptor, uint64_t place, void *out, size_t size)
{
    return pread(descriptor, out, size, (off_t)place) == (ssize_t)size;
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
        copied = read_at(copying->memory, copying->bias + segment->address + done, block, size) &&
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
    if (!read_at(copying->memory, copying->bias + dynamic->address, bytes, size))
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
    if (!read_at(copying->memory, header_address, header, sizeof header))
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

struct elf_file *memory_image_open(const struct perf_mapping *mapping, uint32_t tid)
{
    struct copying copying = {.memory = file_open(O_RDONLY, "/proc/%u/mem", tid),
                              .image = -1,
                              .bytes_left = MOST_IMAGE_BYTES};
    uint64_t header = copying.memory >= 0 ? find_header(mapping, tid) : 0;
    if (header != 0)
        copying.image = memfd_create("image", MFD_CLOEXEC);
    if (copying.image >= 0 && !copy_file(&copying, header))
        file_close(&copying.image);
    file_close(&copying.memory);
    struct elf_file *file = elf_file_from_descriptor(copying.image);
    if (!file || mapping->build_id.size == 0 || build_id_equal(&file->build_id, &mapping->build_id))
        return file;
    elf_file_close(file);
    return NULL;
}
