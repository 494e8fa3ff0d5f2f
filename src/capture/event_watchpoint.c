#include "capture/event_watchpoint.h"

#include "capture/target_symbol.h"

#include <linux/hw_breakpoint.h>

bool event_list_has_symbols(const struct event_list *list)
{
    VEC_EACH (spec, list)
        if (spec->symbol)
            return true;
    return false;
}

/* The most of a variable's start that one debug register can watch. */
static uint64_t watched_length(uint64_t address, uint64_t size)
{
    uint64_t length = HW_BREAKPOINT_LEN_8;
    while (length > 1 && (length > size || address % length != 0))
        length /= 2;
    return length;
}

static bool locate(struct event_spec *spec, struct target_images *images, struct error *error)
{
    struct image_query query = image_query_parse(spec->symbol);
    unsigned kind = spec->attr.bp_type == HW_BREAKPOINT_X ? SYMBOL_FUNCTION : SYMBOL_DATA;
    image_symbols found = {0};
    uint64_t address = 0;
    bool located = target_images_find(images, &query, kind, &found, error) &&
                   image_symbol_address(&found.items[0], &address, error);
    if (located && found.count > 1)
        located = FAIL(error, "%zu symbols match '%s'; write mem:MODULE:NAME or give the address",
                       found.count, spec->symbol);
    if (located) {
        spec->attr.bp_addr = address;
        if (spec->attr.bp_len == 0)
            spec->attr.bp_len = watched_length(address, found.items[0].symbol.size);
        spec->symbol = NULL;
    }
    VEC_FREE(&found);
    return located;
}

bool event_list_locate(struct event_list *list, struct target *target, struct error *error)
{
    if (!event_list_has_symbols(list))
        return true;
    struct target_images images = {0};
    target_images_add_all(&images, target);
    bool located = true;
    VEC_EACH (spec, list)
        located = located && (!spec->symbol || locate(spec, &images, error));
    target_images_free(&images);
    return located;
}
