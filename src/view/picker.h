/* A list of the running processes, to choose a target from. */
#ifndef STACKTOP_VIEW_PICKER_H
#define STACKTOP_VIEW_PICKER_H

#include "os/process_list.h"
#include "view/widgets/list.h"

/* Starts zeroed, but for the keymap. */
struct picker {
    const struct keymap *keymap;
    const struct process_list *processes;
    VEC(const struct process_entry *) rows; /* those that pass the filter */
    struct list list;
    pid_t selected; /* 0 until the user moves: the cursor stays on the busiest */
    struct buffer filter;
    bool typing;
    bool refused; /* the user chose a process that we may not profile */
    bool done;
    uint32_t chosen; /* 0 if the user quit */
};

/* Shows a list, which is borrowed until the next update. */
void picker_update(struct picker *picker, const struct process_list *processes);

/* Handles a key or the mouse. */
void picker_press(struct picker *picker, struct keystroke stroke);

/* Draws into a blank pane. */
void picker_draw(struct picker *picker, struct pane pane);

/* Releases the memory. */
void picker_free(struct picker *picker);

#endif
