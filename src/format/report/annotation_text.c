#include "format/report/annotation_text.h"

#include "base/text.h"
#include "binary/elf/short_name.h"
#include "profile/model/weight.h"

#include <inttypes.h>
#include <string.h>

enum {
    INSTRUCTION_WIDTH = 44
};

struct printer {
    struct buffer *out;
    const struct annotation *annotation;
    const struct event_record *event;
};

static void add_share(const struct printer *printer, uint64_t weight)
{
    buffer_printf(printer->out, "%6.2f%% ", units_percent(weight, printer->annotation->cost.total));
}

static void add_costs(const struct printer *printer, const struct cost *cost)
{
    if (cost->total == 0 && cost->total_samples == 0) {
        buffer_printf(printer->out, "%24s", "");
        return;
    }
    add_share(printer, cost->self);
    add_share(printer, cost->total);
    if (printer->event->flags & EVENT_HAS_COUNTS)
        buffer_printf(printer->out, "%8" PRIu64, cost->self_samples);
    else
        buffer_printf(printer->out, "%8s", weight_text(printer->event, cost->self).text);
}

static void add_instruction(const struct printer *printer, const struct listing_row *row,
                            const struct listing_row *previous)
{
    struct buffer *out = printer->out;
    bool is_new_line =
        row->line != 0 && (row->line != previous->line || row->file != previous->file);
    bool is_new_place = is_new_line || row->inlined != previous->inlined;
    const char *arrow = row->jump == 0 ? " " : row->jump > row->address ? "v" : "^";
    buffer_printf(out, " %c%8" PRIx64 ": %s ", row->is_jump_target ? '>' : ' ', row->address,
                  arrow);
    text_add_safe(out, row->text);
    if (!is_new_place || row->line == 0)
        return;
    buffer_printf(out, "%*s # ",
                  (int)(INSTRUCTION_WIDTH - MIN(strlen(row->text), INSTRUCTION_WIDTH)), "");
    text_add_safe(out, text_base_name(row->file));
    buffer_printf(out, ":%u%s", row->line, row->inlined[0] ? ", inlined " : "");
    text_add_safe(out, row->inlined);
}

static void end_line(struct buffer *out)
{
    while (out->size > 0 && out->bytes[out->size - 1] == ' ')
        out->size--;
    buffer_add_char(out, '\n');
}

static void add_listing(const struct printer *printer, const listing *rows, const char *titles)
{
    struct buffer *out = printer->out;
    if (rows->count > 0)
        buffer_printf(out, "\n   Self   Total %9s%s\n",
                      printer->event->flags & EVENT_HAS_COUNTS ? "Samples" : "Self", titles);
    const struct listing_row *previous = &(struct listing_row){0};
    VEC_EACH (row, rows) {
        add_costs(printer, &row->cost);
        buffer_add_char(out, ' ');
        if (row->kind == LISTING_INSTRUCTION) {
            add_instruction(printer, row, previous);
        } else {
            if (row->line != 0)
                buffer_printf(out, "%7u  ", row->line);
            else
                buffer_add_text(out, row->kind == LISTING_HEADING ? "  -- " : "         ");
            text_add_safe(out, row->text);
        }
        end_line(out);
        previous = row;
    }
}

static void add_hottest_line(const struct printer *printer)
{
    const listing *source = &printer->annotation->source;
    size_t hottest = listing_next_hottest(source, SIZE_MAX, false);
    if (hottest == SIZE_MAX)
        return;
    const struct listing_row *row = &source->items[hottest];
    buffer_add_text(printer->out, "Hottest line: ");
    text_add_safe(printer->out, text_base_name(row->file));
    buffer_printf(printer->out, ":%u (%.2f%%)  ", row->line,
                  units_percent(row->cost.total, printer->annotation->cost.total));
    text_add_safe(printer->out, row->text + strspn(row->text, " "));
    end_line(printer->out);
}

void annotation_add_text(struct buffer *out, const struct annotation *annotation,
                         const struct function *function, const struct event_record *event)
{
    struct printer printer = {out, annotation, event};
    text_add_safe(out, short_name_brief(function->name).text);
    buffer_add_text(out, function->module[0] ? " in " : "");
    text_add_safe(out, function->module);
    buffer_add_char(out, '\n');
    text_add_safe(out, event->name);
    buffer_printf(out, ": total %s, self %s", weight_text(event, annotation->cost.total).text,
                  weight_text(event, annotation->cost.self).text);
    if (event->flags & EVENT_HAS_COUNTS)
        buffer_printf(out, " in %s samples", units_count(annotation->cost.self_samples).text);
    buffer_add_text(out, "; self includes inlined code, and shares are of the total\n");
    add_hottest_line(&printer);
    VEC_EACH (note, &annotation->notes) {
        buffer_add_text(out, "Note: ");
        text_add_safe(out, *note);
        buffer_add_char(out, '\n');
    }
    add_listing(&printer, &annotation->source, "   Line  Source");
    add_listing(&printer, &annotation->code, "   Address    Instruction");
}
