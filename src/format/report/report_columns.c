#include "format/report/report_text.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

/* A longer name is printed whole, and pushes its own row to the right. */
enum {
    WIDEST_COLUMN = 28
};

void report_comment(FILE *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    fputs("# ", out);
    text_write_safe(out, text);
    fputc('\n', out);
    free(text);
}

static int length_of(const char *text)
{
    int length = 0;
    for (; *text && length < WIDEST_COLUMN; length++)
        text_next_character(&text);
    return length;
}

struct report_columns report_measure(struct table table, uint32_t group)
{
    struct report_columns columns = {group};
    bool only_modules = !(group & (GROUP_FUNCTION | GROUP_LINE));
    for (size_t i = 0; i < table.count; i++) {
        const struct table_row *row = &table.rows[i];
        if (group & GROUP_BY_THREADS)
            columns.thread_width = MAX(columns.thread_width, MAX(length_of(row->thread_name), 7));
        if ((group & GROUP_MODULE) && (*row->module || only_modules))
            columns.module_width = MAX(columns.module_width, MAX(length_of(row->module), 6));
    }
    return columns;
}

static void print_field(FILE *out, const char *text, int width, bool is_last)
{
    fputs("  ", out);
    text_write_safe(out, text);
    if (!is_last)
        fprintf(out, "%*s", MAX(width - length_of(text), 0), "");
}

static void print_owners(FILE *out, const struct report_columns *columns, const char *thread,
                         const char *module)
{
    bool names_follow = columns->group & (GROUP_FUNCTION | GROUP_LINE);
    if (columns->thread_width > 0)
        print_field(out, thread, columns->thread_width, !names_follow && !columns->module_width);
    if (columns->module_width > 0)
        print_field(out, module, columns->module_width, !names_follow);
}

void report_print_titles(FILE *out, const struct report_columns *columns)
{
    if (columns->group & GROUP_PROCESS)
        fprintf(out, " %8s", "Pid");
    if (columns->group & GROUP_THREAD)
        fprintf(out, " %8s", "Tid");
    print_owners(out, columns, "Command", "Module");
    if (columns->group & (GROUP_FUNCTION | GROUP_LINE))
        fputs(columns->group & GROUP_FUNCTION ? "  Symbol" : "  Source line", out);
    fputc('\n', out);
}

void report_print_identity(FILE *out, const struct report_columns *columns,
                           const struct table_row *row)
{
    bool names_follow = columns->group & (GROUP_FUNCTION | GROUP_LINE);
    if (columns->group & GROUP_PROCESS)
        fprintf(out, " %8u", row->pid);
    if (columns->group & GROUP_THREAD)
        fprintf(out, " %8u", row->tid);
    print_owners(out, columns, row->thread_name,
                 *row->module || names_follow ? row->module : row->name);
    if (names_follow) {
        struct buffer name = {0};
        buffer_printf(&name, "  [%c] %s%s", row->flags & FRAME_KERNEL ? 'k' : '.', row->name,
                      row->flags & FRAME_INLINED ? " (inlined)" : "");
        if (row->line > 0)
            buffer_printf(&name, "%s%s:%u", *row->name ? "  " : "", row->file, row->line);
        text_write_safe(out, buffer_text(&name));
        buffer_free(&name);
    }
    fputc('\n', out);
}
