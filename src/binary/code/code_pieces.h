/* The stretches of code that .eh_frame describes: functions, and the cold parts split off them. */
#ifndef STACKTOP_BINARY_CODE_CODE_PIECES_H
#define STACKTOP_BINARY_CODE_CODE_PIECES_H

#include "binary/elf/elf_file.h"

/* ELF addresses; `end` is the first one outside. */
struct code_piece {
    uint64_t start;
    uint64_t end;
    uint64_t exception_table; /* or 0 */
    uint64_t described_next;  /* the start of the next entry, which is where a cold part's is */
};

/* Sorted by start. A zeroed list is empty; VEC_FREE releases one. */
typedef VEC(struct code_piece) code_piece_list;

typedef VEC(uint64_t) address_list;

/* Lists the pieces of a file, up to any damage. */
void code_pieces_read(const struct elf_file *file, code_piece_list *pieces);

/* The piece that holds an address, or NULL. */
const struct code_piece *code_pieces_find(const code_piece_list *pieces, uint64_t address);

/* Appends the addresses at which exceptions land in a piece. False if its table is unreadable. */
bool code_piece_landing_pads(const struct elf_file *file, const struct code_piece *piece,
                             address_list *pads);

#endif
