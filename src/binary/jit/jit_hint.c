#include "binary/jit/jit_hint.h"

#include "base/text.h"

#include <string.h>

struct runtime {
    const char *prefixes[4];
    const char *before_pid;
    const char *after_pid; /* NULL if the cure needs no pid */
};

static const struct runtime RUNTIMES[] = {
    {{"node", "libnode"},
     "start node with --perf-basic-prof, and --interpreted-frames-native-stack for cold code"},
    {{"java", "libjvm"},
     "let stacktop read its memory, as root can; or run `jcmd ",
     " Compiler.perfmap` now, and start java with -XX:+PreserveFramePointer for whole stacks"},
    {{"python", "libpython"}, "start Python 3.12 or later with -X perf, or PYTHONPERFSUPPORT=1"},
    {{"dotnet", "libcoreclr"}, "start it with DOTNET_PerfMapEnabled=1"},
    {{"deno"}, "start deno with --v8-flags=--perf-basic-prof"},
    {{"chrome", "chromium", "electron"}, "start it with --js-flags=--perf-basic-prof --no-sandbox"},
    {{"beam"}, "start erl with +JPperf true"},
    {{"julia", "libjulia"}, "start julia with ENABLE_JITPROFILING=1"},
};

/* "python3.11" and "libjvm.so" count, "node_exporter" does not. */
static bool is_version_of(const char *program, const char *prefix)
{
    if (!prefix || !text_starts_with(program, prefix))
        return false;
    const char *rest = program + strlen(prefix);
    return strchr(".]0123456789", *rest) || strcmp(rest, "js") == 0;
}

static const struct runtime *find_runtime(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++)
        for (size_t j = 0; j < COUNT_OF(RUNTIMES[i].prefixes); j++)
            if (is_version_of(program, RUNTIMES[i].prefixes[j]))
                return &RUNTIMES[i];
    return NULL;
}

bool jit_hint_is_known(const char *program)
{
    return find_runtime(program) != NULL;
}

bool jit_hint_is_interpreter(const char *program)
{
    return is_version_of(program, "python") || is_version_of(program, "libpython");
}

void jit_hint_add(struct buffer *out, const char *program, const struct module_record *module,
                  bool is_foreign)
{
    const struct runtime *runtime = find_runtime(program);
    uint32_t inner_pid = module->inner_pid ? module->inner_pid : module->pid;
    if (is_foreign)
        buffer_printf(out,
                      "/tmp/perf-%u.map is ignored because neither that process's user nor root "
                      "owns it: change its owner if you trust it",
                      inner_pid);
    else if (!runtime)
        buffer_printf(out, "have it write /tmp/perf-%u.map, or a jitdump file", inner_pid);
    else if (runtime->after_pid)
        buffer_printf(out, "%s%u%s", runtime->before_pid, module->pid, runtime->after_pid);
    else
        buffer_add_text(out, runtime->before_pid);
}
