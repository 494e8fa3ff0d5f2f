#include "binary/code/disassembly.h"

#include "base/alloc.h"
#include "binary/code/x86_encoding.h"

#include <elf.h>
#include <stdio.h>

#ifdef HAVE_CAPSTONE
#define CAPSTONE_AARCH64_COMPAT_HEADER /* Capstone 6 has the names of 4 and 5 only with this */
#include <capstone.h>

enum {
    ARM64_INSTRUCTION_BYTES = 4,
};

struct disassembler {
    csh handle;
    cs_insn *decoded;
    uint16_t machine;
};

struct disassembler *disassembler_new(uint16_t machine, struct error *error)
{
    bool is_x86 = machine == EM_X86_64 || machine == EM_386;
    cs_mode mode = !is_x86 ? CS_MODE_ARM : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
    csh handle;
    if ((!is_x86 && machine != EM_AARCH64) ||
        cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, mode, &handle) != CS_ERR_OK) {
        error_set(
            error, ERROR_FAILURE,
            "only x86 and aarch64 code can be disassembled; look the addresses up with objdump");
        return NULL;
    }
    if (is_x86)
        cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    struct disassembler *disassembler = xmalloc(sizeof *disassembler);
    *disassembler = (struct disassembler){handle, cs_malloc(handle), machine};
    if (!disassembler->decoded)
        out_of_memory();
    return disassembler;
}

void disassembler_use_intel_syntax(struct disassembler *disassembler)
{
    if (disassembler && disassembler->machine != EM_AARCH64)
        cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_INTEL);
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->decoded, 1);
    cs_close(&disassembler->handle);
    free(disassembler);
}

/*
 * The size of an instruction, or 0 if only capstone can tell. It lacks much of AVX-512, which the
 * C library's hottest functions use, and one wrong size would garble all that follows.
 */
static size_t size_by_encoding(uint16_t machine, struct cursor code)
{
    struct x86_encoding encoding;
    if (machine == EM_AARCH64)
        return ARM64_INSTRUCTION_BYTES;
    return machine == EM_X86_64 && x86_encoding_read(code, &encoding) ? encoding.size : 0;
}

static void describe_unknown(struct cursor code, size_t size, struct instruction *instruction)
{
    instruction->size = (uint32_t)MIN(size, code.left);
    instruction->flow = FLOW_UNKNOWN;
    char *end = stpcpy(instruction->text, "(unknown)");
    for (uint32_t i = 0; i < instruction->size; i++)
        end += sprintf(end, " %02x", cursor_u8(&code));
}

static uint64_t direct_target(const struct disassembler *disassembler)
{
    const cs_detail *detail = disassembler->decoded->detail;
    if (disassembler->machine != EM_AARCH64)
        return detail->x86.op_count == 1 && detail->x86.operands[0].type == X86_OP_IMM
                   ? (uint64_t)detail->x86.operands[0].imm
                   : 0;
    if (detail->arm64.op_count == 0)
        return 0;
    const cs_arm64_op *last = &detail->arm64.operands[detail->arm64.op_count - 1];
    return (int)last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
}

static void describe(const struct disassembler *disassembler, struct instruction *instruction)
{
    const cs_insn *decoded = disassembler->decoded;
    instruction->size = decoded->size;
    snprintf(instruction->text, sizeof instruction->text, decoded->op_str[0] ? "%-7s %s" : "%s%s",
             decoded->mnemonic, decoded->op_str);
    bool links = disassembler->machine == EM_AARCH64 &&
                 (decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR);
    if (links || cs_insn_group(disassembler->handle, decoded, CS_GRP_CALL))
        instruction->flow = FLOW_CALL;
    else if (cs_insn_group(disassembler->handle, decoded, CS_GRP_JUMP))
        instruction->flow = FLOW_JUMP;
    if (instruction->flow != FLOW_ONWARD)
        instruction->target = direct_target(disassembler);
}

bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t address,
                       struct instruction *instruction)
{
    if (code->left == 0)
        return false;
    *instruction = (struct instruction){0};
    size_t known_size = size_by_encoding(disassembler->machine, *code);
    struct cursor rest = *code;
    if (cs_disasm_iter(disassembler->handle, &rest.at, &rest.left, &address,
                       disassembler->decoded) &&
        (known_size == 0 || known_size == disassembler->decoded->size))
        describe(disassembler, instruction);
    else
        describe_unknown(*code, MAX(known_size, 1), instruction);
    cursor_take(code, instruction->size);
    return true;
}
#else
struct disassembler *disassembler_new(uint16_t machine, struct error *error)
{
    (void)machine;
    error_set(error, ERROR_FAILURE,
              "this stacktop cannot disassemble; install libcapstone-dev and build it again");
    return NULL;
}

void disassembler_use_intel_syntax(struct disassembler *disassembler)
{
    (void)disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
    free(disassembler);
}

bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t address,
                       struct instruction *instruction)
{
    (void)disassembler;
    (void)address;
    (void)instruction;
    cursor_fail(code);
    return false;
}
#endif
