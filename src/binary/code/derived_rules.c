#include "binary/code/derived_rules.h"

#include "base/containers/map.h"
#include "binary/code/flow_step.h"
#include "binary/code/frame_state.h"

enum {
    PAGE_BYTES = 2048,
    PAGE_OVERLAP = 16, /* so that any instruction that begins in a page is whole there */
    CACHED_PAGES = 64,
    MOST_CACHED_RULES = 1 << 16,
    STEPS_TO_RETURN = 4096,
    STEPS_AFTER_GUESS = 1536,
    STEPS_IN_CALLEE = 256,
    STEPS_IN_CALLEES = 4096,
    STEPS_FROM_ENTRY = 4096,
    MOST_CALLEE_DEPTH = 3,
    LOOK_BACK_BYTES = 4096,
    MOST_ENTRY_DISTANCE = 1 << 16,
};

/* Tags in the map of rules. From TAG_ENTRY on, they count the distance back to an entry. */
enum {
    TAG_INTERRUPTED,
    TAG_AFTER_CALL,
    TAG_ENTRY,
};

enum callee_kind {
    CALLEE_RETURNS = 1, /* by way of none but such functions */
    CALLEE_IS_UNPROVEN,
};

struct code_page {
    uint64_t address;
    size_t size; /* 0 in a free one */
    uint8_t bytes[PAGE_BYTES + PAGE_OVERLAP];
};

struct derived_rules {
    const struct elf_file *file;
    bool has_link_register;
    struct code_page pages[CACHED_PAGES];
    struct map callees; /* to enum callee_kind */
    struct map rule_at; /* to index + 1 */
    VEC(struct cfi_rule) rules;
    size_t callee_steps; /* left for the present rule */
};

struct path {
    uint64_t address;
    struct frame_state state;
};

struct path_queue {
    VEC(struct path) paths;
    size_t taken;
};

/* Visits each instruction once, the nearest first. */
struct search {
    struct derived_rules *rules;
    size_t *steps_left;
    struct map seen;
    struct path_queue sure;
    struct path_queue doubtful; /* past a call that may never return; they wait for the others */
    struct path_queue guessed;  /* past a computed jump, where a case of its switch tends to be */
};

static const struct cfi_rule NO_RULE = {.kind = CFI_NONE};

struct derived_rules *derived_rules_new(const struct elf_file *file)
{
    if (!file->is_64_bit || (file->machine != EM_X86_64 && file->machine != EM_AARCH64))
        return NULL;
    struct derived_rules *rules = xcalloc(1, sizeof *rules);
    rules->file = file;
    rules->has_link_register = file->machine == EM_AARCH64;
    return rules;
}

static void forget(struct derived_rules *rules)
{
    map_free(&rules->callees);
    map_free(&rules->rule_at);
    VEC_FREE(&rules->rules);
}

void derived_rules_free(struct derived_rules *rules)
{
    if (rules)
        forget(rules);
    free(rules);
}

/* Segments need not begin at a page's start. */
static uint64_t page_start(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (address - segment->address < segment->file_size)
            return MAX(address - address % PAGE_BYTES, segment->address);
    return address;
}

/* Valid until the next call. */
static struct cursor code_at(struct derived_rules *rules, uint64_t address)
{
    struct code_page *page = &rules->pages[address / PAGE_BYTES % CACHED_PAGES];
    if (address - page->address >= page->size) {
        page->address = page_start(rules->file, address);
        page->size =
            elf_file_read_address(rules->file, page->address, page->bytes, sizeof page->bytes);
    }
    struct cursor code = cursor_over(page->bytes, page->size);
    cursor_take(&code, address - page->address);
    return code;
}

static struct flow_step step_at(struct derived_rules *rules, uint64_t address)
{
    return flow_step_read(rules->file->machine, code_at(rules, address), address);
}

static void add_path(struct path_queue *queue, uint64_t address, const struct frame_state *state)
{
    VEC_PUSH(&queue->paths, (struct path){address, *state});
}

static bool has_path(const struct path_queue *queue)
{
    return queue->taken < queue->paths.count;
}

static bool take_path(struct search *search, struct path *path)
{
    struct path_queue *queue = has_path(&search->sure)       ? &search->sure
                               : has_path(&search->doubtful) ? &search->doubtful
                                                             : &search->guessed;
    if (!has_path(queue) || *search->steps_left == 0)
        return false;
    *path = queue->paths.items[queue->taken++];
    return true;
}

static void search_free(struct search *search)
{
    map_free(&search->seen);
    VEC_FREE(&search->sure.paths);
    VEC_FREE(&search->doubtful.paths);
    VEC_FREE(&search->guessed.paths);
}

/*
 * Runs a path up to a call, a return or a computed jump, which it returns, and queues the branches
 * on the way. It also stops at `goal`, with STEP_ONWARD, and at a dead end, with STEP_UNKNOWN.
 */
static struct flow_step run_path(struct search *search, struct path *path, uint64_t goal)
{
    struct derived_rules *rules = search->rules;
    while (*search->steps_left > 0 && !map_get(&search->seen, path->address, 0)) {
        --*search->steps_left;
        map_put(&search->seen, path->address, 0, 1);
        if (path->address == goal)
            return (struct flow_step){.kind = STEP_ONWARD};
        struct flow_step step = step_at(rules, path->address);
        if (step.kind == STEP_UNKNOWN || step.kind == STEP_TRAP)
            break;
        struct stack_effect effect =
            stack_effect_read(rules->file->machine, code_at(rules, path->address));
        frame_state_apply(&path->state, &effect);
        path->address = step.kind == STEP_JUMP ? step.target : path->address + step.size;
        if (step.kind == STEP_BRANCH)
            add_path(&search->sure, step.target, &path->state);
        if (step.kind == STEP_CALL || step.kind == STEP_RETURN || step.kind == STEP_COMPUTED_JUMP)
            return step;
    }
    return (struct flow_step){.kind = STEP_UNKNOWN};
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_CALLEE_DEPTH deep */
static bool surely_returns(struct derived_rules *rules, uint64_t callee, unsigned depth)
{
    uint32_t known = map_get(&rules->callees, callee, 0);
    if (known || callee == 0 || depth == MOST_CALLEE_DEPTH || rules->callee_steps < STEPS_IN_CALLEE)
        return known == CALLEE_RETURNS;
    size_t steps = STEPS_IN_CALLEE;
    rules->callee_steps -= steps;
    struct search search = {rules, &steps};
    struct path path = {callee, frame_state_new(rules->has_link_register)};
    bool returns = false;
    do {
        struct flow_step step = run_path(&search, &path, 0);
        returns = step.kind == STEP_RETURN && frame_state_is_balanced(&path.state);
        if (step.kind == STEP_CALL && surely_returns(rules, step.target, depth + 1))
            add_path(&search.sure, path.address, &path.state);
    } while (!returns && take_path(&search, &path));
    search_free(&search);
    rules->callee_steps += steps;
    if (returns || depth == 0)
        map_put(&rules->callees, callee, 0, returns ? CALLEE_RETURNS : CALLEE_IS_UNPROVEN);
    return returns;
}

static void pass_call(struct search *search, struct path *path, uint64_t callee)
{
    bool returns = surely_returns(search->rules, callee, 0);
    if (frame_state_call(&path->state, !returns))
        add_path(returns ? &search->sure : &search->doubtful, path->address, &path->state);
}

/* A jump through one fixed pointer, as in the PLT, leaves the function; a switch does not. */
static bool is_tail_call(struct derived_rules *rules, const struct flow_step *jump)
{
    struct cursor code = code_at(rules, jump->address);
    if (rules->has_link_register)
        return jump->jumps_to & (1U << 16 | 1U << 17);
    return jump->data != 0 && jump->size >= 6 && code.at[jump->size - 6] == 0xff;
}

/* What the computed jumps that a search has met imply, for want of a return. */
struct jump_rules {
    struct cfi_rule after_epilogue;
    struct cfi_rule of_any; /* right in an interpreter's handler, which keeps no frame */
};

static void pass_jump(struct search *search, const struct path *path, struct jump_rules *jumps)
{
    struct cfi_rule *rule = path->state.has_released ? &jumps->after_epilogue : &jumps->of_any;
    if (rule->kind == CFI_NONE)
        *rule = frame_state_rule_at_start(&path->state);
    if (!path->state.has_released)
        add_path(&search->guessed, path->address, &path->state);
}

/* The rule if the path's last step leaves the function, else CFI_NONE. */
static struct cfi_rule follow(struct search *search, struct path *path, struct jump_rules *jumps)
{
    struct flow_step step = run_path(search, path, 0);
    if (step.kind == STEP_CALL)
        pass_call(search, path, step.target);
    if (step.kind != STEP_RETURN && step.kind != STEP_COMPUTED_JUMP)
        return NO_RULE;
    if (frame_state_drops_arguments(&path->state))
        return (struct cfi_rule){16, -8, -16, CFI_FROM_FP, CFI_SAVES_RETURN | CFI_SAVES_FRAME};
    if (step.kind == STEP_RETURN || is_tail_call(search->rules, &step))
        return frame_state_rule_at_start(&path->state);
    pass_jump(search, path, jumps);
    return NO_RULE;
}

static struct cfi_rule rule_by_return(struct derived_rules *rules, struct resumption place)
{
    size_t steps = STEPS_TO_RETURN;
    struct search search = {rules, &steps};
    struct path path = {place.address, frame_state_new(rules->has_link_register)};
    struct cfi_rule rule = NO_RULE;
    struct jump_rules jumps = {NO_RULE, NO_RULE};
    if (place.follows_call)
        pass_call(&search, &path, place.callee);
    else
        add_path(&search.sure, path.address, &path.state);
    while (rule.kind == CFI_NONE && take_path(&search, &path)) {
        rule = follow(&search, &path, &jumps);
        if (rule.kind == CFI_NONE && !has_path(&search.sure) && !has_path(&search.doubtful)) {
            rule = jumps.after_epilogue;
            steps = MIN(steps, STEPS_AFTER_GUESS);
        }
    }
    search_free(&search);
    return rule.kind == CFI_NONE && !place.follows_call ? jumps.of_any : rule;
}

/*
 * An `entry` that is only guessed must prove itself by making a frame for a call. From the middle
 * of a function, calls seem to be made with none.
 */
static struct cfi_rule rule_by_entry(struct search *search, uint64_t entry, bool is_guessed,
                                     uint64_t goal)
{
    struct path path = {entry, frame_state_new(search->rules->has_link_register)};
    struct cfi_rule rule = NO_RULE;
    bool is_proven = !is_guessed;
    do {
        struct flow_step step = run_path(search, &path, goal);
        if (step.kind == STEP_ONWARD && (is_proven || frame_state_may_call(&path.state))) {
            rule = frame_state_rule_at_end(&path.state);
            break;
        }
        if (step.kind != STEP_CALL)
            continue;
        if (!frame_state_may_call(&path.state) && !is_proven)
            break;
        is_proven = true;
        pass_call(search, &path, step.target);
    } while (take_path(search, &path));
    search_free(search);
    return rule;
}

/* Functions begin where the code before does not run on, which may also be after a call. */
static struct cfi_rule rule_by_guessed_entry(struct derived_rules *rules, uint64_t goal)
{
    VEC(uint64_t) entries = {0};
    bool has_ended = true;
    for (uint64_t at = goal - MIN(goal, LOOK_BACK_BYTES); at < goal;) {
        struct flow_step step = step_at(rules, at);
        if (has_ended && step.kind != STEP_PADDING && step.kind != STEP_UNKNOWN)
            VEC_PUSH(&entries, at);
        if (step.kind != STEP_PADDING)
            has_ended =
                step.kind != STEP_ONWARD && step.kind != STEP_PUSH && step.kind != STEP_BRANCH;
        at += MAX(step.size, 1);
    }
    size_t steps = STEPS_FROM_ENTRY;
    struct cfi_rule rule = NO_RULE;
    for (size_t i = entries.count; i-- > 0 && rule.kind == CFI_NONE && steps > 0;)
        rule = rule_by_entry(&(struct search){rules, &steps}, entries.items[i], true, goal);
    VEC_FREE(&entries);
    return rule;
}

/* clone() calls a thread's function, and passes the result straight to the system call exit. */
static bool ends_thread(struct derived_rules *rules, uint64_t address)
{
    static const struct {
        uint16_t machine;
        uint8_t size;
        const char *code;
    } endings[] = {
        {EM_X86_64, 8, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"},          /* musl */
        {EM_X86_64, 10, "\x48\x89\xc7\xb8\x3c\x00\x00\x00\x0f\x05"}, /* glibc */
        {EM_AARCH64, 8, "\xa8\x0b\x80\xd2\x01\x00\x00\xd4"},
    };
    struct cursor code = code_at(rules, address);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (endings[i].machine == rules->file->machine && code.left >= endings[i].size &&
            memcmp(code.at, endings[i].code, endings[i].size) == 0)
            return true;
    return false;
}

static struct cfi_rule derive(struct derived_rules *rules, struct resumption place)
{
    if (place.follows_call && place.callee == 0 && ends_thread(rules, place.address))
        return (struct cfi_rule){.kind = CFI_OUTERMOST};
    struct cfi_rule rule = rule_by_return(rules, place);
    return rule.kind == CFI_NONE ? rule_by_guessed_entry(rules, place.address) : rule;
}

/* The cached rule, or NULL and all is ready for working it out. */
static const struct cfi_rule *recall(struct derived_rules *rules, uint64_t address, uint32_t tag)
{
    uint32_t number = map_get(&rules->rule_at, address, tag);
    if (number)
        return &rules->rules.items[number - 1];
    if (rules->rules.count + rules->callees.count >= MOST_CACHED_RULES)
        forget(rules);
    rules->callee_steps = STEPS_IN_CALLEES;
    return NULL;
}

static struct cfi_rule remember(struct derived_rules *rules, uint64_t address, uint32_t tag,
                                struct cfi_rule rule)
{
    VEC_PUSH(&rules->rules, rule);
    map_put(&rules->rule_at, address, tag, (uint32_t)rules->rules.count);
    return rule;
}

struct cfi_rule derived_rule_at(struct derived_rules *rules, struct resumption place)
{
    uint32_t tag = place.follows_call ? TAG_AFTER_CALL : TAG_INTERRUPTED;
    const struct cfi_rule *known = recall(rules, place.address, tag);
    return known ? *known : remember(rules, place.address, tag, derive(rules, place));
}

struct cfi_rule derived_rule_from(struct derived_rules *rules, uint64_t entry, uint64_t address)
{
    if (address - entry > MOST_ENTRY_DISTANCE)
        return NO_RULE;
    uint32_t tag = TAG_ENTRY + (uint32_t)(address - entry);
    const struct cfi_rule *known = recall(rules, address, tag);
    size_t steps = STEPS_FROM_ENTRY;
    return known ? *known
                 : remember(rules, address, tag,
                            rule_by_entry(&(struct search){rules, &steps}, entry, false, address));
}
