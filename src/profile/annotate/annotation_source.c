/* The source lines of an annotation. */
#include "profile/annotate/annotation_parts.h"

#include "base/text.h"
#include "binary/symbolize/code_file.h"

#include <sys/stat.h>

enum {
    CONTEXT_LINES = 2,
    LONGEST_BRIDGE = 20, /* lines without code that are shown rather than cut out */
};

/* A line that has code. */
struct mark {
    const char *file;
    uint32_t line;
    size_t site; /* or SIZE_MAX */
};

typedef VEC(struct mark) mark_list;

static int compare_marks(const void *left, const void *right)
{
    const struct mark *first = left, *second = right;
    return first->file != second->file ? strcmp(first->file, second->file)
                                       : COMPARE(first->line, second->line);
}

static void find_marks(struct annotator *annotator, mark_list *marks)
{
    VEC_EACH (row, &annotator->annotation->code)
        if (row->line != 0)
            VEC_PUSH(marks, (struct mark){row->file, row->line, SIZE_MAX});
    for (size_t i = 0; i < annotator->sites.list.count; i++) {
        const struct code_site *site = &annotator->sites.list.items[i];
        annotator->row_of_site[i] = SIZE_MAX;
        if (site->line != 0)
            VEC_PUSH(marks,
                     (struct mark){annotator_text(annotator, "%s", site->file), site->line, i});
    }
    VEC_SORT(marks, compare_marks);
}

static bool is_newer_than_binary(const struct source_file *source, const struct code_file *file)
{
    struct stat binary;
    if (!file || fstat(file->elf->descriptor, &binary) != 0)
        return false;
    if (source->modified.tv_sec != binary.st_mtim.tv_sec)
        return source->modified.tv_sec > binary.st_mtim.tv_sec;
    return source->modified.tv_nsec > binary.st_mtim.tv_nsec;
}

static void read_source(struct annotator *annotator, const char *path, struct source_file *source)
{
    struct annotation *annotation = annotator->annotation;
    struct source_search search = annotator->options->sources;
    search.binary = annotation->module.path;
    if (!source_file_read(source, path, &search))
        VEC_PUSH(&annotation->notes,
                 annotator_text(annotator,
                                "source not found: %s; if it has moved, use --source-map FROM=TO",
                                source->path));
    else if (is_newer_than_binary(source, annotation->file))
        VEC_PUSH(
            &annotation->notes,
            annotator_text(
                annotator,
                "source is newer than the binary, so lines may be off: %s; build and profile again",
                source->path));
}

static void add_row(struct annotator *annotator, enum listing_kind kind, const char *text)
{
    struct listing_row row = annotator_row(annotator, kind);
    row.text = annotator_text(annotator, "%s", text);
    VEC_PUSH(&annotator->annotation->source, row);
}

static void add_lines(struct annotator *annotator, const struct source_file *source,
                      const char *file, uint64_t first, uint64_t last)
{
    for (uint64_t line = first; line <= last; line++) {
        annotator->scratch.size = 0;
        source_file_add_line(source, (uint32_t)line, &annotator->scratch);
        add_row(annotator, LISTING_LINE, buffer_text(&annotator->scratch));
        VEC_LAST(&annotator->annotation->source).file = file;
        VEC_LAST(&annotator->annotation->source).line = (uint32_t)line;
    }
}

/* Lists the marks of one file with the lines around them, and returns the mark after those. */
static const struct mark *list_file(struct annotator *annotator, const struct mark *mark,
                                    const struct mark *end)
{
    const char *file = mark->file;
    struct source_file source = {0};
    read_source(annotator, file, &source);
    add_row(annotator, LISTING_HEADING, source.path);
    uint64_t known = source.line_starts.count, shown = 0;
    for (; mark < end && mark->file == file; mark++) {
        uint64_t first = mark->line <= known ? shown + 1 : MAX(mark->line, shown + 1);
        if (mark->line <= known && (shown == 0 || mark->line - shown > LONGEST_BRIDGE)) {
            if (shown > 0) {
                add_lines(annotator, &source, file, shown + 1, shown + CONTEXT_LINES);
                add_row(annotator, LISTING_GAP, "...");
            }
            first = mark->line > CONTEXT_LINES ? mark->line - CONTEXT_LINES : 1;
        }
        add_lines(annotator, &source, file, first, mark->line);
        shown = mark->line;
        if (mark->site != SIZE_MAX)
            annotator->row_of_site[mark->site] = annotator->annotation->source.count - 1;
    }
    add_lines(annotator, &source, file, shown + 1, MIN(shown + CONTEXT_LINES, known));
    source_file_free(&source);
    return mark;
}

/* Compilers give some instructions no line, and their cost must not vanish. */
static void list_unplaced(struct annotator *annotator)
{
    listing *rows = &annotator->annotation->source;
    size_t row = rows->count;
    for (size_t i = 0; i < annotator->sites.list.count; i++) {
        if (annotator->row_of_site[i] != SIZE_MAX)
            continue;
        if (rows->count == row)
            add_row(annotator, LISTING_LINE, "(code without a line)");
        annotator->row_of_site[i] = row;
    }
}

static const char *why_no_lines(struct annotator *annotator)
{
    const struct annotation *annotation = annotator->annotation;
    if (annotation->code.count == 0)
        return annotator_text(annotator, "this profile has neither addresses nor lines for the "
                                         "function; use a recording (.prof) or a perf.data");
    return annotator_text(
        annotator,
        "no debug info, so no source lines; build %s with -g, or install its debug package",
        text_base_name(annotation->module.path));
}

void annotator_list_source(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    mark_list marks = {0};
    find_marks(annotator, &marks);
    if (marks.count > 0) {
        const struct mark *end = marks.items + marks.count;
        for (const struct mark *next = marks.items; next < end;)
            next = list_file(annotator, next, end);
        list_unplaced(annotator);
        annotator_charge(annotator, &annotation->source);
    } else if (annotation->file || annotation->code.count == 0) {
        VEC_PUSH(&annotation->notes, why_no_lines(annotator));
    }
    VEC_FREE(&marks);
}
