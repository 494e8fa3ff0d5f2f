#include "tui/decode.h"

#include "base/text.h"

#include <string.h>

enum {
    MOST_PARAMETERS = 3,
    LARGEST_PARAMETER = 99999,
    LONGEST_SEQUENCE = 64,
    SHIFTED = 2,
    BUTTON_MASK = 3,
    BUTTON_RIGHT = 2,
    BUTTON_RELEASED = 3,
    BUTTON_MOVED = 32,
    BUTTON_WHEEL = 64,
};

static struct keystroke mouse_stroke(int button, int x, int y, bool released)
{
    int which = button & BUTTON_MASK;
    key_code key = PRESS_NONE;
    if (button & BUTTON_WHEEL)
        key = which == 0 ? PRESS_WHEEL_UP : which == 1 ? PRESS_WHEEL_DOWN : PRESS_NONE;
    else if (released || which == BUTTON_RELEASED)
        key = PRESS_RELEASE;
    else if (button & BUTTON_MOVED)
        key = which == 0 ? PRESS_DRAG : PRESS_NONE;
    else
        key = which == 0 ? PRESS_CLICK : which == BUTTON_RIGHT ? PRESS_RIGHT_CLICK : PRESS_NONE;
    return (struct keystroke){key, MAX(x - 1, 0), MAX(y - 1, 0)};
}

/* ESC [ NUMBER ~ */
static key_code numbered_key(int number)
{
    static const key_code keys[] = {
        [1] = PRESS_HOME,     [4] = PRESS_END,     [5] = PRESS_PAGE_UP, [6] = PRESS_PAGE_DOWN,
        [7] = PRESS_HOME,     [8] = PRESS_END,     [11] = PRESS_F1,     [12] = PRESS_F1 + 1,
        [13] = PRESS_F1 + 2,  [14] = PRESS_F1 + 3, [15] = PRESS_F1 + 4, [17] = PRESS_F1 + 5,
        [18] = PRESS_F1 + 6,  [19] = PRESS_F1 + 7, [20] = PRESS_F1 + 8, [21] = PRESS_F1 + 9,
        [23] = PRESS_F1 + 10, [24] = PRESS_F12,
    };
    return (size_t)number < COUNT_OF(keys) ? keys[number] : PRESS_NONE;
}

/* ESC [ LETTER, or ESC O LETTER */
static key_code lettered_key(unsigned char letter, bool shifted)
{
    static const key_code keys[] = {
        ['A'] = PRESS_UP,          ['B'] = PRESS_DOWN,       ['C'] = PRESS_RIGHT,
        ['D'] = PRESS_LEFT,        ['F'] = PRESS_END,        ['H'] = PRESS_HOME,
        ['M'] = PRESS_ENTER,       ['P'] = PRESS_F1,         ['Q'] = PRESS_F1 + 1,
        ['R'] = PRESS_F1 + 2,      ['S'] = PRESS_F1 + 3,     ['Z'] = PRESS_SHIFT_TAB,
        ['c'] = PRESS_SHIFT_RIGHT, ['d'] = PRESS_SHIFT_LEFT,
    };
    if (shifted && (letter == 'C' || letter == 'D'))
        return letter == 'C' ? PRESS_SHIFT_RIGHT : PRESS_SHIFT_LEFT;
    return letter < COUNT_OF(keys) ? keys[letter] : PRESS_NONE;
}

static size_t decode_sequence(const unsigned char *bytes, size_t size, struct keystroke *stroke)
{
    int numbers[MOST_PARAMETERS + 1] = {0};
    size_t which = 0;
    for (size_t at = 2; at < size; at++) {
        unsigned char byte = bytes[at];
        if (byte < ' ' || byte > '~' || at >= LONGEST_SEQUENCE)
            return at;
        if (byte >= '0' && byte <= '9')
            numbers[which] = MIN(numbers[which] * 10 + (byte - '0'), LARGEST_PARAMETER);
        else if (byte == ';')
            which = MIN(which + 1, MOST_PARAMETERS);
        if (byte < '@')
            continue;
        if (bytes[2] == '<')
            *stroke = mouse_stroke(numbers[0], numbers[1], numbers[2], byte == 'm');
        else if (byte == '~')
            stroke->key = numbered_key(numbers[0]);
        else
            stroke->key = lettered_key(byte, numbers[1] == SHIFTED);
        return at + 1;
    }
    return 0;
}

static size_t decode_escape(const unsigned char *bytes, size_t size, struct keystroke *stroke)
{
    if (size >= 2 && bytes[1] == '\t') { /* as the Linux console sends it */
        stroke->key = PRESS_SHIFT_TAB;
        return 2;
    }
    if (size >= 2 && bytes[1] != '[' && bytes[1] != 'O') {
        stroke->key = PRESS_ESCAPE;
        return 1;
    }
    if (size < 3)
        return 0;
    if (bytes[1] == '[' && bytes[2] == 'M') { /* the mouse, with one byte for each number */
        if (size < 6)
            return 0;
        *stroke = mouse_stroke(bytes[3] - ' ', bytes[4] - ' ', bytes[5] - ' ', false);
        return 6;
    }
    if (bytes[1] == '[' && bytes[2] == '[') { /* F1 to F5 on the Linux console */
        if (size < 4)
            return 0;
        if (bytes[3] >= 'A' && bytes[3] <= 'E')
            stroke->key = PRESS_F1 + (key_code)(bytes[3] - 'A');
        return 4;
    }
    return decode_sequence(bytes, size, stroke);
}

static size_t decode_character(const unsigned char *bytes, size_t size, struct keystroke *stroke)
{
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 1;
    if (size < length)
        return 0;
    if (length == 1) {
        key_code key = bytes[0] < 0x80 ? bytes[0] : PRESS_NONE;
        stroke->key = key == '\n' ? PRESS_ENTER : key == '\b' ? PRESS_BACKSPACE : key;
        return 1;
    }
    char text[5] = {0};
    memcpy(text, bytes, length);
    const char *rest = text;
    key_code key = text_next_character(&rest);
    stroke->key = key == TEXT_REPLACEMENT_CHARACTER ? PRESS_NONE : key;
    return (size_t)(rest - text);
}

size_t decode_keystroke(const char *bytes, size_t size, bool final, struct keystroke *stroke)
{
    const unsigned char *input = (const unsigned char *)bytes;
    *stroke = (struct keystroke){PRESS_NONE};
    bool escape = input[0] == PRESS_ESCAPE;
    size_t used =
        escape ? decode_escape(input, size, stroke) : decode_character(input, size, stroke);
    if (used > 0 || !final)
        return used;
    if (escape && size == 1)
        stroke->key = PRESS_ESCAPE;
    return escape ? size : 1;
}
