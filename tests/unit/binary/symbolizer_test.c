#include "support/unit.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "binary/elf/symbol_table.h"
#include "binary/jit/jitdump.h"
#include "binary/jit/perf_map.h"
#include "binary/symbolize/symbolizer.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAP_PATH "tmp/perf-7.map"
#define DUMP_PATH "tmp/jit-7.dump"
#define KALLSYMS_PATH "proc/kallsyms"

/* A symbolizer whose symfs is a scratch folder, and the last things that it said. */
struct bench {
    struct sink sink;
    struct symbolizer *symbolizer;
    char folder[32];
    int root;
    struct buffer names; /* "name:line;" for each outer frame since the last check */
    struct buffer notice;
};

static bool hear(struct sink *sink, const struct record *record)
{
    struct bench *bench = CONTAINER_OF(sink, struct bench, sink);
    if (record->kind == RECORD_NOTICE) {
        bench->notice.size = 0;
        buffer_add_text(&bench->notice, record->notice.text);
    } else {
        const struct frame *frame = record->names.frames.items;
        buffer_printf(&bench->names, "%s:%u;", frame->name, frame->line);
    }
    return true;
}

static int set_up(void **state)
{
    struct bench *bench = *state = xcalloc(1, sizeof *bench);
    *bench = (struct bench){.sink.put = hear, .folder = "/tmp/stacktop-test-XXXXXX"};
    assert_non_null(mkdtemp(bench->folder));
    bench->root = open(bench->folder, O_PATH | O_CLOEXEC);
    bench->symbolizer =
        symbolizer_new(&(struct symbolizer_options){.symfs = bench->folder}, &bench->sink);
    return mkdirat(bench->root, "tmp", 0700) || mkdirat(bench->root, "proc", 0700);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    symbolizer_free(bench->symbolizer);
    static const char *const paths[] = {MAP_PATH, DUMP_PATH, KALLSYMS_PATH, "tmp", "proc"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        unlinkat(bench->root, paths[i], strchr(paths[i], '/') ? 0 : AT_REMOVEDIR);
    file_close(&bench->root);
    int result = rmdir(bench->folder);
    buffer_free(&bench->names);
    buffer_free(&bench->notice);
    free(bench);
    return result;
}

static void put_bytes(struct bench *bench, const char *path, int mode, const void *bytes,
                      size_t size)
{
    int descriptor = openat(bench->root, path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0600);
    assert_true(file_write_all(descriptor, bytes, size));
    file_close(&descriptor);
}

static void put_text(struct bench *bench, const char *path, int mode, const char *text)
{
    put_bytes(bench, path, mode, text, strlen(text));
}

static void expect(struct bench *bench, const char *names)
{
    assert_string_equal(buffer_text(&bench->names), names);
    bench->names.size = 0;
}

static void expect_name(struct bench *bench, uint64_t address, const char *names)
{
    symbolizer_name(bench->symbolizer, 1, address);
    expect(bench, names);
}

static void expect_renaming(struct bench *bench, const char *names)
{
    symbolizer_refresh(bench->symbolizer, false);
    expect(bench, names);
}

static void add_jit(struct bench *bench)
{
    struct module_record module = {
        .id = 1, .kind = MODULE_ANONYMOUS, .path = "[jit:node]", .pid = 7};
    symbolizer_add_module(bench->symbolizer, &module);
}

static uint64_t latest_key(const struct bench *bench, struct perf_map *map, uint64_t address)
{
    uint64_t key;
    perf_map_update(map, &(struct module_record){.pid = 7}, bench->folder, false);
    assert_true(perf_map_key(map, address, UINT64_MAX, &key));
    return key;
}

static void a_perf_map_may_come_late_grow_and_be_rewritten(void **state)
{
    struct bench *bench = *state;
    struct perf_map map = {0};
    add_jit(bench);
    expect_name(bench, 0x1010, "");
    expect_renaming(bench, "");
    assert_contains(buffer_text(&bench->notice), "--perf-basic-prof");

    put_text(bench, MAP_PATH, O_APPEND, "1000 20 first\n1000 20 sec");
    expect_renaming(bench, "first:0;");
    assert_int_equal(bench->notice.size, 0);
    put_text(bench, MAP_PATH, O_APPEND, "ond\n");
    expect_renaming(bench, "");
    expect_name(bench, latest_key(bench, &map, 0x1010), "second:0;");
    put_text(bench, MAP_PATH, O_TRUNC, "1000 20 written anew, and longer than before\n");
    expect_renaming(bench, "");
    expect_name(bench, latest_key(bench, &map, 0x1010), "written anew, and longer than before:0;");
    perf_map_free(&map);
}

static void a_perf_map_is_read_however_it_is_spelled(void **state)
{
    struct bench *bench = *state;
    put_text(bench, MAP_PATH, O_TRUNC,
             "\xef\xbb\xbf"
             "0x00001000 0x10 int A.f(int, long) \r\n\nnot a line\n2000\t1F\ttabs\n"
             "3000 0 empty\nffffffffffffffff 10 wraps\n100000 900000 wide\n100800 8 inside\n4000 "
             "10 last");
    add_jit(bench);
    expect_name(bench, 0x100f, "int A.f(int, long):0;");
    expect_name(bench, 0x1010, "");
    expect_name(bench, 0x201e, "tabs:0;");
    expect_name(bench, 0x3000, "");
    struct perf_map map = {0};
    expect_name(bench, latest_key(bench, &map, 0x100804), "inside:0;");
    perf_map_free(&map);
    expect_name(bench, 0x9fffff, "wide:0;");
    expect_name(bench, 0x4000, "last:0;");
}

static void add_dump_record(struct bench *bench, uint32_t kind, const uint64_t *words, size_t count,
                            const char *text)
{
    uint32_t header[] = {kind, (uint32_t)(8 + count * sizeof *words + strlen(text) + 1)};
    put_bytes(bench, DUMP_PATH, O_APPEND, header, sizeof header);
    put_bytes(bench, DUMP_PATH, O_APPEND, words, count * sizeof *words);
    put_bytes(bench, DUMP_PATH, O_APPEND, text, strlen(text) + 1);
}

static uint64_t key_at(struct jitdump *dump, uint64_t address, uint64_t time)
{
    uint64_t key;
    jitdump_key(dump, address, time, &key);
    return key;
}

static void a_jitdump_follows_loads_and_moves_in_time(void **state)
{
    struct bench *bench = *state;
    uint32_t header[10] = {0x4a695444, 1, sizeof header};
    put_bytes(bench, DUMP_PATH, O_TRUNC, header, sizeof header);
    add_dump_record(bench, 2, (uint64_t[]){99, 0x1000, 1, 0x1000, 42}, 5, "a.js");
    add_dump_record(bench, 0, (uint64_t[]){100, 0, 0x1000, 0x1000, 0x20, 1}, 6, "old");
    add_dump_record(bench, 1, (uint64_t[]){150, 0, 0x5000, 0x1000, 0x5000, 0x20, 1}, 7, "");
    add_dump_record(bench, 0, (uint64_t[]){200, 0, 0x1000, 0x1000, 0x20, 2}, 6, "new");
    struct module_record module = {.id = 1, .kind = MODULE_JITDUMP, .path = "/" DUMP_PATH};
    struct jitdump *dump = jitdump_open(&module, bench->folder);
    symbolizer_add_module(bench->symbolizer, &module);
    expect_name(bench, key_at(dump, 0x1008, 120), "old:42;");
    expect_name(bench, key_at(dump, 0x1008, 220), "new:0;");
    expect_name(bench, key_at(dump, 0x5008, 220), "old:42;");

    expect_name(bench, key_at(dump, 0x7000, 320), "");
    add_dump_record(bench, 0, (uint64_t[]){300, 0, 0x7000, 0x7000, 0x20, 3}, 6, "buffered");
    expect_renaming(bench, "buffered:0;");
    jitdump_close(dump);
}

static void add_foreign_kernel(struct bench *bench)
{
    struct module_record module = {.id = 1,
                                   .kind = MODULE_KERNEL,
                                   .path = "[kernel]",
                                   .build_id = build_id_from_bytes("another", 7),
                                   .text_address = 0xffffffff81000000};
    symbolizer_add_module(bench->symbolizer, &module);
}

static void another_kernel_never_gets_the_names_of_this_one(void **state)
{
    struct bench *bench = *state;
    add_foreign_kernel(bench);
    expect_name(bench, 0xffffffff81200000, "[kernel]:0;");
    assert_contains(buffer_text(&bench->notice), "--symfs");
}

static void the_list_of_another_boot_is_moved_and_its_modules_ignored(void **state)
{
    struct bench *bench = *state;
    put_text(bench, KALLSYMS_PATH, O_TRUNC,
             "ffffffff82000000 T _text\nffffffff82000100 T vfs_read\nffffffff82001000 T _etext\n"
             "ffffffffc1000000 t ext4_bread\t[ext4]\n");
    add_foreign_kernel(bench);
    expect_name(bench, 0xffffffff81000104, "vfs_read:0;");
    expect_name(bench, 0xffffffffc0000004, "[kernel]:0;");
}

static uint64_t own_address_of(const char *name, uint64_t *offset)
{
    struct elf_file *file = elf_file_open(FILE_OWN_ROOT, "/proc/self/exe");
    struct symbol_table table = {0};
    symbol_table_load(&table, file, SYMBOL_FUNCTION);
    uint64_t address = 0;
    VEC_EACH (symbol, &table.symbols)
        address = text_equal(symbol->name, name) ? symbol->address : address;
    assert_true(elf_file_offset_of(file, address, offset));
    symbol_table_free(&table);
    elf_file_close(file);
    return address;
}

static void thousands_of_modules_need_few_descriptors(void **state)
{
    struct bench *bench = *state;
    uint64_t offset;
    uint64_t address = own_address_of("symbolizer_new", &offset);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, usual.rlim_max}), 0);
    for (module_id id = 1; id <= 2000; id++) {
        struct module_record module = {.id = id,
                                       .path = "/proc/self/exe",
                                       .flags = id % 200 == 0 ? MODULE_USES_OFFSETS : 0,
                                       .file = file_open_regular(FILE_OWN_ROOT, "/proc/self/exe"),
                                       .root = open("/", O_PATH | O_CLOEXEC)};
        assert_true(module.file > 0 && module.root > 0);
        symbolizer_add_module(bench->symbolizer, &module);
        if (id % 100 == 0) {
            symbolizer_name(bench->symbolizer, id, module.flags ? offset : address);
            expect(bench, "symbolizer_new:0;");
        }
    }
    setrlimit(RLIMIT_NOFILE, &usual);
}

#define ON_BENCH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BENCH(a_perf_map_may_come_late_grow_and_be_rewritten),
        ON_BENCH(a_perf_map_is_read_however_it_is_spelled),
        ON_BENCH(a_jitdump_follows_loads_and_moves_in_time),
        ON_BENCH(another_kernel_never_gets_the_names_of_this_one),
        ON_BENCH(the_list_of_another_boot_is_moved_and_its_modules_ignored),
        ON_BENCH(thousands_of_modules_need_few_descriptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
