/*
 * Walks, names and joins the frames of a Python process whose memory is the input. Its first byte
 * chooses the version.
 */
#include "runtime/python/python.h"
#include "fuzz/harness.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/python/scopes.h"
#include "runtime/python/snapshot.h"

enum {
    MEMORY_START = 0x10000,
    NATIVE_FRAMES = 4,
    SUBJECT = 0x7ffffff0, /* a tid that no thread has */
};

struct input_memory {
    struct target_memory base;
    struct cursor bytes;
};

/* The input repeats through the address space, so that most garbage leads somewhere. */
static size_t read_input(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    struct cursor bytes = CONTAINER_OF(memory, struct input_memory, base)->bytes;
    if (address < MEMORY_START || address >> 63)
        return 0;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (size_t)((address - MEMORY_START + done) % bytes.left);
        part = MIN(size - done, bytes.left - offset);
        memcpy((char *)out + done, bytes.at + offset, part);
    }
    return size;
}

static void join(const struct runtime_host *host, const struct python_layout *layout,
                 const struct python_chain *chain, bool is_truncated)
{
    struct walked_frame frames[NATIVE_FRAMES];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        frames[i] = (struct walked_frame){.address = i, .sp = MEMORY_START + 256 * i};
    place_list places = {0};
    struct process process = {.pid = SUBJECT - 1};
    struct thread thread = {SUBJECT, &process};
    struct runtime_sample sample = {.thread = &thread,
                                    .capture = cursor_over(chain, PYTHON_CHAIN_BYTES(chain->count)),
                                    .frames = frames,
                                    .frame_count = NATIVE_FRAMES,
                                    .is_truncated = is_truncated,
                                    .places = &places};
    void *state = python_state_new(host, layout, 1, 2);
    python_runtime.survey(state, &sample);
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        python_runtime.expand(state, &sample, i);
    python_runtime.conclude(state, &sample);
    REQUIRE(places.count <= MAX(chain->count, 1));
    python_runtime.release(state);
    VEC_FREE(&places);
}

static void read_as_text(unsigned minor, struct cursor input)
{
    char *source = xstrndup((const char *)input.at, input.left);
    struct buffer name = {0};
    python_add_scopes(source, 1 + input.left % 8, minor % 2 ? "f" : "<lambda>", &name);
    REQUIRE(python_line_at(minor, input, 1, input.left) <= INT32_MAX);
    buffer_free(&name);
    free(source);
}

bool fuzz_python(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    if (input.left == 0)
        return false;
    struct python_layout layout = python_layout_of(
        PYTHON_OLDEST_MINOR + choice / 2U % (PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1));
    layout.probe.interpreters = MEMORY_START;
    struct input_memory memory = {{read_input}, input};
    struct emitter emitter = {.sink = &(struct sink){.put = sink_discard}};
    struct script_names names = {.emitter = &emitter};
    struct runtime_host host = {.memory = &memory.base, .names = &names, .emitter = &emitter};
    struct python_camera *camera = python_camera_new();
    const struct python_chain *chain = python_camera_take(
        camera, &(struct python_subject){&layout.probe, &memory.base, SUBJECT, SUBJECT});
    REQUIRE(chain->count <= PYTHON_MOST_LINKS + 1);
    python_camera_saw_no_move(camera);
    join(&host, &layout, chain, choice % 2);
    python_attribute((struct python_heap){&memory.base, &layout}, MEMORY_START + 64, "_name");
    read_as_text(layout.minor, input);
    python_camera_free(camera);
    script_names_free(&names);
    emitter_free(&emitter);
    return true;
}
