#include "binary/symbolize/name_sink.h"

#include "base/text.h"
#include "binary/elf/module_file.h"

#include <inttypes.h>
#include <stdarg.h>

void answers_send(struct answers *answers, const struct names_record *names)
{
    if (names->quality > NAME_STAND_IN || !answers->options.fill_in_only)
        sink_put(answers->sink, &(struct record){.kind = RECORD_NAMES, .names = *names});
}

void answers_send_frame(struct answers *answers, module_id module, uint64_t address,
                        struct frame frame)
{
    enum name_quality quality = frame.flags & FRAME_UNNAMED ? NAME_STAND_IN : NAME_SYMBOL;
    answers_send(answers, &(struct names_record){module, address, quality, {&frame, 1}});
}

void answers_send_unknown(struct answers *answers, const struct module_record *module,
                          uint64_t address, uint32_t flags)
{
    char *path = module_file_path(module->path);
    char *name =
        xasprintf("%.255s+0x%" PRIx64, path[0] ? text_base_name(path) : "[unknown]", address);
    answers_send_frame(answers, module->id, address,
                       (struct frame){.name = name, .flags = flags | FRAME_UNNAMED});
    free(name);
    free(path);
}

void answers_notice(struct answers *answers, enum notice_level level, const char *topic,
                    const char *format, ...)
{
    if (answers->options.fill_in_only && level != NOTICE_PROGRESS)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sink_put(answers->sink,
             &(struct record){.kind = RECORD_NOTICE, .notice = {level, topic, text}});
}

void answers_withdraw(struct answers *answers, const char *topic)
{
    sink_put(answers->sink,
             &(struct record){.kind = RECORD_NOTICE, .notice = {NOTICE_INFO, topic, ""}});
}
