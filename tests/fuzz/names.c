/* Any bytes as the names that a target controls, and the lists that hold them. */
#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf/source_file.h"
#include "binary/elf/demangle.h"
#include "binary/elf/short_name.h"
#include "binary/jit/jitdump.h"
#include "binary/jit/perf_map.h"
#include "binary/symbolize/kallsyms.h"
#include "fuzz/harness.h"
#include "os/proc.h"

#include <unistd.h>

enum {
    MOST_LOOKUPS = 128
};

/* A JIT's files are read while they grow, so they come in two halves. */
static void append_second_half(int descriptor, const char *bytes, size_t size)
{
    size_t half = size / 2;
    REQUIRE(pwrite(descriptor, bytes + half, size - half, (off_t)half) == (ssize_t)(size - half));
}

static void parse_perf_map(char *text, size_t size)
{
    int descriptor = fuzz_memory_file(cursor_over(text, size / 2));
    struct perf_map map = {0};
    perf_map_read(&map, descriptor, false);
    perf_map_find(&map, strtoull(text, NULL, 16));
    append_second_half(descriptor, text, size);
    perf_map_read(&map, descriptor, true);
    for (size_t i = 0; i < map.index.ranges.count && i < MOST_LOOKUPS; i++)
        REQUIRE(perf_map_find(&map, map.index.ranges.items[i].start));
    perf_map_free(&map);
    file_close(&descriptor);
}

/* The addresses and times in a dump are words of the dump itself. */
static void look_up_words(struct jitdump *dump, struct cursor words)
{
    for (uint64_t time = 1, i = 0; words.left > 0 && i < MOST_LOOKUPS; i++) {
        struct frame frame;
        uint64_t address = cursor_u64(&words);
        uint64_t key;
        jitdump_key(dump, address, time, &key);
        if (jitdump_describe(dump, key, &frame))
            REQUIRE(strlen(frame.name) <= LIMIT_NAME_BYTES);
        time = address;
    }
}

static void parse_jitdump(char *bytes, size_t size)
{
    int descriptor = fuzz_memory_file(cursor_over(bytes, size / 2));
    struct module_record module = {.file = descriptor, .owner = geteuid()};
    struct jitdump *dump = jitdump_open(&module, NULL);
    if (dump) {
        look_up_words(dump, cursor_over(bytes, size));
        append_second_half(descriptor, bytes, size);
        jitdump_read_on(dump);
        look_up_words(dump, cursor_over(bytes, size));
    }
    jitdump_close(dump);
    file_close(&descriptor);
}

static void parse_kallsyms(char *text, size_t size)
{
    struct kallsyms kernel = {0};
    kallsyms_read(&kernel, fuzz_memory_file(cursor_over(text, size)));
    const struct symbol *symbol = symbol_table_at(&kernel.table, kernel.text_start);
    REQUIRE(!symbol || symbol->address <= kernel.text_start);
    kallsyms_free(&kernel);
}

static void check_harmless(const char *name)
{
    struct buffer shown = {0};
    text_add_safe(&shown, name);
    for (const char *at = buffer_text(&shown); *at; at++)
        REQUIRE((unsigned char)*at >= ' ' && *at != 0x7f);
    buffer_free(&shown);
}

/* One symbol to a line, since short names must keep them apart. */
static void parse_symbols(char *lines, size_t size)
{
    (void)size;
    struct buffer name = {0};
    struct short_names names = {0};
    for (const char *symbol; (symbol = strsep(&lines, "\n")); name.size = 0) {
        demangle_function(&name, symbol);
        REQUIRE(name.size <= LIMIT_NAME_BYTES);
        const char *brief = short_names_get(&names, buffer_text(&name));
        REQUIRE(strlen(short_name_tail(brief, 10)) <= name.size);
        short_name_matches("*::add", buffer_text(&name));
        check_harmless(brief);
    }
    short_names_free(&names);
    buffer_free(&name);
}

static void parse_proc_line(char *text, size_t size)
{
    struct proc_stat stat;
    if (proc_parse_stat(text, &stat))
        REQUIRE(strlen(stat.name) < size);
    struct memory_mapping mapping;
    if (proc_parse_mapping(text, &mapping))
        REQUIRE(strlen(mapping.path) < size);
}

static void parse_source(char *text, size_t size)
{
    fuzz_write_file("source.c", cursor_over(text, size));
    struct source_file file = {0};
    struct buffer lines = {0};
    struct source_search search = {.symfs = fuzz_folder()};
    REQUIRE(source_file_read(&file, "/source.c", &search) == (size > 0));
    for (uint32_t line = 0; line <= file.line_starts.count + 1; line++)
        source_file_add_line(&file, line, &lines);
    buffer_free(&lines);
    source_file_free(&file);
}

bool fuzz_names(struct cursor input)
{
    static const struct fuzz_part parts[] = {
        {"map:", parse_perf_map},    {"dump:", parse_jitdump},   {"kallsyms:", parse_kallsyms},
        {"symbols:", parse_symbols}, {"proc:", parse_proc_line}, {"source:", parse_source}};
    return fuzz_run_part(parts, COUNT_OF(parts), input);
}
