#include "binary/code/direct_calls.h"

enum {
    X86_CALL = 0xe8,
    X86_CALL_BYTES = 5,
    ARM_CALL = 0x25, /* the top six bits of bl */
    ARM_CALL_BYTES = 4,
};

/* Where the bytes at an address would lead if they are a call; else 0. */
static uint64_t call_target(const struct elf_file *file, const uint8_t *bytes, uint64_t address)
{
    bool is_x86 = file->machine == EM_X86_64;
    if (is_x86 ? bytes[0] != X86_CALL : bytes[3] >> 2 != ARM_CALL)
        return 0;
    struct cursor code = cursor_over(bytes + is_x86, sizeof(uint32_t));
    uint32_t word = cursor_u32(&code);
    return is_x86 ? address + X86_CALL_BYTES + (uint64_t)(int64_t)(int32_t)word
                  : address + (uint64_t)(int64_t)((int32_t)(word << 6) / 16);
}

static bool has_address(const address_list *list, uint64_t address)
{
    VEC_EACH (each, list)
        if (*each == address)
            return true;
    return false;
}

void direct_calls_find(const struct elf_file *file, const address_list *targets, size_t most,
                       address_list *out)
{
    size_t size = file->machine == EM_X86_64 ? X86_CALL_BYTES : ARM_CALL_BYTES;
    size_t step = file->machine == EM_X86_64 ? 1 : ARM_CALL_BYTES;
    VEC_EACH (section, &file->sections) {
        char *bytes = section->flags & SHF_EXECINSTR ? elf_file_load_section(file, section) : NULL;
        for (size_t at = 0; bytes && at + size <= section->size && out->count < most; at += step) {
            uint64_t target = call_target(file, (const uint8_t *)bytes + at, section->address + at);
            if (target && has_address(targets, target))
                VEC_PUSH(out, section->address + at + size);
        }
        free(bytes);
    }
}
