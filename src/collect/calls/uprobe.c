#include "collect/calls/uprobe.h"

#include "binary/elf/go_table.h"

/* Go keeps the running goroutine in a register, and that begins with the bounds of its stack. */
static const char *goroutine_values(const struct elf_file *file)
{
    if (file->machine == EM_AARCH64 && go_built(file))
        return "g=%x28:u64 low=+0(%x28):u64 high=+8(%x28):u64";
    if (file->machine == EM_X86_64 && go_built(file))
        return "g=%r14:u64 low=+0(%r14):u64 high=+8(%r14):u64";
    return "";
}

bool uprobe_define(struct tracefs *tracefs, const struct elf_file *file, uint64_t address,
                   const char *values, uint64_t *tracepoint, struct error *error)
{
    char *all = xasprintf("%s %s", values, goroutine_values(file));
    bool is_defined = tracefs_define_in_file(tracefs, file, address, all, tracepoint, error);
    free(all);
    return is_defined;
}

struct cursor uprobe_values(const struct perf_record *record)
{
    struct cursor values = record->sample.raw;
    cursor_take(&values, PROBE_HEADER_BYTES);
    return values;
}

/*
 * Go moves a stack when it grows, and a goroutine from thread to thread, but a frame keeps its
 * distance from the stack's top. In assembly and C the register may hold anything.
 */
struct call_place uprobe_place(const struct perf_record *record, struct cursor rest, uint64_t frame)
{
    struct call_place place = {.pid = record->pid, .tid = record->tid, .frame = frame};
    uint64_t goroutine = cursor_u64(&rest);
    uint64_t low = cursor_u64(&rest);
    uint64_t high = cursor_u64(&rest);
    if (!rest.failed && frame >= low && frame < high) {
        place.goroutine = goroutine;
        place.frame = UINT64_MAX - (high - frame);
    }
    return place;
}
