#include "view/widgets/prompt.h"

#include "base/text.h"

enum {
    LONGEST_TEXT = 1000
};

static void erase_character(struct buffer *text)
{
    while (text->size > 0 && (text->bytes[--text->size] & 0xc0) == 0x80)
        continue;
}

static void erase_word(struct buffer *text)
{
    erase_character(text);
    while (text->size > 0 && text->bytes[text->size - 1] != ' ' &&
           text->bytes[text->size - 1] != '/')
        text->size--;
}

enum prompt_state prompt_press(struct buffer *text, key_code key)
{
    if (key == PRESS_ENTER)
        return PROMPT_ACCEPTED;
    if (key == PRESS_ESCAPE)
        return PROMPT_CANCELLED;
    if (key == PRESS_BACKSPACE)
        erase_character(text);
    else if (key == PRESS_CONTROL('W'))
        erase_word(text);
    else if (key == PRESS_CONTROL('U'))
        text->size = 0;
    else if (key_is_text(key) && text->size < LONGEST_TEXT)
        text_add_character(text, key);
    return PROMPT_EDITING;
}

void prompt_draw(struct pen pen, const char *label, struct buffer *text)
{
    struct pen start = pen;
    pen_take_right(&start, pen_room(&pen) / 4);
    pen_text(&start, ROLE_KEY, label);
    pen.x = start.x;
    const char *tail = buffer_text(text);
    while (*tail && grid_measure(pen.grid, tail) >= pen_room(&pen))
        text_next_character(&tail);
    pen_text(&pen, ROLE_TEXT, tail);
    pen_text(&pen, ROLE_SELECTED, "_");
}
