/* The DWARF expressions that call frame information uses. */
#include "unwind/walk_internal.h"

#include <dwarf.h>

enum {
    MOST_VALUES = 32,
    MOST_STEPS = 1000,
    BRANCH_BYTES = 3,
};

/* The first failure sticks, so operations need not check each pop and push. */
struct machine {
    const struct expression_context *context;
    uint64_t values[MOST_VALUES];
    size_t count;
    bool is_address;
    enum walk_end status;
};

static uint64_t fail(struct machine *machine, enum walk_end reason)
{
    if (machine->status == WALK_GOES_ON)
        machine->status = reason;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->count == MOST_VALUES)
        fail(machine, WALK_BAD_RULE);
    else
        machine->values[machine->count++] =
            machine->context->stack->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct machine *machine, uint64_t depth)
{
    return depth < machine->count ? machine->values[machine->count - 1 - depth]
                                  : fail(machine, WALK_BAD_RULE);
}

static uint64_t pop(struct machine *machine)
{
    return machine->count > 0 ? machine->values[--machine->count] : fail(machine, WALK_BAD_RULE);
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
    return machine->context->stack->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    const struct registers *registers = machine->context->registers;
    return registers_have(registers, number) ? registers->values[number]
                                             : fail(machine, WALK_UNKNOWN_REGISTER);
}

static uint64_t read_memory(struct machine *machine, uint64_t address)
{
    uint64_t value;
    return stack_read(machine->context->stack, address, &value) ? value
                                                                : fail(machine, WALK_OUT_OF_STACK);
}

static uint64_t compare(struct machine *machine, uint8_t code, int64_t left, int64_t right)
{
    switch (code) {
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return left < right;
    case DW_OP_le:
        return left <= right;
    case DW_OP_gt:
        return left > right;
    case DW_OP_ge:
        return left >= right;
    default:
        return fail(machine, WALK_BAD_RULE);
    }
}

static uint64_t combine(struct machine *machine, uint8_t code)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    switch (code) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        return as_signed(machine, right) > 0
                   ? (uint64_t)(as_signed(machine, left) / as_signed(machine, right))
                   : fail(machine, WALK_BAD_RULE);
    case DW_OP_mod:
        return right ? left % right : fail(machine, WALK_BAD_RULE);
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(as_signed(machine, left) >> MIN(right, 63));
    default:
        return compare(machine, code, as_signed(machine, left), as_signed(machine, right));
    }
}

/* The value that an operation pushes. */
static uint64_t compute(struct machine *machine, const struct cfi_operation *operation)
{
    uint8_t code = operation->code;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
        return (uint64_t)(code - DW_OP_lit0);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        return read_register(machine, (uint64_t)(code - DW_OP_breg0)) + operation->first;
    if (code >= DW_OP_const1u && code <= DW_OP_consts)
        return operation->first;
    switch (code) {
    case DW_OP_call_frame_cfa:
        return machine->context->cfa;
    case DW_OP_bregx:
        return read_register(machine, operation->first) + operation->second;
    case DW_OP_regx:
        machine->is_address = false;
        return read_register(machine, operation->first);
    case DW_OP_stack_value:
        machine->is_address = false;
        return pop(machine);
    case DW_OP_plus_uconst:
        return pop(machine) + operation->first;
    case DW_OP_deref:
        return read_memory(machine, pop(machine));
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, operation->first);
    case DW_OP_neg:
        return 0 - pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    default:
        return combine(machine, code);
    }
}

/* Moves the top value below the `depth` - 1 under it. */
static void rotate(struct machine *machine, size_t depth)
{
    if (machine->count < depth) {
        fail(machine, WALK_BAD_RULE);
        return;
    }
    uint64_t *values = machine->values + machine->count - depth;
    uint64_t top = values[depth - 1];
    memmove(values + 1, values, (depth - 1) * sizeof *values);
    values[0] = top;
}

/* The operation that a branch leads to; one past the last if it leaves the expression. */
static uint32_t branch_target(struct cfi_expression expression, const struct cfi_operation *branch)
{
    uint32_t offset = (uint32_t)(branch->first + branch->offset + BRANCH_BYTES);
    for (uint32_t i = 0; i < expression.count; i++)
        if (expression.operations[i].offset == offset &&
            expression.operations[i].code != DW_OP_call_frame_cfa)
            return i;
    return expression.count;
}

/* Carries out one operation and returns the index of the next. */
static uint32_t execute(struct machine *machine, struct cfi_expression expression, uint32_t at)
{
    const struct cfi_operation *operation = &expression.operations[at];
    switch (operation->code) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        rotate(machine, 2);
        break;
    case DW_OP_rot:
        rotate(machine, 3);
        break;
    case DW_OP_skip:
        return branch_target(expression, operation);
    case DW_OP_bra:
        return pop(machine) ? branch_target(expression, operation) : at + 1;
    default:
        push(machine, compute(machine, operation));
    }
    return at + 1;
}

enum walk_end expression_evaluate(struct cfi_expression expression,
                                  const struct expression_context *context,
                                  struct expression_result *result)
{
    struct machine machine = {.context = context, .is_address = true, .status = WALK_GOES_ON};
    for (uint32_t at = 0, steps = 0; at < expression.count && machine.status == WALK_GOES_ON;) {
        if (++steps > MOST_STEPS)
            return WALK_BAD_RULE;
        at = execute(&machine, expression, at);
    }
    *result = (struct expression_result){pop(&machine), machine.is_address};
    return machine.status;
}
