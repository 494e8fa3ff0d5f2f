#include "profile/model/code.h"

#include "base/text.h"

#include <string.h>

enum {
    IDENTITY_FLAGS = FRAME_KERNEL | FRAME_JIT | FRAME_UNNAMED | FRAME_MARKER | FRAME_THREAD
};

static uint32_t string_id(struct catalogue *catalogue, const char *text)
{
    return intern_add(&catalogue->strings, text, strnlen(text, LIMIT_NAME_BYTES));
}

const char *catalogue_string(struct catalogue *catalogue, const char *text)
{
    return intern_text(&catalogue->strings, string_id(catalogue, text ? text : ""));
}

void catalogue_init(struct catalogue *catalogue, size_t budget)
{
    VEC_PUSH(&catalogue->functions, (struct function){"", "", ""});
    VEC_PUSH(&catalogue->modules, (struct catalogued_module){.record.path = "", .base_name = ""});
    catalogue->budget = budget;
}

static bool is_full(const struct catalogue *catalogue)
{
    return catalogue->budget > 0 && catalogue_bytes(catalogue) > catalogue->budget;
}

static bool is_marker_name(const char *name)
{
    return name[0] == '[' &&
           (text_equal(name, MARKER_TRUNCATED) || text_equal(name, MARKER_OTHER) ||
            text_equal(name, MARKER_NO_STACK) || text_equal(name, MARKER_NOT_SAMPLED) ||
            text_starts_with(name, MARKER_WAIT_PREFIX));
}

bool function_is_wait(const struct function *function)
{
    return function->flags == FRAME_MARKER && text_starts_with(function->name, MARKER_WAIT_PREFIX);
}

static bool is_known(const struct catalogue *catalogue, const char *text)
{
    return intern_find(&catalogue->strings, text, strnlen(text, LIMIT_NAME_BYTES)) != 0;
}

function_id catalogue_function(struct catalogue *catalogue, struct function function)
{
    bool full = is_full(catalogue);
    if (full && !is_marker_name(function.name) && !is_known(catalogue, function.name) &&
        !(function.flags & FRAME_MARKER)) {
        catalogue->overflowed = true;
        function.name = MARKER_OTHER;
    }
    if (is_marker_name(function.name) && !(function.flags & FRAME_THREAD))
        function = (struct function){function.name, "", "", FRAME_MARKER};
    uint32_t name = string_id(catalogue, function.name);
    uint64_t key = (uint64_t)name << 32 | string_id(catalogue, function.module);
    uint32_t flags = function.flags & IDENTITY_FLAGS;
    function_id id = map_get(&catalogue->function_ids, key, flags);
    if (id == 0) {
        id = (function_id)catalogue->functions.count;
        VEC_PUSH(&catalogue->functions,
                 (struct function){intern_text(&catalogue->strings, name),
                                   catalogue_string(catalogue, function.module), "", flags});
        map_put(&catalogue->function_ids, key, flags, id);
    }
    if (!full && !*catalogue->functions.items[id].file)
        catalogue->functions.items[id].file = catalogue_string(catalogue, function.file);
    return id;
}

/* Run-time addresses mean nothing in another run, so only files and the vdso can be shared. */
static bool can_be_shared(const struct module_record *module)
{
    return module->build_id.size > 0 &&
           (module->kind == MODULE_FILE || module->kind == MODULE_VDSO);
}

static uint32_t sharing_key(struct catalogue *catalogue, const struct module_record *module)
{
    struct buffer key = {0};
    buffer_add_uleb(&key, module->flags);
    buffer_add_uleb(&key, module->build_id.size);
    buffer_add(&key, module->build_id.bytes, module->build_id.size);
    buffer_add_text(&key, text_base_name(module->path ? module->path : ""));
    uint32_t id = intern_add(&catalogue->module_keys, key.bytes, key.size);
    buffer_free(&key);
    return id;
}

static module_id add_module(struct catalogue *catalogue, struct module_record record)
{
    record.id = (module_id)catalogue->modules.count;
    record.path = catalogue_string(catalogue, record.path);
    record.file = record.root = 0;
    const char *base_name = catalogue_string(catalogue, text_base_name(record.path));
    VEC_PUSH(&catalogue->modules, (struct catalogued_module){record, base_name});
    return record.id;
}

module_id catalogue_module(struct catalogue *catalogue, const struct module_record *module)
{
    if (is_full(catalogue)) {
        catalogue->overflowed = true;
        if (!VEC_LAST(&catalogue->modules).is_overflow)
            add_module(catalogue, (struct module_record){.path = MARKER_OTHER});
        VEC_LAST(&catalogue->modules).is_overflow = true;
        return VEC_LAST(&catalogue->modules).record.id;
    }
    if (!can_be_shared(module))
        return add_module(catalogue, *module);
    uint32_t index = sharing_key(catalogue, module) - 1;
    if (index == catalogue->module_of_key.count)
        VEC_PUSH(&catalogue->module_of_key, add_module(catalogue, *module));
    return catalogue->module_of_key.items[index];
}

size_t catalogue_bytes(const struct catalogue *catalogue)
{
    return intern_bytes(&catalogue->strings) + map_bytes(&catalogue->function_ids) +
           catalogue->functions.capacity * sizeof(struct function) +
           catalogue->modules.capacity * sizeof(struct catalogued_module) +
           intern_bytes(&catalogue->module_keys);
}

void catalogue_free(struct catalogue *catalogue)
{
    intern_free(&catalogue->strings);
    VEC_FREE(&catalogue->functions);
    map_free(&catalogue->function_ids);
    VEC_FREE(&catalogue->modules);
    intern_free(&catalogue->module_keys);
    VEC_FREE(&catalogue->module_of_key);
}
