#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/scopes.h"
#include "runtime/hotspot/thread_names.h"

enum {
    COARSE_SAMPLES_FOR_ADVICE = 100
};

static const size_t MOST_CACHED_BYTES = 48 * MIB;
static const uint64_t FIRST_RETRY = 2 * MILLISECOND;

struct stepped_frame {
    uint64_t sample; /* which one it is of */
    uint64_t address;
    struct java_frame java;
};

struct hotspot {
    const struct runtime_host *host;
    struct vm vm;
    struct code_cache cache;
    struct java_methods methods;
    struct java_scopes scopes;
    struct java_threads threads;
    bool is_ready;
    uint64_t retry_at;
    uint64_t retry_interval;

    uint64_t sample;
    VEC(struct stepped_frame) stepped; /* by index in the walk */
    size_t outermost;                  /* the index of the last frame in the code cache */
    size_t coarse_samples;
};

void *hotspot_open(const struct runtime_host *host, const uint64_t exports[EXPORT_COUNT])
{
    struct hotspot *jvm = xmalloc(sizeof *jvm);
    *jvm = (struct hotspot){.host = host,
                            .vm = {host->memory, host->names},
                            .cache = {&jvm->vm},
                            .methods = {&jvm->vm},
                            .scopes = {&jvm->cache, &jvm->methods},
                            .threads = {&jvm->vm},
                            .retry_interval = FIRST_RETRY,
                            .sample = 1};
    memcpy(jvm->vm.exports, exports, sizeof jvm->vm.exports);
    return jvm;
}

static void refuse(struct hotspot *jvm, const char *what)
{
    uint32_t pid = jvm->host->process->pid;
    jvm->vm.state = VM_UNKNOWN;
    emit_notice(jvm->host->emitter, NOTICE_WARNING, "java-version",
                "process %u runs %s, whose frames stacktop cannot read; names come from its perf "
                "map, which `jcmd %u Compiler.perfmap` writes",
                pid, what, pid);
}

static bool needs_symbol(const struct symbol *symbol)
{
    const char *name = symbol->name;
    return text_starts_with(name, "gHotSpotVM") ||
           text_equal(name, vm_export_name(EXPORT_STUB_LIST));
}

static void *detect(const struct runtime_host *host)
{
    uint64_t exports[EXPORT_COUNT] = {0};
    for (unsigned i = 0; i < EXPORT_COUNT; i++)
        exports[i] = runtime_symbol(host, vm_export_name(i));
    struct hotspot *jvm = hotspot_open(host, exports);
    if (host->module->file->arch != &arch_x86_64)
        refuse(jvm, "a Java that is not for x86-64");
    return jvm;
}

/* A VM that is starting is asked again soon, and one that is closed to us ever more rarely. */
static void try_to_start(struct hotspot *jvm)
{
    jvm->retry_at = clock_now() + jvm->retry_interval;
    jvm->retry_interval = MIN(jvm->retry_interval * 5 / 4, SECOND);
    if (jvm->vm.state == VM_UNREAD)
        vm_read_tables(&jvm->vm);
    if (jvm->vm.state == VM_UNKNOWN) {
        char version[32];
        snprintf(version, sizeof version, "Java %u", jvm->vm.version);
        refuse(jvm, version);
    }
    jvm->is_ready = jvm->vm.state == VM_KNOWN && code_cache_open(&jvm->cache);
}

static bool prepare(struct hotspot *jvm, uint64_t time)
{
    if (!jvm->is_ready && jvm->vm.state != VM_UNKNOWN && clock_now() >= jvm->retry_at)
        try_to_start(jvm);
    if (jvm->is_ready && time > jvm->vm.polled_at)
        vm_poll_unloads(&jvm->vm);
    return jvm->is_ready;
}

static enum walk_end step(void *state, struct runtime_sample *sample, struct frame_step *step)
{
    struct hotspot *jvm = state;
    if (!prepare(jvm, sample->time) || !code_cache_heap(&jvm->cache, step->frame.address))
        return WALK_BAD_RULE;
    VEC_EXTEND(&jvm->stepped, step->index + 1);
    struct stepped_frame *stepped = &jvm->stepped.items[step->index];
    stepped->sample = jvm->sample;
    stepped->address = step->frame.address;
    struct java_walk walk = {&jvm->cache, &jvm->methods, sample->input->code, sample->time, step};
    return java_step(&walk, &stepped->java);
}

static void survey(void *state, struct runtime_sample *sample)
{
    struct hotspot *jvm = state;
    jvm->outermost = SIZE_MAX;
    prepare(jvm, sample->time);
    for (size_t i = sample->frame_count; jvm->outermost == SIZE_MAX && i-- > 0;)
        if (code_cache_heap(&jvm->cache, sample->frames[i].address))
            jvm->outermost = i;
}

/* Along frame pointers there are only addresses, which do not say what is being interpreted. */
static struct java_frame frame_at(struct hotspot *jvm, const struct runtime_sample *sample,
                                  size_t index)
{
    uint64_t address = sample->frames[index].address;
    const struct stepped_frame *stepped =
        index < jvm->stepped.count ? &jvm->stepped.items[index] : NULL;
    if (stepped && stepped->sample == jvm->sample && stepped->address == address)
        return stepped->java;
    struct java_frame frame = {.was_interrupted = index == 0,
                               .blob = code_cache_find(&jvm->cache, address, sample->time),
                               .pc = address + (index > 0)};
    if (frame.pc == jvm->cache.call_stub_return)
        frame.kind = JAVA_GLUE;
    else if (frame.blob)
        frame.kind = blob_is_method(frame.blob) ? JAVA_COMPILED : JAVA_STUB;
    return frame;
}

static void advise_on_inlining(struct hotspot *jvm)
{
    if (jvm->vm.maps_every_instruction || ++jvm->coarse_samples != COARSE_SAMPLES_FOR_ADVICE)
        return;
    emit_notice(jvm->host->emitter, NOTICE_INFO, "java-inlining",
                "a compiled Java method's own time has no lines, and includes what is inlined "
                "into it; to split it, start java with -XX:+UnlockDiagnosticVMOptions "
                "-XX:+DebugNonSafepoints");
}

static bool add_frames(struct hotspot *jvm, struct runtime_sample *sample,
                       const struct java_frame *frame)
{
    switch (frame->kind) {
    case JAVA_INTERPRETED:
        runtime_add(sample, methods_place(&jvm->methods, frame->method, frame->bytecode));
        return true;
    case JAVA_COMPILED:
        if (frame->was_interrupted)
            advise_on_inlining(jvm);
        return scopes_add(&jvm->scopes, frame, sample);
    case JAVA_STUB:
        return scopes_add(&jvm->scopes, frame, sample);
    case JAVA_GLUE:
        return sample->frame_count > 1;
    default:
        return false;
    }
}

/* What Java calls in the VM is shown. What leads from a thread's start to its Java code is not. */
static enum frame_fate expand(void *state, struct runtime_sample *sample, size_t index)
{
    struct hotspot *jvm = state;
    if (!jvm->is_ready)
        return FATE_SHOWN;
    if (!code_cache_heap(&jvm->cache, sample->frames[index].address)) {
        const struct code_region *region = sample->frames[index].region;
        bool is_vm = region && jvm->host->module && region->file == jvm->host->module->file;
        return is_vm && index > jvm->outermost ? FATE_HIDDEN : FATE_SHOWN;
    }
    struct java_frame frame = frame_at(jvm, sample, index);
    if (!add_frames(jvm, sample, &frame)) {
        struct script_site unknown = {"[unknown Java]", JAVA_STUB_MODULE, .flags = FRAME_UNNAMED};
        runtime_add(sample, script_place(jvm->vm.names, &unknown));
    }
    return FATE_REPLACED;
}

static void forget_code(struct hotspot *jvm)
{
    scopes_clear(&jvm->scopes);
    methods_clear(&jvm->methods);
    code_cache_clear(&jvm->cache);
}

static void conclude(void *state, struct runtime_sample *sample)
{
    struct hotspot *jvm = state;
    jvm->sample++;
    if (jvm->is_ready)
        java_threads_complete_name(&jvm->threads, sample->thread);
    if (scopes_bytes(&jvm->scopes) + methods_bytes(&jvm->methods) + code_cache_bytes(&jvm->cache) >
        MOST_CACHED_BYTES)
        forget_code(jvm);
}

static void release(void *state)
{
    struct hotspot *jvm = state;
    forget_code(jvm);
    code_cache_free(&jvm->cache);
    java_threads_free(&jvm->threads);
    VEC_FREE(&jvm->stepped);
    free(jvm);
}

const struct runtime hotspot_runtime = {
    .symbol = "gHotSpotVMStructs",
    .needs_symbol = needs_symbol,
    .detect = detect,
    .step = step,
    .survey = survey,
    .expand = expand,
    .conclude = conclude,
    .release = release,
};
