#include "perf/idle_code.h"

#include "base/text.h"

static struct symbol symbol_named(const struct symbol_table *kernel, const char *name)
{
    VEC_EACH (symbol, &kernel->symbols) {
        if (text_equal(symbol->name, name))
            return (struct symbol){symbol->address, .size = symbol->size};
    }
    return (struct symbol){0};
}

struct idle_code idle_code_find(const struct symbol_table *kernel)
{
    struct idle_code code = {symbol_named(kernel, "cpu_startup_entry"),
                             symbol_named(kernel, "handle_softirqs")};
    if (code.soft_interrupts.size == 0) /* before Linux 6.9 */
        code.soft_interrupts = symbol_named(kernel, "__do_softirq");
    return code.soft_interrupts.size > 0 ? code : (struct idle_code){0};
}

bool idle_code_is_asleep(const struct idle_code *code, const struct perf_record *record)
{
    bool is_idle = false;
    for (struct cursor chain = record->sample.callchain; record->pid == 0 && chain.left > 0;) {
        uint64_t address = cursor_u64(&chain) - 1;
        if (address - code->soft_interrupts.address < code->soft_interrupts.size)
            return false;
        is_idle |= address - code->loop.address < code->loop.size;
    }
    return is_idle;
}
