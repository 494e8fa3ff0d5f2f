#include "collect/calls/probe_points.h"

#include "base/text.h"
#include "binary/code/flow_step.h"
#include "os/proc.h"

enum {
    MOST_FOLLOWED_FUNCTIONS = 24,
    LONGEST_INSTRUCTION = 15,
};

struct reached_function {
    struct image_symbol function;
    struct function_exits exits;
};

struct jump_search {
    struct target_images *images;
    VEC(struct reached_function) reached; /* the probed function first */
};

static struct flow_step read_step(const struct elf_file *file, uint64_t address)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = elf_file_read_address(file, address, bytes, sizeof bytes);
    return flow_step_read(file->machine, cursor_over(bytes, size), address);
}

/* Rust and -fno-plt jump through slots, which the loader fills once and for all. */
static void find_bound(struct target_images *images, const struct target_image *from, uint64_t slot,
                       image_symbols *found)
{
    const struct elf_section *section = slot ? elf_file_section_at(from->file, slot) : NULL;
    uint64_t address = 0;
    if (!section || !text_equal(section->name, ".got") || !from->task ||
        proc_read_memory(from->task, slot + from->bias, &address, sizeof address) != sizeof address)
        return;
    VEC_EACH (image, &images->each)
        if ((*image)->task == from->task &&
            elf_file_section_at((*image)->file, address - (*image)->bias))
            target_image_find_at(*image, address - (*image)->bias, found);
}

/* Any file's function of the name may be the one that the loader binds a stub to. */
static void find_definitions(struct target_images *images, const char *stub, image_symbols *found)
{
    size_t length = strcspn(stub, "@");
    VEC_EACH (image, &images->each) {
        VEC_EACH (symbol, &module_symbols((*image)->module)->symbols) {
            if (!(symbol->kind & (SYMBOL_FUNCTION | SYMBOL_INDIRECT)) ||
                (symbol->flags & SYMBOL_IS_LOCAL) || strncmp(symbol->name, stub, length) != 0 ||
                symbol->name[length] != '\0')
                continue;
            struct image_symbol function = {*image, *symbol};
            if (symbol->kind == SYMBOL_FUNCTION || image_symbol_follow_choice(&function))
                VEC_PUSH(found, function);
        }
    }
}

static void find_targets(struct target_images *images, const struct image_symbol *function,
                         uint64_t jump, image_symbols *found)
{
    struct image_symbol target = *function;
    if (function->symbol.kind != SYMBOL_PLT) {
        struct flow_step step = read_step(function->image->file, jump);
        if (step.kind == STEP_JUMP || step.kind == STEP_BRANCH)
            target_image_find_at(function->image, step.target, found);
        else
            find_bound(images, function->image, step.data, found);
        if (found->count == 0 || found->items[0].symbol.kind != SYMBOL_PLT)
            return;
        target = found->items[--found->count];
    }
    find_definitions(images, target.symbol.name, found);
}

static bool reach(struct jump_search *search, const struct image_symbol *function)
{
    VEC_EACH (known, &search->reached)
        if (known->function.image == function->image &&
            known->function.symbol.address == function->symbol.address)
            return true;
    struct reached_function next = {*function};
    if (search->reached.count > MOST_FOLLOWED_FUNCTIONS ||
        !function_exits_find(module_exits(function->image->module), &function->symbol, &next.exits,
                             &(struct error){0}))
        return false;
    VEC_PUSH(&search->reached, next);
    return true;
}

/* Whether the exits of all that a tail jump may lead to are known. */
static bool follow(struct jump_search *search, const struct image_symbol *function, uint64_t jump)
{
    image_symbols targets = {0};
    find_targets(search->images, function, jump, &targets);
    bool is_followed = targets.count > 0;
    VEC_EACH (target, &targets)
        is_followed = is_followed && reach(search, target);
    VEC_FREE(&targets);
    return is_followed;
}

static void add_exits(struct jump_search *search, size_t index, struct probe_points *points)
{
    struct reached_function from = search->reached.items[index];
    VEC_EACH (code, &from.exits.each) {
        struct call_exit exit = {*code, .is_beyond = index > 0};
        exit.is_followed =
            code->kind == EXIT_TAIL_JUMP && follow(search, &from.function, code->address);
        if (!exit.is_beyond || (!exit.is_followed && code->kind != EXIT_RESTART))
            VEC_PUSH(&points->exits, (struct exit_point){from.function.image, exit});
    }
}

bool probe_points_find(struct target_images *images, const struct image_symbol *function,
                       struct probe_points *points, struct error *why_not)
{
    struct reached_function first = {*function};
    bool is_found = function_exits_find(module_exits(function->image->module), &function->symbol,
                                        &first.exits, why_not);
    *points = (struct probe_points){.entry = first.exits.entry};
    struct jump_search search = {images};
    /* A stub is one tail jump, and only worth timing if that can be followed. */
    bool is_stub = !is_found && function->symbol.kind == SYMBOL_PLT;
    if (is_stub)
        VEC_PUSH(&first.exits.each, (struct function_exit){points->entry, EXIT_TAIL_JUMP});
    VEC_PUSH(&search.reached, first);
    for (size_t i = 0; i < search.reached.count; i++) {
        add_exits(&search, i, points);
        VEC_FREE(&search.reached.items[i].exits.each);
    }
    VEC_FREE(&search.reached);
    return is_stub ? points->exits.items[0].exit.is_followed : is_found;
}
