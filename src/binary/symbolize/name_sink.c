#include "binary/symbolize/name_sink.h"

#include "base/text.h"
#include "binary/elf/module_file.h"

#include <inttypes.h>
#include <stdarg.h>

void name_sink_send(struct name_sink *out, const struct names_record *names)
{
    if (names->quality > NAME_STAND_IN || !out->fill_in_only)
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
    if (out->fill_in_only && level != NOTICE_PROGRESS)
        return;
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
