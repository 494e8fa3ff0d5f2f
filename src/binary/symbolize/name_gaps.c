#include "binary/symbolize/name_gaps.h"

#include "base/text.h"
#include "binary/elf/module_file.h"

enum {
    MOST_LISTED = 3
};

static const struct {
    const char *topic;
    const char *cause;
} GAPS[GAP_COUNT] = {
    [GAP_STRIPPED] = {TOPIC_STRIPPED, "stripped, so some functions show as module+0xSTART"},
    [GAP_MISSING] = {"missing-files", "cannot be read here, so functions show as addresses"},
    [GAP_OTHER_BUILD] = {"other-builds",
                         "changed since it was run (the build id differs), so functions show as "
                         "addresses"},
    [GAP_SPLIT_DWARF] = {"split-dwarf", "its .dwo or .dwp files are missing or stale, so inlined "
                                        "functions are not shown"},
    [GAP_DAMAGED_DWARF] = {"damaged-dwarf",
                           "its debug info cannot be read, so source lines and inlined "
                           "functions are not shown"},
};

const char *name_gap_cure(enum name_gap gap)
{
    if (gap == GAP_SPLIT_DWARF)
        return "put them beside the program, or build without -gsplit-dwarf";
    if (gap == GAP_DAMAGED_DWARF)
        return "build or install it again, or allow more memory if that is limited";
    if (gap != GAP_STRIPPED)
        return "give --symfs a folder with the files that were profiled";
    return debuginfod_is_enabled()
               ? "install the debug package (-dbgsym, -debuginfo) or use an unstripped build"
               : "install the debug package (-dbgsym, -debuginfo) or set DEBUGINFOD_URLS";
}

void name_gaps_report(struct name_gaps *gaps, struct name_sink *out, enum name_gap gap,
                      const struct module_record *module)
{
    uint32_t count = ++gaps->counts[gap];
    char more[32] = "";
    if (count <= MOST_LISTED) {
        char *path = module_file_path(module->path);
        buffer_printf(&gaps->modules[gap], "%s%.100s", count > 1 ? ", " : "", text_base_name(path));
        free(path);
    } else {
        snprintf(more, sizeof more, " and %u more", count - MOST_LISTED);
    }
    name_sink_notice(out, NOTICE_WARNING, GAPS[gap].topic, "%s%s: %s; %s",
                     buffer_text(&gaps->modules[gap]), more, GAPS[gap].cause, name_gap_cure(gap));
}

void name_gaps_free(struct name_gaps *gaps)
{
    for (size_t i = 0; i < GAP_COUNT; i++)
        buffer_free(&gaps->modules[i]);
}
