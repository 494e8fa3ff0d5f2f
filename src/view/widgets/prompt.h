/* One line of text that the user types. */
#ifndef STACKTOP_VIEW_WIDGETS_PROMPT_H
#define STACKTOP_VIEW_WIDGETS_PROMPT_H

#include "view/widgets/grid.h"
#include "view/widgets/key.h"

enum prompt_state {
    PROMPT_EDITING,
    PROMPT_ACCEPTED,
    PROMPT_CANCELLED,
};

/* Applies a key to the text. Backspace takes back a character, Ctrl-W a word and Ctrl-U all. */
enum prompt_state prompt_press(struct buffer *text, key_code key);

/* Draws the label and the end of the text, with a cursor. */
void prompt_draw(struct pen pen, const char *label, struct buffer *text);

#endif
