#include "binary/elf/go_table.h"

#include "base/containers/bisect.h"
#include "base/text.h"

static const uint32_t MAGIC_GO_1_18 = 0xfffffff0;
static const uint32_t MAGIC_GO_1_20 = 0xfffffff1;

enum {
    FLAG_TOP_FRAME = 1 << 0,
    FLAG_WRITES_SP = 1 << 1,
    INDEX_ENTRY_BYTES = 8, /* where a function starts in the text, and where it is described */
    MOST_TEXT_PADDING = 64,
    LONGEST_NAME = 4096,
};

/* The words that follow the first eight bytes of the table. */
enum header_word {
    WORD_FUNCTION_COUNT = 0,
    WORD_TEXT_START = 2,
    WORD_NAMES = 3,
    WORD_PC_TABLES = 6,
    WORD_FUNCTIONS = 7,
    WORD_COUNT,
};

bool go_built(const struct elf_file *file)
{
    VEC_EACH (section, &file->sections)
        if (text_ends_with(section->name, ".gopclntab") ||
            text_equal(section->name, ".go.buildinfo"))
            return true;
    return false;
}

static struct cursor skipping(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/* Where a function starts in the text. The index has one more entry, for the end of the last. */
static uint64_t start_of(const void *table, size_t function)
{
    struct cursor entry =
        skipping(((const struct go_table *)table)->functions, function * INDEX_ENTRY_BYTES);
    return cursor_u32(&entry);
}

/*
 * A position-independent program leaves the start to a relocation, and then it is that of .text
 * only if no C code was linked in front. 0 if it is unknown.
 */
static uint64_t text_start(const struct elf_file *file, uint64_t stated, uint64_t length)
{
    const struct elf_section *text = elf_file_section(file, ".text");
    if (stated != 0 || !text)
        return stated;
    return text->size - length < MOST_TEXT_PADDING ? text->address : 0;
}

static bool read_header(struct go_table *table, const struct elf_file *file)
{
    struct cursor header = table->whole;
    uint32_t magic = cursor_u32(&header);
    cursor_u16(&header); /* padding */
    table->instruction_bytes = cursor_u8(&header);
    cursor_u8(&header); /* the size of a pointer */
    uint64_t words[WORD_COUNT];
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = cursor_word(&header, elf_file_word_size(file));
    table->has_start_lines = magic == MAGIC_GO_1_20;
    table->names = skipping(table->whole, words[WORD_NAMES]);
    table->pc_tables = skipping(table->whole, words[WORD_PC_TABLES]);
    table->functions = skipping(table->whole, words[WORD_FUNCTIONS]);
    if (header.failed || (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) ||
        words[WORD_FUNCTION_COUNT] >= table->functions.left / INDEX_ENTRY_BYTES)
        return false;
    table->function_count = (size_t)words[WORD_FUNCTION_COUNT];
    table->text_start =
        text_start(file, words[WORD_TEXT_START], start_of(table, table->function_count));
    return table->text_start != 0 && table->function_count > 0;
}

struct go_table *go_table_load(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    char *bytes = elf_file_load_section(file, section);
    if (!bytes)
        return NULL;
    struct go_table *table = xmalloc(sizeof *table);
    *table =
        (struct go_table){.bytes = bytes, .whole = elf_file_cursor(file, bytes, section->size)};
    if (read_header(table, file))
        return table;
    go_table_free(table);
    return NULL;
}

void go_table_free(struct go_table *table)
{
    if (table)
        free(table->bytes);
    free(table);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
    struct cursor entry = skipping(table->functions, index * INDEX_ENTRY_BYTES);
    function->start = table->text_start + cursor_u32(&entry);
    struct cursor description = skipping(table->functions, cursor_u32(&entry));
    function->end = table->text_start + cursor_u32(&entry);
    cursor_u32(&description); /* its start, again */
    struct cursor name = skipping(table->names, cursor_u32(&description));
    name.left = MIN(name.left, LONGEST_NAME);
    function->name = cursor_string(&name);
    cursor_take(&description, 2 * sizeof(uint32_t)); /* size of the arguments, deferred return */
    function->sp_table = cursor_u32(&description);
    cursor_take(&description,
                (table->has_start_lines ? 5 : 4) * sizeof(uint32_t)); /* other tables */
    cursor_u8(&description); /* the runtime's id for a special function */
    uint8_t flags = cursor_u8(&description);
    function->is_top_frame = flags & FLAG_TOP_FRAME;
    function->writes_sp = flags & FLAG_WRITES_SP;
    return !description.failed && function->start < function->end;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t above = bisect(table, table->function_count, start_of, address - table->text_start);
    return above > 0 && go_table_function(table, above - 1, function) &&
           address >= function->start && address < function->end;
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address)
{
    struct cursor steps = skipping(table->pc_tables, function->sp_table);
    int64_t size = -1;
    for (uint64_t end = 0; function->sp_table != 0;) {
        uint32_t zigzag = (uint32_t)cursor_uleb(&steps);
        if (zigzag == 0)
            break;
        size += zigzag & 1 ? -(int64_t)(zigzag >> 1) - 1 : (int64_t)(zigzag >> 1);
        end += (uint64_t)(uint32_t)cursor_uleb(&steps) * table->instruction_bytes;
        if (address - function->start < end)
            return size >= 0 && size < INT32_MAX / 2 ? (int32_t)size : -1;
    }
    return -1;
}
