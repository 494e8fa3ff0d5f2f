#include "process/kernel_code.h"

#include "base/text.h"

static const char PERF_KERNEL_LABEL[] = "[kernel.kallsyms]";

static struct module *labelled(const char *name, size_t length)
{
    return module_new((struct module_record){.kind = MODULE_KERNEL,
                                             .path = xasprintf("[%.*s]", (int)length, name)},
                      NULL);
}

void kernel_code_map(struct kernel_code *kernel, const struct memory_mapping *mapping)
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
    kernel_code_add_module(kernel, mapping, name, strcspn(name, ".]"));
}

void kernel_code_add_module(struct kernel_code *kernel, const struct memory_mapping *mapping,
                            const char *name, size_t length)
{
    address_space_map(&kernel->space, mapping, labelled(name, length));
}

void kernel_code_add_symbol(struct kernel_code *kernel, const struct memory_mapping *symbol)
{
    if (!symbol->executable || !text_starts_with(symbol->path, "bpf_"))
        return;
    struct module *program = labelled("bpf", strlen("bpf"));
    program->function = xstrdup(symbol->path);
    address_space_map(&kernel->space, symbol, program);
}

static void meet_kernel(struct kernel_code *kernel)
{
    const struct modules *modules = kernel->space.modules;
    kernel->core = labelled("kernel", strlen("kernel"));
    if (kernel->build_id.size == 0)
        kernel->build_id = modules_build_id(modules, PERF_KERNEL_LABEL);
    modules->system->read_kernel(kernel);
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
        module->record.flags = kernel->module_flags;
    }
    return (struct code_place){address, modules_id(kernel->space.modules, module), true};
}

void kernel_code_free(struct kernel_code *kernel)
{
    address_space_clear(&kernel->space);
    modules_release(kernel->space.modules, kernel->core);
}
