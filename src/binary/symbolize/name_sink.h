/* How the parts of a symbolizer send what they find, and say which modules lack names and why. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_NAME_SINK_H
#define STACKTOP_BINARY_SYMBOLIZE_NAME_SINK_H

#include "base/containers/buffer.h"
#include "stream/record.h"

#define TOPIC_STRIPPED "stripped"

enum name_gap {
    GAP_STRIPPED,
    GAP_MISSING,
    GAP_OTHER_BUILD,
    GAP_SPLIT_DWARF,
    GAP_DAMAGED_DWARF,
    GAP_COUNT,
};

/* Starts zeroed, apart from `sink`. */
struct name_sink {
    struct sink *sink;
    struct buffer gap_modules[GAP_COUNT]; /* the first few names */
    uint32_t gap_counts[GAP_COUNT];
};

/* Sends names. */
void name_sink_send(struct name_sink *out, const struct names_record *names);

/* Sends one frame for an address; a stand-in if the frame is FRAME_UNNAMED. */
void name_sink_send_frame(struct name_sink *out, module_id module, uint64_t address,
                          struct frame frame);

/* Sends "module+0xADDRESS" for code whose function is unknown. */
void name_sink_send_unknown(struct name_sink *out, const struct module_record *module,
                            uint64_t address, uint32_t flags);

/* Sends a notice. */
PRINTF_LIKE(4, 5)
void name_sink_notice(struct name_sink *out, enum notice_level level, const char *topic,
                      const char *format, ...);

/* Withdraws the notice on a topic. */
void name_sink_withdraw(struct name_sink *out, const char *topic);

/* What closes a gap. */
const char *name_gap_cure(enum name_gap gap);

/* Adds a module to the notice about a gap, and sends that again. */
void name_sink_report_gap(struct name_sink *out, enum name_gap gap,
                          const struct module_record *module);

/* Releases the memory. */
void name_sink_free(struct name_sink *out);

#endif
