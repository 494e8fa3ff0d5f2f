#include "sampler/run_facts.h"

#include "base/clock.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>

enum {
    LISTED_PIDS = 64
};

static void emit_target(struct emitter *emitter, const struct target *target,
                        const struct target_spec *spec)
{
    emit_meta(emitter, META_TARGET, "%s", target->name);
    if (target->roots.ids.count == 0 || target->skips_refusals)
        return;
    struct buffer text = {0};
    for (size_t i = 0; i < MIN(target->roots.ids.count, LISTED_PIDS); i++)
        buffer_printf(&text, "%s%d", i > 0 ? "," : "", target->roots.ids.items[i]);
    emit_meta(emitter, META_PIDS, "%s", buffer_text(&text));
    text.size = 0;
    if (target->kind == TARGET_COMMAND) {
        for (char *const *word = spec->command; *word; word++)
            buffer_printf(&text, "%s%s", word > spec->command ? " " : "", *word);
    } else {
        proc_read_command(target->roots.ids.items[0], &text);
    }
    emit_meta(emitter, META_COMMAND, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void warn_of_left_out(struct emitter *emitter, const struct target *target)
{
    char *warning = target_describe_left_out(target);
    if (warning)
        emit_notice(emitter, NOTICE_WARNING, "children", "%s", warning);
    free(warning);
}

static void emit_machine(struct emitter *emitter, const struct machine *machine)
{
    struct utsname system;
    if (uname(&system) == 0) {
        emit_meta(emitter, META_HOST, "%s", system.nodename);
        emit_meta(emitter, META_KERNEL, "%s", system.release);
        emit_meta(emitter, META_ARCH, "%s", system.machine);
    }
    char model[128];
    machine_cpu_model(model, sizeof model);
    if (model[0])
        emit_meta(emitter, META_CPU_MODEL, "%s", model);
    emit_meta(emitter, META_CPU_COUNT, "%u", machine->cpu_count);
}

static void emit_method(struct emitter *emitter, const struct attachment *attachment)
{
    enum call_graph method = attachment->call_graph;
    if (attachment->dump_bytes)
        emit_meta(emitter, META_CALL_GRAPH, "%s,%u",
                  method == CALL_GRAPH_LIBUNWIND ? "libunwind" : "dwarf", attachment->dump_bytes);
    else
        emit_meta(emitter, META_CALL_GRAPH, "%s", method == CALL_GRAPH_LBR ? "lbr" : "fp");
    emit_meta(emitter, META_RECORDER, "%s", PACKAGE_STRING);

    time_t now = time(NULL);
    struct tm parts;
    char text[32];
    if (gmtime_r(&now, &parts) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts) > 0)
        emit_meta(emitter, META_STARTED, "%s", text);
    emit_meta(emitter, META_CLOCK_OFFSET, "%" PRIu64, clock_read(CLOCK_REALTIME) - clock_now());
}

void emit_run_facts(const struct attachment *attachment, const struct target_spec *spec)
{
    emit_target(attachment->emitter, attachment->target, spec);
    warn_of_left_out(attachment->emitter, attachment->target);
    emit_machine(attachment->emitter, &attachment->machine);
    emit_method(attachment->emitter, attachment);
}
