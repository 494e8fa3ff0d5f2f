#include "ingest/tracepoint_text.h"

#ifdef HAVE_TRACEEVENT

#include "ingest/tracepoint_vetting.h"

#include <event-parse.h>
#include <unistd.h>

struct field_printer {
    struct tep_handle *parser;
    struct tep_event *format; /* NULL if it could not be parsed */
    struct trace_seq text;
};

static void printer_open(struct field_printer *printer, const char *format)
{
    tep_set_loglevel(TEP_LOG_NONE);
    trace_seq_init(&printer->text);
    printer->parser = tep_alloc();
    if (!printer->parser)
        out_of_memory();
    enum tep_endian order = tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
    tep_set_file_bigendian(printer->parser, order);
    tep_set_local_bigendian(printer->parser, order);
    tep_set_long_size(printer->parser, sizeof(long));
    tep_set_page_size(printer->parser, getpagesize());
    /* An event whose print format is too clever for the library is still printed field by field. */
    tep_parse_event(printer->parser, format, strlen(format), "trace");
    printer->format = tep_get_first_event(printer->parser);
}

static const char *printer_print(struct field_printer *printer, struct cursor raw)
{
    if (!printer->format || raw.left == 0)
        return NULL;
    struct tep_record record = {.data = (void *)raw.at, .size = (int)raw.left};
    trace_seq_reset(&printer->text);
    if ((unsigned)printer->format->flags & TEP_EVENT_FL_FAILED)
        tep_print_fields(&printer->text, record.data, record.size, printer->format);
    else
        tep_print_event(printer->parser, &printer->text, &record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(&printer->text);
    const char *text = printer->text.state == TRACE_SEQ__GOOD ? printer->text.buffer : "";
    return text + strspn(text, " ");
}

static void printer_close(struct field_printer *printer)
{
    trace_seq_destroy(&printer->text);
    tep_free(printer->parser);
}

static bool printer_takes_any_sample(const struct field_printer *printer)
{
    return printer->format && tracepoint_takes_any_sample(printer->format);
}

#else

struct field_printer {
    const char *nothing;
};

static void printer_open(struct field_printer *printer, const char *format)
{
    (void)format;
    printer->nothing = NULL;
}

static const char *printer_print(struct field_printer *printer, struct cursor raw)
{
    (void)raw;
    return printer->nothing;
}

static void printer_close(struct field_printer *printer)
{
    (void)printer;
}

static bool printer_takes_any_sample(const struct field_printer *printer)
{
    (void)printer;
    return false;
}

#endif

struct tracepoint_handler {
    struct ingest_handler base;
    struct ingest *ingest;
    event_id event;
    uint64_t fixed_period;
    struct field_printer printer;
};

static void take_sample(struct ingest_handler *base, const struct perf_record *record)
{
    struct tracepoint_handler *handler = CONTAINER_OF(base, struct tracepoint_handler, base);
    uint64_t weight = handler->fixed_period ? handler->fixed_period : record->sample.period;
    ingest_emit_sample(handler->ingest, record, handler->event, weight,
                       printer_print(&handler->printer, record->sample.raw));
}

struct tracepoint_handler *tracepoint_handler_new(struct ingest *ingest, event_id event,
                                                  const char *format, uint64_t fixed_period)
{
    struct tracepoint_handler *handler = xmalloc(sizeof *handler);
    *handler = (struct tracepoint_handler){
        .base.sample = take_sample, .ingest = ingest, .event = event, .fixed_period = fixed_period};
    printer_open(&handler->printer, format);
    return handler;
}

bool tracepoint_handler_is_safe(const struct tracepoint_handler *handler)
{
    return printer_takes_any_sample(&handler->printer);
}

struct ingest_handler *tracepoint_handler_base(struct tracepoint_handler *handler)
{
    return &handler->base;
}

void tracepoint_handler_free(struct tracepoint_handler *handler)
{
    if (handler)
        printer_close(&handler->printer);
    free(handler);
}
