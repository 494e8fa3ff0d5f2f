#include "ingest/tracepoint_vetting.h"

#ifdef HAVE_TRACEEVENT

#include "base/containers/vec.h"
#include "base/text.h"

#include <event-parse.h>

enum {
    HIGHEST_INDEX = 255,
    PRINT_CPUMASK = TEP_PRINT_HEX_STR + 1, /* TEP_PRINT_CPUMASK, which older headers lack */
};

typedef VEC(const struct tep_print_arg *) expression_list;

/* Widths are written out, and each conversion is of a number, a string or an address. */
static bool has_known_conversions(const char *text)
{
    for (const char *at = text; (at = strchr(at, '%')); at++) {
        at += 1 + strspn(at + 1, "#+-. 0123456789hlLzZ");
        if (!*at || !strchr("%cdiopsuxX", *at))
            return false;
    }
    return true;
}

static bool is_constant(const struct tep_print_arg *arg, long long least, long long most)
{
    long long value = arg && arg->type == TEP_PRINT_ATOM ? strtoll(arg->atom.atom, NULL, 0) : -1;
    return value >= least && value <= most;
}

static bool is_known_operation(const struct tep_print_arg_op *operation)
{
    if (text_list_has("/,%", operation->op))
        return is_constant(operation->right, 1, INT64_MAX);
    if (text_equal(operation->op, "["))
        return is_constant(operation->right, 0, HIGHEST_INDEX);
    return text_list_has("+,-,*,~,!,&,|,^,<<,>>,&&,||,==,!=,<,>,<=,>=,?,:", operation->op);
}

/* Judges the top of an expression, and leaves its operands in `waiting`. */
static bool is_known(const struct tep_print_arg *arg, expression_list *waiting)
{
    switch ((int)arg->type) {
    case TEP_PRINT_NULL:
    case TEP_PRINT_ATOM:
    case TEP_PRINT_FIELD:
    case TEP_PRINT_STRING:
    case TEP_PRINT_BITMASK:
    case PRINT_CPUMASK:
    case TEP_PRINT_DYNAMIC_ARRAY:
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return true;
    case TEP_PRINT_FLAGS:
        VEC_PUSH(waiting, arg->flags.field);
        return true;
    case TEP_PRINT_SYMBOL:
        VEC_PUSH(waiting, arg->symbol.field);
        return true;
    case TEP_PRINT_TYPE:
        VEC_PUSH(waiting, arg->typecast.item);
        return true;
    case TEP_PRINT_OP:
        VEC_PUSH(waiting, arg->op.left);
        VEC_PUSH(waiting, arg->op.right);
        return is_known_operation(&arg->op);
    default:
        return false;
    }
}

bool tracepoint_takes_any_sample(const struct tep_event *format)
{
    /* Then the print format is not used. */
    if ((unsigned)format->flags & TEP_EVENT_FL_FAILED)
        return true;
    expression_list waiting = {0};
    for (const struct tep_print_arg *arg = format->print_fmt.args; arg; arg = arg->next)
        VEC_PUSH(&waiting, arg);
    bool known = format->print_fmt.format && has_known_conversions(format->print_fmt.format);
    while (known && waiting.count > 0) {
        const struct tep_print_arg *arg = waiting.items[--waiting.count];
        known = arg && is_known(arg, &waiting);
    }
    VEC_FREE(&waiting);
    return known;
}

#endif
