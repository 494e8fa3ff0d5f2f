#include "pipeline/naming.h"

#include "binary/symbolize/name_sink.h"

struct naming_policy {
    bool needs_build_id;
    void (*observe)(struct naming *naming, const struct record *record);
    /* Passes a namer's record on to `sink`, or drops it. */
    bool (*answer)(struct naming *naming, const struct record *record, struct sink *sink);
};

bool naming_start(struct naming *naming, const struct naming_policy *policy, const char *symfs,
                  int poller, struct error *error)
{
    naming->started = true;
    naming->policy = policy;
    naming->poller = poller;
    struct symbolizer_options quick = {
        .depth = SYMBOLIZE_QUICKLY, .symfs = symfs, .needs_build_id = policy->needs_build_id};
    struct symbolizer_options deep = quick;
    deep.depth = SYMBOLIZE_DEEPLY;
    return namer_start(&naming->quick, quick, poller, error) &&
           namer_start(&naming->deep, deep, poller, error);
}

static void add_module(struct naming *naming, const struct module_record *module)
{
    namer_add_module(&naming->quick, module);
    namer_add_module(&naming->deep, module);
}

/* Many streams have no kernel code. If its thread cannot be had, the others do its work. */
static void add_kernel_module(struct naming *naming, const struct module_record *module)
{
    struct namer *kernel = &naming->kernel;
    if (!kernel->worker.running &&
        !namer_start(kernel, naming->quick.options, naming->poller, &(struct error){0})) {
        worker_join(&kernel->worker); /* not cancelled, since a later try may succeed */
        add_module(naming, module);
        return;
    }
    map_put(&naming->kernel_modules, module->id, 0, 1);
    namer_add_module(kernel, module);
}

static void ask_for_better(struct naming *naming, module_id module, uint64_t address,
                           enum name_quality known)
{
    if (map_get(&naming->kernel_modules, module, 0)) {
        namer_ask(&naming->kernel, module, address);
        return;
    }
    if (known < NAME_SYMBOL)
        namer_ask(&naming->quick, module, address);
    if (known < NAME_DEBUG)
        namer_ask(&naming->deep, module, address);
}

static bool lacks_names(const struct record *record)
{
    return record->kind == RECORD_LOCATION && record->location.frames.count == 0 &&
           record->location.module != 0;
}

static void ask_at_once(struct naming *naming, const struct record *record)
{
    if (record->kind == RECORD_MODULE && record->module.kind == MODULE_KERNEL)
        add_kernel_module(naming, &record->module);
    else if (record->kind == RECORD_MODULE)
        add_module(naming, &record->module);
    else if (lacks_names(record))
        ask_for_better(naming, record->location.module, record->location.address, NAME_NONE);
}

static bool pass_answer(struct naming *naming, const struct record *record, struct sink *sink)
{
    (void)naming;
    return sink_put(sink, record);
}

const struct naming_policy naming_of_all = {false, ask_at_once, pass_answer};

static void note_quality(struct naming *naming, module_id module, uint64_t address,
                         enum name_quality quality)
{
    uint32_t known = map_get(&naming->qualities, address, module);
    if (known > quality)
        return;
    naming->stand_ins -= known == NAME_STAND_IN + 1;
    naming->stand_ins += quality == NAME_STAND_IN;
    map_put(&naming->qualities, address, module, quality + 1);
}

/* Generated code is left alone: whatever perf map has its pid today is another process's. */
static void note_gaps(struct naming *naming, const struct record *record)
{
    if (record->kind == RECORD_MODULE && record->module.kind != MODULE_ANONYMOUS &&
        record->module.kind != MODULE_JITDUMP)
        add_module(naming, &record->module);
    else if (record->kind == RECORD_NAMES)
        note_quality(naming, record->names.module, record->names.address, record->names.quality);
    else if (lacks_names(record))
        note_quality(naming, record->location.module, record->location.address, NAME_NONE);
}

/*
 * A recording has stand-ins and warnings of its own. The one about stripped code is untrue once
 * the last stand-in has a name.
 */
static bool fill_gap(struct naming *naming, const struct record *record, struct sink *sink)
{
    const struct notice_record *notice = &record->notice;
    if (record->kind == RECORD_NOTICE)
        return (notice->level != NOTICE_PROGRESS && notice->text[0]) || sink_put(sink, record);
    if (record->kind == RECORD_NAMES && record->names.quality <= NAME_STAND_IN)
        return true;
    bool had_stand_ins = naming->stand_ins > 0;
    note_gaps(naming, record);
    if (had_stand_ins && naming->stand_ins == 0)
        name_sink_withdraw(&(struct name_sink){.sink = sink}, TOPIC_STRIPPED);
    return sink_put(sink, record);
}

const struct naming_policy naming_of_gaps = {true, note_gaps, fill_gap};

void naming_observe(struct naming *naming, const struct record *record)
{
    if (naming->started)
        naming->policy->observe(naming, record);
}

void naming_finish(struct naming *naming)
{
    for (size_t i = 0; i < naming->qualities.capacity; i++) {
        const struct map_entry *entry = &naming->qualities.entries[i];
        if (entry->value != 0)
            ask_for_better(naming, entry->tag, entry->key, (enum name_quality)(entry->value - 1));
    }
    namer_finish(&naming->quick);
    namer_finish(&naming->kernel);
    namer_finish(&naming->deep);
}

struct answers {
    struct sink sink;
    struct naming *naming;
    struct sink *next;
};

static bool take_answer(struct sink *sink, const struct record *record)
{
    struct answers *answers = CONTAINER_OF(sink, struct answers, sink);
    return answers->naming->policy->answer(answers->naming, record, answers->next);
}

void naming_pump(struct naming *naming, struct sink *sink)
{
    struct answers answers = {{take_answer, NULL}, naming, sink};
    namer_pump(&naming->quick, &answers.sink);
    namer_pump(&naming->kernel, &answers.sink);
    namer_pump(&naming->deep, &answers.sink);
}

bool naming_is_behind(const struct naming *naming)
{
    return namer_is_behind(&naming->quick) || namer_is_behind(&naming->kernel);
}

bool naming_is_running(const struct naming *naming)
{
    return naming->quick.worker.running || naming->kernel.worker.running ||
           naming->deep.worker.running;
}

void naming_free(struct naming *naming)
{
    namer_cancel(&naming->deep);
    namer_join(&naming->quick);
    namer_join(&naming->kernel);
    namer_join(&naming->deep);
    map_free(&naming->kernel_modules);
    map_free(&naming->qualities);
}
