/* The CPU vendors' own event names, through libpfm4. Without that library there are none. */
#include "perf/events/families_internal.h"

#ifdef HAVE_LIBPFM

/* Not pfmlib_perf_event.h, which brings a second definition of the kernel's structures. */
#include <perfmon/pfmlib.h>

/* libpfm's pfm_perf_encode_arg_t. */
struct perf_encoding {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index;
    int cpu;
    int flags;
    int padding;
};

/* Leaves out libpfm's own copies of the generic events and tracepoints. */
static bool describe_vendor_pmu(pfm_pmu_t pmu, pfm_pmu_info_t *info)
{
    *info = (pfm_pmu_info_t){.size = sizeof *info};
    return pfm_get_pmu_info(pmu, info) == PFM_SUCCESS && info->is_present &&
           info->type != PFM_PMU_TYPE_OS_GENERIC;
}

bool event_vendor_find(const char *name, struct event_spec *spec)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    struct perf_encoding encoding = {.attr = &attr, .size = sizeof encoding};
    pfm_event_info_t event = {.size = sizeof event};
    pfm_pmu_info_t pmu;
    if (pfm_initialize() != PFM_SUCCESS ||
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) !=
            PFM_SUCCESS ||
        pfm_get_event_info(encoding.index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS ||
        !describe_vendor_pmu(event.pmu, &pmu))
        return false;
    spec->attr.type = attr.type;
    spec->attr.config = attr.config;
    spec->attr.config1 = attr.config1;
    spec->attr.config2 = attr.config2;
    spec->attr.exclude_user = attr.exclude_user;
    spec->attr.exclude_kernel = attr.exclude_kernel;
    spec->chose_levels = attr.exclude_user || attr.exclude_kernel;
    return true;
}

static void add_event(struct event_catalog *catalog, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    size_t before = catalog->entries.count;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        char *name = xasprintf("%s.%s", event.name, mask.name);
        event_catalog_add(catalog, (struct catalog_entry){FAMILY_VENDOR, name, NULL, mask.desc});
        free(name);
    }
    if (catalog->entries.count == before)
        event_catalog_add(catalog,
                          (struct catalog_entry){FAMILY_VENDOR, event.name, NULL, event.desc});
}

void event_vendor_catalog(struct event_catalog *catalog)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t info;
        if (!describe_vendor_pmu(pmu, &info))
            continue;
        for (int index = info.first_event; index != -1; index = pfm_get_event_next(index))
            add_event(catalog, index);
    }
}

#else

bool event_vendor_find(const char *name, struct event_spec *spec)
{
    (void)name;
    (void)spec;
    return false;
}

void event_vendor_catalog(struct event_catalog *catalog)
{
    (void)catalog;
}

#endif
