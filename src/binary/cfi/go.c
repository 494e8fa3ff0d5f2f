#include "binary/cfi/go.h"

#include "base/text.h"
#include "binary/elf/go_table.h"

struct go_frames {
    struct go_table *table;
    uint16_t machine;
};

struct go_frames *go_frames_load(const struct elf_file *file)
{
    struct go_table *table = go_table_load(file);
    if (!table)
        return NULL;
    struct go_frames *frames = xmalloc(sizeof *frames);
    *frames = (struct go_frames){table, file->machine};
    return frames;
}

void go_frames_free(struct go_frames *frames)
{
    if (frames)
        go_table_free(frames->table);
    free(frames);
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
    struct go_function function;
    if (!go_table_find(frames->table, address, &function))
        return false;
    int32_t size = go_table_frame_size(frames->table, &function, address);
    if (size < 0)
        return false;
    if (function.is_top_frame || never_returns_to_stack(function.name))
        *rule = (struct cfi_rule){.kind = CFI_OUTERMOST};
    else if (function.writes_sp)
        *rule = (struct cfi_rule){.kind = CFI_SWITCHES_STACK};
    else
        *rule = rule_for_size(frames, size);
    return true;
}
