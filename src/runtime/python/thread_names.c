#include "runtime/python/thread_names.h"

#include "base/clock.h"

/* A thread that names itself does so early, so the looks at each grow rare. */
#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)

enum {
    MOST_REMEMBERED = 16 * 1024,
    REFERENCE_TAGS = 3,
    DIGITS = 24, /* of an integer */
    DIGIT_BITS = 30,
};

struct name_look {
    uint64_t next;
    uint64_t pause;
};

static bool is_due(struct python_threads *threads, const struct runtime_sample *sample)
{
    if (threads->looks.count > MOST_REMEMBERED) {
        map_free(&threads->look_of_tid);
        threads->looks.count = 0;
    }
    size_t index = map_index(&threads->look_of_tid, sample->thread->tid, 0, threads->looks.count);
    VEC_EXTEND(&threads->looks, index + 1);
    struct name_look *look = &threads->looks.items[index];
    if (sample->time < look->next)
        return false;
    look->pause = MIN(MAX(2 * look->pause, FIRST_PAUSE), LONGEST_PAUSE);
    look->next = sample->time + look->pause;
    return true;
}

/* The thread may be running as its frames are read, so they may have led to another's object. */
static bool is_of_handle(struct python_heap heap, uint64_t object, uint64_t handle)
{
    uint64_t ident = python_attribute(heap, object, "_ident");
    uint32_t digits[2];
    return ident && target_read(heap.memory, ident + DIGITS, digits, sizeof digits) &&
           ((uint64_t)digits[1] << DIGIT_BITS | digits[0]) == handle;
}

/* The outermost frame is that of Thread._bootstrap, whose first variable is `self`. */
void python_threads_name(struct python_threads *threads, struct python_heap heap,
                         struct python_camera *camera, const struct runtime_sample *sample)
{
    struct thread *thread = sample->thread;
    if (thread->tid == thread->process->pid || !is_due(threads, sample))
        return;
    struct python_subject subject = {&heap.layout->probe, heap.memory, thread->process->pid,
                                     thread->tid, sample->time};
    struct python_root root = python_camera_find_root(camera, &subject);
    if (!root.frame)
        return;
    uint64_t self = target_word(heap.memory, root.frame + heap.layout->frame_variables) &
                    ~(uint64_t)REFERENCE_TAGS;
    uint64_t string =
        is_of_handle(heap, self, root.handle) ? python_attribute(heap, self, "_name") : 0;
    struct buffer name = {0};
    if (string && python_type_is(heap, target_word(heap.memory, string + OBJECT_TYPE), "str") &&
        python_read_string(heap, string, &name))
        thread_set_alias(thread, buffer_text(&name));
    buffer_free(&name);
}

void python_threads_free(struct python_threads *threads)
{
    map_free(&threads->look_of_tid);
    VEC_FREE(&threads->looks);
    *threads = (struct python_threads){0};
}
