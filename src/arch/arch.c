#include "arch/arch.h"

#include "base/text.h"

const struct arch *arch_named(const char *name)
{
    if (text_list_has("x86_64,amd64", name))
        return &arch_x86_64;
    if (text_list_has("i386,i486,i586,i686", name))
        return &arch_i386;
    return text_list_has("aarch64,aarch64_be,arm64", name) ? &arch_aarch64 : NULL;
}

const struct arch *arch_of_machine(uint16_t machine)
{
    static const struct arch *const all[] = {&arch_x86_64, &arch_i386, &arch_aarch64};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->machine == machine)
            return all[i];
    return NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__i386__)
    return &arch_i386;
#elif defined(__aarch64__)
    return &arch_aarch64;
#else
    return NULL;
#endif
}

uint64_t arch_perf_mask(const struct arch *arch)
{
    uint64_t mask = (uint64_t)1 << arch->perf_pc;
    for (unsigned number = 0; number < arch->registers.count; number++)
        mask |= (uint64_t)1 << arch->perf_numbers[number];
    return mask;
}
