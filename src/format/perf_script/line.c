#include "format/perf_script/line.h"

#include "format/io/decimal.h"

/* perf aligns numbers to the right. These widths count the space before the field. */
enum {
    TID_WIDTH = 6,
    MISC_WIDTH = 6, /* this one is aligned to the left */
    PERIOD_WIDTH = 11,
    MOST_COLONS = 24, /* up to the time or the event */
};

static bool is_made_of(struct span word, const char *allowed)
{
    for (size_t i = 0; i < word.size; i++) {
        if (!span_find(span_of(allowed), word.at[i]))
            return false;
    }
    return word.size > 0;
}

static bool is_number(struct span word)
{
    uint64_t value;
    return span_to_decimal(word, &value);
}

static bool parse_ids(struct span word, struct script_origin *origin)
{
    if (!span_find(word, '/'))
        return script_parse_id(word, &origin->tid);
    uint32_t pid;
    if (!script_parse_id(span_take_until(&word, '/'), &pid) || !script_parse_id(word, &origin->tid))
        return false;
    origin->pid = pid;
    return true;
}

static bool parse_cpu(struct span word, struct script_origin *origin)
{
    if (!span_drop_prefix(&word, "[") || !span_drop_suffix(&word, "]"))
        return false;
    uint32_t cpu;
    if (span_drop_prefix(&word, "-"))
        return is_number(word);
    if (!script_parse_id(word, &cpu))
        return false;
    origin->cpu_plus_one = cpu + 1;
    return true;
}

static bool is_id_or_cpu(struct span word)
{
    struct script_origin ignored;
    return parse_ids(word, &ignored) || parse_cpu(word, &ignored);
}

/* "SECONDS.FRACTION:". Every sample has one, so this takes a single pass. */
static bool parse_time(struct span word, uint64_t *time)
{
    enum {
        MOST_SECONDS_DIGITS = 10
    };
    size_t point = 0;
    uint64_t digits = 0;
    for (size_t i = 0; i + 1 < word.size; i++) {
        if (is_digit(word.at[i]))
            digits = digits * 10 + (uint64_t)(word.at[i] - '0');
        else if (word.at[i] == '.' && point == 0 && i > 0)
            point = i;
        else
            return false;
    }
    size_t places = word.size - point - strlen(".:");
    if (point == 0 || point > MOST_SECONDS_DIGITS || places == 0 || places > DECIMAL_PLACES)
        return false;
    *time = digits * power_of_ten(DECIMAL_PLACES - (unsigned)places);
    *time += *time == 0; /* 0 would mean unknown */
    return true;
}

/* Removes the time of day and the misc letters, which stand between the CPU and the time. */
static struct span without_annotations(struct span origin)
{
    struct span rest = origin;
    struct span word = span_take_last_word(&rest);
    if (word.size >= strlen("00:00:00") && word.at[2] == ':' && is_made_of(word, "0123456789:.")) {
        if (is_made_of(span_take_last_word(&rest), "0123456789-"))
            origin = rest;
        rest = origin;
        word = span_take_last_word(&rest);
    }
    struct span before = rest;
    bool is_padded = word.size == 1 && span_end(origin) - span_end(word) >= MISC_WIDTH;
    if (is_made_of(word, "KUHGgMESp") && (is_padded || is_id_or_cpu(span_take_last_word(&before))))
        return rest;
    return origin;
}

struct script_origin script_parse_origin(struct span origin)
{
    struct script_origin parsed = {0};
    origin = without_annotations(origin);
    struct span rest = origin;
    if (parse_cpu(span_take_last_word(&rest), &parsed))
        origin = rest;
    rest = origin;
    if (parse_ids(span_take_last_word(&rest), &parsed))
        origin = rest;
    parsed.name = span_trim(origin);
    return parsed;
}

/* After the time come the period and the event, either of which may be missing. */
static void parse_after_time(struct span rest, struct script_header *header)
{
    header->tail = rest;
    struct span word = span_take_word(&rest);
    struct span after_period = rest;
    uint64_t period;
    if (span_to_decimal(word, &period)) {
        bool is_address = rest.at - header->tail.at >= SCRIPT_ADDRESS_WIDTH;
        word = span_take_word(&rest);
        if (!span_ends_with(word, ":") && (is_address || (word.size > 0 && !script_is_hex(word))))
            return;
        header->has_period = true;
        header->period = period;
        header->tail = after_period;
    }
    if (span_drop_suffix(&word, ":") || span_starts_with(word, "PERF_RECORD_")) {
        header->event = word;
        header->tail = rest;
    }
}

/* Without a time between them, only its neighbours and its padding tell a period from a tid. */
static void take_period(struct script_header *header)
{
    struct span rest = header->origin;
    struct span word = span_take_last_word(&rest);
    uint64_t period;
    if (!span_to_decimal(word, &period))
        return;
    struct span before = span_trim_end(rest);
    size_t width = (size_t)(span_end(word) - span_end(before)) + (before.size == 0);
    struct span plain = without_annotations(rest);
    struct span previous = span_take_last_word(&plain);
    bool follows_id = is_id_or_cpu(previous) && (plain.size > 0 || !is_number(previous));
    if (width >= PERIOD_WIDTH || (follows_id && (!is_number(previous) || width < TID_WIDTH))) {
        header->has_period = true;
        header->period = period;
        header->origin = rest;
    }
}

/* With neither time nor event, the fields end at the address, if the line has one. */
static struct script_header parse_bare(struct span line)
{
    struct script_header header = {.origin = line, .tail = span_after(line, line.size)};
    for (struct span rest = line, word; rest.size > 0;) {
        const char *start = rest.at;
        if (script_take_address(&rest, &word)) {
            header.origin = span_between(line.at, word.at);
            header.tail = span_between(start, span_end(line));
            break;
        }
    }
    return header;
}

static bool is_later_label(struct span word)
{
    return span_is(word, "insn:") || span_is(word, "ilen:") || span_is(word, "IPC:");
}

/* How well a word that ends in a colon would serve as the anchor. */
static enum script_anchor judge(struct span before, struct span word, uint64_t *time)
{
    if (parse_time(word, time))
        return ANCHOR_TIME;
    before = without_annotations(before);
    struct span previous = span_take_last_word(&before);
    /* A number that starts the line may as well be the address of a frame. */
    bool is_sure = span_trim_end(before).size > 0 || !is_number(previous);
    return is_id_or_cpu(previous) && is_sure ? ANCHOR_EVENT : ANCHOR_WORD;
}

struct script_header script_parse_header(struct span line)
{
    struct script_header header = {0};
    struct span rest = line;
    const char *colon;
    for (int count = 0; count < MOST_COLONS && (colon = span_find(rest, ':')); count++) {
        rest = span_between(colon + 1, span_end(line));
        if (rest.size > 0 && !is_blank(rest.at[0]))
            continue;
        struct span before = span_between(line.at, rest.at);
        struct span word = span_take_last_word(&before);
        if (word.size < 2 || is_later_label(word))
            continue;
        enum script_anchor anchor = judge(before, word, &header.time);
        if (anchor == ANCHOR_TIME) {
            header = (struct script_header){anchor, before, header.time};
            parse_after_time(rest, &header);
            return header;
        }
        /* A thread may be called "tmux: server", but then its event ends the fields. */
        bool is_last = rest.size == 0 || script_starts_with_address(rest);
        bool is_better = anchor > header.anchor || (header.anchor == ANCHOR_WORD && is_last);
        if (is_better && !script_is_tracepoint(header.event)) {
            word.size--;
            header = (struct script_header){anchor, before, .event = word, .tail = rest};
        }
    }
    if (header.anchor == ANCHOR_NONE)
        header = parse_bare(line);
    take_period(&header);
    return header;
}

bool script_is_tracepoint(struct span event)
{
    if (!span_find(event, ':') || span_find(event, '/'))
        return false;
    span_take_until(&event, ':');
    return !is_made_of(event, "ukhIGHpPSDWebRX:");
}

bool script_has_frame(struct script_header header)
{
    return script_take_frame(&header.tail, script_is_tracepoint(header.event)).size > 0;
}

bool script_is_comment(struct span line)
{
    line = span_trim_start(line);
    return span_starts_with(line, "#") && (line.size == 1 || is_blank(line.at[1]));
}

bool script_is_extra(struct span line)
{
    static const char *const starts[] = {"|", "ABI:", "ilen:", "insn:", "IPC:", "metric:", "=>"};
    struct span word = span_take_word(&line);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (span_starts_with(word, starts[i]))
            return true;
    }
    /* A branch stack: FROM/TO/PREDICTED/IN-TRANSACTION/ABORTED/CYCLES. */
    return span_find_text(word, "/-/") || span_starts_with(word, "PERF_RECORD_");
}
