#include "process/kernel_code.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"

static const char PERF_KERNEL_LABEL[] = "[kernel.kallsyms]";

static struct module *labelled(const char *name, size_t length)
{
    return module_new((struct module_record){.kind = MODULE_KERNEL,
                                             .path = xasprintf("[%.*s]", (int)length, name)},
                      NULL);
}

void kernel_code_map(struct kernel_code *kernel, const struct perf_mapping *mapping)
{
    if (text_starts_with(mapping->path, PERF_KERNEL_LABEL)) {
        if (text_list_has("_text,_stext", mapping->path + strlen(PERF_KERNEL_LABEL)))
            kernel->text_address = mapping->offset;
        if (mapping->build_id.size > 0)
            kernel->build_id = mapping->build_id;
        return;
    }
    /* A module comes as "[ext4]", or as the path of ext4.ko or ext4.ko.xz. */
    const char *name = text_base_name(mapping->path);
    if (name[0] != '[' && !strstr(name, ".ko"))
        return;
    name += name[0] == '[';
    address_space_map(&kernel->space, mapping, labelled(name, strcspn(name, ".]")));
}

void kernel_code_add_symbol(struct kernel_code *kernel, const struct perf_mapping *symbol)
{
    if (!symbol->executable || !text_starts_with(symbol->path, "bpf_"))
        return;
    struct module *program = labelled("bpf", strlen("bpf"));
    program->function = xstrdup(symbol->path);
    address_space_map(&kernel->space, symbol, program);
}

/* Lines are "name size users dependents state address"; a hidden address reads 0. */
static void read_loaded_modules(struct kernel_code *kernel)
{
    struct buffer text = {0};
    char *rest = file_read(&text, "/proc/modules") ? buffer_text(&text) : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        struct perf_mapping mapping = {.start = address ? strtoull(address, NULL, 16) : 0,
                                       .size = strtoull(line + length, NULL, 10)};
        if (mapping.start == 0)
            continue;
        /* The size includes data, which newer kernels put elsewhere, so stop at the next module. */
        VEC_EACH (other, &kernel->space.mappings)
            if (other->region.start > mapping.start)
                mapping.size = MIN(mapping.size, other->region.start - mapping.start);
        address_space_map(&kernel->space, &mapping, labelled(line, length));
    }
    buffer_free(&text);
}

static void meet_kernel(struct kernel_code *kernel)
{
    const struct modules *modules = kernel->space.modules;
    kernel->core = labelled("kernel", strlen("kernel"));
    if (kernel->build_id.size == 0)
        kernel->build_id = modules_build_id(modules, PERF_KERNEL_LABEL);
    if (kernel->build_id.size == 0 && (modules->live || modules->is_this_kernel))
        kernel->build_id = build_id_of_running_kernel();
    if (modules->live)
        read_loaded_modules(kernel);
}

struct code_place kernel_code_place(struct kernel_code *kernel, uint64_t address)
{
    if (!kernel->core)
        meet_kernel(kernel);
    const struct code_region *region = kernel->space.code.find(&kernel->space.code, address);
    struct module *module = region ? mapping_of(region)->module : kernel->core;
    if (!module->record.id) {
        module->record.build_id = kernel->build_id;
        module->record.text_address = kernel->text_address;
        module->record.flags = kernel->space.modules->live ? MODULE_IS_LIVE : 0;
    }
    return (struct code_place){address, modules_id(kernel->space.modules, module), true};
}

void kernel_code_free(struct kernel_code *kernel)
{
    address_space_clear(&kernel->space);
    modules_release(kernel->space.modules, kernel->core);
}
