#include "format/perf_data/features.h"

#include "base/text.h"
#include "binary/elf/build_id.h"

#include <sys/utsname.h>

enum {
    RECORD_HEADER_BYTES = 8,
    BUILD_ID_BYTES = 20,
    BUILD_ID_FIELD_BYTES = 24,
    MISC_BUILD_ID_HAS_SIZE = 1 << 15,
    MOST_TEXT_BYTES = 4096,
};

/* A length, and that many bytes with a terminator among them. */
static const char *take_string(struct cursor *bytes)
{
    struct cursor field = cursor_slice(bytes, cursor_u32(bytes));
    return cursor_string(&field);
}

static void read_build_ids(struct ingest *ingest, struct cursor bytes)
{
    while (bytes.left > 0) {
        cursor_u32(&bytes);
        uint16_t misc = cursor_u16(&bytes);
        struct cursor entry =
            cursor_slice(&bytes, (uint64_t)cursor_u16(&bytes) - RECORD_HEADER_BYTES);
        cursor_u32(&entry); /* a guest's process */
        const uint8_t *id = cursor_take(&entry, BUILD_ID_FIELD_BYTES);
        const char *path = cursor_string(&entry);
        unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
        if (entry.failed || mode > PERF_RECORD_MISC_USER)
            continue;
        size_t size = misc & MISC_BUILD_ID_HAS_SIZE ? id[BUILD_ID_BYTES] : BUILD_ID_BYTES;
        if (mode == PERF_RECORD_MISC_KERNEL && strstr(text_base_name(path), "vmlinux"))
            path = "[kernel.kallsyms]";
        ingest_set_build_id(ingest, path, build_id_from_bytes(id, MIN(size, BUILD_ID_BYTES)));
    }
}

static void read_event_names(struct perf_events *events, struct cursor bytes)
{
    uint32_t count = cursor_u32(&bytes);
    uint32_t attr_size = cursor_u32(&bytes);
    for (uint32_t position = 0; position < count && !bytes.failed; position++) {
        cursor_take(&bytes, attr_size);
        uint64_t id_count = cursor_u32(&bytes);
        const char *name = take_string(&bytes);
        struct cursor ids = cursor_slice(&bytes, id_count * sizeof(uint64_t));
        perf_events_name(events, cursor_u64(&ids), position, name);
    }
}

/* This is perf's own command line; the target's is what follows its "--". */
static void read_command(struct emitter *emitter, struct cursor bytes)
{
    struct buffer command = {0};
    bool is_target = false;
    for (uint32_t count = cursor_u32(&bytes); count > 0 && !bytes.failed; count--) {
        const char *word = take_string(&bytes);
        if (is_target && command.size == 0)
            emit_meta(emitter, META_TARGET, "%.*s", MOST_TEXT_BYTES, text_base_name(word));
        if (!is_target && text_equal(word, "--")) {
            is_target = true;
            command.size = 0;
        } else if (command.size < MOST_TEXT_BYTES) {
            buffer_printf(&command, "%s%.*s", command.size ? " " : "", MOST_TEXT_BYTES, word);
        }
    }
    emit_meta(emitter, META_COMMAND, "%s", buffer_text(&command));
    buffer_free(&command);
}

static void read_fact(struct perf_features *features, uint64_t feature, const char *text)
{
    static const char *const keys[] = {[FEATURE_HOST] = META_HOST,
                                       [FEATURE_KERNEL] = META_KERNEL,
                                       [FEATURE_VERSION] = META_RECORDER,
                                       [FEATURE_ARCH] = META_ARCH,
                                       [FEATURE_CPU_MODEL] = META_CPU_MODEL};
    struct utsname ours;
    if (feature >= COUNT_OF(keys) || !keys[feature] || uname(&ours) != 0)
        return;
    emit_meta(features->events->emitter, keys[feature], "%s%.*s",
              feature == FEATURE_VERSION ? "perf " : "", MOST_TEXT_BYTES, text);
    if (feature == FEATURE_HOST)
        features->is_this_host = text_equal(text, ours.nodename);
    if (feature == FEATURE_KERNEL)
        features->is_this_release = text_equal(text, ours.release);
    struct ingest_origin origin = {feature == FEATURE_ARCH ? text : NULL, features->is_this_host,
                                   features->is_this_host && features->is_this_release};
    ingest_describe_origin(features->events->ingest, &origin);
}

void perf_features_read(struct perf_features *features, uint64_t feature, struct cursor bytes)
{
    struct perf_events *events = features->events;
    switch (feature) {
    case FEATURE_TRACING_DATA:
        tracing_read(&events->tracing, bytes);
        break;
    case FEATURE_BUILD_IDS:
        read_build_ids(events->ingest, bytes);
        break;
    case FEATURE_CPU_COUNT:
        cursor_u32(&bytes); /* those that exist; then those that are online */
        emit_meta(events->emitter, META_CPU_COUNT, "%u", cursor_u32(&bytes));
        break;
    case FEATURE_COMMAND:
        read_command(events->emitter, bytes);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(events, bytes);
        break;
    default:
        read_fact(features, feature, take_string(&bytes));
    }
}
