/* The DWARF expressions that call frame information uses. */
#ifndef STACKTOP_UNWIND_EXPRESSION_H
#define STACKTOP_UNWIND_EXPRESSION_H

#include "unwind/walk.h"

struct expression_context {
    const struct registers *registers;
    struct stack_copy *stack;
    uint64_t cfa;
};

struct expression_result {
    uint64_t value;
    bool is_address; /* as a location: the value is where the thing is, not the thing */
};

/* Evaluates an expression in a bounded number of steps. Returns WALK_GOES_ON, or why it cannot. */
enum walk_end expression_evaluate(struct cfi_expression expression,
                                  const struct expression_context *context,
                                  struct expression_result *result);

#endif
