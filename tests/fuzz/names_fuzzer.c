/* Any bytes as a perf map, a jitdump, a kallsyms list and the name of a function. */
#include "base/file.h"
#include "binary/demangle.h"
#include "binary/jitdump.h"
#include "binary/kallsyms.h"
#include "binary/perf_map.h"
#include "binary/short_name.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_as_map(int descriptor)
{
    struct perf_map map = {0};
    perf_map_read(&map, descriptor, true);
    VEC_EACH (range, &map.index.ranges)
        if (!perf_map_find(&map, range->start + range->size - 1) && map.index.ranges.count < 1000)
            abort();
    perf_map_free(&map);
}

static void read_as_dump(int descriptor, struct cursor words)
{
    struct jitdump *dump = jitdump_open(&(struct module_record){.file = descriptor}, NULL);
    while (dump && words.left > 0) {
        struct frame frame;
        uint64_t address = cursor_u64(&words);
        if (jitdump_describe(dump, jitdump_key(dump, address, 1), &frame) &&
            strlen(frame.name) > LIMIT_NAME_BYTES)
            abort();
    }
    jitdump_close(dump);
}

static void read_as_name(const uint8_t *bytes, size_t size)
{
    char *symbol = xstrndup((const char *)bytes, size);
    struct buffer name = {0};
    demangle_function(&name, symbol);
    struct short_names names = {0};
    const char *brief = short_names_get(&names, buffer_text(&name));
    if (name.size > LIMIT_NAME_BYTES || strlen(short_name_tail(brief, 10)) > name.size)
        abort();
    short_names_free(&names);
    buffer_free(&name);
    free(symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int descriptor = memfd_create("input", MFD_CLOEXEC);
    if (!file_write_all(descriptor, bytes, size))
        abort();
    read_as_map(descriptor);
    read_as_dump(descriptor, cursor_over(bytes, MIN(size, 1024)));
    read_as_name(bytes, size);
    struct kallsyms kernel = {0};
    lseek(descriptor, 0, SEEK_SET);
    kallsyms_read(&kernel, descriptor);
    symbol_table_at(&kernel.table, kernel.text_start);
    kallsyms_free(&kernel);
    return 0;
}
