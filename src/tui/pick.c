/* The event loop of the process picker. */
#include "tui/tui.h"

#include "base/clock.h"
#include "tui/console.h"
#include "view/picker.h"

/* The first reading has only lifetime averages, so the second follows soon. */
#define FIRST_INTERVAL (300 * MILLISECOND)
#define INTERVAL (1500 * MILLISECOND)

static void run(struct console *console, struct picker *picker)
{
    struct process_list processes = {0};
    uint64_t due = 0;
    while (!console->ended && !picker->done) {
        if (clock_now() >= due) {
            process_list_refresh(&processes);
            picker_update(picker, &processes);
            due = clock_now() + (due ? INTERVAL : FIRST_INTERVAL);
        }
        picker_draw(picker, display_begin(console->display));
        display_show(console->display);
        console_wait(console, -1, due);
        for (struct keystroke stroke; !picker->done && console_next_key(console, &stroke);)
            picker_press(picker, stroke);
    }
    process_list_free(&processes);
}

bool tui_pick_process(const struct tui_options *options, uint32_t *pid, struct error *error)
{
    struct console console;
    if (!console_open(&console, options, error))
        return false;
    struct picker picker = {.keymap = &console.keymap};
    bool shown = console_take_terminal(&console, options->ascii, error);
    if (shown)
        run(&console, &picker);
    *pid = picker.chosen;
    picker_free(&picker);
    console_close(&console);
    return shown;
}
