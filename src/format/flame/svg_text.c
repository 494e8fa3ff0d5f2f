#include "base/text.h"
#include "format/flame/svg_graph.h"
#include "profile/model/weight.h"

/* Ends at `end`, or at the terminator if that is NULL. */
static void write_escaped(FILE *out, const char *text, const char *end, bool for_json)
{
    static const char *const entities[] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"};
    while (*text && text != end) {
        const char *start = text;
        uint32_t character = text_next_character(&text);
        if (for_json && (character == '"' || character == '\\'))
            putc_unlocked('\\', out);
        if (!text_is_harmless(character))
            putc_unlocked('?', out);
        else if (character < COUNT_OF(entities) && entities[character])
            fputs(entities[character], out);
        else
            for (; start < text; start++)
                putc_unlocked(*start, out);
    }
}

void svg_write_text(FILE *out, const char *text)
{
    write_escaped(out, text, NULL, false);
}

void svg_write_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    write_escaped(out, text, NULL, true);
    fputc('"', out);
}

void svg_write_fitted(FILE *out, const char *text, double width)
{
    int room = (int)(width / SVG_COLUMN);
    int used = 0;
    const char *cut = text;
    for (const char *at = text; *at && used <= room;) {
        used += text_next_character(&at) >= SVG_FIRST_WIDE_CHARACTER ? 2 : 1;
        if (used <= room - 2)
            cut = at;
    }
    if (used <= room) {
        svg_write_text(out, text);
    } else if (room >= 3) {
        write_escaped(out, text, cut, false);
        fputs("..", out);
    }
}

const char *svg_scale_kind(const struct flame *flame)
{
    if (weight_is_time(&flame->scale))
        return "time";
    return text_equal(flame->scale.unit, UNIT_BYTES) ? "bytes" : "number";
}

const char *svg_unit_word(const struct flame *flame)
{
    bool is_count = !*flame->scale.unit || text_equal(flame->scale.unit, UNIT_COUNT);
    return is_count ? flame->scale.name : flame->scale.unit;
}

void svg_write_amount(FILE *out, const struct flame *flame, uint64_t weight)
{
    if (!text_equal(svg_scale_kind(flame), "number")) {
        fputs(weight_text(&flame->scale, weight).text, out);
        return;
    }
    bool is_whole = flame->scale.decimals == 0;
    fprintf(out, "%s ",
            (is_whole ? units_count(weight) : weight_exact(&flame->scale, weight)).text);
    svg_write_fitted(out, svg_unit_word(flame), 40 * SVG_COLUMN);
}
