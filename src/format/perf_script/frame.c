#include "format/perf_script/frame.h"

#include "base/attributes.h"

bool script_is_hex(struct span word)
{
    uint64_t value;
    return span_to_hex(word, &value);
}

bool script_parse_id(struct span word, uint32_t *id)
{
    uint64_t value = 0;
    if (!span_is(word, "-1") && (!span_to_decimal(word, &value) || value > UINT32_MAX))
        return false;
    *id = value == UINT32_MAX ? 0 : (uint32_t)value;
    return true;
}

bool script_take_address(struct span *text, struct span *word)
{
    const char *start = text->at;
    *word = span_take_word(text);
    return text->at - start >= SCRIPT_ADDRESS_WIDTH && script_is_hex(*word);
}

bool script_starts_with_address(struct span line)
{
    struct span word;
    bool after_tab = span_starts_with(line, "\t");
    return script_take_address(&line, &word) || (after_tab && script_is_hex(word));
}

/* The parenthesis that opens a module's path or label, or NULL. */
static const char *find_module(struct span text)
{
    const char *path = span_find_text(text, " (/");
    const char *label = span_find_text(text, " ([");
    const char *first = path && label ? MIN(path, label) : path ? path : label;
    return first ? first + 1 : NULL;
}

/* Drops the fields that perf prints after a frame. */
static struct span without_later_fields(struct span frame)
{
    static const char *const starts[] = {" ABI:", " ilen:", " insn:", " IPC:", " 0x"};
    const char *module = find_module(frame);
    size_t depth = 0;
    for (const char *at = module; at && at < span_end(frame); at++) {
        depth += *at == '(';
        if (*at == ')' && --depth == 0)
            return span_between(frame.at, at + 1);
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const char *start = span_find_text(frame, starts[i]);
        frame = start ? span_between(frame.at, start) : frame;
    }
    return span_trim_end(frame);
}

/* A data address or a weight may come first, so this is the last address that has a symbol. */
static const char *find_address(struct span tail)
{
    const char *named = NULL;
    const char *last = NULL;
    const char *previous = NULL;
    for (struct span word; tail.size > 0;) {
        bool is_address = script_take_address(&tail, &word);
        if (previous && !is_address)
            named = previous;
        previous = is_address ? word.at : NULL;
        last = is_address ? word.at : last;
    }
    return named ? named : last;
}

struct span script_take_frame(struct span *tail, bool has_arguments)
{
    const char *branch = has_arguments ? NULL : span_find_text(*tail, " => ");
    struct span text = branch ? span_between(tail->at, branch) : *tail;
    struct span rest = text;
    struct span first = span_take_word(&rest);
    const char *start = find_address(text);
    if (!start && script_is_hex(first) && (!has_arguments || find_module(rest)))
        start = first.at; /* the padding was lost */
    struct span frame = span_between(start ? start : span_end(text), span_end(text));
    if (has_arguments && start != first.at && !find_module(frame))
        return span_after(frame, frame.size); /* a number among the arguments */
    *tail = span_between(tail->at, frame.at);
    return without_later_fields(frame);
}

/* Removes " (MODULE)" from the end. Both the symbol and the path may hold parentheses. */
static struct span take_module(struct span *text)
{
    if (!span_ends_with(*text, ")"))
        return (struct span){text->at, 0};
    const char *close = span_end(*text) - 1;
    const char *open = NULL;
    size_t depth = 0;
    for (const char *at = close; at > text->at && !open; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0)
            open = at;
    }
    if (!open || !is_blank(open[-1]))
        open = find_module(*text);
    if (!open)
        return (struct span){text->at, 0};
    *text = span_between(text->at, open);
    return span_between(open + 1, close);
}

static struct span without_offset(struct span symbol)
{
    const char *plus = symbol.size > 0 ? memrchr(symbol.at, '+', symbol.size) : NULL;
    if (!plus || plus == symbol.at)
        return symbol;
    struct span offset = span_between(plus + 1, span_end(symbol));
    return span_starts_with(offset, "0x") && script_is_hex(offset) ? span_between(symbol.at, plus)
                                                                   : symbol;
}

bool script_parse_frame(struct span line, struct script_frame *frame)
{
    if (!span_to_hex(span_take_word(&line), &frame->address))
        return false;
    frame->module = take_module(&line);
    frame->inlined = span_is(frame->module, "inlined");
    if (frame->inlined) {
        line = span_trim_end(line);
        struct span symbol = line;
        frame->module = take_module(&symbol);
        if (find_module(line))
            line = symbol;
        else
            frame->module.size = 0;
    }
    span_drop_suffix(&frame->module, " (deleted)");
    frame->symbol = without_offset(span_trim(line));
    return true;
}

bool script_parse_source(struct span line, struct script_source *source)
{
    line = without_later_fields(line);
    *source = (struct script_source){.inlined = span_drop_suffix(&line, " (inlined)")};
    line = span_trim(line);
    const char *discriminator = span_find_text(line, " (discriminator ");
    line = discriminator ? span_between(line.at, discriminator) : line;
    /* Without line tables, perf prints MODULE[ADDRESS] or SYMBOL+OFFSET. */
    bool is_address = span_drop_suffix(&line, "]");
    const char *mark = line.size > 0 ? memrchr(line.at, is_address ? '[' : ':', line.size) : NULL;
    if (!mark)
        return !span_find(line, ' ') && span_find(line, '+');
    struct span number = span_between(mark + 1, span_end(line));
    if (is_address)
        return script_is_hex(number);
    if (!span_starts_with(line, "??"))
        source->file = span_between(line.at, mark);
    return span_is(number, "?") || script_parse_id(number, &source->line);
}
