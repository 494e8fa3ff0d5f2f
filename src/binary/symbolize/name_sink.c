#include "binary/symbolize/name_sink.h"

#include "base/text.h"
#include "binary/elf/module_file.h"

#include <inttypes.h>
#include <stdarg.h>

void name_sink_send(struct name_sink *out, const struct names_record *names)
{
    sink_put(out->sink, &(struct record){.kind = RECORD_NAMES, .names = *names});
}

void name_sink_send_frame(struct name_sink *out, module_id module, uint64_t address,
                          struct frame frame)
{
    enum name_quality quality = frame.flags & FRAME_UNNAMED ? NAME_STAND_IN : NAME_SYMBOL;
    name_sink_send(out, &(struct names_record){module, address, quality, {&frame, 1}});
}

void name_sink_send_unknown(struct name_sink *out, const struct module_record *module,
                            uint64_t address, uint32_t flags)
{
    char *path = module_file_path(module->path);
    char *name =
        xasprintf("%.255s+0x%" PRIx64, path[0] ? text_base_name(path) : "[unknown]", address);
    name_sink_send_frame(out, module->id, address,
                         (struct frame){.name = name, .flags = flags | FRAME_UNNAMED});
    free(name);
    free(path);
}

void name_sink_notice(struct name_sink *out, enum notice_level level, const char *topic,
                      const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sink_put(out->sink, &(struct record){.kind = RECORD_NOTICE, .notice = {level, topic, text}});
}

void name_sink_withdraw(struct name_sink *out, const char *topic)
{
    sink_put(out->sink,
             &(struct record){.kind = RECORD_NOTICE, .notice = {NOTICE_INFO, topic, ""}});
}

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

void name_sink_report_gap(struct name_sink *out, enum name_gap gap,
                          const struct module_record *module)
{
    /* Nobody misses the names of hidden frames, and the same file is also an ordinary module. */
    if (module->flags & MODULE_IS_RUNTIME)
        return;
    uint32_t count = ++out->gap_counts[gap];
    char more[32] = "";
    if (count <= MOST_LISTED) {
        char *path = module_file_path(module->path);
        buffer_printf(&out->gap_modules[gap], "%s%.100s", count > 1 ? ", " : "",
                      text_base_name(path));
        free(path);
    } else {
        snprintf(more, sizeof more, " and %u more", count - MOST_LISTED);
    }
    name_sink_notice(out, NOTICE_WARNING, GAPS[gap].topic, "%s%s: %s; %s",
                     buffer_text(&out->gap_modules[gap]), more, GAPS[gap].cause,
                     name_gap_cure(gap));
}

void name_sink_free(struct name_sink *out)
{
    for (size_t i = 0; i < GAP_COUNT; i++)
        buffer_free(&out->gap_modules[i]);
}
