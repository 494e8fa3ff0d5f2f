#include "binary/jit/jitdump.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/module_file.h"
#include "binary/jit/perf_map.h"

#include <unistd.h>

enum {
    JITDUMP_MAGIC = 0x4a695444,
    FILE_HEADER_BYTES = 40,
    RECORD_HEADER_BYTES = 16,
    USES_PROCESSOR_CLOCK = 1 << 0,
    ADDRESS_BITS = 52,
    MOST_GENERATIONS = 1 << (64 - ADDRESS_BITS - 1),
    MOST_LINE_BYTES = 4 * 1024 * 1024,
};

enum jit_record {
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
};

enum {
    LOAD_FIELD_BYTES = 40, /* pid, tid, vma, address, size, index; then the name and the code */
    MOVE_FIELD_BYTES = 48,
};

struct file_span {
    uint64_t offset;
    uint32_t size;
};

/* Names and lines stay in the file, since few of them are ever asked for. */
struct jit_load {
    uint64_t time;
    uint64_t first_address; /* before any move; the lines count from it */
    struct file_span name;
    struct file_span lines;
};

struct jitdump {
    int descriptor;
    bool swapped;
    bool has_usable_times;
    bool is_damaged;
    uint64_t consumed;
    uint64_t read_at;
    struct code_index index;
    VEC(struct jit_load) loads; /* by range */
    struct map load_of_index;   /* the JIT's number for some code, to its load plus one */
    struct file_span next_lines;
    uint64_t next_lines_address;
    code_range_list found;
    struct buffer name;
    struct buffer lines;
};

bool jitdump_is_path(const char *path)
{
    const char *name = text_base_name(path);
    if (!text_starts_with(name, "jit-"))
        return false;
    size_t digits = strspn(name + strlen("jit-"), "0123456789");
    return digits > 0 && text_starts_with(name + strlen("jit-") + digits, ".dump");
}

/* A cursor over part of the file, which is read into `into`. It is short if the file is. */
static struct cursor read_span(const struct jitdump *dump, struct file_span span,
                               struct buffer *into)
{
    into->size = 0;
    ssize_t got =
        pread(dump->descriptor, buffer_reserve(into, span.size), span.size, (off_t)span.offset);
    into->size = got > 0 ? (size_t)got : 0;
    struct cursor cursor = cursor_over(buffer_text(into), into->size);
    cursor.swapped = dump->swapped;
    return cursor;
}

static int open_dump(const struct module_record *module, const char *symfs)
{
    if (module->file > 0)
        return file_duplicate(module->file);
    int descriptor = module->root > 0 ? file_open_regular(module->root, module->path) : -1;
    if (descriptor < 0 && symfs)
        descriptor = module_file_open_in_symfs(symfs, module->path);
    if (descriptor < 0 && module->root <= 0)
        descriptor = file_open_regular(FILE_OWN_ROOT, module->path);
    return descriptor;
}

struct jitdump *jitdump_open(const struct module_record *module, const char *symfs)
{
    int descriptor = open_dump(module, symfs);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !perf_map_trusts(module, &status)) {
        file_close(&descriptor);
        return NULL;
    }
    struct jitdump *dump = xcalloc(1, sizeof *dump);
    dump->descriptor = descriptor;
    jitdump_read_on(dump);
    return dump;
}

void jitdump_close(struct jitdump *dump)
{
    if (!dump)
        return;
    file_close(&dump->descriptor);
    code_index_free(&dump->index);
    VEC_FREE(&dump->loads);
    VEC_FREE(&dump->found);
    map_free(&dump->load_of_index);
    buffer_free(&dump->name);
    buffer_free(&dump->lines);
    free(dump);
}

static void read_file_header(struct jitdump *dump)
{
    struct cursor header = read_span(dump, (struct file_span){0, FILE_HEADER_BYTES}, &dump->name);
    uint32_t magic = cursor_u32(&header);
    header.swapped = dump->swapped = magic != JITDUMP_MAGIC;
    cursor_u32(&header); /* version */
    dump->consumed = cursor_u32(&header);
    cursor_take(&header, 20); /* machine, padding, pid, time */
    dump->has_usable_times = !(cursor_u64(&header) & USES_PROCESSOR_CLOCK);
    dump->is_damaged = dump->consumed < FILE_HEADER_BYTES ||
                       (dump->swapped && magic != __builtin_bswap32(JITDUMP_MAGIC));
}

static void add_load(struct jitdump *dump, struct jit_load load, struct code_range range,
                     uint64_t code_index)
{
    if (!code_index_add(&dump->index, range.start, range.size))
        return;
    VEC_PUSH(&dump->loads, load);
    map_put(&dump->load_of_index, code_index, 0, (uint32_t)dump->loads.count);
}

static void take_load(struct jitdump *dump, struct cursor *fields, struct file_span body,
                      uint64_t time)
{
    cursor_take(fields, 16); /* pid, tid, vma */
    struct code_range range;
    range.start = cursor_u64(fields);
    range.size = cursor_u64(fields);
    uint64_t code_index = cursor_u64(fields);
    if (fields->failed)
        return;
    struct jit_load load = {.time = time, .first_address = range.start};
    load.name.offset = body.offset + LOAD_FIELD_BYTES;
    load.name.size = MIN(body.size - LOAD_FIELD_BYTES, LIMIT_NAME_BYTES / 8);
    if (dump->next_lines_address == range.start)
        load.lines = dump->next_lines;
    dump->next_lines_address = 0;
    add_load(dump, load, range, code_index);
}

static void take_move(struct jitdump *dump, struct cursor *fields, uint64_t time)
{
    cursor_take(fields, 24); /* pid, tid, vma, old address */
    struct code_range range;
    range.start = cursor_u64(fields);
    range.size = cursor_u64(fields);
    uint64_t code_index = cursor_u64(fields);
    uint32_t moved = map_get(&dump->load_of_index, code_index, 0);
    if (fields->failed || moved == 0)
        return;
    struct jit_load load = dump->loads.items[moved - 1];
    load.time = time;
    add_load(dump, load, range, code_index);
}

/* Takes the next record, if the file has all of it. */
static bool take_record(struct jitdump *dump, uint64_t file_size)
{
    struct file_span head = {dump->consumed, RECORD_HEADER_BYTES + MOVE_FIELD_BYTES};
    struct cursor fields = read_span(dump, head, &dump->name);
    uint32_t kind = cursor_u32(&fields);
    uint32_t size = cursor_u32(&fields);
    uint64_t time = cursor_u64(&fields);
    /* Some JITs extend the file with zeroes ahead of their writing, so a bad size may yet mend. */
    if (fields.failed || size < RECORD_HEADER_BYTES || dump->consumed + size > file_size)
        return false;
    struct file_span body = {dump->consumed + RECORD_HEADER_BYTES, size - RECORD_HEADER_BYTES};
    fields.left = MIN(fields.left, body.size);
    if (kind == JIT_CODE_LOAD) {
        take_load(dump, &fields, body, time);
    } else if (kind == JIT_CODE_MOVE) {
        take_move(dump, &fields, time);
    } else if (kind == JIT_CODE_DEBUG_INFO) {
        dump->next_lines_address = cursor_u64(&fields);
        dump->next_lines = (struct file_span){body.offset, MIN(body.size, MOST_LINE_BYTES)};
    }
    dump->consumed += size;
    return true;
}

bool jitdump_read_on(struct jitdump *dump)
{
    dump->read_at = clock_now();
    struct stat status;
    if (fstat(dump->descriptor, &status) != 0 || status.st_size < FILE_HEADER_BYTES)
        return false;
    if (dump->consumed == 0 && !dump->is_damaged)
        read_file_header(dump);
    size_t before = dump->loads.count;
    while (!dump->is_damaged && take_record(dump, (uint64_t)status.st_size))
        continue;
    return dump->loads.count > before;
}

bool jitdump_key(struct jitdump *dump, uint64_t address, uint64_t time, uint64_t *key)
{
    /* The times of a file from another boot may all lie in our future. */
    if (time > dump->read_at && time <= clock_now())
        jitdump_read_on(dump);
    code_index_find(&dump->index, address, &dump->found);
    size_t loaded = dump->found.count;
    while (dump->has_usable_times && loaded > 1 &&
           dump->loads.items[dump->found.items[loaded - 1]].time > time)
        loaded--;
    uint64_t generation = loaded > 0 ? MIN(loaded, MOST_GENERATIONS) - 1 : 0;
    *key = jitdump_address(address) | generation << ADDRESS_BITS;
    return loaded > 0;
}

uint64_t jitdump_address(uint64_t key)
{
    return key & (((uint64_t)1 << ADDRESS_BITS) - 1);
}

/* Entries are (address, line, discriminator, file), in the order of their addresses. */
static void find_line(struct jitdump *dump, const struct jit_load *load, uint64_t address,
                      struct frame *frame)
{
    struct cursor entries = read_span(dump, load->lines, &dump->lines);
    cursor_u64(&entries); /* the address of the code */
    const char *file = "";
    for (uint64_t left = cursor_u64(&entries); left > 0; left--) {
        uint64_t start = cursor_u64(&entries);
        uint32_t line = cursor_u32(&entries);
        cursor_u32(&entries);
        const char *name = cursor_string(&entries);
        if (entries.failed || (start > address && frame->line != 0))
            return;
        if (strcmp(name, "\xff") != 0) /* the same file as before */
            file = name;
        frame->file = strlen(file) < LIMIT_NAME_BYTES ? file : NULL;
        frame->line = line;
    }
}

bool jitdump_describe(struct jitdump *dump, uint64_t key, struct frame *frame)
{
    uint64_t address = jitdump_address(key);
    uint64_t generation = key >> ADDRESS_BITS;
    code_index_find(&dump->index, address, &dump->found);
    if (generation >= dump->found.count)
        return false;
    uint32_t range = dump->found.items[generation];
    const struct jit_load *load = &dump->loads.items[range];
    read_span(dump, load->name, &dump->name);
    *frame = (struct frame){.name = buffer_text(&dump->name), .flags = FRAME_JIT};
    if (load->lines.size > 0)
        find_line(dump, load, address - dump->index.ranges.items[range].start + load->first_address,
                  frame);
    return frame->name[0] != '\0';
}
