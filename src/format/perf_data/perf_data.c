/* Linux perf's files and pipes. Their records go through the same ingest as live ones. */
#include "base/text.h"
#include "format/format.h"
#include "format/perf_data/records.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAGIC_BYTES = 8,
    PIPE_HEADER_BYTES = 16,
    OLDEST_FILE_HEADER_BYTES = 72,
    FILE_HEADER_BYTES = 104,
    SECTION_BYTES = 16,
};

static const uint64_t MOST_SECTION_BYTES = 64 * MIB;
static const size_t MOST_UNSEEKABLE_BYTES = 2 * GIB;

struct section {
    uint64_t offset;
    uint64_t size;
};

struct file_header {
    uint64_t attr_bytes; /* of the attributes and the section of their ids */
    struct section attrs;
    struct section data;
    uint64_t features; /* the first 64 bits, which hold all that we know */
};

/* A file is read out of order, since what describes its data comes after it. */
struct file {
    int descriptor;       /* -1 if it comes through a pipe or a decompressor, */
    struct cursor memory; /* and then is held whole */
    bool swapped;
};

static bool has_magic(struct cursor head, const char *magic)
{
    return head.left >= MAGIC_BYTES && memcmp(head.at, magic, MAGIC_BYTES) == 0;
}

static enum likelihood detect(struct cursor head)
{
    return has_magic(head, "PERFILE2") || has_magic(head, "2ELIFREP") || has_magic(head, "PERFFILE")
               ? LIKELY_CERTAIN
               : LIKELY_NOT;
}

static struct section take_section(struct cursor *bytes)
{
    struct section section = {cursor_u64(bytes)};
    section.size = cursor_u64(bytes);
    return section;
}

/* The bytes of a section, which `storage` may hold. The cursor has failed if they are not there. */
static struct cursor load(const struct file *file, struct section section, struct buffer *storage)
{
    struct cursor bytes = file->memory;
    if (file->descriptor < 0) {
        cursor_take(&bytes, section.offset);
    } else if (section.size <= MOST_SECTION_BYTES && section.offset <= INT64_MAX) {
        char *start = buffer_reserve(storage, (size_t)section.size);
        ssize_t got = pread(file->descriptor, start, (size_t)section.size, (off_t)section.offset);
        bytes = cursor_over(start, got > 0 ? (size_t)got : 0);
    }
    bytes.swapped = file->swapped;
    return cursor_slice(&bytes, section.size);
}

static bool read_header(struct cursor bytes, struct file_header *header)
{
    cursor_take(&bytes, MAGIC_BYTES);
    uint64_t size = cursor_u64(&bytes);
    header->attr_bytes = cursor_u64(&bytes);
    header->attrs = take_section(&bytes);
    header->data = take_section(&bytes);
    take_section(&bytes); /* names of tracepoints, long out of use */
    header->features = size >= FILE_HEADER_BYTES ? cursor_u64(&bytes) : 0;
    /* The bits are an array of longs, whose halves a big-endian 32-bit machine has the other way.
     */
    uint64_t host = (uint64_t)1 << FEATURE_HOST;
    if (!(header->features & host) && (header->features >> 32 & host))
        header->features = header->features << 32 | header->features >> 32;
    return !bytes.failed && size >= OLDEST_FILE_HEADER_BYTES &&
           header->attr_bytes >= PERF_ATTR_SIZE_VER0 + SECTION_BYTES &&
           header->attrs.size >= header->attr_bytes;
}

static bool read_events(const struct file *file, const struct file_header *header,
                        struct perf_events *events, struct error *error)
{
    struct buffer storage = {0};
    struct buffer id_storage = {0};
    struct cursor table = load(file, header->attrs, &storage);
    uint64_t id_bytes = 0;
    bool ok =
        !table.failed || FAIL(error, "its list of events is missing; copy or record it again");
    while (ok && table.left >= header->attr_bytes) {
        struct cursor attributes = cursor_slice(&table, header->attr_bytes - SECTION_BYTES);
        struct cursor ids = load(file, take_section(&table), &id_storage);
        id_bytes += ids.left;
        ok = ids.failed || id_bytes > MOST_SECTION_BYTES
                 ? FAIL(error, "its list of events is damaged; copy or record it again")
                 : perf_events_add(events, attributes, ids, error);
    }
    buffer_free(&storage);
    buffer_free(&id_storage);
    return ok;
}

/* Returns whether all that we use were there. */
static bool read_features(const struct file *file, const struct file_header *header,
                          struct perf_features *features)
{
    struct buffer storage = {0};
    struct section entry = {header->data.offset + header->data.size, SECTION_BYTES};
    bool is_whole = true;
    for (unsigned feature = 0; feature <= FEATURE_EVENT_NAMES; feature++) {
        if (!(header->features >> feature & 1))
            continue;
        struct cursor place = load(file, entry, &storage);
        struct cursor bytes = load(file, take_section(&place), &storage);
        entry.offset += SECTION_BYTES;
        if (place.failed || bytes.failed)
            is_whole = false;
        else
            perf_features_read(features, feature, bytes);
    }
    buffer_free(&storage);
    return is_whole;
}

/* `perf record --threads` keeps the samples beside the main file, in data.0, data.1 and so on. */
static bool read_folder(struct perf_records own, bool swapped, struct perf_features *features,
                        struct error *error)
{
    const char *own_path = input_path(own.input);
    int folder_length = (int)(text_base_name(own_path) - own_path);
    VEC(struct perf_records) files = {0};
    int cause = 0;
    for (struct perf_records next = own; next.input;) {
        VEC_PUSH(&files, next);
        char *path = xasprintf("%.*sdata.%zu", folder_length, own_path, files.count - 1);
        next = (struct perf_records){input_open_part(own.input, path), PERF_RECORDS_TO_END};
        cause = errno;
        free(path);
    }
    bool done =
        cause == ENOENT && files.count > 1
            ? perf_records_read(files.items, files.count, swapped, features, error)
            : FAIL(error,
                   "its samples are in the files beside it, and data.%zu cannot be opened: %s; "
                   "name the whole folder that perf wrote",
                   files.count - 1, strerror(cause));
    for (size_t i = 1; i < files.count; i++)
        input_close(files.items[i].input);
    VEC_FREE(&files);
    return done;
}

static bool read_file(struct input *input, bool swapped, struct perf_features *features,
                      struct error *error)
{
    struct file file = {input_seekable_descriptor(input), .swapped = swapped};
    if (file.descriptor < 0)
        file.memory = input_peek(input, MOST_UNSEEKABLE_BYTES);
    if (input_error(input) && !input_is_cut(input))
        return FAIL(error, "%s", input_error(input)->text);
    if (file.memory.left >= MOST_UNSEEKABLE_BYTES)
        return FAIL(error, "a perf.data file this large cannot be read in one pass; "
                           "save it uncompressed, and name the file");
    struct cursor start = input_peek(input, FILE_HEADER_BYTES);
    start.swapped = swapped;
    if (file.descriptor < 0)
        file.memory = start;
    struct file_header header;
    if (!read_header(start, &header))
        return FAIL(error, "its perf.data header is damaged; copy or record it again");
    if (!read_events(&file, &header, features->events, error))
        return false;
    /* perf fills in the size and the features when it stops. */
    if (header.data.size == 0 || !read_features(&file, &header, features))
        emit_notice(features->events->emitter, NOTICE_WARNING, "unfinished",
                    "the end of the file is missing, and with it the build ids and the names of "
                    "events; copy it again, or stop perf with Ctrl-C");
    if (!perf_records_skip(input, header.data.offset))
        return FAIL(error, "the file ends before its samples; copy or record it again");
    struct perf_records own = {input, header.data.size ? header.data.size : PERF_RECORDS_TO_END};
    return header.features >> FEATURE_DIRECTORY & 1
               ? read_folder(own, swapped, features, error)
               : perf_records_read(&own, 1, swapped, features, error);
}

static bool read_either(struct input *input, struct perf_features *features, struct error *error)
{
    struct cursor head = input_peek(input, PIPE_HEADER_BYTES);
    if (has_magic(head, "PERFFILE"))
        return FAIL(error, "this perf.data is of the first version, from before Linux 3.4; "
                           "convert it with perf script");
    cursor_set_big_endian(&head, has_magic(head, "2ELIFREP"));
    cursor_take(&head, MAGIC_BYTES);
    if (cursor_u64(&head) != PIPE_HEADER_BYTES)
        return read_file(input, head.swapped, features, error);
    input_consume(input, PIPE_HEADER_BYTES);
    return perf_records_read(&(struct perf_records){input, PERF_RECORDS_TO_END}, 1, head.swapped,
                             features, error);
}

static bool read_perf_data(struct input *input, const struct read_options *options,
                           struct emitter *emitter, struct error *error)
{
    struct perf_events events = {perf_events_hooks(), emitter};
    events.ingest = ingest_new(
        &(struct ingest_options){.symfs = options->symfs, .hooks = &events.hooks}, emitter);
    bool ok = read_either(input, &(struct perf_features){&events}, error);
    if (ok)
        perf_events_finish(&events);
    perf_events_free(&events);
    ingest_free(events.ingest);
    return ok;
}

const struct format perf_data_format = {
    .name = "perf-data",
    .description = "perf.data",
    .detect = detect,
    .read = read_perf_data,
};
