#include "profile/query/chores.h"

#include "base/text.h"
#include "profile/query/analysis_internal.h"

enum chore {
    CHORE_UNJUDGED,
    CHORE_NONE,
    CHORE_COLLECTING,
    CHORE_COMPILING,
    CHORE_COUNT,
};

/* How names begin, with a comma after each. */
struct signs {
    const char *collecting;
    const char *compiling;
};

static const struct signs HOTSPOT_FUNCTIONS = {
    "WorkerThread::run,GangWorker::,AbstractGangWorker::,GCTaskThread::,ConcurrentGCThread::,"
    "VM_G1,VM_CGC,VM_GenCollect,VM_Serial,VM_Parallel,VM_CollectFor,VM_CMS,VM_Z,VM_X,"
    "VM_Shenandoah,",
    "CompileBroker::compiler_thread_loop,",
};

/* For a libjvm that is stripped. */
static const struct signs HOTSPOT_THREADS = {
    "GC Thread#,ParGC Thread#,G1 Conc#,G1 Refine#,G1 Main Marker,ZWorker,ZDriver,XWorker,"
    "Shenandoah ,",
    "C1 CompilerThre,C2 CompilerThre,JVMCI,",
};

static const char V8_NAMESPACE[] = "v8::internal::";
static const struct signs V8_FUNCTIONS = {
    "Heap::CollectGarbage,Heap::PerformGarbageCollection,Scavenger,MarkCompactCollector::,"
    "MinorMarkSweepCollector::,ConcurrentMarking::,IncrementalMarking,Sweeper::,"
    "ArrayBufferSweeper::,PageEvacuationJob::,PointersUpdatingJob::,",
    "compiler::,maglev::,baseline::BaselineCompiler,OptimizingCompile,OptimizedCompilationJob::,"
    "Compiler::,",
};

static bool begins_with_any(const char *name, const char *list)
{
    for (const char *end; (end = strchr(list, ',')); list = end + 1)
        if (strncmp(name, list, (size_t)(end - list)) == 0)
            return true;
    return false;
}

static enum chore chore_named(const char *name, const struct signs *signs)
{
    if (begins_with_any(name, signs->collecting))
        return CHORE_COLLECTING;
    return begins_with_any(name, signs->compiling) ? CHORE_COMPILING : CHORE_NONE;
}

static enum chore chore_of(const struct function *function)
{
    if (text_equal(function->module, "libjvm.so"))
        return chore_named(function->name, &HOTSPOT_FUNCTIONS);
    return text_starts_with(function->name, V8_NAMESPACE)
               ? chore_named(function->name + strlen(V8_NAMESPACE), &V8_FUNCTIONS)
               : CHORE_NONE;
}

/* The innermost sign counts, since a compiler may set off a collection. */
static void weigh_paths(const struct analysis *analysis, uint64_t weights[CHORE_COUNT])
{
    const struct sample_selector *selector = &analysis->selector;
    uint8_t *of_function = xcalloc(analysis->profile->catalogue.functions.count, 1);
    uint8_t *of_path = xcalloc(analysis->self.count, 1);
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id id = label_function(selector_site(selector, node).label);
        const struct function *function = profile_function(analysis->profile, id);
        if (of_function[id] == CHORE_UNJUDGED)
            of_function[id] = (uint8_t)chore_of(function);
        of_path[node] = of_function[id] == CHORE_NONE ? of_path[selector_parent(selector, node)]
                                                      : of_function[id];
        if (analysis->self.items[node].weight > 0 && !function_is_wait(function))
            weights[of_path[node]] += analysis->self.items[node].weight;
    }
    free(of_path);
    free(of_function);
}

struct chore_cost analysis_heaviest_chore(const struct analysis *analysis)
{
    uint64_t by_path[CHORE_COUNT] = {0}, by_thread[CHORE_COUNT] = {0};
    weigh_paths(analysis, by_path);
    /* A thread's share does not tell its waits from its work. */
    if (analysis->totals.wait_weight == 0)
        VEC_EACH (share, &analysis->shares)
            by_thread[chore_named(share->thread.name, &HOTSPOT_THREADS)] += share->weight;
    uint64_t collecting = MAX(by_path[CHORE_COLLECTING], by_thread[CHORE_COLLECTING]);
    uint64_t compiling = MAX(by_path[CHORE_COMPILING], by_thread[CHORE_COMPILING]);
    return collecting >= compiling ? (struct chore_cost){"garbage collection", collecting}
                                   : (struct chore_cost){"JIT compilation", compiling};
}
