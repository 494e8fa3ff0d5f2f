/* Our side of the memory that is shared with the preloaded library. */
#ifndef STACKTOP_COLLECT_HEAP_MAILBOX_H
#define STACKTOP_COLLECT_HEAP_MAILBOX_H

#include "collect/heap/ledger.h"

struct mailbox;

/* Makes the memory and installs the library. NULL on failure. */
struct mailbox *mailbox_open(bool wants_every_allocation, struct error *error);

/* Our environment, with what a command needs to find the two. It lasts as the mailbox does. */
char *const *mailbox_environment(const struct mailbox *mailbox);

/* Says where the notes go, and how many bytes of stack they may have. */
void mailbox_connect(struct mailbox *mailbox, struct ingest *ingest, struct ledger *ledger,
                     uint32_t dump_bytes);

/* Enters the notes up to a time. The ingest must have had the kernel's records up to then. */
void mailbox_read(struct mailbox *mailbox, uint64_t time);

/* Sets the rate of sampling by what it has cost lately. Returns when to read next. */
uint64_t mailbox_pace(struct mailbox *mailbox, uint64_t now);

/* A process has begun another program. */
void mailbox_forget(struct mailbox *mailbox, uint32_t pid);

/* Whether any process has loaded the library. */
bool mailbox_was_greeted(const struct mailbox *mailbox);

/* The notes that there was no room for. */
uint64_t mailbox_lost(const struct mailbox *mailbox);

/* Tells the library to stop, and releases everything. Accepts NULL. */
void mailbox_close(struct mailbox *mailbox);

#endif
