#include "perf/events/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <unistd.h>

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

/* Since Linux 5.13. */
static bool kernel_removes_on_exec(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    perf_set_flag(&attr, LATE_REMOVE_ON_EXEC, true);
    int event = perf_open_or_user_only(&attr, (struct perf_place){.cpu = PERF_ANY}, -1);
    return event >= 0 && close(event) == 0;
}

bool event_aim_breakpoint(struct perf_event_attr *attr, const struct image_symbol *found,
                          const struct target *target, struct error *error)
{
    const struct target_image *image = found->image;
    if (image->task == 0)
        return FAIL(error, "a breakpoint needs an address, and %s is not loaded; attach once it is",
                    image->path);
    if (image->bias_varies || !target_is_per_thread(target))
        return FAIL(error, "%.300s has another address in each process; choose one with -p",
                    found->symbol.name);
    attr->bp_addr = found->symbol.address + image->bias;
    /* In another program, the address would mean something else. */
    perf_set_flag(attr, LATE_REMOVE_ON_EXEC, kernel_removes_on_exec());
    return true;
}

static bool locate(struct event_spec *spec, struct target_images *images,
                   const struct target *target, struct error *error)
{
    struct image_query query = image_query_parse(spec->symbol);
    unsigned kind = spec->attr.bp_type == HW_BREAKPOINT_X ? SYMBOL_FUNCTION : SYMBOL_DATA;
    image_symbols found = {0};
    bool located = target_images_find(images, &query, kind, &found, error) &&
                   event_aim_breakpoint(&spec->attr, &found.items[0], target, error);
    if (located && found.count > 1)
        located = FAIL(error, "%zu symbols match '%s'; write mem:MODULE:NAME or give the address",
                       found.count, spec->symbol);
    if (located && spec->attr.bp_len == 0)
        spec->attr.bp_len = watched_length(spec->attr.bp_addr, found.items[0].symbol.size);
    if (located)
        spec->symbol = NULL;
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
        located = located && (!spec->symbol || locate(spec, &images, target, error));
    target_images_free(&images);
    return located;
}
