#include "tui/display.h"

#include "base/file.h"
#include "base/text.h"
#include "tui/fallback.h"
#include "tui/signals.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

/* Clicks and drags, with positions in decimal so that wide terminals work. */
#define MOUSE_ON "\033[?1000h\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l\033[?1000l"

enum {
    MOST_CELLS_A_SIDE = 2000
};

struct display {
    SCREEN *curses;
    struct termios shell_modes;
    struct grid frame;
    struct grid shown; /* what curses was last given */
    attr_t attributes[ROLE_COUNT];
    bool coloured;
    bool taken; /* the terminal is in our modes */
};

static bool uses_utf8(void)
{
    return text_equal(nl_langinfo(CODESET), "UTF-8");
}

/* After ssh, the environment often names a UTF-8 locale that this machine does not have. */
static void adopt_character_set(void)
{
    if (uses_utf8() || setlocale(LC_CTYPE, ""))
        return;
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (!value || !*value)
            continue;
        if (strcasestr(value, "UTF-8") || strcasestr(value, "utf8"))
            setlocale(LC_CTYPE, "C.UTF-8");
        return;
    }
}

static const char *capability(const char *name)
{
    const char *value = tigetstr(name);
    return value ? value : "";
}

/* Whether terminfo describes the terminal well enough for a screen. */
static bool is_described(const char *term)
{
    int found = 0;
    if (!term || !*term || setupterm(term, STDOUT_FILENO, &found) != OK)
        return false;
    bool usable = *capability("cup");
    del_curterm(cur_term);
    return usable;
}

bool display_check(struct error *error)
{
    if (!isatty(STDOUT_FILENO))
        return FAIL(error, "standard output is not a terminal; use 'stacktop record' to collect "
                           "and 'stacktop report' to print, or ssh -t");
    if (text_equal(getenv("TERM"), "dumb"))
        return FAIL(error, "this terminal (TERM=dumb) cannot show a screen; set TERM=xterm, or use "
                           "'stacktop record' and 'stacktop report --stdio'");
    adopt_character_set();
    return true;
}

/*
 * Curses takes a description only from the environment. Other threads may be reading that, so it
 * gets a longer copy, which is never freed, rather than a change in place.
 */
static SCREEN *start_with_fallback(const char *term)
{
    struct buffer variable = {0};
    buffer_add_text(&variable, "TERMINFO=");
    fallback_describe(term, &variable);
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = xcalloc(count + 2, sizeof *copy);
    copy[0] = buffer_text(&variable);
    for (size_t i = 0; i < count; i++)
        copy[i + 1] = environ[i];
    environ = copy;
    return newterm(FALLBACK_TERMINAL, stdout, stdin);
}

static void define_pair(enum role role, struct look look)
{
    if (COLORS != 256) {
        look.foreground = palette_basic_colour(look.foreground);
        look.background = palette_basic_colour(look.background);
    }
    init_pair((short)(role + 1), look.foreground, look.background);
}

static void apply_palette(struct display *display, const struct palette *palette)
{
    const char *no_colour = getenv("NO_COLOR");
    display->coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                        COLOR_PAIRS > ROLE_COUNT && use_default_colors() == OK;
    struct palette plain;
    if (!display->coloured && palette_load(&plain, "none", &(struct error){0}))
        palette = &plain;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct look look = palette->looks[role];
        display->attributes[role] = (look.bold ? A_BOLD : 0) | (look.dim ? A_DIM : 0) |
                                    (look.reverse ? A_REVERSE : 0) |
                                    (look.underline ? A_UNDERLINE : 0);
        if (display->coloured)
            define_pair(role, look);
    }
    display->frame.has_shades =
        COLORS == 256 && palette->looks[ROLE_BOX_USER].background != COLOUR_DEFAULT;
}

static void send_mouse_mode(const char *mode)
{
    if (*capability("kmous"))
        file_write_all(STDOUT_FILENO, mode, strlen(mode));
}

/* Appends a capability without its padding, which is an instruction to curses: "$<2>". */
static void add_capability(struct buffer *out, const char *name)
{
    const char *value = capability(name);
    buffer_add(out, value, strcspn(value, "$"));
}

static void take_terminal(struct display *display)
{
    struct buffer undo = {0};
    buffer_add_text(&undo, *capability("kmous") ? MOUSE_OFF : "");
    add_capability(&undo, "sgr0");
    add_capability(&undo, "cnorm");
    add_capability(&undo, "rmcup");
    signals_arm_rescue(&display->shell_modes, buffer_text(&undo));
    buffer_free(&undo);
    reset_prog_mode();
    send_mouse_mode(MOUSE_ON);
    clearok(curscr, TRUE);
    display->taken = true;
}

struct display *display_open(const struct palette *palette, bool ascii, struct error *error)
{
    if (!display_check(error))
        return NULL;
    struct display *display = xcalloc(1, sizeof *display);
    tcgetattr(STDOUT_FILENO, &display->shell_modes);
    const char *term = getenv("TERM");
    display->curses = is_described(term) ? newterm(term, stdout, stdin) : start_with_fallback(term);
    if (!display->curses) {
        free(display);
        error_set(error, ERROR_FAILURE, "cannot drive this terminal; set TERM=xterm");
        return NULL;
    }
    display->frame.unicode = !ascii && uses_utf8();
    cbreak();
    noecho();
    nonl();
    typeahead(-1);
    leaveok(stdscr, TRUE);
    curs_set(0);
    apply_palette(display, palette);
    def_prog_mode();
    take_terminal(display);
    return display;
}

struct pane display_begin(struct display *display)
{
    if (!display->taken)
        take_terminal(display);
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
        int width = MIN(size.ws_col, MOST_CELLS_A_SIDE);
        int height = MIN(size.ws_row, MOST_CELLS_A_SIDE);
        if (is_term_resized(height, width)) {
            resize_term(height, width);
            clearok(curscr, TRUE);
        }
    }
    return grid_reset(&display->frame, COLS, LINES);
}

static void put_line(const struct display *display, int y)
{
    const struct grid_cell *cells = grid_line(&display->frame, y);
    cchar_t *line = xcalloc((size_t)display->frame.width + 1, sizeof *line);
    int count = 0;
    for (const struct grid_cell *cell = cells; cell < cells + display->frame.width; cell++) {
        const wchar_t text[] = {(wchar_t)cell->character, (wchar_t)cell->accent, 0};
        short pair = (short)(display->coloured ? cell->role + 1 : 0);
        if (cell->character)
            setcchar(&line[count++], text, display->attributes[cell->role], pair, NULL);
    }
    mvadd_wchnstr(y, 0, line, count);
    free(line);
}

/* Converting lines that have not changed would be most of what an idle screen costs. */
void display_show(struct display *display)
{
    const struct grid *frame = &display->frame;
    struct grid *shown = &display->shown;
    bool resized = shown->width != frame->width || shown->height != frame->height;
    size_t line_bytes = (size_t)frame->width * sizeof *frame->cells;
    if (resized)
        grid_reset(shown, frame->width, frame->height);
    for (int y = 0; y < frame->height; y++) {
        if (!resized && memcmp(grid_line(shown, y), grid_line(frame, y), line_bytes) == 0)
            continue;
        memcpy(grid_line(shown, y), grid_line(frame, y), line_bytes);
        put_line(display, y);
    }
    refresh();
}

void display_leave(struct display *display)
{
    if (!display->taken)
        return;
    send_mouse_mode(MOUSE_OFF);
    endwin();
    signals_disarm_rescue();
    display->taken = false;
}

void display_distrust(struct display *display)
{
    if (display->taken)
        signals_disarm_rescue();
    take_terminal(display);
}

void display_close(struct display *display)
{
    display_leave(display);
    delscreen(display->curses);
    grid_free(&display->frame);
    grid_free(&display->shown);
    free(display);
}
