#include "profile/query/verdict.h"

#include "base/units.h"
#include "binary/elf/short_name.h"
#include "profile/query/analysis_internal.h"

/* Percentages. Starvation is judged first; the others are of the time that is left. */
enum {
    STARVED_FROM = 40,
    WAITING_FROM = 60,
    USER_FROM = 60,
    KERNEL_FROM = 50,
};

enum {
    HOTSPOT_FROM = 10, /* percent */
    NAME_ROOM = 28
};

enum verdict verdict_of(const struct usage *usage)
{
    uint64_t served = usage->user + usage->kernel + usage->waiting;
    if (units_percent(usage->runnable, served + usage->runnable) >= STARVED_FROM)
        return VERDICT_STARVED;
    if (units_percent(usage->waiting, served) >= WAITING_FROM)
        return VERDICT_WAITING;
    if (units_percent(usage->user, served) >= USER_FROM)
        return VERDICT_CPU;
    return units_percent(usage->kernel, served) >= KERNEL_FROM ? VERDICT_KERNEL : VERDICT_MIXED;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_MIXED] = "mixed",     [VERDICT_CPU] = "cpu",         [VERDICT_KERNEL] = "kernel",
        [VERDICT_WAITING] = "waiting", [VERDICT_STARVED] = "starved",
    };
    return names[verdict];
}

/* The share comes after the name, and must still fit on the line. */
static void add_name(struct buffer *out, const char *whole)
{
    struct buffer name = {0};
    short_name_add(&name, whole, NAME_DETAIL_PATH);
    buffer_printf(out, ": %s", short_name_tail(buffer_text(&name), NAME_ROOM));
    buffer_free(&name);
}

static void describe_cause(struct buffer *out, enum verdict verdict, struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    if (totals->event.kind == EVENT_OTHER && strncmp(totals->event.name, "cycles", 6) != 0)
        return;
    enum activity_kind kind = verdict == VERDICT_WAITING  ? ACTIVITY_WAITING
                              : verdict == VERDICT_KERNEL ? ACTIVITY_KERNEL
                                                          : ACTIVITY_USER;
    cause_vec causes = {0};
    analysis_causes(analysis, kind, &causes);
    if (causes.count > 0) {
        const struct cause *top = causes.items;
        double share = units_percent(top->weight, totals->weight);
        buffer_add_text(out, verdict == VERDICT_CPU && share < HOTSPOT_FROM ? ", spread out" : "");
        add_name(out, profile_function(analysis->profile, top->function)->name);
        if (*top->wait_kind)
            buffer_printf(out, " (%s)", top->wait_kind);
        buffer_printf(out, ", %.0f%%", share);
    }
    VEC_FREE(&causes);
}

void verdict_describe(struct buffer *out, const struct usage *usage, struct analysis *analysis)
{
    if (usage->span == 0)
        return;
    struct usage_shares shares = usage_shares(usage);
    enum verdict verdict = verdict_of(usage);
    if (verdict == VERDICT_STARVED) {
        buffer_printf(out, "Starved of CPU: ready but not running, %.0f%%", shares.runnable);
        return;
    }
    if (verdict == VERDICT_MIXED) {
        buffer_add_text(out, "Mixed: no single cause");
        return;
    }
    buffer_add_text(out, verdict == VERDICT_CPU      ? "CPU-bound"
                         : verdict == VERDICT_KERNEL ? "Kernel-bound"
                                                     : "Waiting");
    if (analysis)
        describe_cause(out, verdict, analysis);
}
