/* The text of -e, looked up on a made-up machine so that the real tracefs is never touched. */

/* NOLINTNEXTLINE(bugprone-suspicious-include): a harness is built from one file */
#include "support/made_up_machine.c"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *folder;
    if (!folder) {
        /* A real CPU's thousands of names would make each "did you mean" slow. */
        setenv("LIBPFM_FORCE_PMU", "ix86arch", true);
        folder = made_up_machine_create();
    }
    struct event_list list = made_up_machine_events(folder);
    struct error error = {0};
    char *text = xstrndup((const char *)bytes, size);
    bool parsed = event_list_parse(&list, text, &error);
    if (parsed ? list.count == 0 : error.text[0] == '\0')
        abort();
    VEC_EACH (spec, &list)
        if (!*spec->name || !*spec->unit)
            abort();
    free(text);
    event_list_free(&list);
    return 0;
}
