/*
 * The code is followed from the function's start and from its landing pads, so bytes that nothing
 * leads to are never taken for instructions. The cases of a switch are the exception: they are
 * what is left over in a function that has one and keeps no data among its code.
 */
#include "binary/code/function_exits.h"

#include "base/text.h"
#include "binary/cfi/cfi.h"
#include "binary/code/code_pieces.h"
#include "binary/code/flow_step.h"
#include "binary/elf/go_table.h"

/* The instruction at which to count the calls of a function. */
struct function_entry {
    uint64_t address;       /* ELF; the stack pointer there is the one at the start */
    bool skips_stack_check; /* Go's, which runs again after the stack has grown */
    bool can_be_probed;
};

enum {
    GO_CHECK_BYTES = 40,
    MOST_SKIPPED_BYTES = 256,
};

/*
 * Go's check for stack room: cmp ...,16(%r14); jbe, with 24 for 16 on the system stack. Returns
 * the bytes up to its end, or 0.
 */
static size_t go_check_length_x86(struct cursor code)
{
    bool has_compared = false;
    for (size_t length = 0; length < GO_CHECK_BYTES;) {
        struct flow_step step = flow_step_read(EM_X86_64, code, length);
        length += step.size;
        if (step.kind == STEP_BRANCH && has_compared)
            return length;
        if (step.kind != STEP_ONWARD && step.kind != STEP_BRANCH)
            break;
        const uint8_t *bytes = cursor_take(&code, step.size);
        has_compared =
            step.size == 4 && bytes[1] == 0x3b && bytes[2] == 0x66 && (bytes[3] | 8) == 24;
    }
    return 0;
}

/* The same on ARM: ldr x16,[x28,#16]; ...; b.ls. */
static size_t go_check_length_arm(struct cursor code)
{
    if ((cursor_u32(&code) | 0x400) != 0xf9400f90)
        return 0;
    for (size_t length = 8; length <= GO_CHECK_BYTES; length += 4)
        if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
            return length;
    return 0;
}

static size_t go_check_length(const struct elf_file *file, struct cursor code)
{
    if (!go_built(file))
        return 0;
    if (file->machine == EM_AARCH64)
        return go_check_length_arm(code);
    return file->machine == EM_X86_64 ? go_check_length_x86(code) : 0;
}

/* The first instruction that every call reaches and that the kernel can probe, else the start. */
static struct function_entry function_entry_find(const struct elf_file *file,
                                                 const struct symbol *function)
{
    uint8_t bytes[MOST_SKIPPED_BYTES];
    size_t size = MIN(sizeof bytes, function->size);
    size = elf_file_read_address(file, function->address, bytes, size);
    struct cursor code = elf_file_cursor(file, bytes, size);
    size_t check = go_check_length(file, code);
    struct flow_step step = {.address = function->address, .size = (uint32_t)check};
    do {
        cursor_take(&code, step.size);
        step = flow_step_read(file->machine, code, step.address + step.size);
    } while (step.probing == PROBING_NEXT);
    if (step.probing == PROBING_FAILS)
        return (struct function_entry){.address = function->address};
    return (struct function_entry){step.address, check > 0, .can_be_probed = true};
}

enum {
    MOST_CODE_BYTES = 4 << 20,
    MOST_PARTS = 16,
    MOST_TABLE_ENTRIES = 256,
};

struct exit_finder {
    const struct elf_file *file;
    const struct symbol_table *table;
    struct cfi *cfi; /* NULL for a machine whose code we cannot follow */
    code_piece_list pieces;
    bool is_go;
};

enum mark {
    MARK_UNSEEN,
    MARK_START, /* of an instruction */
    MARK_INSIDE,
};

struct part {
    struct code_piece piece;
    uint8_t *bytes;
    uint8_t *marks; /* an enum mark for each byte */
    uint64_t swept; /* up to here, all that is unseen is padding */
};

struct walk {
    struct exit_finder *finder;
    const struct symbol *function;
    struct function_entry entry;
    struct function_exits *out;
    struct error *why_not;
    struct part parts[MOST_PARTS];
    size_t part_count;
    size_t code_bytes;
    address_list waiting;
    address_list jump_targets;
    address_list data; /* that the instructions refer to */
    bool has_switch;
    bool has_assumed_switch;    /* a computed jump, only because the frame is still there */
    bool has_assumed_tail_jump; /* one without a frame, which does not look like a switch */
    bool has_stale_rules;       /* the call frame information leaves out the epilogues */
};

/* What is known from the instructions that ran just before. */
struct run {
    enum step_kind previous; /* other than padding */
    uint32_t sums;           /* the registers that hold one */
    uint64_t data;           /* the last that was referred to */
};

enum frame_state {
    FRAME_UNDESCRIBED,
    FRAME_ABSENT, /* the stack is as a call leaves it */
    FRAME_PRESENT,
};

struct exit_finder *exit_finder_new(const struct elf_file *file, const struct symbol_table *table)
{
    static const struct cfi_registers x86_64 = {17, 7, 6, 16}, aarch64 = {32, 31, 29, 30};
    struct exit_finder *finder = xmalloc(sizeof *finder);
    *finder = (struct exit_finder){file, table, .is_go = go_built(file)};
    if (file->machine == EM_X86_64 || file->machine == EM_AARCH64) {
        finder->cfi = cfi_new(file, file->machine == EM_X86_64 ? x86_64 : aarch64);
        code_pieces_read(file, &finder->pieces);
    }
    return finder;
}

void exit_finder_free(struct exit_finder *finder)
{
    if (!finder)
        return;
    cfi_free(finder->cfi);
    VEC_FREE(&finder->pieces);
    free(finder);
}

static enum frame_state frame_at(const struct exit_finder *finder, uint64_t address)
{
    struct cfi_rule rule = cfi_rule_at(finder->cfi, address);
    if (rule.kind == CFI_NONE || rule.kind == CFI_UNREADABLE)
        return FRAME_UNDESCRIBED;
    int32_t pushed_by_call = finder->file->machine == EM_X86_64 ? 8 : 0;
    return rule.kind == CFI_FROM_SP && rule.cfa_offset == pushed_by_call ? FRAME_ABSENT
                                                                         : FRAME_PRESENT;
}

/* The piece of code that holds an address. False if nothing gives its bounds. */
static bool find_piece(const struct exit_finder *finder, uint64_t address, struct code_piece *piece)
{
    const struct code_piece *described = code_pieces_find(&finder->pieces, address);
    const struct symbol *symbol = symbol_table_at(finder->table, address);
    if (described)
        *piece = *described;
    else if (symbol && !(symbol->flags & SYMBOL_SIZE_IS_GUESSED))
        *piece = (struct code_piece){symbol->address, .end = symbol->address + symbol->size};
    else
        return false;
    return address >= piece->start && address < piece->end;
}

static bool is_named_cold(const struct exit_finder *finder, const struct symbol *symbol)
{
    const char *suffix = symbol && !finder->is_go ? strstr(symbol->name, ".cold") : NULL;
    return suffix && (suffix[5] == '\0' || suffix[5] == '.');
}

static struct part *part_at(struct walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->part_count; i++)
        if (address >= walk->parts[i].piece.start && address < walk->parts[i].piece.end)
            return &walk->parts[i];
    return NULL;
}

/* Whether an address is in the function's code, and not merely the function's own address. */
static bool is_label(struct walk *walk, uint64_t address)
{
    const struct part *part = part_at(walk, address);
    return part && address != walk->function->address &&
           (address != part->piece.start || frame_at(walk->finder, address) == FRAME_PRESENT);
}

/* Takes in the piece that holds an address. */
static bool add_part(struct walk *walk, uint64_t address)
{
    const struct elf_file *file = walk->finder->file;
    struct code_piece piece;
    if (!find_piece(walk->finder, address, &piece))
        return FAIL(walk->why_not, "the file does not say where its code ends");
    size_t size = (size_t)(piece.end - piece.start);
    if (walk->part_count == MOST_PARTS || size > MOST_CODE_BYTES - walk->code_bytes)
        return FAIL(walk->why_not, "it has too much code to follow");
    walk->code_bytes += size;
    struct part *part = &walk->parts[walk->part_count++];
    *part = (struct part){piece, xmalloc(size), xcalloc(size, 1), piece.start};
    if (elf_file_read_address(file, piece.start, part->bytes, size) != size)
        return FAIL(walk->why_not, "its code is not in the file");
    return code_piece_landing_pads(file, &piece, &walk->waiting) ||
           FAIL(walk->why_not, "its table of exception handlers cannot be read");
}

static struct flow_step step_at(const struct walk *walk, const struct part *part, uint64_t address)
{
    struct cursor code =
        cursor_over(part->bytes + (address - part->piece.start), part->piece.end - address);
    return flow_step_read(walk->finder->file->machine, code, address);
}

static bool add_exit(struct walk *walk, const struct flow_step *step, enum exit_kind kind)
{
    if (step->probing != PROBING_WORKS)
        return FAIL(walk->why_not, "it leaves by an instruction that the kernel cannot probe");
    if (step->kind == STEP_BRANCH && step->untaken_when == 0)
        return FAIL(walk->why_not, "a probe cannot tell whether one of its jumps is taken");
    VEC_PUSH(&walk->out->each, (struct function_exit){step->address, kind, step->untaken_when});
    return true;
}

static bool is_in_stubs(const struct elf_file *file, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(file, address);
    return section &&
           (text_starts_with(section->name, ".plt") || text_equal(section->name, ".iplt"));
}

/* Whether a piece is described right after the function, but lies elsewhere, as cold parts do. */
static bool is_placed_like_cold_part(const struct walk *walk, uint64_t start)
{
    const struct code_piece *own = &walk->parts[0].piece;
    return start == own->described_next && start < own->start;
}

static bool starts_other_function(const struct walk *walk, uint64_t address)
{
    const struct exit_finder *finder = walk->finder;
    const struct symbol *symbol = symbol_table_at(finder->table, address);
    if ((symbol && symbol->kind == SYMBOL_PLT) || is_in_stubs(finder->file, address))
        return true;
    /* In Go, a function that changes stacks seems to have a frame from its start. */
    if (!finder->is_go && frame_at(finder, address) == FRAME_PRESENT)
        return false;
    if (symbol && symbol->address == address)
        return !is_named_cold(finder, symbol);
    const struct code_piece *piece = code_pieces_find(&finder->pieces, address);
    return piece && piece->start == address && !is_placed_like_cold_part(walk, address);
}

static bool leave_by_jump(struct walk *walk, const struct flow_step *step, enum exit_kind kind)
{
    if (frame_at(walk->finder, step->address) == FRAME_PRESENT) {
        /* Older versions of clang describe no epilogues on aarch64. */
        if (walk->finder->file->machine != EM_AARCH64)
            return FAIL(walk->why_not, "it jumps to a function without giving up its stack frame");
        walk->has_stale_rules = true;
    }
    return add_exit(walk, step, kind);
}

static bool follow_jump(struct walk *walk, const struct part *part, const struct flow_step *step)
{
    uint64_t start = walk->function->address, target = step->target;
    if (target == start && walk->entry.skips_stack_check)
        return true;
    if (target >= start && target <= walk->entry.address)
        return leave_by_jump(walk, step, EXIT_RESTART);
    if (!part_at(walk, target)) {
        bool is_function = starts_other_function(walk, target);
        /* Compilers send a case that cannot happen to the end of the code. */
        if (target == part->piece.end &&
            (frame_at(walk->finder, step->address) == FRAME_PRESENT
                 ? frame_at(walk->finder, target) != FRAME_PRESENT
                 : !is_function && !code_pieces_find(&walk->finder->pieces, target)))
            return true;
        if (is_function)
            return leave_by_jump(walk, step, EXIT_TAIL_JUMP);
    }
    VEC_PUSH(&walk->waiting, target);
    VEC_PUSH(&walk->jump_targets, target);
    return true;
}

/* Its first entries may lead to the cold part, which need not be known yet. */
static bool is_table_of_labels(struct walk *walk, uint64_t address)
{
    uint64_t bytes[MOST_TABLE_ENTRIES];
    const struct elf_file *file = walk->finder->file;
    size_t size = address ? elf_file_read_address(file, address, bytes, sizeof bytes) : 0;
    struct cursor entries = elf_file_cursor(file, bytes, size);
    while (entries.left > 0) {
        uint64_t entry = cursor_u64(&entries);
        if (is_label(walk, entry))
            return true;
        const struct code_piece *piece = code_pieces_find(&walk->finder->pieces, entry);
        if (!piece || piece->start != walk->parts[0].piece.described_next)
            break;
    }
    return false;
}

static bool follow_computed_jump(struct walk *walk, const struct flow_step *step,
                                 const struct run *run)
{
    if ((step->jumps_to & run->sums) || is_table_of_labels(walk, run->data)) {
        walk->has_switch = true;
        return true;
    }
    enum frame_state frame = frame_at(walk->finder, step->address);
    if (frame == FRAME_UNDESCRIBED)
        return FAIL(walk->why_not, "it jumps through a pointer and has no unwind tables");
    if (frame == FRAME_PRESENT) {
        walk->has_switch = walk->has_assumed_switch = true;
        return true;
    }
    walk->has_assumed_tail_jump = true;
    return add_exit(walk, step, EXIT_TAIL_JUMP);
}

static bool follow_return(struct walk *walk, const struct flow_step *step, const struct run *run)
{
    if (run->previous == STEP_PUSH)
        return FAIL(walk->why_not, "it does not return to its caller as other functions do");
    walk->has_stale_rules |= frame_at(walk->finder, step->address) == FRAME_PRESENT;
    return add_exit(walk, step, EXIT_RETURN);
}

static bool follow_step(struct walk *walk, const struct part *part, const struct flow_step *step,
                        const struct run *run)
{
    switch (step->kind) {
    case STEP_UNKNOWN:
        return FAIL(walk->why_not, "it has an unknown instruction, or data among its code");
    case STEP_CALL:
        return !is_label(walk, step->target) ||
               FAIL(walk->why_not, "it calls into its own code, so not every return leaves it");
    case STEP_JUMP:
    case STEP_BRANCH:
        return follow_jump(walk, part, step);
    case STEP_COMPUTED_JUMP:
        return follow_computed_jump(walk, step, run);
    case STEP_RETURN:
        return follow_return(walk, step, run);
    default:
        return true;
    }
}

static bool fail_as_unbounded(struct walk *walk)
{
    return FAIL(walk->why_not, "it jumps through a pointer that may lead anywhere");
}

static bool mark_instruction(struct walk *walk, struct part *part, const struct flow_step *step)
{
    uint8_t *marks = part->marks + (step->address - part->piece.start);
    for (uint32_t i = 0; i < step->size; i++) {
        if (marks[i] != MARK_UNSEEN)
            return FAIL(walk->why_not, "its instructions overlap, or it has data among its code");
        marks[i] = i == 0 ? MARK_START : MARK_INSIDE;
    }
    return true;
}

static void extend_run(struct run *run, const struct flow_step *step)
{
    if (step->kind != STEP_PADDING)
        run->previous = step->kind;
    run->sums = step->kind == STEP_CALL ? 0 : (run->sums & ~step->overwrites) | step->sums;
}

/* Follows the code from an address for as long as it runs straight on. */
static bool follow_run(struct walk *walk, struct part *part, uint64_t address)
{
    struct run run = {.previous = STEP_PADDING};
    struct flow_step step;
    do {
        if (part->marks[address - part->piece.start] == MARK_START)
            return true;
        step = step_at(walk, part, address);
        if (step.data != 0)
            run.data = step.data;
        /* A table that only the jump itself reads is a plain switch's, and feeds no other jump. */
        if (step.data != 0 && (step.kind != STEP_COMPUTED_JUMP || part_at(walk, step.data)))
            VEC_PUSH(&walk->data, step.data);
        if (!mark_instruction(walk, part, &step) || !follow_step(walk, part, &step, &run))
            return false;
        if (step.kind == STEP_JUMP || step.kind == STEP_COMPUTED_JUMP || step.kind == STEP_RETURN ||
            step.kind == STEP_TRAP)
            return true;
        extend_run(&run, &step);
        address += step.size;
    } while (address < part->piece.end);
    /* Compiled code only ends like this where it cannot go on, as after a call of abort(). */
    return run.previous == STEP_CALL || run.previous == STEP_PADDING ||
           frame_at(walk->finder, step.address) == FRAME_PRESENT ||
           FAIL(walk->why_not, "it runs on into the next function");
}

static bool follow_waiting(struct walk *walk)
{
    while (walk->waiting.count > 0) {
        uint64_t address = walk->waiting.items[--walk->waiting.count];
        if (!part_at(walk, address) && !add_part(walk, address))
            return false;
        if (!follow_run(walk, part_at(walk, address), address))
            return false;
    }
    return true;
}

/* The next instruction of a part that nothing has led to and that is no padding. False if none. */
static bool next_unseen(const struct walk *walk, struct part *part, struct flow_step *step)
{
    while (part->swept < part->piece.end) {
        if (part->marks[part->swept - part->piece.start] != MARK_UNSEEN) {
            part->swept++;
            continue;
        }
        *step = step_at(walk, part, part->swept);
        if (step->kind != STEP_PADDING && step->kind != STEP_TRAP)
            return true;
        part->swept += step->size;
    }
    return false;
}

/* A switch may be all that leads to the cold part. */
static bool add_cold_part(struct walk *walk)
{
    uint64_t start = walk->parts[0].piece.described_next;
    const struct exit_finder *finder = walk->finder;
    bool is_cold =
        start != 0 &&
        (is_named_cold(finder, symbol_table_at(finder->table, start)) ||
         (is_placed_like_cold_part(walk, start) && frame_at(finder, start) == FRAME_PRESENT));
    return !is_cold || part_at(walk, start) || is_in_stubs(finder->file, start) ||
           (add_part(walk, start) && follow_waiting(walk));
}

/* Follows the cases of switches, and the call at which Go resumes a function after a panic. */
static bool follow_unseen(struct walk *walk)
{
    if (walk->has_switch && !add_cold_part(walk))
        return false;
    struct flow_step step;
    for (size_t i = 0; i < walk->part_count; i++) {
        while (next_unseen(walk, &walk->parts[i], &step)) {
            if (!walk->has_switch && !(walk->finder->is_go && step.kind == STEP_CALL)) {
                if (walk->has_assumed_tail_jump)
                    return fail_as_unbounded(walk);
                break;
            }
            VEC_PUSH(&walk->waiting, step.address);
            if (!follow_waiting(walk))
                return false;
        }
    }
    return true;
}

/* Whether the function has addresses of its own code at hand, as it needs for a computed goto. */
static bool holds_labels(struct walk *walk)
{
    VEC_EACH (address, &walk->data)
        if ((is_label(walk, *address) && !walk->has_switch) || is_table_of_labels(walk, *address))
            return true;
    return false;
}

/* Looks for what contradicts the assumptions that were made on the way. */
static bool check_assumptions(struct walk *walk)
{
    /* On aarch64, data cannot put us out of step, and a switch counts from one of its cases. */
    bool is_x86 = walk->finder->file->machine == EM_X86_64;
    VEC_EACH (address, &walk->data) {
        const struct part *part = part_at(walk, *address);
        if (is_x86 && part && is_label(walk, *address) &&
            part->marks[*address - part->piece.start] != MARK_UNSEEN)
            return FAIL(walk->why_not, "it takes addresses inside its code, which may hold data");
    }
    if ((walk->has_assumed_switch && walk->has_stale_rules) ||
        (walk->has_assumed_tail_jump && !walk->finder->is_go && holds_labels(walk)))
        return fail_as_unbounded(walk);
    return true;
}

static bool check_start(struct walk *walk)
{
    const struct exit_finder *finder = walk->finder;
    const struct symbol *function = walk->function;
    if (!finder->cfi)
        return FAIL(walk->why_not, "only x86-64 and aarch64 code can be timed");
    if (function->address == finder->file->entry || is_named_cold(finder, function) ||
        (function->kind != SYMBOL_PLT && frame_at(finder, function->address) == FRAME_PRESENT))
        return FAIL(walk->why_not, "it is not called and left like other functions");
    return walk->entry.can_be_probed ||
           FAIL(walk->why_not, "it starts with an instruction that the kernel cannot probe");
}

static int compare_exits(const void *first, const void *second)
{
    const struct function_exit *a = first;
    const struct function_exit *b = second;
    return COMPARE(a->address, b->address);
}

static bool check_some_exit(struct walk *walk)
{
    VEC_EACH (exit, &walk->out->each)
        if (exit->kind != EXIT_RESTART)
            return true;
    return FAIL(walk->why_not, "it never returns");
}

static bool follow_all(struct walk *walk)
{
    VEC_PUSH(&walk->waiting, walk->function->address);
    return follow_waiting(walk) && follow_unseen(walk) && check_assumptions(walk);
}

static void walk_free(struct walk *walk)
{
    for (size_t i = 0; i < walk->part_count; i++) {
        free(walk->parts[i].bytes);
        free(walk->parts[i].marks);
    }
    VEC_FREE(&walk->waiting);
    VEC_FREE(&walk->jump_targets);
    VEC_FREE(&walk->data);
}

bool function_exits_find(struct exit_finder *finder, const struct symbol *function,
                         struct function_exits *out, struct error *why_not)
{
    struct walk walk = {finder, function, function_entry_find(finder->file, function), out,
                        .why_not = why_not};
    *out = (struct function_exits){.entry = walk.entry.address};
    bool is_sure = check_start(&walk);
    if (function->kind == SYMBOL_PLT) /* a stub is one tail jump */
        VEC_PUSH(&out->each, (struct function_exit){out->entry, EXIT_TAIL_JUMP});
    else
        is_sure = is_sure && follow_all(&walk) && check_some_exit(&walk);
    walk_free(&walk);
    if (!is_sure)
        VEC_FREE(&out->each);
    VEC_SORT(&out->each, compare_exits);
    return is_sure;
}

static bool read_call(const struct walk *walk, const struct part *part, uint64_t return_address,
                      struct call_points *out)
{
    size_t at = (size_t)(return_address - part->piece.start) - 1;
    while (part->marks[at] == MARK_INSIDE)
        at--;
    struct flow_step step = step_at(walk, part, part->piece.start + at);
    if (part->marks[at] != MARK_START || step.kind != STEP_CALL || step.probing != PROBING_WORKS ||
        step.address + step.size != return_address)
        return false;
    out->address = step.address;
    do {
        out->after = step.address + step.size;
        if (out->after >= part->piece.end)
            return false;
        step = step_at(walk, part, out->after);
    } while (step.probing == PROBING_NEXT);
    out->is_shared = false;
    VEC_EACH (target, &walk->jump_targets)
        out->is_shared |= *target >= return_address && *target <= out->after;
    return step.probing == PROBING_WORKS;
}

bool function_call_find(struct exit_finder *finder, uint64_t return_address,
                        struct call_points *out)
{
    struct code_piece piece;
    if (!finder->cfi || !find_piece(finder, return_address - 1, &piece))
        return false;
    struct symbol caller = {.address = piece.start,
                            .size = (uint32_t)MIN(piece.end - piece.start, UINT32_MAX)};
    struct function_exits exits = {0};
    struct error ignored = {0};
    struct walk walk = {finder, &caller, function_entry_find(finder->file, &caller), &exits,
                        .why_not = &ignored};
    const struct part *part = follow_all(&walk) ? part_at(&walk, return_address - 1) : NULL;
    bool is_sure = part && read_call(&walk, part, return_address, out);
    walk_free(&walk);
    VEC_FREE(&exits.each);
    return is_sure;
}

bool function_exit_is_taken(const struct function_exit *exit, uint16_t machine, uint64_t flags)
{
    return !(exit->untaken_when >> flow_flags_state(machine, flags) & 1);
}
