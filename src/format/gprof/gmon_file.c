#include "format/gprof/gmon_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbol_table.h"

#include <dirent.h>
#include <unistd.h>

enum {
    GMON_FILE_VERSION = 1,
    HEADER_SPARE_BYTES = 12,
    DIMENSION_BYTES = 16,
    ROUNDING_BYTES = 16,     /* the C library rounds the ends of a histogram by less than this */
    MOST_CANDIDATES = 10000, /* files tried in one folder */
};

struct cursor gmon_records(struct cursor file, const struct elf_file *program)
{
    cursor_set_big_endian(&file, program->big_endian);
    cursor_take(&file, strlen(GMON_FILE_MAGIC));
    if (cursor_u32(&file) != GMON_FILE_VERSION)
        cursor_fail(&file);
    cursor_take(&file, HEADER_SPARE_BYTES);
    return file;
}

bool gmon_next_record(struct cursor *records, const struct elf_file *program,
                      struct gmon_record *record)
{
    if (records->left == 0)
        return false;
    size_t word_size = elf_file_word_size(program);
    *record = (struct gmon_record){.tag = (enum gmon_tag)cursor_u8(records)};
    if (record->tag == GMON_BLOCK_COUNTS) {
        cursor_take(records, (uint64_t)cursor_u32(records) * 2 * word_size);
        return !records->failed;
    }
    record->from = cursor_word(records, word_size);
    record->to = cursor_word(records, word_size);
    record->count = cursor_u32(records);
    if (record->tag == GMON_HISTOGRAM) {
        record->rate = cursor_u32(records);
        cursor_take(records, DIMENSION_BYTES);
        record->bins = cursor_slice(records, (uint64_t)record->count * sizeof(uint16_t));
    }
    if (record->tag != GMON_ARC && (record->rate == 0 || record->to <= record->from))
        cursor_fail(records);
    return !records->failed;
}

static bool is_rounded(uint64_t rounded, uint64_t exact)
{
    return rounded >= exact && rounded - exact < ROUNDING_BYTES;
}

bool gmon_fits(struct cursor file, const struct elf_file *program)
{
    struct cursor records = gmon_records(file, program);
    struct gmon_record record = {.tag = GMON_ARC};
    while (gmon_next_record(&records, program, &record) && record.tag != GMON_HISTOGRAM)
        continue;
    if (records.failed || record.tag != GMON_HISTOGRAM)
        return false;
    /* It ends at `etext`, which linkers put after the last code or the last read-only segment. */
    uint64_t code_end = 0;
    VEC_EACH (section, &program->sections) {
        if (section->flags & SHF_EXECINSTR)
            code_end = MAX(code_end, section->address + section->size);
    }
    bool fits = is_rounded(record.to, code_end);
    VEC_EACH (segment, &program->segments)
        fits |= is_rounded(record.to, segment->address + segment->memory_size);
    return fits;
}

/* Only -pg gives a program its own __gmon_start__. */
static bool is_writer(struct cursor file, const char *path)
{
    struct elf_file *program = access(path, X_OK) == 0 ? elf_file_open(FILE_OWN_ROOT, path) : NULL;
    struct symbol_table symbols = {0};
    if (program && gmon_fits(file, program))
        symbol_table_load(&symbols, program, SYMBOL_FUNCTION);
    bool found = false;
    VEC_EACH (symbol, &symbols.symbols)
        found |= text_equal(symbol->name, "__gmon_start__");
    symbol_table_free(&symbols);
    elf_file_close(program);
    return found;
}

char *gmon_find_program(struct cursor file, const char *gmon_path, struct error *error)
{
    int folder_size = (int)(text_base_name(gmon_path) - gmon_path);
    char *found = xasprintf("%.*sa.out", folder_size, gmon_path);
    if (is_writer(file, found))
        return found;
    found[folder_size] = '\0';
    DIR *folder = opendir(folder_size > 0 ? found : ".");
    size_t matches = 0;
    const struct dirent *entry;
    for (int tried = 0; folder && tried < MOST_CANDIDATES && (entry = readdir(folder)); tried++) {
        char *path = xasprintf("%.*s%s", folder_size, gmon_path, entry->d_name);
        bool is_match = is_writer(file, path);
        free(is_match ? found : path);
        found = is_match ? path : found;
        matches += is_match;
    }
    if (folder)
        closedir(folder);
    if (matches == 1)
        return found;
    free(found);
    error_set(error, ERROR_FAILURE,
              "a gmon.out holds no names, and %s beside it; pass the program with --binary PATH",
              matches ? "it fits several programs" : "the program that wrote it is not");
    return NULL;
}
