#include "view/widgets/key.h"

#include "base/text.h"

#include <strings.h>

static const struct {
    key_code key;
    const char *name;
} names[] = {
    {' ', "Space"},
    {PRESS_TAB, "Tab"},
    {PRESS_ENTER, "Enter"},
    {PRESS_ESCAPE, "Esc"},
    {PRESS_BACKSPACE, "Backspace"},
    {PRESS_UP, "Up"},
    {PRESS_DOWN, "Down"},
    {PRESS_LEFT, "Left"},
    {PRESS_RIGHT, "Right"},
    {PRESS_SHIFT_LEFT, "Shift-Left"},
    {PRESS_SHIFT_RIGHT, "Shift-Right"},
    {PRESS_SHIFT_TAB, "Shift-Tab"},
    {PRESS_PAGE_UP, "PgUp"},
    {PRESS_PAGE_DOWN, "PgDn"},
    {PRESS_HOME, "Home"},
    {PRESS_END, "End"},
};

struct short_text key_name(key_code key)
{
    struct short_text out = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].key == key) {
            snprintf(out.text, sizeof out.text, "%s", names[i].name);
            return out;
        }
    }
    if (key >= PRESS_F1 && key <= PRESS_F12) {
        snprintf(out.text, sizeof out.text, "F%u", key - PRESS_F1 + 1);
    } else if (key >= PRESS_CONTROL('A') && key <= PRESS_CONTROL('Z')) {
        snprintf(out.text, sizeof out.text, "Ctrl-%c", (char)(key - 1 + 'A'));
    } else if (key_is_text(key)) {
        struct buffer text = {0};
        text_add_character(&text, key);
        snprintf(out.text, sizeof out.text, "%s", buffer_text(&text));
        buffer_free(&text);
    }
    return out;
}

static key_code find_named(const char *name, key_code first, key_code last)
{
    for (key_code key = first; key <= last; key++)
        if (strcasecmp(key_name(key).text, name) == 0)
            return key;
    return PRESS_NONE;
}

key_code key_from_name(const char *name)
{
    if (!*name)
        return PRESS_NONE;
    const char *rest = name;
    key_code key = text_next_character(&rest);
    if (!*rest)
        return key_is_text(key) ? key : PRESS_NONE;
    key = find_named(name, PRESS_CONTROL('A'), PRESS_BACKSPACE);
    return key ? key : find_named(name, PRESS_UP, PRESS_F12);
}

bool key_is_text(key_code key)
{
    return key >= ' ' && key < PRESS_UP && text_is_harmless(key);
}
