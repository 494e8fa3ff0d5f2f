#include "binary/code/stack_effect.h"

#include "binary/code/x86_encoding.h"

#include <elf.h>

enum {
    WORD = 8,
    X86_RSP = 4,
    X86_RBP = 5,
    ARM_FP = 29,
    ARM_LINK = 30,
    ARM_SP = 31,
};

static void add(struct stack_effect *effect, enum frame_move_kind kind, enum frame_register subject,
                enum frame_register base, int64_t offset)
{
    effect->moves[effect->count++] = (struct frame_move){kind, subject, base, offset};
}

static void lose(struct stack_effect *effect, enum frame_register subject)
{
    add(effect, MOVE_SUM, subject, FRAME_OTHER, 0);
}

static enum frame_register x86_register(unsigned number)
{
    return number == X86_RSP ? FRAME_SP : number == X86_RBP ? FRAME_FP : FRAME_OTHER;
}

static void push(struct stack_effect *effect, enum frame_register subject)
{
    add(effect, MOVE_SUM, FRAME_SP, FRAME_SP, -WORD);
    add(effect, MOVE_STORE, subject, FRAME_SP, 0);
}

static void pop(struct stack_effect *effect, enum frame_register subject)
{
    add(effect, MOVE_LOAD, subject, FRAME_SP, 0);
    add(effect, MOVE_SUM, FRAME_SP, FRAME_SP, WORD);
}

/* The register of the ModRM operand, if that is one. */
static enum frame_register x86_direct(const struct x86_encoding *encoding)
{
    return encoding->operand == X86_IN_REGISTER ? x86_register(encoding->rm) : FRAME_OTHER;
}

/* mov in both directions, and lea. */
static void read_x86_move(const struct x86_encoding *encoding, struct stack_effect *effect)
{
    enum frame_register reg = x86_register(encoding->reg);
    enum frame_register rm = x86_direct(encoding);
    bool is_plain = encoding->operand == X86_AT_REGISTER && !encoding->has_index;
    enum frame_register base = is_plain ? x86_register(encoding->base) : FRAME_OTHER;
    bool is_store = encoding->opcode == 0x89;
    if (!encoding->is_wide)
        lose(effect, is_store ? rm : reg);
    else if (encoding->operand == X86_IN_REGISTER)
        add(effect, MOVE_SUM, is_store ? rm : reg, is_store ? reg : rm, 0);
    else if (is_store)
        add(effect, MOVE_STORE, reg, base, encoding->displacement);
    else
        add(effect, encoding->opcode == 0x8d ? MOVE_SUM : MOVE_LOAD, reg, base,
            encoding->displacement);
}

static void read_x86_arithmetic(const struct x86_encoding *encoding, struct stack_effect *effect)
{
    enum {
        ADD = 0,
        SUB = 5,
        CMP = 7
    };
    bool has_constant = encoding->opcode >= 0x80;
    unsigned operation = has_constant ? encoding->reg & 7U : encoding->opcode >> 3;
    bool writes_reg = !has_constant && (encoding->opcode & 2);
    if (operation == CMP ||
        (writes_reg ? x86_register(encoding->reg) : x86_direct(encoding)) != FRAME_SP)
        return;
    if (has_constant && (operation == ADD || operation == SUB))
        add(effect, MOVE_SUM, FRAME_SP, FRAME_SP,
            operation == ADD ? encoding->immediate : -(int64_t)encoding->immediate);
    else
        lose(effect, FRAME_SP);
}

static void read_x86(struct cursor code, struct stack_effect *effect)
{
    struct x86_encoding encoding;
    if (!x86_encoding_read(code, &encoding) || (encoding.prefixes & X86_HAS_VECTOR))
        return;
    unsigned opcode = (unsigned)encoding.map << 8 | encoding.opcode;
    bool names_sp = x86_register(encoding.reg) == FRAME_SP;
    if (opcode >> 3 == 0x50 >> 3) {
        push(effect, x86_register(encoding.rm));
    } else if (opcode >> 3 == 0x58 >> 3) {
        pop(effect, x86_register(encoding.rm));
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
               (opcode == 0xff && (encoding.reg & 7) == 6)) {
        push(effect, FRAME_OTHER);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        pop(effect, FRAME_OTHER);
    } else if (opcode == 0xc9) { /* leave */
        add(effect, MOVE_SUM, FRAME_SP, FRAME_FP, 0);
        pop(effect, FRAME_FP);
    } else if (opcode == 0x89 || opcode == 0x8b || opcode == 0x8d) {
        read_x86_move(&encoding, effect);
    } else if (opcode == 0x81 || opcode == 0x83 || (opcode < 0x40 && (opcode & 5) == 1)) {
        read_x86_arithmetic(&encoding, effect);
    } else if (opcode == 0xc8 /* enter */ || (opcode >> 4 == 0x14 /* cmov */ && names_sp) ||
               (opcode == 0x94 && encoding.rm == X86_RSP) ||
               (opcode == 0x87 /* xchg */ && (names_sp || x86_direct(&encoding) == FRAME_SP))) {
        lose(effect, FRAME_SP);
    }
}

/* Where number 31 is the zero register. */
static enum frame_register arm_data(uint32_t field)
{
    return (field & 31) == ARM_FP ? FRAME_FP : (field & 31) == ARM_LINK ? FRAME_LINK : FRAME_OTHER;
}

static enum frame_register arm_address(uint32_t field)
{
    return (field & 31) == ARM_SP ? FRAME_SP : arm_data(field);
}

static int64_t arm_signed(uint32_t word, unsigned low, unsigned bits)
{
    int64_t sign = (int64_t)1 << (bits - 1);
    return ((word >> low & (2 * sign - 1)) ^ sign) - sign;
}

enum arm_indexing {
    ARM_AFTER = 1,
    ARM_BEFORE = 3,
};

/* A load or store of `count` general registers; of none if they are of another kind or size. */
static void add_arm_transfer(struct stack_effect *effect, uint32_t word, unsigned indexing,
                             int64_t offset, size_t count)
{
    enum frame_register base = arm_address(word >> 5);
    if (indexing == ARM_BEFORE)
        add(effect, MOVE_SUM, base, base, offset);
    int64_t first = indexing == ARM_BEFORE || indexing == ARM_AFTER ? 0 : offset;
    /* The second goes first, since the first of a frame's pair may be the base. */
    for (size_t i = count; i-- > 0;)
        add(effect, word >> 22 & 1 ? MOVE_LOAD : MOVE_STORE, arm_data(word >> (10 * i)), base,
            first + WORD * (int64_t)i);
    if (indexing == ARM_AFTER)
        add(effect, MOVE_SUM, base, base, offset);
}

static void read_arm(struct cursor code, struct stack_effect *effect)
{
    cursor_set_big_endian(&code, false);
    uint32_t word = cursor_u32(&code);
    bool is_vector = word >> 26 & 1;
    if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant */
        int64_t amount = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        add(effect, MOVE_SUM, arm_address(word), arm_address(word >> 5),
            word >> 30 & 1 ? -amount : amount);
    } else if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        int64_t scale = 4 << (is_vector ? word >> 30 : word >> 31);
        add_arm_transfer(effect, word, word >> 23 & 3, arm_signed(word, 15, 7) * scale,
                         !is_vector && scale == WORD ? 2 : 0);
    } else if ((word & 0x3b200000) == 0x38000000) { /* one, by an unscaled offset */
        add_arm_transfer(effect, word, word >> 10 & 3, arm_signed(word, 12, 9),
                         (word & 0xc4800000) == 0xc0000000);
    } else if ((word & 0xff800000) == 0xf9000000) { /* one, by a scaled offset */
        add_arm_transfer(effect, word, 0, (int64_t)(word >> 10 & 0xfff) * WORD, 1);
    } else if ((word & 0xbfe00000) == 0x8b200000 /* add or sub of a register */ ||
               (word & 0xff800000) == 0x92000000 /* and */ ||
               (word & 0xffa0f800) == 0x04205000 /* addvl, addpl */) {
        lose(effect, arm_address(word));
    }
}

struct stack_effect stack_effect_read(uint16_t machine, struct cursor code)
{
    struct stack_effect effect = {0};
    if (machine == EM_X86_64)
        read_x86(code, &effect);
    else if (machine == EM_AARCH64)
        read_arm(code, &effect);
    return effect;
}
