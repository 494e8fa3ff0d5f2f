#include "format/io/input.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/units.h"
#include "format/io/input_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bytes of one layer. The first stage holds the file's own, and each other filters the last. */
struct stage {
    const struct input_filter *filter;
    void *member; /* the filter's state, or NULL between members */
    struct buffer bytes;
    size_t start; /* of the bytes not yet consumed */
    uint64_t produced;
    bool ended;
};

struct input {
    struct input *whole; /* itself, unless it is a part */
    char *path;
    int descriptor;
    int wake; /* an eventfd that ends a wait on a pipe; -1 for a regular file */
    _Atomic uint64_t file_size;
    bool seekable;
    bool sniffed;
    struct stage stages[1 + LIMIT_INPUT_LAYERS];
    size_t top; /* the stage that holds the content */
    uint64_t consumed;
    uint64_t items[INPUT_ITEM_KINDS];
    _Atomic uint64_t bytes_read;
    atomic_bool cancelled;
    bool failed;
    bool cut;
    struct error error;
};

/* Releases a filter's state, if it has any. */
static void close_member(struct stage *stage)
{
    if (stage->member)
        stage->filter->close(stage->member);
    stage->member = NULL;
}

static struct input *input_new(const char *path)
{
    struct input *input = xcalloc(1, sizeof *input);
    input->whole = input;
    input->path = xstrdup(path);
    input->descriptor = -1;
    input->wake = -1;
    return input;
}

/* `perf record --threads` and `--kcore` write a folder, in which `data` is the main file. */
static void enter_folder(struct input *input)
{
    char *path = xasprintf("%s/data", input->path);
    struct stat status;
    bool is_there = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(is_there ? input->path : path);
    input->path = is_there ? path : input->path;
}

static bool open_source(struct input *input, struct error *error)
{
    bool is_standard = strcmp(input->path, "-") == 0;
    if (!is_standard)
        enter_folder(input);
    /* Standard input is duplicated, since the screen may put the terminal in its place. */
    input->descriptor = is_standard
                            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                            : open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0)
        return FAIL(error, "cannot open %s: %s; check the %s", input->path, strerror(errno),
                    errno == EACCES ? "file's owner and mode" : "path");
    if (S_ISDIR(status.st_mode))
        return FAIL(error, "%s is a directory; name a profile file", input->path);
    if (isatty(input->descriptor))
        return FAIL(error, "%s is a terminal; name a profile file, or pipe one in",
                    is_standard ? "standard input" : input->path);
    if (S_ISREG(status.st_mode)) {
        input->file_size = (uint64_t)status.st_size;
        input->seekable = lseek(input->descriptor, 0, SEEK_CUR) == 0;
        return true;
    }
    input->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return input->wake >= 0 || FAIL(error, "cannot wait on %s: %s; raise the limit on open files",
                                    input->path, strerror(errno));
}

struct input *input_open(const char *path, struct error *error)
{
    struct input *input = input_new(path);
    if (open_source(input, error))
        return input;
    input_close(input);
    return NULL;
}

struct input *input_open_part(struct input *whole, const char *path)
{
    int descriptor = file_open_regular(FILE_OWN_ROOT, path);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        file_close(&descriptor);
        return NULL;
    }
    struct input *part = input_new(path);
    part->whole = whole;
    part->descriptor = descriptor;
    part->sniffed = true;
    whole->file_size += (uint64_t)status.st_size;
    return part;
}

struct input *input_from_memory(const void *bytes, size_t size)
{
    struct input *input = input_new("-");
    buffer_add(&input->stages[0].bytes, bytes, size);
    input->bytes_read = input->stages[0].produced = size;
    input->stages[0].ended = true;
    return input;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i <= input->top; i++) {
        close_member(&input->stages[i]);
        buffer_free(&input->stages[i].bytes);
    }
    file_close(&input->descriptor);
    file_close(&input->wake);
    free(input->path);
    free(input);
}

const char *input_path(const struct input *input)
{
    return input->path;
}

uint64_t input_offset(const struct input *input)
{
    return input->consumed;
}

int input_seekable_descriptor(const struct input *input)
{
    return input->seekable ? input->descriptor : -1;
}

const struct error *input_error(const struct input *input)
{
    return input->failed ? &input->error : NULL;
}

bool input_is_cut(const struct input *input)
{
    return input->cut;
}

bool input_is_cancelled(const struct input *input)
{
    return atomic_load(&input->whole->cancelled);
}

double input_progress(const struct input *input)
{
    if (input->wake >= 0)
        return -1;
    uint64_t done = atomic_load_explicit(&input->bytes_read, memory_order_relaxed);
    return done >= input->file_size ? 1 : (double)done / (double)input->file_size;
}

void input_cancel(struct input *input)
{
    atomic_store(&input->cancelled, true);
    if (input->wake >= 0)
        eventfd_write(input->wake, 1);
}

#define UTF8_MARK "\xef\xbb\xbf"

enum {
    MEMBER_COST_BYTES = 1024, /* setting up for a member takes time even if it is empty */
    LINE_COST_BYTES = 32,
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
    if (stage->filter->charset)
        status = filter_decode(stage->filter, &in, &stage->bytes);
    else if (stage->member)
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
    if (status == FILTER_UNDECODABLE)
        STOP(input, stage,
             "the %s text is damaged, or this build cannot decode it; convert it with "
             "`iconv -c -f %s -t UTF-8 FILE`",
             stage->filter->name, stage->filter->name);
    return in.left < offered || stage->bytes.size > had || stage->ended;
}

static uint64_t size_so_far(const struct input *input)
{
    return atomic_load_explicit(&input->bytes_read, memory_order_relaxed);
}

static const char *cure_for_excess(const struct input *input)
{
    return input->top > 0 ? "if you trust it, decompress it first" : "check what wrote it";
}

bool input_check_growth(const struct input *input, uint64_t held, struct error *error)
{
    return held <= LIMIT_HELD_BYTES + LIMIT_UNPACKED_RATIO * size_so_far(input) ||
           FAIL(error, "the profile grows past the limit of %s plus %d times the file's size; %s",
                units_bytes(LIMIT_HELD_BYTES).text, LIMIT_UNPACKED_RATIO, cure_for_excess(input));
}

bool input_count(struct input *input, enum input_item kind, uint64_t count, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t most;
        uint64_t per_byte;
    } limits[] = {
        [INPUT_RECORDS] = {"samples and other records", LIMIT_RECORDS, LIMIT_RECORDS_PER_BYTE},
        [INPUT_VALUES] = {"frames and values", LIMIT_VALUES, LIMIT_VALUES_PER_BYTE},
        [INPUT_ROWS] = {"rows under its many events", LIMIT_ROWS, LIMIT_ROWS_PER_BYTE},
    };
    input->items[kind] += count;
    return input->items[kind] <= limits[kind].most + limits[kind].per_byte * size_so_far(input) ||
           FAIL(
               error,
               "the profile has more %s than the limit of %s plus %s for each byte of the file; %s",
               limits[kind].name, units_count(limits[kind].most).text,
               units_count(limits[kind].per_byte).text, cure_for_excess(input));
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
    bool is_built_in = filter->step || filter->charset;
    if (is_built_in && input->top < LIMIT_INPUT_LAYERS) {
        input->stages[++input->top].filter = filter;
        return;
    }
    stage->start = stage->bytes.size;
    if (is_built_in)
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
    const struct input_filter *encoding = filter_for_encoding(head);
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

void input_count_lines(struct input *input, uint64_t count)
{
    if (input->top > 0)
        input->stages[input->top].produced += count * LINE_COST_BYTES;
}
