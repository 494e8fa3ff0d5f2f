/* The offsets are those of CPython's headers on 64-bit Linux, the same on x86-64 and aarch64. */
#include "runtime/python/layout.h"

enum {
    RELEASE_CANDIDATE = 0xc, /* from here on, structures are settled */
    FIRST_SELF_DESCRIBED = 13,
    DESCRIPTION_WORDS = 64,
    /* Words of _Py_DebugOffsets that all its versions share. */
    DESCRIBED_INTERPRETERS = 5,
    DESCRIBED_NEXT = 8,
    DESCRIBED_THREADS = 9,
};

/* Words of _Py_DebugOffsets, from 3.13 on, against which the tables below are checked. */
static const struct {
    uint8_t thread_frame;
    uint8_t thread_handle; /* the tid follows */
    uint8_t frame_owner;
    uint8_t code_bytecode;
} descriptions[] = {{23, 24, 33, 43}, {26, 27, 36, 48}, {26, 30, 44, 56}};

static struct python_layout with_frame_objects(unsigned minor)
{
    return (struct python_layout){.probe = {.interpreters = 32,
                                            .interpreter_threads = 8,
                                            .thread_next = 8,
                                            .thread_handle = 176,
                                            .thread_frame = 24,
                                            .frame_size = 112,
                                            .frame_code = 32,
                                            .frame_position = minor == 9 ? 104 : 96,
                                            .frame_previous = 24,
                                            .code_file = 104,
                                            .code_name = 112,
                                            .code_lines = 120,
                                            .code_first_line = 40,
                                            .code_serial = 48,
                                            .style = PYTHON_CALL_PER_FRAME},
                                  .code_bytecode = 48,
                                  .ascii_size = 48,
                                  .compact_size = 72};
}

static const struct python_layout LAYOUT_3_11 = {.probe = {.interpreters = 40,
                                                           .interpreter_threads = 16,
                                                           .thread_next = 8,
                                                           .thread_handle = 152,
                                                           .thread_tid = 160,
                                                           .thread_frame = 56,
                                                           .cframe_frame = 8,
                                                           .cframe_previous = 16,
                                                           .frame_size = 72,
                                                           .frame_code = 32,
                                                           .frame_position = 56,
                                                           .frame_previous = 48,
                                                           .frame_mark = 68,
                                                           .code_file = 112,
                                                           .code_name = 128,
                                                           .code_lines = 136,
                                                           .code_first_line = 72,
                                                           .code_serial = 16,
                                                           .style = PYTHON_ENTRY_FLAG,
                                                           .entry_mark = 1},
                                                 .code_bytecode = 184,
                                                 .code_first_shown = 168,
                                                 .ascii_size = 48,
                                                 .compact_size = 72};

static struct python_layout with_entry_frames(unsigned minor)
{
    struct python_layout layout = {.probe = {.thread_next = 8,
                                             .thread_handle = minor < 15 ? 152 : 176,
                                             .thread_frame = 72,
                                             .frame_size = minor < 14 ? 72 : 80,
                                             .frame_position = 56,
                                             .frame_previous = 8,
                                             .frame_mark = minor < 14 ? 70 : 74,
                                             .code_file = 112,
                                             .code_name = 128,
                                             .code_lines = 136,
                                             .code_first_line = 68,
                                             .code_serial = 92,
                                             .style = PYTHON_ENTRY_FRAME,
                                             .entry_mark = 3,
                                             .has_base_frame = minor >= 15},
                                   .code_bytecode = minor < 14 ? 200 : 208,
                                   .ascii_size = 40,
                                   .compact_size = 56};
    if (minor == 12) {
        layout.probe.interpreters = 40;
        layout.probe.interpreter_threads = 72;
        layout.probe.thread_handle = 136;
        layout.probe.thread_frame = 56;
        layout.probe.cframe_previous = 8;
        layout.code_bytecode = 192;
    }
    layout.probe.thread_tid = (uint16_t)(layout.probe.thread_handle + 8);
    layout.code_first_shown = (uint16_t)(layout.code_bytecode - 16);
    return layout;
}

struct python_layout python_layout_of(unsigned minor)
{
    struct python_layout layout = minor < 11    ? with_frame_objects(minor)
                                  : minor == 11 ? LAYOUT_3_11
                                                : with_entry_frames(minor);
    layout.minor = (uint8_t)minor;
    layout.frame_variables = minor == 9 ? 360 : minor == 10 ? 352 : layout.probe.frame_size;
    return layout;
}

/* From the file, since the process may not have been loaded whole yet. */
static bool read_constant(const struct runtime_host *host, uint64_t address, void *out, size_t size)
{
    return address != 0 &&
           elf_file_read_address(host->module->file->elf, address - host->bias, out, size) == size;
}

/* As PY_VERSION_HEX, or 0 if it is too old. Before 3.11, the functions that it has tell. */
static uint32_t version_of(const struct runtime_host *host)
{
    uint32_t version;
    if (read_constant(host, runtime_symbol(host, "Py_Version"), &version, sizeof version))
        return version;
    if (runtime_symbol(host, "PyCode_GetCode") || !runtime_symbol(host, "PyFrame_GetBack"))
        return 0;
    return runtime_symbol(host, "Py_NewRef") ? 0x030a00f0 : 0x030900f0;
}

/* The interpreter's own state changes size with the platform and the patch level. */
static bool take_description(const struct runtime_host *host, uint64_t runtime,
                             struct python_layout *layout)
{
    uint64_t words[DESCRIPTION_WORDS];
    if (!read_constant(host, runtime, words, sizeof words) ||
        memcmp(words, "xdebugpy", sizeof *words) != 0)
        return false;
    struct python_probe *probe = &layout->probe;
    size_t row = (size_t)layout->minor - FIRST_SELF_DESCRIBED;
    probe->interpreters = words[DESCRIBED_INTERPRETERS];
    probe->interpreter_next = (uint16_t)words[DESCRIBED_NEXT];
    probe->interpreter_threads = (uint16_t)words[DESCRIBED_THREADS];
    return probe->interpreter_next == words[DESCRIBED_NEXT] &&
           probe->interpreter_threads == words[DESCRIBED_THREADS] &&
           probe->thread_frame == words[descriptions[row].thread_frame] &&
           probe->thread_handle == words[descriptions[row].thread_handle] &&
           probe->frame_mark == words[descriptions[row].frame_owner] &&
           layout->code_bytecode == words[descriptions[row].code_bytecode];
}

/* The kind of build, if it lays its objects out otherwise. */
static const char *odd_build(const struct runtime_host *host)
{
    const struct elf_file *elf = host->module->file->elf;
    if (!elf->is_64_bit || elf->big_endian ||
        (elf->machine != EM_X86_64 && elf->machine != EM_AARCH64))
        return "a build for neither x86-64 nor aarch64";
    if (runtime_symbol(host, "_Py_DecRefShared"))
        return "a free-threaded build";
    if (runtime_symbol(host, "_Py_NegativeRefcount") || runtime_symbol(host, "_Py_PrintReferences"))
        return "a debug build";
    return NULL;
}

bool python_layout_find(const struct runtime_host *host, struct python_layout *layout,
                        struct error *error)
{
    uint32_t version = version_of(host);
    unsigned major = version >> 24;
    unsigned minor = version >> 16 & 0xff;
    if (version == 0)
        return FAIL(error, "older than Python 3.%d", PYTHON_OLDEST_MINOR);
    if (major != 3 || minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return FAIL(error, "Python %u.%u", major, minor);
    const char *build = (version >> 4 & 0xf) < RELEASE_CANDIDATE ? "a preview" : odd_build(host);
    if (build)
        return FAIL(error, "%s of Python 3.%u", build, minor);
    uint64_t runtime = runtime_symbol(host, "_PyRuntime");
    *layout = python_layout_of(minor);
    if (!runtime || (minor >= FIRST_SELF_DESCRIBED && !take_description(host, runtime, layout)))
        return FAIL(error, "an unknown build of Python 3.%u", minor);
    layout->probe.interpreters += runtime;
    return true;
}
