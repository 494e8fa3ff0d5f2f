#include "binary/cfi_go.h"

#include "base/text.h"

static const uint32_t MAGIC_GO_1_18 = 0xfffffff0;
static const uint32_t MAGIC_GO_1_20 = 0xfffffff1; /* adds a start line to each description */

enum {
    FLAG_TOP_FRAME = 1 << 0,
    FLAG_WRITES_SP = 1 << 1,
    INDEX_ENTRY_BYTES = 8,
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

struct go_frames {
    char *bytes;
    struct cursor whole;
    uint64_t header[WORD_COUNT];
    uint32_t magic;
    uint8_t instruction_bytes;
    uint16_t machine;
};

static struct cursor part_at(const struct go_frames *frames, enum header_word part, uint64_t offset)
{
    struct cursor cursor = frames->whole;
    cursor_take(&cursor, frames->header[part]);
    cursor_take(&cursor, offset);
    return cursor;
}

/* Where a function starts in the text. The index has one more entry, for the end of the last. */
static uint32_t entry_of(const struct go_frames *frames, uint64_t function)
{
    struct cursor cursor = part_at(frames, WORD_FUNCTIONS, function * INDEX_ENTRY_BYTES);
    return cursor_u32(&cursor);
}

static bool read_header(struct go_frames *frames, const struct elf_file *file)
{
    struct cursor cursor = frames->whole;
    frames->magic = cursor_u32(&cursor);
    cursor_u16(&cursor);
    frames->instruction_bytes = cursor_u8(&cursor);
    cursor_u8(&cursor);
    for (size_t i = 0; i < WORD_COUNT; i++)
        frames->header[i] = cursor_word(&cursor, elf_file_word_size(file));
    uint64_t count = frames->header[WORD_FUNCTION_COUNT];
    if (cursor.failed || (frames->magic != MAGIC_GO_1_18 && frames->magic != MAGIC_GO_1_20) ||
        count >= part_at(frames, WORD_FUNCTIONS, 0).left / INDEX_ENTRY_BYTES)
        return false;
    /* A relocation may be left to fill it in. Without C code in front, it is where .text starts. */
    const struct elf_section *text = elf_file_section(file, ".text");
    if (frames->header[WORD_TEXT_START] == 0 && text && text->size - entry_of(frames, count) < 64)
        frames->header[WORD_TEXT_START] = text->address;
    return frames->header[WORD_TEXT_START] != 0;
}

struct go_frames *go_frames_load(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    char *bytes = elf_file_load_section(file, section);
    if (!bytes)
        return NULL;
    struct go_frames *frames = xmalloc(sizeof *frames);
    *frames = (struct go_frames){.bytes = bytes,
                                 .whole = elf_file_cursor(file, bytes, section->size),
                                 .machine = file->machine};
    if (read_header(frames, file))
        return frames;
    go_frames_free(frames);
    return NULL;
}

void go_frames_free(struct go_frames *frames)
{
    if (frames)
        free(frames->bytes);
    free(frames);
}

static bool find_function(const struct go_frames *frames, uint64_t offset, uint64_t *function)
{
    uint64_t low = 0;
    uint64_t high = frames->header[WORD_FUNCTION_COUNT];
    if (offset < entry_of(frames, low) || offset >= entry_of(frames, high))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (entry_of(frames, middle) <= offset)
            low = middle;
        else
            high = middle;
    }
    *function = low;
    return true;
}

/* How far the function has moved sp at `distance` from its entry; negative if it does not say. */
static int64_t frame_size_at(const struct go_frames *frames, uint32_t table, uint64_t distance)
{
    struct cursor steps = part_at(frames, WORD_PC_TABLES, table);
    int64_t size = -1;
    for (uint64_t end = 0; table != 0;) {
        uint32_t zigzag = (uint32_t)cursor_uleb(&steps);
        if (zigzag == 0)
            break;
        size += zigzag & 1 ? -(int64_t)(zigzag >> 1) - 1 : (int64_t)(zigzag >> 1);
        end += (uint64_t)(uint32_t)cursor_uleb(&steps) * frames->instruction_bytes;
        if (distance < end)
            return size < INT32_MAX / 2 ? size : -1;
    }
    return -1;
}

/* These leave a goroutine for good, so what its frame pointer leads to has not called them. */
static bool never_returns_to_stack(const char *name)
{
    return text_list_has("runtime.mcall,runtime.morestack,runtime.gogo,gogo,runtime.clone", name);
}

static struct cfi_rule rule_for_size(const struct go_frames *frames, int32_t size)
{
    if (frames->machine == EM_AARCH64)
        return (struct cfi_rule){size, -size, 0, CFI_FROM_SP, size > 0 ? CFI_SAVES_RETURN : 0};
    if (frames->machine == EM_386)
        return (struct cfi_rule){size + 4, -4, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return (struct cfi_rule){size + 8, -8, -16, CFI_FROM_SP,
                             CFI_SAVES_RETURN | CFI_SAVES_FRAME | CFI_FRAME_IS_LATE};
}

bool go_frames_rule(const struct go_frames *frames, uint64_t address, struct cfi_rule *rule)
{
    uint64_t offset = address - frames->header[WORD_TEXT_START];
    uint64_t function;
    if (!find_function(frames, offset, &function))
        return false;
    struct cursor index = part_at(frames, WORD_FUNCTIONS, function * INDEX_ENTRY_BYTES + 4);
    struct cursor description = part_at(frames, WORD_FUNCTIONS, cursor_u32(&index));
    uint32_t entry = cursor_u32(&description);
    struct cursor name = part_at(frames, WORD_NAMES, cursor_u32(&description));
    cursor_take(&description, 8); /* size of the arguments, deferred return */
    int64_t size = frame_size_at(frames, cursor_u32(&description), offset - entry);
    cursor_take(&description, frames->magic == MAGIC_GO_1_20 ? 21 : 17); /* other tables, an id */
    uint8_t flags = cursor_u8(&description);
    if (description.failed || size < 0)
        return false;
    if ((flags & FLAG_TOP_FRAME) || never_returns_to_stack(cursor_string(&name)))
        *rule = (struct cfi_rule){.kind = CFI_OUTERMOST};
    else if (flags & FLAG_WRITES_SP)
        *rule = (struct cfi_rule){.kind = CFI_SWITCHES_STACK};
    else
        *rule = rule_for_size(frames, (int32_t)size);
    return true;
}
