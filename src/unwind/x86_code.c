#include "unwind/x86_code.h"

bool x86_skip(struct cursor *code, const char *bytes, size_t size)
{
    return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_take(code, size);
}

/* The length of an instruction of one opcode byte, from its ModRM byte and the byte after it. */
static size_t length_with_operand(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    bool lacks_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    size_t displacement = mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0;
    return (has_sib ? 3U : 2U) + displacement;
}

struct call_site x86_call_before(const uint8_t *code)
{
    const uint8_t *end = code + CALL_WINDOW_BYTES;
    for (size_t length = 2; length < CALL_WINDOW_BYTES; length++) {
        const uint8_t *start = end - length;
        if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
            length_with_operand(start[1], length > 2 ? start[2] : 0) == length && end[-5] != 0xe8)
            return (struct call_site){.is_call = true};
    }
    struct cursor operand = cursor_over(end - 4, 4);
    cursor_set_big_endian(&operand, false);
    return (struct call_site){end[-5] == 0xe8, end[-5] == 0xe8, (int32_t)cursor_u32(&operand)};
}

struct cfi_rule x86_rule_outside_frame(struct cursor code, int32_t word)
{
    if (X86_SKIP(&code, "\x48\x89\xe5") || (word == 4 && X86_SKIP(&code, "\x89\xe5")))
        return (struct cfi_rule){2 * word, -word, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    if (X86_SKIP(&code, "\x55") ||             /* push %rbp */
        X86_SKIP(&code, "\xc3") ||             /* ret */
        X86_SKIP(&code, "\xf3\x0f\x1e") ||     /* endbr */
        X86_SKIP(&code, "\x48\x83\xec\x08") || /* sub $8,%rsp, which opens .init and .fini */
        X86_SKIP(&code, "\xff\x25") ||         /* the jumps of PLT stubs */
        X86_SKIP(&code, "\xf2\xff\x25") || (word == 4 && X86_SKIP(&code, "\xff\xa3")) ||
        (X86_SKIP(&code, "\x41\xbb") && cursor_take(&code, 4) && X86_SKIP(&code, "\xff\x25")))
        return (struct cfi_rule){word, -word, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return (struct cfi_rule){.kind = CFI_NONE};
}
