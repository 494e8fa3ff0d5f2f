/* The few x86 instructions that unwinding recognises, in both 32-bit and 64-bit code. */
#ifndef STACKTOP_UNWIND_X86_CODE_H
#define STACKTOP_UNWIND_X86_CODE_H

#include "unwind/arch.h"

/* As arch.call_before. */
struct call_site x86_call_before(const uint8_t *code);

/* As arch.rule_outside_frame, for words of 4 or 8 bytes. */
struct cfi_rule x86_rule_outside_frame(struct cursor code, int32_t word_size);

/* Steps over `size` bytes if the code starts with them. */
bool x86_skip(struct cursor *code, const char *bytes, size_t size);

/* As x86_skip(), for a string literal. */
#define X86_SKIP(code, literal) x86_skip(code, literal, sizeof(literal) - 1)

#endif
