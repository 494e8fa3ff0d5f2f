#include "pipeline/naming.h"

#include "binary/symbolize/name_sink.h"

bool naming_start(struct naming *naming, const char *symfs, bool fill_in_only, int poller,
                  struct error *error)
{
    naming->started = true;
    naming->fill_in_only = fill_in_only;
    naming->poller = poller;
    struct symbolizer_options quick = {
        .depth = SYMBOLIZE_QUICKLY, .symfs = symfs, .fill_in_only = fill_in_only};
    struct symbolizer_options deep = quick;
    deep.depth = SYMBOLIZE_DEEPLY;
    return namer_start(&naming->quick, quick, poller, error) &&
           namer_start(&naming->deep, deep, poller, error);
}

/* Many streams have no kernel code. If its thread cannot be had, the others do its work. */
static void add_module(struct naming *naming, const struct module_record *module)
{
    struct namer *kernel = &naming->kernel;
    bool is_kernel = module->kind == MODULE_KERNEL && !naming->fill_in_only;
    if (is_kernel && !kernel->worker.running &&
        !namer_start(kernel, naming->quick.options, naming->poller, &(struct error){0}))
        worker_join(&kernel->worker); /* not cancelled, since a later try may succeed */
    if (is_kernel && kernel->worker.running) {
        map_put(&naming->kernel_modules, module->id, 0, 1);
        namer_add_module(kernel, module);
    } else {
        namer_add_module(&naming->quick, module);
        namer_add_module(&naming->deep, module);
    }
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

void naming_observe(struct naming *naming, const struct record *record)
{
    const struct location_record *location = &record->location;
    if (record->kind == RECORD_MODULE) {
        add_module(naming, &record->module);
    } else if (record->kind == RECORD_NAMES && naming->fill_in_only) {
        note_quality(naming, record->names.module, record->names.address, record->names.quality);
    } else if (record->kind == RECORD_LOCATION && location->frames.count == 0 &&
               location->module != 0) {
        if (naming->fill_in_only)
            note_quality(naming, location->module, location->address, NAME_NONE);
        else
            ask_for_better(naming, location->module, location->address, NAME_NONE);
    }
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

struct filled_names {
    struct sink sink;
    struct naming *naming;
    struct sink *next;
};

/* A recording's warning about stripped code is untrue once the last stand-in has a name. */
static bool take_filled_names(struct sink *sink, const struct record *record)
{
    struct filled_names *filled = CONTAINER_OF(sink, struct filled_names, sink);
    struct naming *naming = filled->naming;
    bool had_stand_ins = naming->stand_ins > 0;
    if (record->kind == RECORD_NAMES)
        naming_observe(naming, record);
    if (had_stand_ins && naming->stand_ins == 0)
        name_sink_withdraw(&(struct name_sink){.sink = filled->next}, TOPIC_STRIPPED);
    return sink_put(filled->next, record);
}

void naming_pump(struct naming *naming, struct sink *sink)
{
    struct filled_names filled = {{take_filled_names, NULL}, naming, sink};
    namer_pump(&naming->quick, &filled.sink);
    namer_pump(&naming->kernel, sink);
    namer_pump(&naming->deep, &filled.sink);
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
