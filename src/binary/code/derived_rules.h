/*
 * Unwind rules for code that has none, worked out from its instructions. It needs no symbols: the
 * code is followed to a return or, if it has none, from where its function seems to begin. A rule
 * can be wrong, so the return address that it gives must be checked.
 */
#ifndef STACKTOP_BINARY_CODE_DERIVED_RULES_H
#define STACKTOP_BINARY_CODE_DERIVED_RULES_H

#include "binary/cfi/cfi.h"

struct derived_rules;

/* Where a frame goes on. Addresses are the file's. */
struct resumption {
    uint64_t address; /* of the next instruction to run */
    bool follows_call;
    uint64_t callee; /* of that call if it is direct, or 0 */
};

/* For a file, which must outlive the result. NULL unless it is of x86-64 or aarch64. */
struct derived_rules *derived_rules_new(const struct elf_file *file);

/* Accepts NULL. */
void derived_rules_free(struct derived_rules *rules);

/* CFI_FROM_SP, CFI_FROM_FP, CFI_OUTERMOST or CFI_NONE, after a bounded amount of work. */
struct cfi_rule derived_rule_at(struct derived_rules *rules, struct resumption place);

/* The rule at an instruction if a function that begins at `entry` leads there, else CFI_NONE. */
struct cfi_rule derived_rule_from(struct derived_rules *rules, uint64_t entry, uint64_t address);

#endif
