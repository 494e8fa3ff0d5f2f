/*
 * C++'s new and delete. Those of the standard libraries call malloc, and a program's own are its
 * own business, so both are left to run. Those of jemalloc and tcmalloc go past malloc, and so are
 * replaced by it. On 64-bit machines, `m` in a name is size_t.
 */
#include "collect/heap/preload/preload_internal.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Each takes up to three words, and ignores those that it does not have. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

enum treatment {
    UNDECIDED,
    PASS_ON,
    REPLACE,
};

static enum treatment treatment;

static bool is_ours(const char *name)
{
    Dl_info found;
    Dl_info own;
    return dladdr(dlsym(RTLD_DEFAULT, name), &found) && dladdr(&treatment, &own) &&
           found.dli_fbase == own.dli_fbase;
}

/* Without a next one, C++ came with a plugin, whose libraries we cannot see. */
static bool replaces(void)
{
    if (treatment == UNDECIDED) {
        void *next = next_definition("_Znwm");
        bool bypasses = is_in_allocator(next) && is_ours("_Znwm") && is_ours("_ZdlPv");
        treatment = !next || bypasses ? REPLACE : PASS_ON;
    }
    return treatment == REPLACE;
}

static operator_function *hidden_operator(operator_function **known, const char *name,
                                          const void *caller)
{
    Dl_info object;
    if (!*known)
        *known = (operator_function *)next_definition(name);
    if (!*known && dladdr(caller, &object))
        *known =
            (operator_function *)dlsym(dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    return *known;
}

static void *allocate(size_t size, size_t alignment)
{
    void *block = NULL;
    size = size ? size : 1;
    if (alignment <= sizeof block)
        return malloc(size);
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

/* When memory is short, the real one runs the handler, and throws or returns NULL. */
#define NEW(name, alignment)                                                                       \
    EXPORTED operator_function name;                                                               \
    void *name(uintptr_t size, uintptr_t second, uintptr_t third)                                  \
    {                                                                                              \
        static operator_function *known;                                                           \
        void *block = replaces() ? allocate(size, alignment) : NULL;                               \
        return block ? block                                                                       \
                     : hidden_operator(&known, #name, __builtin_return_address(0))(size, second,   \
                                                                                   third);         \
    }

#define DELETE(name)                                                                               \
    EXPORTED operator_function name;                                                               \
    void *name(uintptr_t block, uintptr_t second, uintptr_t third)                                 \
    {                                                                                              \
        static operator_function *known;                                                           \
        if (!replaces() && hidden_operator(&known, #name, __builtin_return_address(0)))            \
            return known(block, second, third);                                                    \
        free((void *)block);                                                                       \
        return NULL;                                                                               \
    }

#define OPERATORS(new_name, delete_name)                                                           \
    NEW(new_name##m, 0)                                                                            \
    NEW(new_name##mRKSt9nothrow_t, 0)                                                              \
    NEW(new_name##mSt11align_val_t, second)                                                        \
    NEW(new_name##mSt11align_val_tRKSt9nothrow_t, second)                                          \
    DELETE(delete_name##Pv)                                                                        \
    DELETE(delete_name##Pvm)                                                                       \
    DELETE(delete_name##PvRKSt9nothrow_t)                                                          \
    DELETE(delete_name##PvSt11align_val_t)                                                         \
    DELETE(delete_name##PvmSt11align_val_t)                                                        \
    DELETE(delete_name##PvSt11align_val_tRKSt9nothrow_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)
