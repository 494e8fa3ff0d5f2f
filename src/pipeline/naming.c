#include "pipeline/naming.h"

bool naming_start(struct naming *naming, const char *symfs, bool fill_in_only, int poller,
                  struct error *error)
{
    naming->started = true;
    naming->fill_in_only = fill_in_only;
    struct symbolizer_options quick = {
        .depth = SYMBOLIZE_QUICKLY, .symfs = symfs, .fill_in_only = fill_in_only};
    struct symbolizer_options deep = quick;
    deep.depth = SYMBOLIZE_DEEPLY;
    return namer_start(&naming->quick, quick, poller, error) &&
           namer_start(&naming->deep, deep, poller, error);
}

static void ask_for_better(struct naming *naming, module_id module, uint64_t address,
                           enum name_quality known)
{
    if (known < NAME_SYMBOL)
        namer_ask(&naming->quick, module, address);
    if (known < NAME_DEBUG)
        namer_ask(&naming->deep, module, address);
}

static void note_quality(struct naming *naming, module_id module, uint64_t address,
                         enum name_quality quality)
{
    if (map_get(&naming->qualities, address, module) <= quality)
        map_put(&naming->qualities, address, module, quality + 1);
}

void naming_observe(struct naming *naming, const struct record *record)
{
    const struct location_record *location = &record->location;
    if (record->kind == RECORD_MODULE) {
        namer_add_module(&naming->quick, &record->module);
        namer_add_module(&naming->deep, &record->module);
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
    map_free(&naming->qualities);
    namer_finish(&naming->quick);
    namer_finish(&naming->deep);
}

void naming_pump(struct naming *naming, struct sink *sink)
{
    namer_pump(&naming->quick, sink);
    namer_pump(&naming->deep, sink);
}

bool naming_is_running(const struct naming *naming)
{
    return naming->quick.worker.running || naming->deep.worker.running;
}

void naming_free(struct naming *naming)
{
    namer_cancel(&naming->deep);
    namer_join(&naming->quick);
    namer_join(&naming->deep);
    map_free(&naming->qualities);
}
