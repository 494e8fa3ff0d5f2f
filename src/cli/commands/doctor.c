/*
 * stacktop doctor: what the machine and a process allow. Settings can mislead, under seccomp or in
 * a user namespace, so each right is tried for real.
 */
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/elf/go_table.h"
#include "binary/elf/module_file.h"
#include "binary/jit/jit_hint.h"
#include "binary/jit/jitdump.h"
#include "binary/jit/perf_map.h"
#include "binary/symbolize/code_file.h"
#include "binary/symbolize/kallsyms.h"
#include "binary/symbolize/name_sink.h"
#include "cli/command.h"
#include "cli/run.h"
#include "os/machine.h"
#include "os/proc.h"
#include "perf/config.h"
#include "perf/perf_open.h"
#include "perf/target.h"
#include "process/live_file.h"
#include "process/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/types.h>
#include <sys/utsname.h>
#include <unistd.h>

enum finding {
    FINDING_OK,
    FINDING_GAP,  /* something is missing; the text is "cause; cure" */
    FINDING_NOTE, /* neither good nor bad */
};

/* Prints one line of the report, made harmless. */
PRINTF_LIKE(3, 4)
static void say(enum finding finding, const char *subject, const char *format, ...)
{
    static const char *const labels[] = {
        [FINDING_OK] = "ok", [FINDING_GAP] = "GAP", [FINDING_NOTE] = "-"};
    char text[2048];
    int used = snprintf(text, sizeof text, "  %-4s %-15.100s ", labels[finding], subject);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    text_write_safe(stdout, text);
    putchar('\n');
}

static const uint64_t AMPLE_RING_BYTES = 2 * MIB;

enum {
    AMPLE_THREADS = 500,
    LISTED_BYTES = 200, /* of the names of modules that lack something */
    STUB_BYTES = 256,   /* less code than this is only what the linker adds */
};

/* Opens an event and closes it again. Returns 0, or the errno of the refusal. */
static int try_event(struct perf_event_attr *attr, struct perf_place place)
{
    attr->size = sizeof *attr;
    attr->disabled = attr->exclude_hv = 1;
    int descriptor = perf_open(attr, place, -1);
    int refusal = descriptor < 0 ? errno : 0;
    file_close(&descriptor);
    return refusal;
}

static bool check_sampling(const struct machine *machine)
{
    struct perf_place self = {.task = 0, .cpu = PERF_ANY};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = 1};
    int refusal = try_event(&attr, self);
    if (refusal != 0) {
        struct error error = {0};
        perf_explain(refusal, &attr, self, "cpu-clock", &error);
        say(FINDING_GAP, "sampling", "%s", error.text);
        return false;
    }
    say(FINDING_OK, "sampling", "of %s",
        machine->privileged ? "any process" : "your own processes");
    if (try_event(&attr, (struct perf_place){.task = PERF_ANY, .cpu = MAX(sched_getcpu(), 0)}) == 0)
        say(FINDING_OK, "whole system", "-a, -C and --cgroup work");
    else
        say(FINDING_GAP, "whole system",
            "-a, -C and --cgroup are refused; run as root, or: "
            "sysctl kernel.perf_event_paranoid=0");
    attr.exclude_kernel = 0;
    if (try_event(&attr, self) == 0)
        say(FINDING_OK, "kernel stacks", "time in the kernel is sampled, and waits have stacks");
    else
        say(FINDING_GAP, "kernel stacks",
            "time in the kernel is not sampled; run as root, or: "
            "sysctl kernel.perf_event_paranoid=1");
    return true;
}

static void check_counters(void)
{
    struct perf_place self = {.task = 0, .cpu = PERF_ANY};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .exclude_kernel = 1};
    if (try_event(&attr, self) != 0) {
        say(FINDING_GAP, "PMU",
            "no hardware counters, so no cycles or cache misses (cpu-clock "
            "needs none); in a virtual machine, turn on its virtual PMU");
        return;
    }
    attr.sample_period = 1000000;
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
    say(FINDING_OK, "PMU", "hardware counters work, %s --call-graph lbr",
        try_event(&attr, self) == 0 ? "and so does" : "but not");
}

static void check_limits(const struct machine *machine)
{
    if (machine->max_sample_rate >= DEFAULT_FREQUENCY)
        say(FINDING_OK, "sample rate", "up to %s Hz", units_count(machine->max_sample_rate).text);
    else
        say(FINDING_GAP, "sample rate",
            "limited to %u Hz; sysctl kernel.perf_event_max_sample_rate=10000",
            machine->max_sample_rate);
    uint32_t cpus = MAX(machine->cpu_count, 1);
    uint64_t ring = machine->lockable_bytes / cpus;
    if (machine->lockable_bytes == UINT64_MAX)
        say(FINDING_OK, "locked memory", "no limit");
    else if (ring >= AMPLE_RING_BYTES)
        say(FINDING_OK, "locked memory", "%s for each CPU", units_bytes(ring).text);
    else
        say(FINDING_GAP, "locked memory",
            "only %s for each CPU, so deep stacks may be cut or samples lost; "
            "raise `ulimit -l`, or kernel.perf_event_mlock_kb",
            units_bytes(ring).text);
    uint64_t descriptors = machine_raise_descriptor_limit();
    if (descriptors / cpus >= AMPLE_THREADS)
        say(FINDING_OK, "open files", "up to %s", units_count(descriptors).text);
    else
        say(FINDING_GAP, "open files",
            "only %s, and attaching takes some for each thread and CPU; "
            "raise `ulimit -Hn`",
            units_count(descriptors).text);
}

static void check_kernel_names(void)
{
    struct kallsyms symbols = {0};
    enum kallsyms_result result = kallsyms_read_running(&symbols);
    if (result == KALLSYMS_READ)
        say(FINDING_OK, "kernel names", "%s functions",
            units_count(symbols.table.symbols.count).text);
    else
        say(FINDING_GAP, "kernel names", "%s", kallsyms_explain(result));
    kallsyms_free(&symbols);
}

static void check_tracing(const struct machine *machine)
{
    if (machine->ptrace_scope == 0 || (machine->may_trace_others && machine->ptrace_scope < 3))
        say(FINDING_OK, "sleeping stacks", "threads that were asleep before the attach get stacks");
    else
        say(FINDING_GAP, "sleeping stacks",
            "Yama hides the stacks of threads that were asleep before the attach; "
            "launch the command with stacktop, run as root, or: sysctl kernel.yama.ptrace_scope=0");
    if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
        say(FINDING_GAP, "probes",
            "this kernel has no uprobes, so four functions at most can be "
            "traced; use one with CONFIG_UPROBE_EVENTS");
    else if (machine->privileged)
        say(FINDING_OK, "probes", "functions and system calls can be traced");
    else
        say(FINDING_GAP, "probes", "uprobes and tracepoints need privileges; run as root");
}

static void check_build(void)
{
    if (debuginfod_is_enabled())
        say(FINDING_OK, "debuginfod", "missing debug files are fetched from DEBUGINFOD_URLS");
    else
        say(FINDING_NOTE, "debuginfod", "off; set DEBUGINFOD_URLS to fetch missing debug files");
    say(FINDING_NOTE, "this build", "%s", STACKTOP_FEATURES);
}

/* Reports on the machine and our privileges. False if nothing can be sampled at all. */
static bool check_machine(void)
{
    struct machine machine = machine_inspect();
    struct utsname system = {0};
    uname(&system);
    printf("Machine: Linux %s, %s, %u CPU%s\n", system.release, system.machine, machine.cpu_count,
           machine.cpu_count == 1 ? "" : "s");
    say(FINDING_NOTE, "privileges", "%s, kernel.perf_event_paranoid is %d%s",
        machine.privileged ? "root or CAP_PERFMON" : "an ordinary user", machine.paranoid,
        machine.under_seccomp ? ", under seccomp" : "");
    bool can_sample = check_sampling(&machine);
    if (can_sample) {
        check_counters();
        check_limits(&machine);
    }
    check_kernel_names();
    check_tracing(&machine);
    check_build();
    return can_sample;
}

enum module_gap {
    LACKS_FILE,
    LACKS_CFI,
    LACKS_SYMBOLS,
    LACKS_DEBUG_INFO,
    MODULE_GAP_COUNT,
};

struct examination {
    pid_t pid;
    pid_t task; /* a thread that lives */
    int root;
    const char *symfs;
    struct intern paths; /* of the modules seen */
    struct buffer lacking[MODULE_GAP_COUNT];
    const char *runtime;
    bool has_generated_code;
    bool has_jitdump;
    bool has_open_jvm; /* one whose memory can be read */
};

static bool check_access(const struct examination *exam)
{
    struct perf_event_attr attr = perf_dummy_attr();
    struct perf_place place = {.task = exam->task, .cpu = PERF_ANY};
    int descriptor = perf_open(&attr, place, -1);
    if (descriptor >= 0) {
        file_close(&descriptor);
        say(FINDING_OK, "access", "it can be sampled");
        return true;
    }
    struct error error = {0};
    perf_explain(errno, &attr, place, "cpu-clock", &error);
    say(FINDING_GAP, "access", "%s", error.text);
    return false;
}

static void note_lack(struct examination *exam, enum module_gap gap, const char *path)
{
    struct buffer *names = &exam->lacking[gap];
    if (names->size < LISTED_BYTES)
        buffer_printf(names, "%s%.100s", names->size > 0 ? ", " : "", text_base_name(path));
    else if (!text_ends_with(buffer_text(names), "..."))
        buffer_add_text(names, ", ...");
}

static void print_module(const char *cfi, const char *symbols, const char *debug_info,
                         const char *path)
{
    printf("  %-4s %-15s %-11s ", cfi, symbols, debug_info);
    text_write_safe(stdout, path);
    putchar('\n');
}

/* Start-up code has a few entries even in a program that was built without unwind tables. */
static bool has_cfi(const struct elf_file *file)
{
    cfi_function_list functions = {0};
    cfi_functions_read(file, &functions);
    const struct elf_section *text = elf_file_section(file, ".text");
    uint64_t covered = 0;
    VEC_EACH (function, &functions)
        covered += !text || function->start - text->address < text->size
                       ? function->end - function->start
                       : 0;
    VEC_FREE(&functions);
    bool has_only_stubs = text && text->size < STUB_BYTES;
    return go_built(file) || has_only_stubs || covered > (text ? text->size / 4 : 0);
}

static void check_file(struct examination *exam, struct code_file *code, const char *path)
{
    bool has_own_dwarf = debug_file_dwarf_size(code->elf) > 0;
    struct elf_file *debug = has_own_dwarf ? NULL : code_file_find_debug_file(code);
    const char *symbols = NULL;
    if (code_file_has_all_symbols(code) || go_built(code->elf))
        symbols = "yes";
    else if (debug)
        symbols = "debug file";
    else if (elf_file_section(code->elf, ".gnu_debugdata"))
        symbols = "MiniDebugInfo";
    const char *debug_info = has_own_dwarf                               ? "yes"
                             : debug && debug_file_dwarf_size(debug) > 0 ? "debug file"
                                                                         : NULL;
    bool cfi = has_cfi(code->elf);
    print_module(cfi ? "yes" : "no", symbols ? symbols : "exports only",
                 debug_info ? debug_info : "no", path);
    if (!cfi)
        note_lack(exam, LACKS_CFI, code->path);
    if (!symbols)
        note_lack(exam, LACKS_SYMBOLS, code->path);
    if (!debug_info)
        note_lack(exam, LACKS_DEBUG_INFO, code->path);
    elf_file_close(debug);
}

static void check_mapping(struct examination *exam, const struct memory_mapping *mapping)
{
    const char *path = mapping->path;
    exam->has_jitdump |= jitdump_is_path(path);
    exam->has_generated_code |= !path[0] || text_starts_with(path, "[anon");
    if (path[0] != '/' || jitdump_is_path(path) || intern_find(&exam->paths, path, strlen(path)))
        return;
    path = intern_string(&exam->paths, path);
    if (jit_hint_is_known(text_base_name(path)))
        exam->runtime = text_base_name(path);
    if (text_equal(text_base_name(path), "libjvm.so") && arch_of_host() == &arch_x86_64)
        exam->has_open_jvm = proc_read_memory(exam->task, mapping->start, &(char){0}, 1) == 1;
    struct elf_file *elf = live_file_open(mapping, (uint32_t)exam->task, exam->root);
    if (!elf)
        elf = live_file_from_memory(mapping, (uint32_t)exam->task);
    if (!elf && (text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/"))) {
        exam->has_generated_code = true;
    } else if (!elf) {
        print_module("?", "?", "?", path);
        note_lack(exam, LACKS_FILE, path);
    } else {
        struct module_record module = {.path = path, .root = MAX(exam->root, 0)};
        struct code_file *code = code_file_new(&module, elf, exam->symfs, NULL);
        check_file(exam, code, path);
        code_file_free(code);
    }
}

static void report_lacks(struct examination *exam)
{
    const struct {
        const char *subject, *effect, *cure;
    } gaps[MODULE_GAP_COUNT] = {
        [LACKS_FILE] = {"files", "cannot be read, so no stacks or names",
                        "run as root, or restart the process"},
        [LACKS_CFI] = {"CFI", "stacks rest on frame pointers",
                       "build with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
        [LACKS_SYMBOLS] = {"symbols", "stripped, so some functions show as module+0xSTART",
                           name_gap_cure(GAP_STRIPPED)},
        [LACKS_DEBUG_INFO] = {"debug info", "no source lines or inlined functions",
                              "build with -g, install the debug package, or use debuginfod"},
    };
    for (enum module_gap gap = 0; gap < MODULE_GAP_COUNT; gap++)
        if (exam->lacking[gap].size > 0)
            say(FINDING_GAP, gaps[gap].subject, "%s: %s; %s", buffer_text(&exam->lacking[gap]),
                gaps[gap].effect, gaps[gap].cure);
}

static void check_generated_code(const struct examination *exam)
{
    struct module_record module =
        system_describe_jit(&live_system, (uint32_t)exam->pid, (uint32_t)exam->task);
    module.root = MAX(exam->root, 0);
    struct perf_map map = {0};
    perf_map_update(&map, &module, exam->symfs, true);
    struct buffer cure = {0};
    jit_hint_add(&cure, exam->runtime, &module, map.state == PERF_MAP_FOREIGN);
    if (exam->has_open_jvm)
        say(FINDING_OK, "JIT names",
            "Java 11 to 22 and 25 need no flags; a run says if this is another");
    else if (exam->has_jitdump)
        say(FINDING_OK, "JIT names", "it writes a jitdump file");
    else if (map.state == PERF_MAP_READ)
        say(FINDING_OK, "JIT names", "%s in /tmp/perf-%u.map", units_count(map.names.count).text,
            module.inner_pid);
    else if (exam->has_generated_code || map.state == PERF_MAP_FOREIGN)
        say(FINDING_GAP, "JIT names", "its generated code has no names; %s", buffer_text(&cure));
    else if (jit_hint_is_interpreter(exam->runtime))
        say(FINDING_NOTE, "JIT names", "stacks show the interpreter, not Python functions; %s",
            buffer_text(&cure));
    buffer_free(&cure);
    perf_map_free(&map);
}

static void check_modules(struct examination *exam)
{
    struct proc_maps maps = {0};
    if (!proc_read_maps(exam->task, &maps)) {
        say(FINDING_NOTE, "modules", "none can be seen");
        proc_maps_free(&maps);
        return;
    }
    putchar('\n');
    print_module("CFI", "Symbols", "Debug info", "Module");
    VEC_EACH (mapping, &maps.each)
        if (mapping->executable)
            check_mapping(exam, mapping);
    putchar('\n');
    report_lacks(exam);
    check_generated_code(exam);
    proc_maps_free(&maps);
}

/* Reports on a process and each of its modules. False if it cannot be sampled. */
static bool check_process(pid_t pid, const char *symfs)
{
    struct examination exam = {
        .pid = pid, .task = proc_live_thread(pid), .symfs = symfs, .runtime = ""};
    struct proc_stat stat = {0};
    proc_read_stat(pid, 0, &stat);
    printf("\nProcess %d: ", pid);
    char *name = run_shown_name(pid, stat.name, DISCLOSE_NAMES);
    text_write_safe(stdout, name);
    free(name);
    printf(", %u thread%s\n", stat.threads, stat.threads == 1 ? "" : "s");
    if (exam.task == 0) {
        say(FINDING_GAP, "access", "it has exited; choose a running process");
        return false;
    }
    exam.root = proc_open_root(exam.task);
    bool can_sample = check_access(&exam);
    check_modules(&exam);
    file_close(&exam.root);
    intern_free(&exam.paths);
    for (enum module_gap gap = 0; gap < MODULE_GAP_COUNT; gap++)
        buffer_free(&exam.lacking[gap]);
    return can_sample;
}

int command_doctor(struct settings *settings)
{
    struct error error = {0};
    struct target_spec spec = {.processes = settings->capture.target.processes};
    struct target target = {0};
    if (settings->arguments.count > 0) {
        error_set(&error, ERROR_USAGE, "doctor takes no arguments; name a process with -p PID");
        return command_fail(&error);
    }
    bool found = !spec.processes || target_resolve(&target, &spec, 0, &error);
    bool can_sample = check_machine();
    if (found) {
        VEC_EACH (pid, &target.roots.ids)
            can_sample &= check_process(*pid, settings->read.symfs);
    }
    if (spec.processes)
        target_free(&target);
    fflush(stdout);
    if (!found)
        return command_fail(&error);
    return can_sample ? STATUS_SUCCESS : STATUS_FAILURE;
}
