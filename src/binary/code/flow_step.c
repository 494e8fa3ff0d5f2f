#include "binary/code/flow_step.h"

#include "base/alloc.h"
#include "binary/code/x86_encoding.h"

#include <elf.h>

unsigned flow_flags_state(uint16_t machine, uint64_t flags)
{
    if (machine == EM_AARCH64)
        return flags >> 28 & 15;
    return (unsigned)((flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16));
}

/* The states in which each bit of a state is set. */
#define BIT_0 0xaaaaaaaaU
#define BIT_1 0xccccccccU
#define BIT_2 0xf0f0f0f0U
#define BIT_3 0xff00ff00U
#define BIT_4 0xffff0000U

/* On both machines, an odd condition is the opposite of the one before. */
static uint32_t x86_untaken_when(unsigned condition)
{
    const uint32_t carry = BIT_0, parity = BIT_1, zero = BIT_2, sign = BIT_3, overflow = BIT_4;
    const uint32_t less = sign ^ overflow;
    const uint32_t holds[] = {overflow, carry, zero, carry | zero, sign, parity, less, less | zero};
    return condition & 1 ? holds[condition / 2] : ~holds[condition / 2];
}

static uint32_t arm_untaken_when(unsigned condition)
{
    const uint32_t overflow = BIT_0, carry = BIT_1, zero = BIT_2, sign = BIT_3;
    const uint32_t less = sign ^ overflow;
    const uint32_t holds[] = {zero, carry, sign, overflow, carry & ~zero, ~less, ~less & ~zero};
    return condition & 1 ? holds[condition / 2] : ~holds[condition / 2];
}

static enum step_kind x86_kind(const struct x86_encoding *encoding)
{
    static const struct {
        uint16_t first, last; /* the map, then the opcode */
        enum step_kind kind;
    } ranges[] = {
        {0x050, 0x057, STEP_PUSH},    {0x070, 0x07f, STEP_BRANCH},  {0x090, 0x090, STEP_PADDING},
        {0x0c2, 0x0c3, STEP_RETURN},  {0x0ca, 0x0cb, STEP_UNKNOWN}, {0x0cc, 0x0cc, STEP_PADDING},
        {0x0cf, 0x0cf, STEP_UNKNOWN}, {0x0e0, 0x0e3, STEP_BRANCH},  {0x0e8, 0x0e8, STEP_CALL},
        {0x0e9, 0x0eb, STEP_JUMP},    {0x0f4, 0x0f4, STEP_TRAP},    {0x10b, 0x10b, STEP_TRAP},
        {0x11f, 0x11f, STEP_PADDING}, {0x180, 0x18f, STEP_BRANCH},  {0x1b9, 0x1b9, STEP_TRAP},
    };
    static const enum step_kind after_ff[] = {STEP_ONWARD,  STEP_ONWARD,        STEP_CALL,
                                              STEP_UNKNOWN, STEP_COMPUTED_JUMP, STEP_UNKNOWN,
                                              STEP_PUSH,    STEP_UNKNOWN};
    unsigned code = (unsigned)encoding->map << 8 | encoding->opcode;
    if (encoding->prefixes & X86_HAS_VECTOR)
        return STEP_ONWARD;
    if (code == 0xff)
        return after_ff[encoding->reg & 7];
    if (code == 0xc7 && encoding->reg == 7) /* xbegin */
        return STEP_BRANCH;
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i].first && code <= ranges[i].last)
            return ranges[i].kind;
    return STEP_ONWARD;
}

/*
 * The kernel refuses some prefixes, and one more on what it carries out as a jump, as it does nop.
 * It takes the opcode of a vector instruction for a one-byte one, so it refuses some of those and
 * would carry out others as jumps.
 */
static enum step_probing x86_probing(const struct x86_encoding *encoding, enum step_kind kind)
{
    unsigned refused = X86_HAS_LOCK | X86_HAS_FLAT_SEGMENT | X86_HAS_VECTOR;
    if (kind != STEP_ONWARD)
        refused |= X86_HAS_OPERAND_SIZE;
    if (encoding->prefixes & refused)
        return kind == STEP_ONWARD || kind == STEP_PADDING ? PROBING_NEXT : PROBING_FAILS;
    bool interrupts = encoding->map == 0 && (encoding->opcode == 0xcc || encoding->opcode == 0xcd);
    return interrupts || kind == STEP_TRAP ? PROBING_FAILS : PROBING_WORKS;
}

static void note_x86_registers(const struct x86_encoding *encoding, struct flow_step *step)
{
    uint32_t reg = 1U << encoding->reg;
    uint32_t rm = encoding->operand == X86_IN_REGISTER ? 1U << encoding->rm : 0;
    uint8_t opcode = encoding->opcode;
    if (encoding->map != 0)
        return;
    step->sums = opcode == 0x01 ? rm : opcode == 0x03 ? reg : 0;
    step->overwrites = opcode == 0x89 ? rm : opcode == 0x8b ? reg : 0;
    if (opcode >> 3 == 0x58 >> 3) /* pop */
        step->overwrites = 1U << encoding->rm;
    if (step->kind == STEP_COMPUTED_JUMP)
        step->jumps_to = rm;
}

static void read_x86(struct cursor code, struct flow_step *step)
{
    struct x86_encoding encoding;
    if (!x86_encoding_read(code, &encoding))
        return;
    step->size = encoding.size;
    step->kind = x86_kind(&encoding);
    step->probing = x86_probing(&encoding, step->kind);
    uint64_t end = step->address + step->size;
    if (step->kind == STEP_JUMP || step->kind == STEP_BRANCH ||
        (step->kind == STEP_CALL && encoding.operand == X86_NO_OPERAND))
        step->target = end + (uint64_t)(int64_t)encoding.immediate;
    if (step->kind == STEP_BRANCH && encoding.opcode < 0x90)
        step->untaken_when = x86_untaken_when(encoding.opcode & 15U);
    if (encoding.operand == X86_AT_RIP || encoding.operand == X86_AT_ABSOLUTE)
        step->data =
            (encoding.operand == X86_AT_RIP ? end : 0) + (uint64_t)(int64_t)encoding.displacement;
    note_x86_registers(&encoding, step);
}

/* The address that is a signed field of `bits` bits, from bit `low` on, of words away. */
static uint64_t arm_relative(uint64_t address, uint32_t word, unsigned low, unsigned bits)
{
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return address + 4 * (((word >> low & (2 * sign - 1)) ^ sign) - sign);
}

static void note_arm_operands(uint32_t word, struct flow_step *step)
{
    bool is_adr = (word & 0x9f000000) == 0x10000000;
    if (is_adr || (word & 0x3b000000) == 0x18000000) /* or the load of a literal */
        step->data = arm_relative(step->address, word, 5, 19);
    if ((word & 0xff000000) == 0x8b000000)
        step->sums = 1U << (word & 31);
    if (step->kind == STEP_ONWARD)
        step->overwrites = 1U << (word & 31);
    if (step->kind == STEP_COMPUTED_JUMP)
        step->jumps_to = 1U << (word >> 5 & 31);
    if ((word & 0xff000000) == 0x54000000 && step->kind == STEP_BRANCH)
        step->untaken_when = arm_untaken_when(word & 15);
}

static void read_arm(struct cursor code, struct flow_step *step)
{
    static const struct {
        uint32_t mask, value;
        enum step_kind kind;
        enum step_probing probing;
        uint8_t target_low, target_bits;
    } patterns[] = {
        {0xfc000000, 0x14000000, STEP_JUMP, PROBING_WORKS, 0, 26},
        {0xfc000000, 0x94000000, STEP_CALL, PROBING_WORKS, 0, 26},
        {0xff00001e, 0x5400000e, STEP_JUMP, PROBING_WORKS, 5, 19},   /* b.al */
        {0xff000010, 0x54000000, STEP_BRANCH, PROBING_WORKS, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, STEP_BRANCH, PROBING_WORKS, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, STEP_BRANCH, PROBING_WORKS, 5, 14}, /* tbz, tbnz */
        {0xfffffc1f, 0xd65f0000, STEP_RETURN, PROBING_WORKS, 0, 0},
        {0xfffffc1f, 0xd61f0000, STEP_COMPUTED_JUMP, PROBING_WORKS, 0, 0},
        {0xfffffc1f, 0xd63f0000, STEP_CALL, PROBING_WORKS, 0, 0},
        /* The kernel cannot carry out the three with pointer authentication. */
        {0xfffffbff, 0xd65f0bff, STEP_RETURN, PROBING_FAILS, 0, 0},
        {0xfefff800, 0xd61f0800, STEP_COMPUTED_JUMP, PROBING_FAILS, 0, 0},
        {0xfefff800, 0xd63f0800, STEP_CALL, PROBING_FAILS, 0, 0},
        {0xffffffff, 0xd503201f, STEP_PADDING, PROBING_WORKS, 0, 0},
        {0xfffff01f, 0xd503201f, STEP_ONWARD, PROBING_NEXT, 0, 0},  /* bti, paciasp: hints */
        {0xffe0001f, 0xd4000001, STEP_ONWARD, PROBING_FAILS, 0, 0}, /* svc */
        {0x3f800000, 0x08000000, STEP_ONWARD, PROBING_FAILS, 0, 0}, /* exclusive access */
        {0xffffffff, 0x00000000, STEP_PADDING, PROBING_FAILS, 0, 0},
        {0xffff0000, 0x00000000, STEP_TRAP, PROBING_FAILS, 0, 0}, /* udf */
        {0xff000000, 0xd4000000, STEP_TRAP, PROBING_FAILS, 0, 0}, /* brk, hlt */
        {0xff000000, 0xd5000000, STEP_ONWARD, PROBING_WORKS, 0, 0},
        {0x1c000000, 0x14000000, STEP_UNKNOWN, PROBING_FAILS, 0, 0}, /* any other branch */
        {0x00000000, 0x00000000, STEP_ONWARD, PROBING_WORKS, 0, 0},
    };
    cursor_set_big_endian(&code, false);
    uint32_t word = cursor_u32(&code);
    if (code.failed || step->address % sizeof word != 0)
        return;
    size_t i = 0;
    while ((word & patterns[i].mask) != patterns[i].value)
        i++;
    step->size = sizeof word;
    step->kind = patterns[i].kind;
    step->probing = patterns[i].probing;
    if (patterns[i].target_bits > 0)
        step->target =
            arm_relative(step->address, word, patterns[i].target_low, patterns[i].target_bits);
    note_arm_operands(word, step);
}

struct flow_step flow_step_read(uint16_t machine, struct cursor code, uint64_t address)
{
    struct flow_step step = {.address = address, .probing = PROBING_FAILS};
    if (machine == EM_X86_64)
        read_x86(code, &step);
    else if (machine == EM_AARCH64)
        read_arm(code, &step);
    return step;
}
