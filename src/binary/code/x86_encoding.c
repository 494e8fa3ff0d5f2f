#include "binary/code/x86_encoding.h"

enum {
    LONGEST_INSTRUCTION = 15,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    VEX_2_BYTES = 0xc5,
    VEX_3_BYTES = 0xc4,
    EVEX = 0x62,
    XOP = 0x8f,
};

/*
 * What follows each opcode of the first two maps, 32 to a line:
 *   .  nothing              m  an operand               x  no such instruction
 *   b  a byte               B  an operand and a byte    w  2 bytes
 *   z  2 or 4 bytes         Z  an operand and the same  e  3 bytes
 *   v  2, 4 or 8 bytes      a  an address               d  4 bytes
 *   t  as B for test, or m  T  as Z for test, or m
 */
static const uint8_t layouts[2][257] = {
    "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx................"
    "xxxmxxxxzZbB....bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm..........x....."
    "aaaa....bz......bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx.mmmmxxx.mmmmmmmm"
    "bbbbbbbbddxb....x.xx..tT......mm",

    "mmmmx.....x.xm.Bmmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmmBBBBmmm.xxxxmmmm"
    "ddddddddddddddddmmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmmmmmmmmmmmmBmmmmm"
    "mmBmBBBm........mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm",
};

static uint8_t prefix_of(uint8_t byte)
{
    switch (byte) {
    case 0x66:
        return X86_HAS_OPERAND_SIZE;
    case 0x67:
        return X86_HAS_ADDRESS_SIZE;
    case 0xf0:
        return X86_HAS_LOCK;
    case 0x26:
    case 0x2e:
    case 0x36:
    case 0x3e:
        return X86_HAS_FLAT_SEGMENT;
    case 0x64:
    case 0x65:
    case 0xf2:
    case 0xf3:
        return X86_HAS_OTHER;
    default:
        return 0;
    }
}

/* Returns the REX prefix, which only counts if it is the last. */
static uint8_t read_prefixes(struct cursor *code, struct x86_encoding *encoding)
{
    uint8_t rex = 0;
    while (code->left > 0 && (prefix_of(*code->at) || *code->at >> 4 == 4)) {
        uint8_t byte = cursor_u8(code);
        encoding->prefixes |= prefix_of(byte);
        rex = prefix_of(byte) ? 0 : byte;
    }
    return rex;
}

static int read_vector_opcode(struct cursor *code, uint8_t escape, struct x86_encoding *encoding)
{
    uint8_t first = cursor_u8(code);
    encoding->prefixes |= X86_HAS_VECTOR;
    encoding->map = escape == VEX_2_BYTES ? 1 : first & (escape == EVEX ? 7U : 31U);
    cursor_take(code, escape == EVEX ? 2 : escape == VEX_2_BYTES ? 0 : 1);
    encoding->opcode = cursor_u8(code);
    if (encoding->map == 1) {
        int layout = layouts[1][encoding->opcode];
        return layout == 'B' || encoding->opcode == 0x77 /* vzeroupper */ ? layout : 'm';
    }
    static const uint8_t by_map[] = "xxmBxmmxBmZ";
    return encoding->map < sizeof by_map - 1 ? by_map[encoding->map] : 'x';
}

/* Returns the layout of the rest. */
static int read_opcode(struct cursor *code, struct x86_encoding *encoding)
{
    uint8_t byte = cursor_u8(code);
    if (byte == VEX_2_BYTES || byte == VEX_3_BYTES || byte == EVEX ||
        (byte == XOP && code->left > 0 && (*code->at & 31U) >= 8))
        return read_vector_opcode(code, byte, encoding);
    if (byte == 0x0f) {
        byte = cursor_u8(code);
        encoding->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
    }
    encoding->opcode = encoding->map > 1 ? cursor_u8(code) : byte;
    return encoding->map == 3 ? 'B' : encoding->map == 2 ? 'm' : layouts[encoding->map][byte];
}

static int32_t read_signed(struct cursor *code, size_t size)
{
    struct cursor bytes = cursor_slice(code, size);
    return size == 1 ? (int8_t)cursor_u8(&bytes) : (int32_t)cursor_u32(&bytes);
}

static void read_operand(struct cursor *code, uint8_t rex, struct x86_encoding *encoding)
{
    uint8_t modrm = cursor_u8(code);
    unsigned mode = modrm >> 6;
    encoding->reg = modrm >> 3 & 7U;
    encoding->rm = modrm & 7U;
    encoding->operand = mode == 3 ? X86_IN_REGISTER : X86_AT_REGISTER;
    bool has_sib = mode != 3 && encoding->rm == 4;
    uint8_t sib = has_sib ? cursor_u8(code) : 0;
    unsigned base = has_sib ? sib & 7U : encoding->rm;
    encoding->base = (uint8_t)(base | (rex & REX_B ? 8 : 0));
    encoding->has_index = has_sib && ((sib >> 3 & 7) != 4 || (rex & REX_X));
    bool has_no_base = mode == 0 && base == 5;
    if (has_no_base)
        encoding->operand = encoding->rm == 4 ? X86_AT_ABSOLUTE : X86_AT_RIP;
    encoding->displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static size_t immediate_size(int layout, uint8_t rex, const struct x86_encoding *encoding)
{
    size_t usual = (encoding->prefixes & X86_HAS_OPERAND_SIZE) && !(rex & REX_W) ? 2 : 4;
    switch (layout) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return rex & REX_W ? 8 : usual;
    case 'a':
        return encoding->prefixes & X86_HAS_ADDRESS_SIZE ? 4 : 8;
    case 't':
        return encoding->reg < 2 ? 1 : 0;
    case 'T':
        return encoding->reg < 2 ? usual : 0;
    default:
        return 0;
    }
}

bool x86_encoding_read(struct cursor code, struct x86_encoding *encoding)
{
    *encoding = (struct x86_encoding){0};
    cursor_set_big_endian(&code, false);
    if (code.left > LONGEST_INSTRUCTION)
        code.left = LONGEST_INSTRUCTION;
    size_t available = code.left;
    uint8_t rex = read_prefixes(&code, encoding);
    int layout = read_opcode(&code, encoding);
    encoding->rm = encoding->opcode & 7U;
    if (strchr("mBZtT", layout))
        read_operand(&code, rex, encoding);
    encoding->immediate = read_signed(&code, immediate_size(layout, rex, encoding));
    encoding->reg |= rex & REX_R ? 8 : 0;
    encoding->rm |= rex & REX_B ? 8 : 0;
    encoding->is_wide = rex & REX_W;
    encoding->size = (uint8_t)(available - code.left);
    return layout != 'x' && !code.failed;
}
