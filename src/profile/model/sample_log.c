#include "profile/model/sample_log.h"

enum {
    CHUNK_MOST_SAMPLES = 2048,
    CHUNK_MOST_BYTES = 64 * 1024,
};

/* A sample starts with a byte of these, and its cell. The fields that they announce follow. */
enum {
    NEW_TIME = 1 << 0,
    NEW_WEIGHT = 1 << 1,
    NEW_COUNT = 1 << 2,
    NEW_CPU = 1 << 3,
    HAS_DETAIL = 1 << 4,
    IS_INTERVAL = 1 << 5,
    GOES_BACK = 1 << 6,
};

static void trim(struct sample_log *log, struct buffer *bytes)
{
    log->bytes -= bytes->capacity - bytes->size;
    bytes->bytes = xreallocarray(bytes->bytes, bytes->size, 1);
    bytes->capacity = bytes->size;
}

static struct log_chunk *open_chunk(struct sample_log *log)
{
    if (log->chunks.count > 0) {
        struct log_chunk *last = &VEC_LAST(&log->chunks);
        if (last->count < CHUNK_MOST_SAMPLES && last->bytes.size < CHUNK_MOST_BYTES)
            return last;
        trim(log, &last->bytes);
    }
    VEC_PUSH(&log->chunks, (struct log_chunk){.first = log->count, .earliest = UINT64_MAX});
    log->last = (struct logged_sample){0};
    log->bytes += sizeof(struct log_chunk);
    return &VEC_LAST(&log->chunks);
}

static void encode(struct buffer *out, const struct logged_sample *sample,
                   const struct logged_sample *last)
{
    int fields = (sample->time != last->time ? NEW_TIME : 0) |
                 (sample->time < last->time ? GOES_BACK : 0) |
                 (sample->amount.weight != last->amount.weight ? NEW_WEIGHT : 0) |
                 (sample->amount.count != last->amount.count ? NEW_COUNT : 0) |
                 (sample->cpu_plus_one != last->cpu_plus_one ? NEW_CPU : 0) |
                 (sample->detail && *sample->detail ? HAS_DETAIL : 0) |
                 (sample->is_interval ? IS_INTERVAL : 0);
    buffer_add_char(out, (char)fields);
    buffer_add_uleb(out, sample->cell);
    if (fields & NEW_TIME)
        buffer_add_uleb(out, MAX(sample->time, last->time) - MIN(sample->time, last->time));
    if (fields & NEW_WEIGHT)
        buffer_add_uleb(out, sample->amount.weight);
    if (fields & NEW_COUNT)
        buffer_add_uleb(out, sample->amount.count);
    if (fields & NEW_CPU)
        buffer_add_uleb(out, sample->cpu_plus_one);
    if (fields & HAS_DETAIL)
        buffer_add(out, sample->detail, strlen(sample->detail) + 1);
}

void sample_log_add(struct sample_log *log, const struct logged_sample *sample)
{
    struct log_chunk *chunk = open_chunk(log);
    size_t capacity = chunk->bytes.capacity;
    encode(&chunk->bytes, sample, &log->last);
    log->bytes += chunk->bytes.capacity - capacity;
    log->last = *sample;
    log->count++;
    uint64_t start = sample->time - (sample->is_interval ? sample->amount.weight : 0);
    chunk->earliest = MIN(chunk->earliest, start);
    chunk->latest = MAX(chunk->latest, sample->time);
    chunk->count++;
}

void sample_log_edit(struct sample_log *log, sample_editor *edit, void *context)
{
    struct sample_log old = *log;
    *log = (struct sample_log){0};
    VEC_EACH (chunk, &old.chunks) {
        for (struct log_reader reader = log_read(chunk); log_next(&reader);) {
            struct logged_sample sample = reader.sample;
            edit(context, &sample);
            sample_log_add(log, &sample);
        }
        buffer_free(&chunk->bytes);
    }
    sample_log_free(&old);
}

void sample_log_free(struct sample_log *log)
{
    VEC_EACH (chunk, &log->chunks)
        buffer_free(&chunk->bytes);
    VEC_FREE(&log->chunks);
    *log = (struct sample_log){0};
}

struct log_reader log_read(const struct log_chunk *chunk)
{
    return (struct log_reader){.in = cursor_over(chunk->bytes.bytes, chunk->bytes.size)};
}

bool log_next(struct log_reader *reader)
{
    if (reader->in.left == 0)
        return false;
    struct cursor in = reader->in;
    struct logged_sample *sample = &reader->sample;
    uint8_t fields = cursor_u8(&in);
    sample->cell = (cell_id)cursor_uleb(&in);
    if (fields & NEW_TIME) {
        uint64_t step = cursor_uleb(&in);
        sample->time = fields & GOES_BACK ? sample->time - step : sample->time + step;
    }
    if (fields & NEW_WEIGHT)
        sample->amount.weight = cursor_uleb(&in);
    if (fields & NEW_COUNT)
        sample->amount.count = cursor_uleb(&in);
    if (fields & NEW_CPU)
        sample->cpu_plus_one = (uint32_t)cursor_uleb(&in);
    sample->is_interval = fields & IS_INTERVAL;
    reader->in = in;
    sample->detail = fields & HAS_DETAIL ? cursor_string(&reader->in) : NULL;
    return true;
}
