/* Reads an input, and unwraps its content from compressions and encodings. */
#include "base/units.h"
#include "format/io/input_state.h"
#include "format/recording/recording.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define UTF8_MARK "\xef\xbb\xbf"

enum {
    MEMBER_COST_BYTES = 1024, /* setting up for a member takes time even if it is empty */
    ITEM_COST_BYTES = 32,
};

/* Ends a stage for a reason. The first reason stands, since later ones follow from it. */
#define STOP(input, stage, ...)                                                                    \
    do {                                                                                           \
        if (!(input)->failed)                                                                      \
            error_set(&(input)->error, ERROR_FAILURE, __VA_ARGS__);                                \
        (input)->failed = (stage)->ended = true;                                                   \
    } while (0)

static struct cursor unconsumed(struct stage *stage)
{
    buffer_reserve(&stage->bytes, 0);
    return cursor_over(stage->bytes.bytes + stage->start, stage->bytes.size - stage->start);
}

/* Drops consumed bytes once they outnumber the rest, so that moving the rest stays cheap. */
static void compact(struct stage *stage)
{
    if (stage->start < stage->bytes.size - stage->start)
        return;
    buffer_consume(&stage->bytes, stage->start);
    stage->start = 0;
}

/* Adds bytes to the first stage, or ends it. */
static void read_source(struct input *input)
{
    struct stage *stage = &input->stages[0];
    ssize_t count;
    do {
        struct pollfd waits[] = {{input->descriptor, POLLIN, 0}, {input->wake, POLLIN, 0}};
        count = input->wake >= 0 ? poll(waits, COUNT_OF(waits), -1) : 0;
        if (input_is_cancelled(input))
            count = 0;
        else if (count >= 0)
            count = read(input->descriptor, buffer_reserve(&stage->bytes, FILTER_STEP_BYTES),
                         FILTER_STEP_BYTES);
    } while (count < 0 && (errno == EINTR || errno == EAGAIN));
    if (count < 0) {
        STOP(input, stage, "reading failed: %s; check the file and its disk", strerror(errno));
        return;
    }
    stage->bytes.size += (size_t)count;
    stage->produced += (uint64_t)count;
    stage->ended = count == 0;
    atomic_fetch_add_explicit(&input->whole->bytes_read, (uint64_t)count, memory_order_relaxed);
}

/* Runs a filter once. Returns whether it took or gave anything. */
static bool step_filter(struct input *input, struct stage *stage, struct stage *below)
{
    struct cursor in = unconsumed(below);
    size_t offered = in.left;
    size_t had = stage->bytes.size;
    if (stage->filter->open && !stage->member) {
        while (in.left > 0 && in.at[0] == 0) /* padding after a member */
            cursor_take(&in, 1);
        stage->member = in.left > 0 ? stage->filter->open() : NULL;
    }
    enum filter_status status = FILTER_GOES_ON;
    if (stage->member || !stage->filter->open)
        status = stage->filter->step(stage->member, &in, &stage->bytes);
    below->start += offered - in.left;
    stage->produced += stage->bytes.size - had;
    if (status == FILTER_MEMBER_ENDED) {
        close_member(stage);
        stage->produced += MEMBER_COST_BYTES;
    }
    if (status == FILTER_TOO_WIDE)
        STOP(
            input, stage,
            "the %s data needs a window over the limit of %s; if you trust it, decompress it first",
            stage->filter->name, units_bytes((uint64_t)1 << FILTER_WINDOW_LOG).text);
    if (status == FILTER_DAMAGED)
        STOP(input, stage, "the %s data is damaged; copy the file again", stage->filter->name);
    return in.left < offered || stage->bytes.size > had || stage->ended;
}

static uint64_t allowance_for_size(const struct input *input)
{
    return atomic_load_explicit(&input->bytes_read, memory_order_relaxed) * LIMIT_UNPACKED_RATIO;
}

static const char *cure_for_excess(const struct input *input)
{
    return input->top > 0 ? "if you trust it, decompress it first" : "check what wrote it";
}

bool input_check_growth(const struct input *input, uint64_t held, struct error *error)
{
    return held <= LIMIT_HELD_BYTES + allowance_for_size(input) ||
           FAIL(error, "the profile grows past the limit of %s plus %d times the file's size; %s",
                units_bytes(LIMIT_HELD_BYTES).text, LIMIT_UNPACKED_RATIO, cure_for_excess(input));
}

bool input_take_steps(struct input *input, uint64_t steps, struct error *error)
{
    input->steps += steps;
    return input->steps <= LIMIT_STEPS + allowance_for_size(input) ||
           FAIL(error, "the profile grows past the limit on work for a file of its size; %s",
                cure_for_excess(input));
}

static void check_unpacking(struct input *input, struct stage *stage)
{
    struct error refusal;
    if (!input_check_growth(input, stage->bytes.size - stage->start, &refusal))
        STOP(input, stage, "%s", refusal.text);
    const struct stage *source = &input->stages[0];
    uint64_t packed = source->produced - (source->bytes.size - source->start);
    if (stage->produced > LIMIT_UNPACKED_BYTES + packed * LIMIT_UNPACKED_RATIO)
        STOP(input, stage,
             "the data unpacks past the limit of %s plus %d times its own size; "
             "if you trust it, decompress it first",
             units_bytes(LIMIT_UNPACKED_BYTES).text, LIMIT_UNPACKED_RATIO);
}

/* Adds bytes to a filtered stage, or ends it. False if the stage below must grow first. */
static bool run_filter(struct input *input, struct stage *stage, struct stage *below)
{
    size_t before = stage->bytes.size;
    while (step_filter(input, stage, below)) {
        check_unpacking(input, stage);
        if (stage->bytes.size > before || stage->ended)
            return true;
    }
    if (!below->ended)
        return false;
    stage->ended = true;
    if (stage->member && !input_is_cancelled(input)) {
        input->cut = input->cut || !input->failed;
        STOP(input, stage, "the %s data is cut short; copy the file again", stage->filter->name);
    }
    return true;
}

/* Adds to the content, or ends it. */
static void fill(struct input *input)
{
    for (size_t level = input->top; level <= input->top;) {
        struct stage *stage = &input->stages[level];
        compact(stage);
        if (input_is_cancelled(input))
            stage->ended = true;
        else if (level == 0)
            read_source(input);
        else if (!run_filter(input, stage, stage - 1)) {
            level--;
            continue;
        }
        level++;
    }
}

static bool starts_with(struct cursor bytes, const char *magic, size_t size)
{
    return bytes.left >= size && memcmp(bytes.at, magic, size) == 0;
}

#define STARTS_WITH(bytes, literal) starts_with(bytes, literal, sizeof(literal) - 1)

/* The formats that a recorder streams while it runs. Their magic is all that detection needs. */
static bool is_live_format(struct cursor head)
{
    return STARTS_WITH(head, RECORDING_MAGIC) || STARTS_WITH(head, "PERFILE2");
}

static struct cursor await_head(struct input *input, size_t size)
{
    struct stage *stage = &input->stages[input->top];
    for (;;) {
        struct cursor head = unconsumed(stage);
        if (head.left >= size || stage->ended || is_live_format(head))
            return head;
        fill(input);
    }
}

static void add_layer(struct input *input, const struct input_filter *filter)
{
    struct stage *stage = &input->stages[input->top];
    input->seekable = false;
    if (filter->step && input->top < LIMIT_INPUT_LAYERS) {
        input->stages[++input->top].filter = filter;
        return;
    }
    stage->start = stage->bytes.size;
    if (filter->step)
        STOP(input, stage, "the data is packed more than %d times over; decompress it first",
             LIMIT_INPUT_LAYERS);
    else
        STOP(input, stage, "this build cannot read %s; decompress the file first", filter->name);
}

/* Finds out what the content is wrapped in. */
static void sniff(struct input *input)
{
    input->sniffed = true;
    struct cursor head = await_head(input, FILTER_SNIFF_BYTES);
    for (const struct input_filter *filter; (filter = filter_for_compression(head));) {
        add_layer(input, filter);
        head = await_head(input, FILTER_SNIFF_BYTES);
    }
    const struct input_filter *encoding = is_live_format(head) ? NULL : filter_for_encoding(head);
    if (encoding) {
        add_layer(input, encoding);
        head = await_head(input, strlen(UTF8_MARK));
    }
    if (STARTS_WITH(head, UTF8_MARK)) {
        input->stages[input->top].start += strlen(UTF8_MARK);
        input->seekable = false;
    }
}

bool input_head(struct input *input, struct cursor *head, struct error *error)
{
    if (!input->sniffed)
        sniff(input);
    *head = await_head(input, INPUT_HEAD_BYTES);
    head->left = MIN(head->left, (size_t)INPUT_HEAD_BYTES);
    if (!input->failed || (head->left > 0 && (input->cut || is_live_format(*head))))
        return true;
    *error = input->error;
    return false;
}

struct cursor input_peek(struct input *input, size_t size)
{
    if (!input->sniffed)
        sniff(input);
    struct stage *stage = &input->stages[input->top];
    while (stage->bytes.size - stage->start < size && !stage->ended)
        fill(input);
    return unconsumed(stage);
}

bool input_peek_all(struct input *input, size_t limit, struct cursor *all, struct error *error)
{
    *all = input_peek(input, limit + 1);
    if (input->failed) {
        *error = input->error;
        return false;
    }
    return all->left <= limit ||
           FAIL(error, "the content is over the limit of %s for its format; profile a shorter run",
                units_bytes(limit).text);
}

void input_consume(struct input *input, size_t size)
{
    struct stage *stage = &input->stages[input->top];
    size = MIN(size, stage->bytes.size - stage->start);
    stage->start += size;
    input->consumed += size;
}

void input_count_items(struct input *input, uint64_t count)
{
    if (input->top > 0)
        input->stages[input->top].produced += count * ITEM_COST_BYTES;
}
