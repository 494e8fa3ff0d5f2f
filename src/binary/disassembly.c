#include "binary/disassembly.h"

#include "base/alloc.h"

#include <elf.h>
#include <stdio.h>

#ifdef HAVE_CAPSTONE
#include <capstone.h>

enum {
    ARM64_INSTRUCTION_BYTES = 4,
    VEX_2_BYTES = 0xc5,
    VEX_3_BYTES = 0xc4,
    EVEX = 0x62,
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

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->decoded, 1);
    cs_close(&disassembler->handle);
    free(disassembler);
}

static void skip_x86_operand(struct cursor *code)
{
    uint8_t modrm = cursor_u8(code);
    unsigned mode = modrm >> 6, base = modrm & 7U;
    if (mode != 3 && base == 4)
        base = cursor_u8(code) & 7U;
    cursor_take(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/*
 * The size of a VEX or EVEX instruction, or 0 for any other. Capstone lacks much of AVX-512, which
 * the C library's hottest functions use, and one wrong size would garble all that follows.
 */
static size_t x86_vector_size(struct cursor code)
{
    size_t available = code.left;
    uint8_t escape = cursor_u8(&code);
    if (escape != VEX_2_BYTES && escape != VEX_3_BYTES && escape != EVEX)
        return 0;
    uint8_t first = cursor_u8(&code);
    unsigned map = escape == VEX_2_BYTES ? 1 : first & 7U;
    cursor_take(&code, escape == EVEX ? 2 : escape == VEX_3_BYTES ? 1 : 0);
    uint8_t opcode = cursor_u8(&code);
    if (map != 1 || opcode != 0x77) /* vzeroupper */
        skip_x86_operand(&code);
    bool takes_byte =
        (opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
    cursor_take(&code, map == 3 || (map == 1 && takes_byte) ? 1 : 0);
    return code.failed ? 0 : available - code.left;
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
    return last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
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
    size_t known_size = disassembler->machine == EM_AARCH64  ? ARM64_INSTRUCTION_BYTES
                        : disassembler->machine == EM_X86_64 ? x86_vector_size(*code)
                                                             : 0;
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
