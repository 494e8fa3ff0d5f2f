#include "ingest/cuts.h"

#include "base/text.h"
#include "process/address_space.h"

#include <errno.h>
#include <stdio.h>

#define TOPIC_CUTS "cut-stacks"

enum {
    FEWEST_CUTS = 10,
    WARNING_PERCENT = 10,
    CALM_PERCENT = 7, /* lower, so that a share near the limit does not make the warning flicker */
    LARGEST_COPY_BYTES = 62 * 1024, /* the rest of a sample takes from the 64 KiB */
    DEEPEST_FRAME_BYTES = 8 * 1024 * 1024,
    USUAL_CHAIN_LIMIT = 127,
};

static enum cut_cause cause_of_missing_stack(const struct ended_walk *walk)
{
    const struct stack_copy *stack = &walk->input->stack;
    uint64_t depth = stack->missed - stack->base;
    if (depth > DEEPEST_FRAME_BYTES)
        return CUT_AT_OTHER_STACK;
    if (depth < MIN(walk->asked_bytes, LARGEST_COPY_BYTES) && stack->bytes.left < walk->asked_bytes)
        return CUT_AT_UNTOUCHED_PAGE;
    if (walk->asked_bytes < LARGEST_COPY_BYTES)
        return CUT_BY_SMALL_COPY;
    bool followed_chain = VEC_LAST(&walk->unwinder->frames).sp == 0;
    return followed_chain && walk->input->chain.left / sizeof(uint64_t) >= USUAL_CHAIN_LIMIT / 2
               ? CUT_BY_CHAIN_LIMIT
               : CUT_BY_LARGEST_COPY;
}

static enum cut_cause cause_of(const struct ended_walk *walk)
{
    struct walked_frame last = VEC_LAST(&walk->unwinder->frames);
    if (walk->end == WALK_OUT_OF_CHAIN)
        return walk->by_branches ? CUT_IN_BRANCH_RECORDS : CUT_IN_FRAME_CHAIN;
    if (walk->end == WALK_OUT_OF_STACK)
        return cause_of_missing_stack(walk);
    if (!last.region || walk->end == WALK_UNMAPPED)
        return CUT_OUTSIDE_CODE;
    if (walk->end == WALK_UNKNOWN_REGISTER)
        return CUT_BY_MISSING_REGISTER;
    if (!last.region->file)
        return mapping_of(last.region)->module ? CUT_IN_MISSING_FILE : CUT_IN_GENERATED_CODE;
    return code_rule_at(last.region, last.address).kind == CFI_NONE ? CUT_IN_CODE_WITHOUT_RULES
                                                                    : CUT_BY_BAD_RULE;
}

struct advice {
    bool names_file;
    const char *cause;
    const char *cure;
    const char *recorded_cure; /* if it is another */
};

static const struct advice advices[CUT_CAUSE_COUNT] = {
    [CUT_BY_SMALL_COPY] = {false, "because they are deeper than the copy in each sample",
                           "ask for more with --call-graph dwarf,65528, which may need a higher "
                           "`ulimit -l`",
                           "record with --call-graph dwarf,65528"},
    [CUT_BY_LARGEST_COPY] = {true,
                             "because they are deeper than the 64 KiB that a sample can copy, and "
                             "frame pointers do not lead on",
                             "keep large buffers off the stack, or use -fno-omit-frame-pointer for "
                             "all the code on it"},
    [CUT_BY_CHAIN_LIMIT] = {false,
                            "because they are deeper than both the 64 KiB that a sample can copy "
                            "and the kernel's limit on frames",
                            "raise kernel.perf_event_max_stack"},
    [CUT_AT_UNTOUCHED_PAGE] = {false,
                               "at a stack page that the thread never touched, where the kernel "
                               "stops copying",
                               "reading the process's memory gets past it, so allow that (sudo, or "
                               "CAP_SYS_PTRACE), or fill large local buffers once",
                               "record with stacktop, which gets past such pages"},
    [CUT_AT_OTHER_STACK] = {true,
                            "because they go on in another stack, as a signal handler's or a "
                            "coroutine's do",
                            "a sample copies only one"},
    [CUT_IN_CODE_WITHOUT_RULES] =
        {true,
         "at code that has no unwind tables and whose instructions do not "
         "show its caller",
         "install its debug file, or build it with "
         "-fasynchronous-unwind-tables (assembly needs .cfi directives)"},
    [CUT_IN_GENERATED_CODE] = {false, "at generated code that keeps no frame pointer",
                               "have its runtime keep one, if it can"},
    [CUT_IN_MISSING_FILE] = {true, "because the file of their code cannot be read",
                             "restart the process if it was deleted, else get the right to read it",
                             "give the recorded system's files with --symfs"},
    [CUT_BY_BAD_RULE] = {true, "at unwind tables that cannot be followed",
                         "try --call-graph fp if the code keeps frame pointers"},
    [CUT_BY_MISSING_REGISTER] =
        {true,
         "because they need a register that is unknown, as all but two are "
         "in a thread that is found asleep",
         "stacks that are sampled as root, when a wait begins, have them all"},
    [CUT_OUTSIDE_CODE] = {true,
                          "at a return address that is in no code, as where a coroutine begins or "
                          "another tool has a return probe",
                          "the frames below it are right"},
    [CUT_IN_FRAME_CHAIN] = {true, "where the chain of frame pointers ends",
                            "sample with --call-graph dwarf, which needs none"},
    [CUT_IN_BRANCH_RECORDS] = {false, "because they are deeper than the CPU's branch records",
                               "sample with --call-graph dwarf"},
};

/* Boyer and Moore's vote, which needs no list of the files. */
static void vote(struct cut_count *count, const char *file)
{
    if (count->lead == 0)
        snprintf(count->file, sizeof count->file, "%s", file);
    if (strncmp(count->file, file, sizeof count->file - 1) == 0)
        count->lead++;
    else
        count->lead--;
}

static void warn(struct cut_tally *tally, enum cut_cause cause)
{
    const struct advice *advice = &advices[cause];
    const struct cut_count *count = &tally->causes[cause];
    const char *file = advice->names_file && count->lead > count->walks / 2 ? count->file : "";
    if (cause == tally->warned_of && text_equal(file, tally->warned_file))
        return;
    tally->warned_of = cause;
    snprintf(tally->warned_file, sizeof tally->warned_file, "%s", file);
    if (cause == CUT_NOT)
        emit_notice(tally->emitter, NOTICE_WARNING, TOPIC_CUTS, "%s", "");
    else
        emit_notice(tally->emitter, NOTICE_WARNING, TOPIC_CUTS, "many stacks are cut%s%s %s; %s",
                    *file ? " in " : "", file, advice->cause,
                    !tally->is_live && advice->recorded_cure ? advice->recorded_cure
                                                             : advice->cure);
}

static enum cut_cause cause_to_warn_of(const struct cut_tally *tally)
{
    uint64_t cuts = tally->walks - tally->causes[CUT_NOT].walks;
    uint64_t percent = tally->warned_of == CUT_NOT ? WARNING_PERCENT : CALM_PERCENT;
    if (cuts < FEWEST_CUTS || cuts * 100 < tally->walks * percent)
        return CUT_NOT;
    enum cut_cause chief = tally->warned_of == CUT_NOT ? CUT_BY_SMALL_COPY : tally->warned_of;
    for (enum cut_cause cause = CUT_BY_SMALL_COPY; cause < CUT_CAUSE_COUNT; cause++)
        if (tally->causes[cause].walks > tally->causes[chief].walks)
            chief = cause;
    return chief;
}

/* Its cure is under way: the page is read once a walk has met it, and later copies are whole. */
static bool is_being_cured(const struct cut_tally *tally, const struct ended_walk *walk)
{
    uint8_t byte;
    const struct stack_copy *stack = &walk->input->stack;
    pid_t tid = (pid_t)walk->input->tid;
    return tally->is_live &&
           (proc_read_memory(tid, stack->base + stack->bytes.left, &byte, 1) == 1 ||
            errno == ESRCH || proc_read_code(tid, stack->base + stack->bytes.left, &byte, 1) == 1);
}

void cuts_count(struct cut_tally *tally, const struct ended_walk *walk)
{
    enum cut_cause cause = walk->end == WALK_COMPLETE ? CUT_NOT : cause_of(walk);
    if (cause == CUT_AT_UNTOUCHED_PAGE && tally->warned_of != cause && is_being_cured(tally, walk))
        return;
    tally->walks++;
    tally->causes[cause].walks++;
    if (cause == CUT_NOT && tally->warned_of == CUT_NOT)
        return;
    if (cause != CUT_NOT) {
        const struct code_region *region = VEC_LAST(&walk->unwinder->frames).region;
        const struct module *module = region ? mapping_of(region)->module : NULL;
        vote(&tally->causes[cause], module ? text_base_name(module->record.path) : "");
    }
    warn(tally, cause_to_warn_of(tally));
}
