#include "ingest/perf_record.h"

#include "base/attributes.h"
#include "binary/elf/build_id.h"

/* Newer than the oldest kernel headers that we build with. */
enum {
    MISC_MAPPING_HAS_BUILD_ID = 1 << 14,
    BRANCHES_HAVE_INDEX = 1 << 17,
    BRANCHES_HAVE_COUNTERS = 1 << 19,
    READ_HAS_LOST = 1 << 4,
};

enum {
    WORD = sizeof(uint64_t),
    BUILD_ID_FIELD_BYTES = 20,
    KNOWN_ABIS = PERF_SAMPLE_REGS_ABI_32 | PERF_SAMPLE_REGS_ABI_64,
    /* What ends every other record under sample_id_all, in this order. */
    TRAILER = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
              PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
    BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
    BEFORE_ID = BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
    FROM_ID = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
};

struct perf_layout perf_layout_of(const struct perf_event_attr *attr)
{
    return (struct perf_layout){attr->sample_type, attr->read_format, attr->branch_sample_type,
                                attr->sample_regs_user, attr->sample_id_all};
}

static size_t bytes_of(uint64_t fields)
{
    return (size_t)__builtin_popcountll(fields) * WORD;
}

/* A field that samples have after the fields `before`, and other records in their last `from`. */
static uint64_t peek_field(const struct perf_layout *layout, struct cursor bytes, uint64_t before,
                           uint64_t from)
{
    uint32_t type = cursor_u32(&bytes);
    cursor_u32(&bytes);
    if (type == PERF_RECORD_SAMPLE)
        cursor_take(&bytes, bytes_of(layout->sample_type & before));
    else if (layout->sample_id_all)
        cursor_take(&bytes, (uint64_t)bytes.left - bytes_of(layout->sample_type & from));
    else
        return 0;
    return cursor_u64(&bytes);
}

uint64_t perf_record_id(const struct perf_layout *layout, struct cursor bytes)
{
    if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
        return peek_field(layout, bytes, 0, PERF_SAMPLE_IDENTIFIER);
    return layout->sample_type & PERF_SAMPLE_ID ? peek_field(layout, bytes, BEFORE_ID, FROM_ID) : 0;
}

uint64_t perf_record_time(const struct perf_layout *layout, struct cursor bytes)
{
    return layout->sample_type & PERF_SAMPLE_TIME
               ? peek_field(layout, bytes, BEFORE_TIME, FROM_ID | PERF_SAMPLE_TIME)
               : 0;
}

static struct cursor take_items(struct cursor *body, uint64_t count, size_t item_bytes)
{
    return cursor_slice(body, count <= body->left ? count * item_bytes : UINT64_MAX);
}

static void read_task(struct cursor *body, struct perf_record *record)
{
    record->pid = cursor_u32(body);
    record->tid = cursor_u32(body);
}

static void read_when(uint64_t fields, struct cursor *body, struct perf_record *record)
{
    if (fields & PERF_SAMPLE_TID)
        read_task(body, record);
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(body);
}

static void read_where(uint64_t fields, struct cursor *body, struct perf_record *record)
{
    if (fields & PERF_SAMPLE_ID)
        record->id = cursor_u64(body);
    if (fields & PERF_SAMPLE_STREAM_ID)
        record->own_id = cursor_u64(body);
    if (fields & PERF_SAMPLE_CPU) {
        record->cpu_plus_one = cursor_u32(body) + 1;
        cursor_u32(body);
    }
}

static struct cursor take_counters(uint64_t format, struct cursor *body)
{
    struct cursor counters = *body;
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_take(
        body, bytes_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
    take_items(body, count, WORD + bytes_of(format & (PERF_FORMAT_ID | READ_HAS_LOST)));
    counters.left -= body->left;
    return counters;
}

static struct cursor take_branches(uint64_t type, struct cursor *body)
{
    uint64_t count = cursor_u64(body);
    if (type & BRANCHES_HAVE_INDEX)
        cursor_u64(body);
    struct cursor branches = take_items(body, count, sizeof(struct perf_branch_entry));
    if (type & BRANCHES_HAVE_COUNTERS)
        take_items(body, count, WORD);
    return branches;
}

static void read_user_context(const struct perf_layout *layout, struct cursor *body,
                              struct perf_sample *sample)
{
    uint64_t abi = layout->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : 0;
    sample->user_abi = abi & KNOWN_ABIS;
    if (sample->user_abi != PERF_SAMPLE_REGS_ABI_NONE) {
        sample->user_mask = layout->user_registers;
        sample->user_registers = cursor_slice(body, bytes_of(sample->user_mask));
    }
    /* Another bit announces more registers, such as vectors, and the stack lies past them. */
    if ((layout->sample_type & PERF_SAMPLE_STACK_USER) && abi == sample->user_abi)
        sample->user_stack_asked = cursor_u64(body);
    if (sample->user_stack_asked > 0) {
        sample->user_stack = cursor_slice(body, sample->user_stack_asked);
        uint64_t copied = cursor_u64(body);
        sample->user_stack.left = (size_t)MIN(copied, sample->user_stack.left);
    }
}

/* The fields after the user's stack are of no use to us, so new ones there do no harm. */
static void read_sample(const struct perf_layout *layout, struct cursor *body,
                        struct perf_record *record)
{
    uint64_t fields = layout->sample_type;
    struct perf_sample *sample = &record->sample;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(body);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(body);
    read_when(fields, body, record);
    if (fields & PERF_SAMPLE_ADDR)
        sample->address = cursor_u64(body);
    read_where(fields, body, record);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(body);
    if (fields & PERF_SAMPLE_READ)
        sample->counters = take_counters(layout->read_format, body);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = take_items(body, cursor_u64(body), WORD);
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = cursor_slice(body, cursor_u32(body));
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        sample->branches = take_branches(layout->branch_sample_type, body);
        sample->branches_are_calls = layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    }
    read_user_context(layout, body, sample);
}

static void read_file_identity(struct cursor *body, uint16_t misc, struct memory_mapping *mapping)
{
    if (misc & MISC_MAPPING_HAS_BUILD_ID) {
        uint8_t size = cursor_u8(body);
        cursor_take(body, 3);
        const uint8_t *bytes = cursor_take(body, BUILD_ID_FIELD_BYTES);
        if (bytes)
            mapping->build_id = build_id_from_bytes(bytes, MIN(size, (size_t)BUILD_ID_FIELD_BYTES));
        return;
    }
    mapping->device = (uint64_t)cursor_u32(body) << 32;
    mapping->device |= cursor_u32(body);
    mapping->inode = cursor_u64(body);
    cursor_u64(body); /* the inode's generation */
}

static void read_mapping(struct cursor *body, struct perf_record *record)
{
    struct memory_mapping *mapping = &record->mapping;
    read_task(body, record);
    mapping->start = cursor_u64(body);
    mapping->size = cursor_u64(body);
    mapping->offset = cursor_u64(body);
    mapping->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(body, record->misc, mapping);
        cursor_u64(body); /* protection and flags, which perf once left empty */
    }
    mapping->path = cursor_string(body);
}

static void read_kernel_symbol(struct cursor *body, struct memory_mapping *mapping)
{
    mapping->start = cursor_u64(body);
    mapping->size = cursor_u32(body);
    cursor_u16(body);
    mapping->executable = cursor_u16(body) == 0; /* otherwise it is being withdrawn */
    mapping->path = cursor_string(body);
}

static void read_fork_or_exit(struct cursor *body, struct perf_record *record)
{
    record->pid = cursor_u32(body);
    record->other.pid = cursor_u32(body);
    record->tid = cursor_u32(body);
    record->other.tid = cursor_u32(body);
    uint64_t time = cursor_u64(body);
    record->time = record->time ? record->time : time;
}

static void read_body(struct cursor *body, struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_mapping(body, record);
        break;
    case KSYMBOL_RECORD:
        read_kernel_symbol(body, &record->mapping);
        break;
    case PERF_RECORD_COMM:
        read_task(body, record);
        record->name = cursor_string(body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_fork_or_exit(body, record);
        break;
    case PERF_RECORD_LOST:
        record->id = cursor_u64(body);
        record->lost = cursor_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = cursor_u64(body);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        record->time = cursor_u64(body);
        record->id = cursor_u64(body);
        break;
    case DEFERRED_CALLCHAIN_RECORD:
        record->deferred.cookie = cursor_u64(body);
        record->deferred.addresses = take_items(body, cursor_u64(body), WORD);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->other.pid = cursor_u32(body);
        record->other.tid = cursor_u32(body);
        break;
    default:
        break;
    }
}

/* It is read from the end and not cut off, as the records that perf makes up may lack it. */
static void read_trailer(uint64_t fields, struct cursor body, struct perf_record *record)
{
    cursor_take(&body, (uint64_t)body.left - bytes_of(fields & TRAILER));
    read_when(fields, &body, record);
    read_where(fields, &body, record);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(&body);
}

bool perf_record_decode(const struct perf_layout *layout, struct cursor bytes,
                        struct perf_record *record)
{
    memset(record, 0, sizeof *record);
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    cursor_u16(&bytes);
    if (record->type == PERF_RECORD_SAMPLE) {
        read_sample(layout, &bytes, record);
        return !bytes.failed;
    }
    if (layout->sample_id_all)
        read_trailer(layout->sample_type, bytes, record);
    read_body(&bytes, record);
    return !bytes.failed;
}

bool perf_sample_register(const struct perf_sample *sample, unsigned number, uint64_t *value)
{
    if (number >= 64 || !(sample->user_mask >> number & 1))
        return false;
    struct cursor registers = sample->user_registers;
    cursor_take(&registers, bytes_of(sample->user_mask & (((uint64_t)1 << number) - 1)));
    *value = cursor_u64(&registers);
    return !registers.failed;
}
