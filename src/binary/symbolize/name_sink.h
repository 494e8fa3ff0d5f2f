/* How the parts of a symbolizer send what they find. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_NAME_SINK_H
#define STACKTOP_BINARY_SYMBOLIZE_NAME_SINK_H

#include "base/attributes.h"
#include "binary/symbolize/symbolizer.h"

struct answers {
    struct sink *sink;
    struct symbolizer_options options;
};

/* Sends names, unless they are stand-ins and the stream has its own. */
void answers_send(struct answers *answers, const struct names_record *names);

/* Sends one frame for an address; a stand-in if the frame is FRAME_UNNAMED. */
void answers_send_frame(struct answers *answers, module_id module, uint64_t address,
                        struct frame frame);

/* Sends "module+0xADDRESS" for code whose function is unknown. */
void answers_send_unknown(struct answers *answers, const struct module_record *module,
                          uint64_t address, uint32_t flags);

/* Sends a notice. Warnings are left out if the stream has its own names. */
PRINTF_LIKE(4, 5)
void answers_notice(struct answers *answers, enum notice_level level, const char *topic,
                    const char *format, ...);

/* Withdraws the notice on a topic. */
void answers_withdraw(struct answers *answers, const char *topic);

#endif
