/* Finds on this machine the files of the system that a profile was recorded on. */
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"
#include "process/kernel_code.h"
#include "process/live_file.h"

/* Without a build id, only the inode or the host's name says that our file is theirs. */
static bool is_credible(const struct modules *modules, const struct module *module,
                        const struct elf_file *elf)
{
    if (module->record.build_id.size > 0 || modules->symfs)
        return true;
    enum file_likeness likeness = file_likeness_to(elf, &module->origin);
    return likeness == FILE_IS_SAME || (likeness == FILE_MAY_BE_SAME && modules->is_this_host);
}

static void open_needed(struct modules *modules, struct module *module)
{
    struct module_search search = {.symfs = modules->symfs};
    struct elf_file *elf = module_file_open(&module->record, &search);
    if (elf && !is_credible(modules, module, elf)) {
        module->is_nameless = true;
        elf_file_close(elf);
        elf = NULL;
    }
    if (module->record.kind == MODULE_VDSO && module->record.build_id.size == 0 &&
        modules->is_this_kernel && !vdso_is_32_bit(&module->origin))
        elf = elf_file_own_vdso();
    module_adopt_file(module, elf);
}

static void read_kernel(struct kernel_code *kernel)
{
    if (kernel->build_id.size == 0 && kernel->space.modules->is_this_kernel)
        kernel->build_id = build_id_of_running_kernel();
}

const struct profiled_system recorded_system = {
    .open_needed = open_needed,
    .nameless_advice = "has no build id in this profile and may be another file here, so its code "
                       "has no names; give its system's files with --symfs",
    .read_kernel = read_kernel,
};
