/*
 * The tables do not say where a Thread keeps its name, nor a String its bytes. But the kernel has
 * part of the name, so each field is tried, and the text that fits is the one.
 */
#include "runtime/hotspot/thread_names.h"

#include "base/text.h"
#include "os/proc.h"

enum {
    KERNEL_NAME_LENGTH = 15,
    MOST_ATTEMPTS = 3, /* the collector may move an object while it is read */
    MOST_REMEMBERED = 64 * 1024,
    MOST_THREADS = 32 * 1024,
    MARK_BYTES = 8, /* of an object's header, without its class */
    THREAD_BYTES = 128,
    STRING_BYTES = 32,
    MOST_NAME_BYTES = 1024,
};

struct search {
    const struct vm *vm;
    const char *short_name;
    size_t reference_bytes;
    uint64_t base;
    unsigned shift;
    struct buffer name;
};

static bool has_id(const struct vm *vm, uint64_t thread, uint32_t tid)
{
    return vm_member(vm, vm_pointer(vm, thread, THREAD_OS_THREAD), OS_THREAD_ID, 4) == tid;
}

/* New threads come first in Java 11's chain, and last in the array of later versions. */
static uint64_t find_thread(const struct vm *vm, uint32_t tid)
{
    uint64_t thread = vm_pointer(vm, 0, VM_FIRST_THREAD);
    for (size_t i = 0; thread && i < MOST_THREADS;
         i++, thread = vm_pointer(vm, thread, THREAD_NEXT))
        if (has_id(vm, thread, tid))
            return thread;
    uint64_t list = vm_pointer(vm, 0, VM_THREAD_LIST);
    uint64_t array = vm_pointer(vm, list, LIST_THREADS);
    uint64_t count = vm_member(vm, list, LIST_LENGTH, 4);
    for (uint64_t i = MIN(count, MOST_THREADS); i-- > 0;) {
        thread = target_word(vm->memory, array + i * sizeof thread);
        if (has_id(vm, thread, tid))
            return thread;
    }
    return 0;
}

/* Generational ZGC keeps colours below an address, and the highest of them marks where it starts.
 */
static uint64_t uncoloured(uint64_t reference)
{
    uint64_t colours = reference >> 12 & 0xf;
    return reference >> 48 && colours ? reference >> (13 + __builtin_ctzll(colours)) : reference;
}

static uint64_t next_reference(const struct search *search, struct cursor *fields)
{
    uint64_t value = cursor_word(fields, search->reference_bytes);
    if (search->reference_bytes == sizeof(uint64_t) || value == 0)
        return uncoloured(value);
    return search->base + (value << search->shift);
}

static struct cursor read_fields(const struct search *search, uint64_t object, void *out,
                                 size_t size)
{
    struct target_memory *memory = search->vm->memory;
    return cursor_over(out, object ? memory->read(memory, object + MARK_BYTES, out, size) : 0);
}

/* Latin-1 or UTF-16, by the `width` of a character. */
static bool try_text(struct search *search, struct cursor text, size_t width)
{
    search->name.size = 0;
    while (text.left >= width && search->name.size < TASK_NAME_BYTES - 4) {
        uint32_t unit = width == 1 ? cursor_u8(&text) : cursor_u16(&text);
        text_add_character(&search->name, unit >> 11 == 0x1b ? TEXT_REPLACEMENT_CHARACTER : unit);
    }
    return text_starts_with(buffer_text(&search->name), search->short_name);
}

/* An array's length follows its class, which takes 0, 4 or 8 bytes, and may be padded. */
static bool try_array(struct search *search, uint64_t array)
{
    static const uint8_t shapes[][2] = {{4, 0}, {0, 0}, {8, 0}, {8, 4}};
    uint8_t bytes[4 * TASK_NAME_BYTES];
    struct cursor whole = read_fields(search, array, bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct cursor text = whole;
        cursor_take(&text, shapes[i][0]);
        uint32_t length = cursor_u32(&text);
        cursor_take(&text, shapes[i][1]);
        text.left = MIN(text.left, length);
        if (length <= MOST_NAME_BYTES && (try_text(search, text, 1) || try_text(search, text, 2)))
            return true;
    }
    return false;
}

static bool try_thread(struct search *search, uint64_t object)
{
    uint8_t thread_bytes[THREAD_BYTES], string_bytes[STRING_BYTES - MARK_BYTES];
    struct cursor thread = read_fields(search, object, thread_bytes, sizeof thread_bytes);
    while (thread.left > 0) {
        struct cursor string =
            read_fields(search, next_reference(search, &thread), string_bytes, sizeof string_bytes);
        while (string.left > 0)
            if (try_array(search, next_reference(search, &string)))
                return true;
    }
    return false;
}

static bool may_attempt(struct java_threads *threads, const struct thread *thread, uint64_t *key)
{
    *key = hash_bytes(thread->name.text, KERNEL_NAME_LENGTH);
    uint32_t attempts = map_get(&threads->attempts, *key, thread->tid);
    if (attempts >= MOST_ATTEMPTS)
        return false;
    if (threads->attempts.count > MOST_REMEMBERED)
        map_clear(&threads->attempts);
    map_put(&threads->attempts, *key, thread->tid, attempts + 1);
    return true;
}

void java_threads_complete_name(struct java_threads *threads, struct thread *thread)
{
    const struct vm *vm = threads->vm;
    uint64_t key;
    if (strlen(thread->name.text) != KERNEL_NAME_LENGTH || !may_attempt(threads, thread, &key))
        return;
    struct proc_status status = {.inner_tid = (pid_t)thread->tid};
    proc_read_status((pid_t)thread->tid, &status);
    uint64_t java_thread = find_thread(vm, (uint32_t)status.inner_tid);
    uint64_t object = java_thread ? vm_pointer(vm, java_thread, THREAD_OBJECT) : 0;
    if (vm->has[HANDLE_OBJECT])
        object = uncoloured(target_word(vm->memory, object));
    struct search search = {vm, thread->name.text, sizeof(uint32_t), vm_pointer(vm, 0, VM_OOP_BASE),
                            (unsigned)vm_member(vm, 0, VM_OOP_SHIFT, 4) % 8};
    bool is_found = try_thread(&search, object);
    search.reference_bytes = sizeof(uint64_t);
    if ((is_found || try_thread(&search, object)) && search.name.size > KERNEL_NAME_LENGTH) {
        thread_rename(thread, buffer_text(&search.name));
        map_remove(&threads->attempts, key, thread->tid);
    }
    buffer_free(&search.name);
}

void java_threads_free(struct java_threads *threads)
{
    map_free(&threads->attempts);
}
