#include "capture/probe_safety.h"

#include "base/text.h"
#include "binary/call_reach.h"
#include "binary/elf_symbols.h"
#include "binary/go_table.h"
#include "unwind/arch.h"

#include <fnmatch.h>

/* These return twice, on another stack or never, or they look at who called them. */
static const char *const irregular_functions[] = {
    "*setjmp*",     "*longjmp*",      "*vfork",       "clone",           "__clone*",
    "clone3",       "*[gs]etcontext", "*swapcontext", "__start_context", "dl*open",
    "dl*sym",       "__libc_dl*",     "_dl_*",        "*mcount*",        "__fentry__",
    "__morestack*", "__restore*",     "_start",       "_Unwind_*",       "__cxa_*throw*",
    "*backtrace*",  "__x86*thunk*",
};

/* How symbols start that give a habit away. */
static const char *const signs_of_exceptions[] = {"__cxa_throw", "__gxx_personality",
                                                  "rust_eh_personality", "objc_exception_throw"};
static const char *const signs_of_coroutines[] = {"makecontext", "jump_fcontext", "co_switch",
                                                  "PyInit__greenlet", "rb_fiber_resume"};
static const char *const signs_of_runtimes[] = {
    "_ZN2v87Isolate", "JNI_CreateJavaVM", "coreclr_initialize", "mono_jit_init",
    "caml_startup",   "hs_init",          "luaJIT_version"};

static bool is_c_runtime(const struct target_image *image)
{
    static const char *const libraries[] = {"libc[.-]*",  "libm[.-]*", "libpthread[.-]*",
                                            "libgcc_s.*", "ld-*",      "librt[.-]*"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (fnmatch(libraries[i], text_base_name(image->path), 0) == 0)
            return true;
    return false;
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name[0] == prefixes[i][0] && text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static void note_symbol(struct stack_habits *habits, const char *name, bool is_import)
{
    habits->throws |= starts_with_any(name, signs_of_exceptions, COUNT_OF(signs_of_exceptions)) ||
                      (is_import && text_starts_with(name, "_Unwind_RaiseException"));
    habits->cancels_threads |= text_starts_with(name, "pthread_cancel");
    habits->switches_stacks |=
        starts_with_any(name, signs_of_coroutines, COUNT_OF(signs_of_coroutines));
    if (!is_import && starts_with_any(name, signs_of_runtimes, COUNT_OF(signs_of_runtimes)))
        habits->runtime = "a language runtime in the process walks the stacks, and a return probe "
                          "would crash it";
}

static void note_image(struct stack_habits *habits, const struct target_image *image)
{
    static const uint32_t sections[] = {SHT_DYNSYM, SHT_SYMTAB};
    if (go_built(image->file))
        habits->runtime = "Go moves its stacks, and a return probe would crash it";
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct elf_symbols symbols = elf_symbols_read(image->file, sections[i]);
        for (size_t j = 0; j < symbols.count; j++) {
            struct elf_symbol symbol = elf_symbols_get(&symbols, j);
            note_symbol(habits, symbol.name, symbol.section == SHN_UNDEF);
        }
        /* Stripping hides a C++ or Rust runtime that is linked in, but not its tables. */
        if (sections[i] == SHT_SYMTAB && symbols.count == 0)
            habits->throws |= elf_file_section(image->file, ".gcc_except_table") != NULL;
        elf_symbols_free(&symbols);
    }
}

struct stack_habits stack_habits_of(struct target_images *images)
{
    struct stack_habits habits = {0};
    VEC_EACH (image, &images->each) {
        habits.is_incomplete |= (*image)->task == 0;
        if (!is_c_runtime(*image))
            note_image(&habits, *image);
    }
    return habits;
}

/* Whether the return address is where a call leaves it, unlike at the start of a mere piece. */
static bool is_entered_by_call(const struct image_symbol *function)
{
    const struct symbol *symbol = &function->symbol;
    const struct arch *arch = arch_of_machine(function->image->file->machine);
    struct cfi *cfi = arch ? cfi_new(function->image->file, arch->registers) : NULL;
    struct cfi_rule rule = cfi ? cfi_rule_at(cfi, symbol->address) : (struct cfi_rule){0};
    cfi_free(cfi);
    if (!arch || rule.kind == CFI_NONE)
        return symbol->address != function->image->file->entry && !strstr(symbol->name, ".cold") &&
               !(symbol->flags & SYMBOL_SIZE_IS_GUESSED);
    return rule.kind == CFI_FROM_SP &&
           rule.cfa_offset == (arch->has_link_register ? 0 : arch->word_size);
}

static bool is_irregular(const struct image_symbol *function)
{
    char *name = xstrndup(function->symbol.name, strcspn(function->symbol.name, "@"));
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(irregular_functions); i++)
        is_known |= fnmatch(irregular_functions[i], name, 0) == 0;
    free(name);
    return is_known || !is_entered_by_call(function);
}

static bool stays_in_plain_code(const struct stack_habits *habits,
                                const struct image_symbol *function)
{
    /* Cancelling a thread unwinds it from inside the C library. */
    bool trusts_library = !(habits->throws && habits->cancels_threads);
    bool is_library = is_c_runtime(function->image) || function->symbol.kind == SYMBOL_PLT;
    if (trusts_library && is_library && call_reach_is_plain(function->symbol.name))
        return true;
    return call_reach_is_closed(function->image->file, target_image_symbols(function->image),
                                &function->symbol, trusts_library);
}

const char *probe_return_hazard(const struct stack_habits *habits,
                                const struct image_symbol *function)
{
    if (habits->runtime)
        return habits->runtime;
    if (is_irregular(function))
        return "it is not called and left like other functions, so a return probe could crash it";
    const char *hazard = NULL;
    if (habits->throws)
        hazard = "an exception may cross it, and a return probe would abort the program";
    else if (habits->switches_stacks)
        hazard = "a coroutine may switch stacks in it, which a return probe cannot follow";
    else if (habits->is_incomplete)
        hazard = "its process is not loaded yet, and may throw exceptions; launch it directly, or "
                 "attach with -p";
    return hazard && !stays_in_plain_code(habits, function) ? hazard : NULL;
}

/* Go's check for stack room: cmp ...,16(%r14); jbe. Returns the bytes up to its end, or 0. */
static size_t go_check_length_x86(const uint8_t *code, size_t size)
{
    static const uint8_t compare[] = {0x3b, 0x66, 0x10};
    const uint8_t *found = memmem(code, size, compare, sizeof compare);
    size_t jump = found ? (size_t)(found - code) + sizeof compare : size;
    if (jump + 2 > size)
        return 0;
    if (code[jump] == 0x76)
        return jump + 2;
    return code[jump] == 0x0f && code[jump + 1] == 0x86 ? jump + 6 : 0;
}

/* The same on ARM: ldr x16,[x28,#16]; ...; b.ls. */
static size_t go_check_length_arm(struct cursor code)
{
    if (cursor_u32(&code) != 0xf9400b90)
        return 0;
    for (size_t length = 8; code.left > 0; length += 4)
        if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
            return length;
    return 0;
}

/* A Go function starts again after growing its stack or being preempted, so skip that check. */
uint64_t probe_entry_address(const struct image_symbol *function)
{
    const struct elf_file *file = function->image->file;
    uint64_t address = function->symbol.address;
    uint8_t code[28];
    size_t size = MIN(sizeof code, function->symbol.size);
    if (!go_built(file) || elf_file_read_address(file, address, code, size) != size)
        return address;
    if (file->machine == EM_AARCH64)
        return address + go_check_length_arm(elf_file_cursor(file, code, size));
    return address + (file->machine == EM_X86_64 ? go_check_length_x86(code, size) : 0);
}
