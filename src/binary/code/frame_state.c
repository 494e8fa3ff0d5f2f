#include "binary/code/frame_state.h"

enum {
    WORD = 8,
    CALL_ALIGNMENT = 16,
    MOST_OFFSET = 1 << 28, /* so that sums and differences of offsets fit */
};

static const struct frame_value UNKNOWN = {.base = FRAME_OTHER};
static const struct cfi_rule NO_RULE = {.kind = CFI_NONE};

static bool is_address(struct frame_value value)
{
    return value.base <= FRAME_FP && !value.is_loaded;
}

static bool is_same(struct frame_value a, struct frame_value b)
{
    return a.base == b.base && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static struct frame_value first_value(enum frame_register number)
{
    return (struct frame_value){.base = (uint8_t)number};
}

static struct frame_value value_of(const struct frame_state *state, enum frame_register number)
{
    return number == FRAME_OTHER ? UNKNOWN : state->registers[number];
}

static struct frame_value sum(struct frame_value value, int64_t offset)
{
    int64_t total = value.offset + offset;
    if (offset != 0 && (!is_address(value) || total > MOST_OFFSET || total < -MOST_OFFSET))
        return UNKNOWN;
    value.offset = (int32_t)total;
    return value;
}

static size_t slot_at(const struct frame_state *state, struct frame_value address)
{
    size_t at = 0;
    while (at < state->slot_count && !is_same(state->slots[at].address, address))
        at++;
    return at;
}

static struct frame_value load(const struct frame_state *state, struct frame_value address)
{
    size_t at = slot_at(state, address);
    if (at < state->slot_count)
        return state->slots[at].content;
    return is_address(address) ? (struct frame_value){address.offset, address.base, true} : UNKNOWN;
}

static void store(struct frame_state *state, struct frame_value address, struct frame_value content,
                  bool may_be_save)
{
    if (!is_address(address))
        return;
    size_t at = slot_at(state, address);
    if (at < state->slot_count || (may_be_save && at < MOST_FRAME_SLOTS)) {
        state->slots[at] = (struct frame_slot){address, content};
        state->slot_count = (uint8_t)MAX(state->slot_count, at + 1);
    } else if (address.base != state->overwritten.base ||
               address.offset > state->overwritten.offset) {
        state->overwritten = address;
    }
}

struct frame_state frame_state_new(bool has_link_register)
{
    return (struct frame_state){
        .registers = {first_value(FRAME_SP), first_value(FRAME_FP), first_value(FRAME_LINK)},
        .overwritten = UNKNOWN,
        .at_call = UNKNOWN,
        .has_link_register = has_link_register};
}

void frame_state_apply(struct frame_state *state, const struct stack_effect *effect)
{
    for (const struct frame_move *move = effect->moves; move < effect->moves + effect->count;
         move++) {
        struct frame_value place = sum(value_of(state, move->base), move->offset);
        struct frame_value subject = value_of(state, move->subject);
        if (move->kind == MOVE_STORE)
            store(state, place, subject, move->subject == FRAME_FP || move->subject == FRAME_LINK);
        else if (move->subject != FRAME_OTHER)
            state->registers[move->subject] = move->kind == MOVE_LOAD ? load(state, place) : place;
        if (move->kind == MOVE_SUM && move->subject == FRAME_SP)
            state->has_released = move->offset > 0;
    }
}

static bool is_aligned_as_last_call(const struct frame_state *state, struct frame_value sp)
{
    return !is_address(sp) || sp.base != state->at_call.base ||
           (sp.offset - state->at_call.offset) % CALL_ALIGNMENT == 0;
}

bool frame_state_call(struct frame_state *state, bool needs_alignment)
{
    struct frame_value sp = state->registers[FRAME_SP];
    state->registers[FRAME_LINK] = UNKNOWN;
    state->has_released = false;
    if (!needs_alignment)
        return true;
    bool is_aligned = is_aligned_as_last_call(state, sp);
    state->at_call = is_address(sp) ? sp : UNKNOWN;
    return is_aligned;
}

bool frame_state_is_balanced(const struct frame_state *state)
{
    return is_same(state->registers[FRAME_SP], first_value(FRAME_SP));
}

bool frame_state_drops_arguments(const struct frame_state *state)
{
    return is_same(state->registers[FRAME_FP], (struct frame_value){0, FRAME_FP, true}) &&
           !is_same(state->registers[FRAME_SP], (struct frame_value){WORD, FRAME_FP}) &&
           (!state->has_link_register ||
            is_same(state->registers[FRAME_LINK], (struct frame_value){WORD, FRAME_FP, true}));
}

/* Adds to a rule where a register's value comes from. False if a rule cannot say it. */
static bool describe(struct frame_value value, enum frame_register number, struct frame_value cfa,
                     struct cfi_rule *rule)
{
    if (is_same(value, first_value(number)))
        return true;
    *(number == FRAME_FP ? &rule->frame_offset : &rule->return_offset) = value.offset - cfa.offset;
    rule->flags |= number == FRAME_FP ? CFI_SAVES_FRAME : CFI_SAVES_RETURN;
    return value.is_loaded && value.base == cfa.base && value.offset < cfa.offset &&
           (value.base != FRAME_SP || value.offset >= 0);
}

struct cfi_rule frame_state_rule_at_start(const struct frame_state *state)
{
    struct frame_value sp = state->registers[FRAME_SP];
    struct frame_value cfa = state->has_link_register ? sp : sum(sp, WORD);
    struct frame_value pc =
        state->has_link_register ? state->registers[FRAME_LINK] : load(state, sp);
    /* Code that pops its arguments moves its return address. */
    bool was_moved = !state->has_link_register && is_same(state->overwritten, sp);
    struct cfi_rule rule = {cfa.offset, .kind = cfa.base == FRAME_SP ? CFI_FROM_SP : CFI_FROM_FP};
    bool is_true = is_address(cfa) && cfa.offset >= 0 && is_aligned_as_last_call(state, cfa) &&
                   !was_moved && describe(pc, FRAME_LINK, cfa, &rule) &&
                   describe(state->registers[FRAME_FP], FRAME_FP, cfa, &rule);
    return is_true ? rule : NO_RULE;
}

/* Where a path from an entry keeps the first value of a register, or NULL. */
static const struct frame_slot *save_of(const struct frame_state *state, enum frame_register number)
{
    struct frame_value sp = state->registers[FRAME_SP];
    for (const struct frame_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++)
        if (is_same(slot->content, first_value(number)) && slot->address.base == FRAME_SP &&
            (sp.base != FRAME_SP || slot->address.offset >= sp.offset))
            return slot;
    return NULL;
}

struct cfi_rule frame_state_rule_at_end(const struct frame_state *state)
{
    int32_t cfa = state->has_link_register ? 0 : WORD;
    const struct frame_slot *frame = save_of(state, FRAME_FP);
    const struct frame_slot *link = save_of(state, FRAME_LINK);
    bool keeps_frame = frame && is_same(frame->address, state->registers[FRAME_FP]);
    struct frame_value base = state->registers[keeps_frame ? FRAME_FP : FRAME_SP];
    if (base.base != FRAME_SP || base.is_loaded || base.offset > 0 ||
        (!frame && !is_same(state->registers[FRAME_FP], first_value(FRAME_FP))) ||
        (state->has_link_register && !link &&
         !is_same(state->registers[FRAME_LINK], first_value(FRAME_LINK))))
        return NO_RULE;
    bool saves_return = link || !state->has_link_register;
    return (struct cfi_rule){
        cfa - base.offset, link ? link->address.offset : -cfa,
        frame ? frame->address.offset - cfa : 0, keeps_frame ? CFI_FROM_FP : CFI_FROM_SP,
        (uint8_t)((saves_return ? CFI_SAVES_RETURN : 0) | (frame ? CFI_SAVES_FRAME : 0))};
}

bool frame_state_may_call(const struct frame_state *state)
{
    struct frame_value sp = state->registers[FRAME_SP];
    if (state->has_link_register)
        return save_of(state, FRAME_LINK) != NULL;
    if (sp.base != FRAME_SP)
        return frame_state_rule_at_end(state).kind == CFI_FROM_FP;
    return sp.offset < 0 && (WORD - sp.offset) % CALL_ALIGNMENT == 0;
}
