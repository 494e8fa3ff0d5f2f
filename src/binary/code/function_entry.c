#include "binary/code/function_entry.h"

#include "binary/code/flow_step.h"
#include "binary/elf/go_table.h"

enum {
    GO_CHECK_BYTES = 40,
    MOST_SKIPPED_BYTES = 256,
};

/*
 * Go's check for stack room: cmp ...,16(%r14); jbe, with 24 for 16 on the system stack. Returns
 * the bytes up to its end, or 0.
 */
static size_t go_check_length_x86(struct cursor code)
{
    bool has_compared = false;
    for (size_t length = 0; length < GO_CHECK_BYTES;) {
        struct flow_step step = flow_step_read(EM_X86_64, code, length);
        length += step.size;
        if (step.kind == STEP_BRANCH && has_compared)
            return length;
        if (step.kind != STEP_ONWARD && step.kind != STEP_BRANCH)
            break;
        const uint8_t *bytes = cursor_take(&code, step.size);
        has_compared =
            step.size == 4 && bytes[1] == 0x3b && bytes[2] == 0x66 && (bytes[3] | 8) == 24;
    }
    return 0;
}

/* The same on ARM: ldr x16,[x28,#16]; ...; b.ls. */
static size_t go_check_length_arm(struct cursor code)
{
    if ((cursor_u32(&code) | 0x400) != 0xf9400f90)
        return 0;
    for (size_t length = 8; length <= GO_CHECK_BYTES; length += 4)
        if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
            return length;
    return 0;
}

static size_t go_check_length(const struct elf_file *file, struct cursor code)
{
    if (!go_built(file))
        return 0;
    if (file->machine == EM_AARCH64)
        return go_check_length_arm(code);
    return file->machine == EM_X86_64 ? go_check_length_x86(code) : 0;
}

struct function_entry function_entry_find(const struct elf_file *file,
                                          const struct symbol *function)
{
    uint8_t bytes[MOST_SKIPPED_BYTES];
    size_t size = MIN(sizeof bytes, function->size);
    size = elf_file_read_address(file, function->address, bytes, size);
    struct cursor code = elf_file_cursor(file, bytes, size);
    size_t check = go_check_length(file, code);
    struct flow_step step = {.address = function->address, .size = (uint32_t)check};
    do {
        cursor_take(&code, step.size);
        step = flow_step_read(file->machine, code, step.address + step.size);
    } while (step.probing == PROBING_NEXT);
    if (step.probing == PROBING_FAILS)
        return (struct function_entry){.address = function->address};
    return (struct function_entry){step.address, check > 0, .can_be_probed = true};
}
