/* The one list of collectors. Each is defined in the folder of its name. */
#include "collect/collector.h"

extern const struct collector calls_collector;
extern const struct collector commands_collector;
extern const struct collector counters_collector;
extern const struct collector cpu_collector;
extern const struct collector heap_collector;
extern const struct collector scripts_collector;
extern const struct collector usage_collector;
extern const struct collector waits_collector;

const struct collector *const collectors[] = {
    &cpu_collector,
    &heap_collector,    /* takes its earlier notes before a capture is offered to a sample */
    &scripts_collector, /* sees a sample before anything unwinds it */
    &calls_collector,
    &waits_collector, /* opens after the clock, and ticks after the usage */
    &commands_collector,
    &counters_collector,
    &usage_collector, /* opens last, since it does without descriptors */
    NULL,
};
