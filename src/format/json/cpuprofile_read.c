/* The .cpuprofile and .heapprofile of Chrome, node and deno. V8 has scaled the heap's sizes. */
#include "format/format.h"
#include "format/json/v8_profile.h"

static const struct json_rule rules[] = {
    V8_RULES(JSON_ROLE_TOP),
    {JSON_ROLE_TOP, "profile", JSON_ROLE_TOP}, /* the inspector's reply, saved as it came */
};

struct loader {
    struct json_handler handler;
    struct v8_profile profile;
};

static bool on_enter(struct json_handler *handler, int role, struct error *error)
{
    return v8_profile_enter(&CONTAINER_OF(handler, struct loader, handler)->profile, role, error);
}

static bool on_leave(struct json_handler *handler, int role, struct error *error)
{
    (void)error;
    v8_profile_leave(&CONTAINER_OF(handler, struct loader, handler)->profile, role);
    return true;
}

static bool on_value(struct json_handler *handler, const struct json_value *value,
                     struct error *error)
{
    return v8_profile_value(&CONTAINER_OF(handler, struct loader, handler)->profile, value, error);
}

static size_t bytes_held(const struct json_handler *handler)
{
    return v8_profile_bytes(&CONTAINER_OF(handler, struct loader, handler)->profile);
}

static enum likelihood cpuprofile_detect(struct cursor head)
{
    /* Traces hold CPU profiles among their events, and heap profiles have the same nodes. */
    if (json_head_has_key(head, "traceEvents") || json_head_has_key(head, "selfSize"))
        return LIKELY_NOT;
    bool has_tree = json_head_has_key(head, "nodes") || json_head_has_key(head, "head");
    if ((has_tree && json_head_has_key(head, "functionName")) ||
        json_head_has_key(head, "timeDeltas"))
        return LIKELY_YES;
    /* With its keys in another order, a long profile shows only numbers at first. */
    bool is_long = head.left >= INPUT_HEAD_BYTES;
    return is_long && json_head_has_key(head, "samples") ? LIKELY_MAYBE : LIKELY_NOT;
}

static enum likelihood heapprofile_detect(struct cursor head)
{
    bool is_heap = json_head_has_key(head, "head") && json_head_has_key(head, "selfSize") &&
                   json_head_has_key(head, "functionName");
    return is_heap ? LIKELY_YES : LIKELY_NOT;
}

static bool emit_profile(struct v8_profile *profile, struct emitter *emitter, struct error *error)
{
    v8_profile_settle(profile, 0);
    if (!v8_profile_resolve(profile, error))
        return false;
    const struct v8_run *run = &profile->runs.items[0];
    int64_t origin = MAX(run->start, 1);
    if (run->samples.count > 0 && run->times.count > 0)
        emit_record(emitter, &(struct record){.kind = RECORD_TICK, .tick.time = (uint64_t)origin});
    return v8_profile_emit(profile, origin - run->start, emitter, error);
}

static bool read_profile(struct input *input, const struct read_options *options,
                         struct emitter *emitter, struct error *error)
{
    (void)options;
    struct loader loader = {
        .handler = {rules, COUNT_OF(rules), on_enter, on_leave, on_value, bytes_held}};
    bool done = json_read(input, &loader.handler, emitter, error) &&
                emit_profile(&loader.profile, emitter, error);
    v8_profile_free(&loader.profile);
    return done;
}

const struct format cpuprofile_format = {
    .name = "cpuprofile",
    .description = "Chrome and node .cpuprofile",
    .detect = cpuprofile_detect,
    .read = read_profile,
};

const struct format heapprofile_format = {
    .name = "heapprofile",
    .description = "Chrome and node .heapprofile",
    .detect = heapprofile_detect,
    .read = read_profile,
};
