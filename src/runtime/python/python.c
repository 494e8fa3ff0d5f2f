/* Joins a chain of Python frames to the native stack of the same moment. */
#include "runtime/python/python.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "binary/elf/module_file.h"
#include "runtime/python/code.h"
#include "runtime/python/thread_names.h"

#include <errno.h>

#define TOPIC_PYTHON "python"
#define EVALUATOR "_PyEval_EvalFrameDefault"

enum ownership {
    OWN_CODE = 1,
    HOST_CODE,
};

/* The script frames that one call of the evaluator runs. */
struct frame_group {
    size_t end;      /* in the named frames */
    uint64_t anchor; /* an address in that call's stack frame, or 0 */
    size_t native;   /* the index of that frame; the number of frames if it is beyond them */
};

struct python {
    const struct runtime_host *host;
    bool is_known;
    bool is_claimed;
    bool shares_module; /* with a program that has it linked in */
    struct python_layout layout;
    struct python_codes codes;
    uint64_t evaluator;
    uint64_t evaluator_size;
    struct map evaluator_callers; /* the addresses that it has been called from */
    struct map ownership;         /* by address, if the module is shared */
    struct map callees;           /* by address, of what the interpreter has called directly */
    struct map trampolines;       /* return addresses in them */
    struct python_threads threads;

    /* Of the present sample. */
    bool is_refused;
    place_list named;
    VEC(struct frame_group) groups;
    size_t next_group;
    VEC(size_t) evaluators; /* the indices of its native frames */
};

static const struct module *module_of(const struct walked_frame *frame)
{
    return frame->region ? mapping_of(frame->region)->module : NULL;
}

static bool is_pythons_symbol(const struct symbol *symbol)
{
    return text_starts_with(symbol->name, "Py") || text_starts_with(symbol->name, "_Py");
}

/* Object files are laid out whole, so a local function belongs with the public ones around it. */
static bool lies_among_pythons(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *first = table->symbols.items;
    const struct symbol *end = first + table->symbols.count;
    const struct symbol *covering = symbol_table_at(table, address);
    if (covering && (is_pythons_symbol(covering) || !(covering->flags & SYMBOL_IS_LOCAL)))
        return is_pythons_symbol(covering);
    const struct symbol *above = first + VEC_BISECT(&table->symbols, address, address);
    const struct symbol *below = above;
    while (above < end && (above->flags & SYMBOL_IS_LOCAL) && !is_pythons_symbol(above))
        above++;
    while (below > first && (below[-1].flags & SYMBOL_IS_LOCAL) && !is_pythons_symbol(below - 1))
        below--;
    return above < end && below > first && is_pythons_symbol(above) && is_pythons_symbol(below - 1);
}

static bool is_own_frame(struct python *python, const struct walked_frame *frame)
{
    const struct runtime_host *host = python->host;
    if (module_of(frame) != host->module)
        return false;
    if (!python->shares_module)
        return true;
    uint32_t owner = map_get(&python->ownership, frame->address, 0);
    if (owner == 0) {
        owner =
            lies_among_pythons(host->symbols, frame->address - host->bias) ? OWN_CODE : HOST_CODE;
        map_put(&python->ownership, frame->address, 0, owner);
    }
    return owner == OWN_CODE;
}

/* Only the GIL is made of a mutex and a condition. Python's other locks are semaphores. */
static enum lock_hint hint(void *state, const struct runtime_sample *sample, size_t index)
{
    struct python *python = state;
    const struct walked_frame *frame = &sample->frames[index];
    if (!python->is_known || index + 1 >= sample->frame_count || !frame->region ||
        !frame->region->file || module_of(frame) == python->host->module ||
        !is_own_frame(python, frame + 1))
        return HINT_NONE;
    enum lock_hint known = map_get(&python->callees, frame->address, 0);
    struct module *module = mapping_of(frame->region)->module;
    if (known != HINT_NONE || !path_is_libc(module->record.path))
        return known;
    const struct symbol *symbol =
        symbol_table_at(module_symbols(module), frame->address - frame->region->bias);
    known = python->layout.minor < 13 ? HINT_SCRIPT_LOCK : HINT_SCRIPT_PARKING;
    if (symbol && (strstr(symbol->name, "pthread_cond_") || strstr(symbol->name, "pthread_mutex_")))
        known = HINT_GIL;
    map_put(&python->callees, frame->address, 0, known);
    return known;
}

/* Under -X perf, a few generated instructions stand between the evaluator and each caller. */
static bool is_trampoline(const struct python *python, const struct runtime_sample *sample,
                          size_t index)
{
    const struct walked_frame *frame = &sample->frames[index];
    return index > 0 && frame->region && !module_of(frame) &&
           module_of(frame - 1) == python->host->module &&
           (index + 1 == sample->frame_count || module_of(frame + 1) == python->host->module);
}

/* On x86-64, some builds' trampolines only move the stack pointer, and no file describes them. */
static enum walk_end step(void *state, struct runtime_sample *sample, struct frame_step *frame)
{
    static const char ending[] = "\x48\x83\xc4\x08\xc3"; /* add $8, %rsp; ret */
    struct python *python = state;
    struct registers *registers = frame->registers;
    const struct arch *arch = sample->input->arch;
    if (arch != &arch_x86_64 || !frame->frame.region || module_of(&frame->frame))
        return WALK_BAD_RULE;
    if (!map_get(&python->trampolines, registers->pc, 0)) {
        char code[sizeof ending - 1];
        if (!target_read(python->host->memory, registers->pc, code, sizeof code) ||
            memcmp(code, ending, sizeof code) != 0)
            return WALK_BAD_RULE;
        map_put(&python->trampolines, registers->pc, 0, 1);
    }
    uint64_t slot = registers->values[arch->registers.stack_pointer] + sizeof(uint64_t);
    if (!stack_read(frame->stack, slot, &registers->pc))
        return WALK_OUT_OF_STACK;
    registers_set(registers, arch->registers.stack_pointer, slot + sizeof(uint64_t));
    return WALK_GOES_ON;
}

/* The compiler moves its rare parts elsewhere, and a stripped file does not say where. */
static void find_evaluators(struct python *python, const struct runtime_sample *sample)
{
    python->evaluators.count = 0;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct walked_frame *frame = &sample->frames[i];
        if (module_of(frame) != python->host->module)
            continue;
        bool is_inside = frame->address - python->evaluator < python->evaluator_size;
        bool has_caller = i + 1 < sample->frame_count && frame[1].sp != 0 &&
                          module_of(frame + 1) == python->host->module;
        bool is_expected = has_caller && map_get(&python->evaluator_callers, frame[1].address, 0);
        if (is_inside && has_caller && !is_expected)
            map_put(&python->evaluator_callers, frame[1].address, 0, 1);
        if (is_inside || is_expected)
            VEC_PUSH(&python->evaluators, i);
    }
}

static void end_group(struct python *python, uint64_t anchor)
{
    VEC_PUSH(&python->groups, (struct frame_group){python->named.count, anchor});
}

/* Fills the named frames and their groups. False unless every link is sound. */
static bool name_chain(struct python *python, struct cursor chain, bool *is_cut)
{
    bool is_ours = cursor_u64(&chain) == python->layout.probe.interpreters;
    uint32_t count = cursor_u32(&chain);
    uint32_t end = cursor_u32(&chain);
    *is_cut = end == PYTHON_CHAIN_CUT;
    if (chain.failed || !is_ours || (end != PYTHON_CHAIN_WHOLE && !*is_cut) ||
        count > chain.left / sizeof(struct python_link))
        return false;
    bool is_open = false;
    for (uint32_t i = 0; i < count; i++) {
        struct python_link link;
        cursor_copy(&chain, &link, sizeof link);
        struct code_place place;
        enum python_naming naming =
            link.code ? python_codes_name(&python->codes, &link, &place) : PYTHON_NOT_BEGUN;
        if (naming == PYTHON_UNKNOWN)
            return false;
        if (naming == PYTHON_NAMED)
            VEC_PUSH(&python->named, place);
        is_open = link.code && python->layout.probe.style != PYTHON_CALL_PER_FRAME;
        if (!is_open)
            end_group(python, link.code ? 0 : link.position);
    }
    if (is_open)
        end_group(python, 0);
    return !is_open || *is_cut;
}

/* Each anchor lies inside one native frame, which is the interpreter's and has no other. */
static bool join_by_address(struct python *python, const struct runtime_sample *sample)
{
    const struct walked_frame *frames = sample->frames;
    size_t at = 0;
    VEC_EACH (group, &python->groups) {
        while (at + 1 < sample->frame_count && frames[at + 1].sp != 0 &&
               frames[at + 1].sp <= group->anchor)
            at++;
        if (at + 1 >= sample->frame_count || frames[at + 1].sp == 0) {
            /* It is beyond the copy of the stack. */
            group->native = MIN(at + 1, sample->frame_count);
            if (!sample->is_truncated && group->native == sample->frame_count)
                return false;
        } else if (group->anchor == 0) {
            group->native = sample->frame_count;
        } else if (group->anchor < frames[at].sp ||
                   module_of(&frames[at]) != python->host->module) {
            return false;
        } else {
            group->native = at++;
        }
    }
    return true;
}

/* The innermost call has no frame of its own while it begins and ends. */
static bool join_by_order(struct python *python, const struct runtime_sample *sample, bool is_cut)
{
    size_t calls = python->evaluators.count;
    if (calls < python->groups.count && !sample->is_truncated)
        return false;
    size_t next = calls == python->groups.count + 1 && !sample->is_truncated && !is_cut;
    VEC_EACH (group, &python->groups)
        group->native = next < calls ? python->evaluators.items[next++] : sample->frame_count;
    return true;
}

static struct cursor chain_of_sleeper(struct python *python, const struct runtime_sample *sample)
{
    struct python_subject subject = {&python->layout.probe, python->host->memory,
                                     sample->thread->process->pid, sample->thread->tid,
                                     sample->time};
    const struct python_chain *chain = python_camera_take(python->codes.camera, &subject);
    return cursor_over(chain, PYTHON_CHAIN_BYTES(chain->count));
}

static bool join(struct python *python, struct runtime_sample *sample)
{
    bool is_cut;
    if (!name_chain(python, sample->is_asleep ? chain_of_sleeper(python, sample) : sample->capture,
                    &is_cut) ||
        python->groups.count == 0)
        return false;
    bool has_addresses =
        python->layout.probe.style != PYTHON_CALL_PER_FRAME && sample->frames[0].sp != 0;
    if (!(has_addresses ? join_by_address(python, sample) : join_by_order(python, sample, is_cut)))
        return false;
    sample->is_truncated |= is_cut;
    return true;
}

static bool may_run_python(const struct python *python, const struct runtime_sample *sample)
{
    for (size_t i = 0; sample->is_truncated && i < sample->frame_count; i++)
        if (module_of(&sample->frames[i]) == python->host->module)
            return true;
    return python->evaluators.count > 0;
}

static void survey(void *state, struct runtime_sample *sample)
{
    struct python *python = state;
    python->named.count = python->groups.count = python->next_group = 0;
    python->is_refused = false;
    if (!python->is_known)
        return;
    struct python_heap heap = {python->host->memory, &python->layout};
    python_threads_name(&python->threads, heap, python->codes.camera, sample);
    find_evaluators(python, sample);
    bool is_expected = may_run_python(python, sample);
    if ((is_expected || sample->capture.left > 0 || sample->is_truncated) && join(python, sample))
        return;
    python->groups.count = 0;
    python->is_refused = is_expected;
}

static void add_groups_of(struct python *python, struct runtime_sample *sample, size_t native)
{
    const struct frame_group *groups = python->groups.items;
    for (size_t *next = &python->next_group;
         *next < python->groups.count && groups[*next].native <= native; ++*next) {
        for (size_t i = *next > 0 ? groups[*next - 1].end : 0; i < groups[*next].end; i++)
            runtime_add(sample, python->named.items[i]);
    }
}

static enum frame_fate expand(void *state, struct runtime_sample *sample, size_t index)
{
    struct python *python = state;
    add_groups_of(python, sample, index);
    if (python->groups.count > 0 && is_trampoline(python, sample, index))
        return FATE_REPLACED;
    return python->groups.count > 0 && is_own_frame(python, &sample->frames[index]) ? FATE_HIDDEN
                                                                                    : FATE_SHOWN;
}

static void conclude(void *state, struct runtime_sample *sample)
{
    struct python *python = state;
    add_groups_of(python, sample, sample->frame_count);
    if (python->is_refused)
        runtime_add(sample, script_marker(python->host->names, MARKER_NO_SCRIPT));
}

void *python_state_new(const struct runtime_host *host, const struct python_layout *layout,
                       uint64_t evaluator, uint64_t evaluator_size)
{
    struct python *python = xmalloc(sizeof *python);
    *python = (struct python){.host = host,
                              .is_known = true,
                              .layout = *layout,
                              .codes = {host, &python->layout, python_camera_new()},
                              .evaluator = evaluator,
                              .evaluator_size = evaluator_size};
    return python;
}

static void *detect(const struct runtime_host *host)
{
    const char *name = text_base_name(host->module->record.path);
    struct python_layout layout;
    struct error what = {.text = "an unknown build of Python"};
    const struct symbol *evaluator =
        symbol_table_at(host->symbols, runtime_symbol(host, EVALUATOR) - host->bias);
    if (!python_layout_find(host, &layout, &what) || !evaluator) {
        emit_notice(host->emitter, NOTICE_WARNING, TOPIC_PYTHON,
                    "Python functions are not shown, as %s is %s; use a standard build of CPython "
                    "3.%d to 3.%d",
                    name, what.text, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
        return xcalloc(1, sizeof(struct python));
    }
    uint64_t word;
    errno = 0;
    if (!target_read(host->memory, layout.probe.interpreters, &word, sizeof word) && errno == EPERM)
        emit_notice(host->emitter, NOTICE_WARNING, TOPIC_PYTHON,
                    "Python functions are not shown, as the memory of process %u may not be read; "
                    "use sudo, or let stacktop start the command",
                    host->process->pid);
    struct python *python =
        python_state_new(host, &layout, evaluator->address + host->bias, evaluator->size);
    python->shares_module = !text_starts_with(name, "python") &&
                            !text_starts_with(name, "libpython") &&
                            !text_starts_with(name, "platform-python");
    return python;
}

const struct python_probe *python_probe_of(const void *state)
{
    const struct python *python = state;
    return python->is_known ? &python->layout.probe : NULL;
}

const struct python_probe *python_claim_probe(void *state)
{
    struct python *python = state;
    bool is_new = python->is_known && !python->is_claimed;
    python->is_claimed = true;
    return is_new ? &python->layout.probe : NULL;
}

struct python_statics python_statics_of(const struct runtime_host *host)
{
    uint64_t start = runtime_symbol(host, "_PyRuntime");
    const struct symbol *symbol = symbol_table_at(host->symbols, start - host->bias);
    return (struct python_statics){start, symbol ? symbol->size : 0};
}

static void release(void *state)
{
    struct python *python = state;
    python_codes_clear(&python->codes);
    python_camera_free(python->codes.camera);
    map_free(&python->evaluator_callers);
    map_free(&python->ownership);
    map_free(&python->callees);
    map_free(&python->trampolines);
    python_threads_free(&python->threads);
    VEC_FREE(&python->named);
    VEC_FREE(&python->groups);
    VEC_FREE(&python->evaluators);
    free(python);
}

const struct runtime python_runtime = {.symbol = "Py_GetVersion",
                                       .detect = detect,
                                       .survey = survey,
                                       .step = step,
                                       .expand = expand,
                                       .hint = hint,
                                       .conclude = conclude,
                                       .release = release};
