#include "runtime/python/snapshot.h"

#include "base/clock.h"
#include "runtime/python/walker.h"

enum {
    PAGE_BYTES = 4096,
    CACHED_PAGES = 8,
    MOST_REMEMBERED = 64 * 1024, /* threads, and code objects */
};

/* Where glibc and musl keep the tid in what a pthread_t points to. */
#ifdef __aarch64__
static const uint16_t TID_IN_HANDLE[] = {208, 32};
#else
static const uint16_t TID_IN_HANDLE[] = {720, 48};
#endif

struct cached_page {
    uint64_t address; /* 0 if it is empty */
    uint8_t bytes[PAGE_BYTES];
};

struct known_thread {
    uint32_t inner_tid;
    uint64_t state;
    uint64_t handle; /* 0 until it is known */
};

struct known_code {
    uint64_t fingerprint;
    uint64_t since;
    uint64_t checked;
};

struct python_camera {
    struct python_walker walker;
    struct python_subject subject;
    struct known_thread *thread;
    uint64_t root_frame; /* of the last chain */
    bool reads_pages;    /* frames lie close together, and a system call costs more than a page */
    struct cached_page pages[CACHED_PAGES];
    struct map thread_of_tid;
    VEC(struct known_thread) threads;
    struct map code_at;
    VEC(struct known_code) codes;
};

static struct python_camera *camera_of(struct python_walker *walker)
{
    return CONTAINER_OF(walker, struct python_camera, walker);
}

static bool walker_read(struct python_walker *walker, __u64 address, void *out, __u32 size)
{
    struct python_camera *camera = camera_of(walker);
    uint64_t offset = address % PAGE_BYTES;
    if (address < PAGE_BYTES)
        return false;
    if (!camera->reads_pages || offset + size > PAGE_BYTES)
        return target_read(camera->subject.memory, address, out, size);
    struct cached_page *page = &camera->pages[address / PAGE_BYTES % CACHED_PAGES];
    if (page->address != address - offset) {
        page->address = 0;
        if (!target_read(camera->subject.memory, address - offset, page->bytes, PAGE_BYTES))
            return false;
        page->address = address - offset;
    }
    memcpy(out, page->bytes + offset, size);
    return true;
}

/* Python knows no tids before 3.11, and some later releases keep the parent's after a fork. */
static bool walker_is_at_thread(struct python_walker *walker)
{
    struct known_thread *thread = camera_of(walker)->thread;
    uint64_t handle = walker_word(walker, walker->thread + walker->probe.thread_handle);
    if (handle == 0)
        return false;
    bool is_it =
        handle == thread->handle ||
        (walker->probe.thread_tid &&
         walker_word(walker, walker->thread + walker->probe.thread_tid) == thread->inner_tid);
    for (size_t i = 0; i < COUNT_OF(TID_IN_HANDLE) && !is_it; i++)
        is_it = (uint32_t)walker_word(walker, handle + TID_IN_HANDLE[i]) == thread->inner_tid;
    if (is_it)
        thread->handle = handle;
    return is_it;
}

static uint64_t fresh_fingerprint(struct python_camera *camera, uint64_t code)
{
    bool reads_pages = camera->reads_pages;
    camera->reads_pages = false;
    uint64_t fingerprint = walker_take_fingerprint(&camera->walker, code);
    camera->reads_pages = reads_pages;
    return fingerprint;
}

/* The target waits while we read. */
static __u64 walker_fingerprint(struct python_walker *walker, __u64 code)
{
    struct python_camera *camera = camera_of(walker);
    uint64_t now = camera->subject.time;
    size_t index = map_index(&camera->code_at, code, camera->subject.pid, camera->codes.count);
    VEC_EXTEND(&camera->codes, index + 1);
    struct known_code *known = &camera->codes.items[index];
    if (known->fingerprint && now <= runtime_trusts_until(known->since, known->checked))
        return known->fingerprint;
    uint64_t fingerprint = fresh_fingerprint(camera, code);
    *known = (struct known_code){fingerprint,
                                 fingerprint == known->fingerprint ? known->since : now, now};
    return fingerprint;
}

/* The thread's number in its own pid namespace. */
static uint32_t inner_tid_of(uint32_t pid, uint32_t tid)
{
    char status[4096];
    proc_read_task_file((pid_t)pid, (pid_t)tid, "status", status, sizeof status);
    char *line = strstr(status, "\nNSpid:");
    if (!line)
        return tid;
    *strchrnul(line + 1, '\n') = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (uint32_t)strtoul(last, NULL, 10) : tid;
}

static void aim(struct python_camera *camera, const struct python_subject *subject)
{
    if (camera->threads.count > MOST_REMEMBERED || camera->codes.count > MOST_REMEMBERED) {
        map_clear(&camera->thread_of_tid);
        map_clear(&camera->code_at);
        camera->threads.count = camera->codes.count = 0;
    }
    camera->subject = *subject;
    camera->walker.probe = *subject->probe;
    size_t count = camera->threads.count;
    size_t index = map_index(&camera->thread_of_tid, subject->tid, subject->pid, count);
    if (index == count)
        VEC_PUSH(&camera->threads, (struct known_thread){inner_tid_of(subject->pid, subject->tid)});
    camera->thread = &camera->threads.items[index];
    for (size_t i = 0; i < CACHED_PAGES; i++)
        camera->pages[i].address = 0;
}

const struct python_chain *python_camera_take(struct python_camera *camera,
                                              const struct python_subject *subject)
{
    struct python_walker *walker = &camera->walker;
    aim(camera, subject);
    camera->reads_pages = true;
    bool goes_on = !walker_start(walker, camera->thread->state);
    for (size_t i = 0; goes_on && i < PYTHON_MOST_THREADS; i++)
        goes_on = walker_search(walker);
    camera->root_frame = 0;
    for (size_t i = 0; i <= PYTHON_MOST_LINKS; i++) {
        uint64_t frame = walker->frame;
        size_t count = walker->chain.count;
        if (!walker_step(walker))
            break;
        if (walker->chain.count > count && walker->chain.links[count].code)
            camera->root_frame = frame;
    }
    camera->reads_pages = false;
    camera->thread->state = walker_found_thread(walker);
    if (!camera->thread->state)
        camera->thread->handle = 0;
    return &walker->chain;
}

struct python_root python_camera_find_root(struct python_camera *camera,
                                           const struct python_subject *subject)
{
    bool is_whole = python_camera_take(camera, subject)->end == PYTHON_CHAIN_WHOLE;
    return (struct python_root){is_whole ? camera->root_frame : 0, camera->thread->handle};
}

bool python_camera_saw_no_move(struct python_camera *camera)
{
    struct python_walker *walker = &camera->walker;
    const struct python_link *first = &walker->chain.links[0];
    if (walker->chain.count == 0)
        return true;
    if (!walker_enter_thread(walker))
        return false;
    if (!first->code)
        return walker->frame == first->position;
    return walker_word(walker, walker->frame + walker->probe.frame_position) == first->position;
}

uint64_t python_camera_fingerprint(struct python_camera *camera,
                                   const struct python_subject *subject, uint64_t code)
{
    camera->subject = *subject;
    camera->walker.probe = *subject->probe;
    return fresh_fingerprint(camera, code);
}

struct python_camera *python_camera_new(void)
{
    return xcalloc(1, sizeof(struct python_camera));
}

void python_camera_free(struct python_camera *camera)
{
    if (!camera)
        return;
    map_free(&camera->thread_of_tid);
    VEC_FREE(&camera->threads);
    map_free(&camera->code_at);
    VEC_FREE(&camera->codes);
    free(camera);
}
