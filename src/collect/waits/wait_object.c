#include "collect/waits/wait_object.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "stream/waits.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>

enum {
    MOST_MARKERS = 2048, /* a lock in each of a million objects would be as many rows */
    MOST_REMEMBERED = 16 * 1024,
    DEEPEST_CLUE = 16, /* user frames */
    CONTENDED = 2,     /* what nearly every mutex holds while it has waiters */
    MUTEX_OWNER = 8,   /* in glibc's, from the start */
    RWLOCK_FUTEXES = 8,
    RWLOCK_WRITER = 24,
    WHOLE_LOCK = 64, /* bytes: a variable up to this size is just the lock */
    NO_MARKER = UINT16_MAX,
};

/* Where a stack has several, the last one here wins: a monitor is built on a condition. */
enum futex_use {
    USE_UNKNOWN = 1,
    USE_CONDITION,
    USE_PYTHON_LOCK,
    USE_PYTHON_PARKING,
    USE_PYTHON_WAIT, /* its conditions, events and queues wait on a lock that nobody holds */
    USE_LOCK,
    USE_MUTEX,
    USE_RWLOCK,
    USE_PARKING,
    USE_MONITOR,
    USE_JAVA_LOCK,
    USE_GIL,
};

static const struct {
    const char *pattern;
    enum futex_use use;
} clues[] = {
    {"*pthread_cond_*", USE_CONDITION},
    {"*pthread_*join*", USE_CONDITION},
    {"*Condvar*wait*", USE_CONDITION},
    {"*pthread_mutex_*lock*", USE_MUTEX},
    {"*pthread_rwlock_*lock", USE_RWLOCK},
    {"*lock_contended*", USE_LOCK},
    {"*RwLock*_contended*", USE_LOCK},
    {"*parking_lot*lock_*slow*", USE_PARKING},
    {"*absl*Mutex*LockSlow*", USE_PARKING},
    {"_ZN13ObjectMonitor*[eE]nter*", USE_MONITOR},
    {"java.util.concurrent.locks.*Lock.lock*", USE_JAVA_LOCK},
    {"java.util.concurrent.locks.*Lock$Sync.lock*", USE_JAVA_LOCK},
};

/* Each pattern above has one of these, which are far quicker to look for. */
static bool may_be_clue(const struct symbol *symbol)
{
    const char *name = symbol->name;
    return symbol->kind != SYMBOL_DATA &&
           (strstr(name, "ock") || strstr(name, "pthread_") || strstr(name, "Condvar") ||
            strstr(name, "ObjectMonitor"));
}

static bool is_python_plumbing(const char *file)
{
    return text_ends_with(file, "/threading.py") || strstr(file, "/concurrent/futures/") ||
           strstr(file, "/multiprocessing/") || strstr(file, "/_queue.cpython-");
}

static enum futex_use judge_place(struct object_namer *namer, struct code_place place)
{
    if (place.lock_hint != HINT_NONE)
        return place.lock_hint == HINT_GIL           ? USE_GIL
               : place.lock_hint == HINT_SCRIPT_LOCK ? USE_PYTHON_LOCK
                                                     : USE_PYTHON_PARKING;
    uint32_t tag = place.is_script ? UINT32_MAX : place.module;
    enum futex_use use = map_get(&namer->rule_of_place, place.address, tag);
    if (use)
        return use;
    struct place_name name = ingest_name_place(namer->ingest, place, may_be_clue);
    use = is_python_plumbing(name.file) ? USE_PYTHON_WAIT : USE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(clues); i++)
        if (fnmatch(clues[i].pattern, name.function, 0) == 0)
            use = clues[i].use;
    if (namer->rule_of_place.count >= MOST_REMEMBERED)
        map_clear(&namer->rule_of_place);
    map_put(&namer->rule_of_place, place.address, tag, use);
    return use;
}

/* Every Python thread starts in threading.py, so only its innermost script frame is a clue. */
static enum futex_use judge_chain(struct object_namer *namer, const struct call_chain *chain)
{
    enum futex_use best = USE_UNKNOWN;
    size_t depth = 0;
    bool is_in_script = false;
    VEC_EACH (place, &chain->places) {
        if (place->in_kernel)
            continue;
        enum futex_use use = judge_place(namer, *place);
        if (use != USE_PYTHON_WAIT || !is_in_script)
            best = MAX(best, use);
        is_in_script |= place->is_script;
        if (++depth == DEEPEST_CLUE)
            break;
    }
    return best;
}

/* The number of a marker. Once there are too many, new objects share one. */
static uint32_t add_marker(struct object_namer *namer, const char *prefix, const char *name)
{
    char *marker = xasprintf("%s%s]", prefix, name);
    bool has_room = intern_count(&namer->markers) < MOST_MARKERS;
    if (!has_room && !intern_find(&namer->markers, marker, strlen(marker))) {
        free(marker);
        marker = xasprintf("%sother]", prefix);
    }
    uint32_t id = intern_add(&namer->markers, marker, strlen(marker));
    free(marker);
    return id;
}

static bool is_variable(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_DATA;
}

/* A file's variables lie after its code, before that of the next file. */
static void name_address(const struct process *process, uint64_t address, struct buffer *out)
{
    const struct address_space *space = &process->space;
    size_t after = VEC_BISECT(&space->mappings, region.start, address);
    const struct code_region *region =
        after > 0 ? space->code.find((struct code_map *)&space->code,
                                     space->mappings.items[after - 1].region.start)
                  : NULL;
    bool is_in_file =
        region && region->file && elf_file_section_at(region->file->elf, address - region->bias);
    const struct symbol_table *table =
        is_in_file ? module_some_symbols(mapping_of(region)->module, is_variable) : NULL;
    const struct symbol *symbol = table ? symbol_table_at(table, address - region->bias) : NULL;
    if (!symbol || !is_variable(symbol)) {
        buffer_printf(out, "0x%" PRIx64, address);
        return;
    }
    symbol_table_add_name(table, symbol, out);
    uint64_t offset = address - region->bias - symbol->address;
    if (offset > 0 && symbol->size > WHOLE_LOCK)
        buffer_printf(out, "+0x%" PRIx64, offset);
}

static struct wait_subject lock_at(struct object_namer *namer, const struct process *process,
                                   uint64_t address, uint64_t owner_offset)
{
    uint32_t id = map_get(&namer->marker_of_lock, address, process->pid);
    if (!id) {
        struct buffer name = {0};
        name_address(process, address, &name);
        id = add_marker(namer, MARKER_LOCK_PREFIX, buffer_text(&name));
        buffer_free(&name);
        if (namer->marker_of_lock.count >= MOST_REMEMBERED)
            map_clear(&namer->marker_of_lock);
        map_put(&namer->marker_of_lock, address, process->pid, id);
    }
    return (struct wait_subject){WAIT_LOCK, intern_text(&namer->markers, id), address,
                                 owner_offset ? address + owner_offset : 0};
}

static struct wait_subject lock_called(struct object_namer *namer, const char *name)
{
    return (struct wait_subject){
        WAIT_LOCK, intern_text(&namer->markers, add_marker(namer, MARKER_LOCK_PREFIX, name))};
}

/* Without names to go by, the operation and the expected value still give a mutex away. */
static bool looks_like_lock(const uint64_t *arguments, enum futex_use use)
{
    uint32_t operation = (uint32_t)arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    bool is_contended = (uint32_t)arguments[2] == CONTENDED;
    return operation == FUTEX_LOCK_PI ||
           (is_contended && (operation == FUTEX_WAIT || use == USE_UNKNOWN));
}

struct wait_subject object_of_futex(struct object_namer *namer, const struct thread *thread,
                                    const uint64_t *arguments, const struct call_chain *chain)
{
    enum futex_use use = judge_chain(namer, chain);
    uint64_t address = arguments[0];
    switch (use) {
    case USE_GIL:
        return (struct wait_subject){WAIT_GIL};
    case USE_PYTHON_PARKING:
        return lock_called(namer, "Python lock");
    case USE_PARKING:
        return lock_called(namer, "parked");
    case USE_MONITOR:
        return lock_called(namer, "Java monitor");
    case USE_JAVA_LOCK:
        return lock_called(namer, "Java lock");
    case USE_PYTHON_WAIT:
        return (struct wait_subject){WAIT_CONDITION};
    default:
        break;
    }
    if (use == USE_RWLOCK)
        return lock_at(namer, thread->process, (address & ~UINT64_C(7)) - RWLOCK_FUTEXES,
                       RWLOCK_WRITER);
    if (use > USE_CONDITION || looks_like_lock(arguments, use))
        return lock_at(namer, thread->process, address,
                       use == USE_MUTEX || use == USE_CONDITION ? MUTEX_OWNER : 0);
    return (struct wait_subject){WAIT_CONDITION};
}

/* A server that waits to receive is idle, but one that waits to send is held up by its client. */
static uint32_t mark_socket(struct object_namer *namer, const struct socket_end *end,
                            bool is_sending)
{
    return add_marker(namer,
                      end->is_outgoing ? MARKER_PEER_PREFIX
                      : is_sending     ? MARKER_PEER_PREFIX "client of "
                                       : MARKER_SOCKET_PREFIX,
                      end->address);
}

/* The number of its marker, NO_MARKER if it has none, or 0 if that cannot be told yet. */
static uint32_t name_socket(struct object_namer *namer, pid_t task, int descriptor, uint64_t inode,
                            bool is_sending)
{
    uint32_t id = map_get(&namer->marker_of_socket, inode, is_sending);
    struct socket_end end;
    if (!id && sockets_find(&namer->sockets, task, descriptor, inode, &end)) {
        id = end.address[0] ? mark_socket(namer, &end, is_sending) : NO_MARKER;
        if (namer->marker_of_socket.count >= MOST_REMEMBERED)
            map_clear(&namer->marker_of_socket);
        map_put(&namer->marker_of_socket, inode, is_sending, id);
    }
    return id;
}

void object_of_descriptor(struct object_namer *namer, const struct thread *thread, int descriptor,
                          bool is_sending, struct wait_subject *subject)
{
    static const char socket[] = "socket:[";
    char link[PATH_MAX];
    if (!proc_read_descriptor((pid_t)thread->process->pid, (pid_t)thread->tid, descriptor, link,
                              sizeof link))
        return;
    uint32_t id = NO_MARKER;
    if (text_starts_with(link, socket))
        id = name_socket(namer, (pid_t)thread->tid, descriptor,
                         strtoull(link + strlen(socket), NULL, 10), is_sending);
    else if (link[0] == '/' && !text_starts_with(link, "/dev/pt") &&
             !text_starts_with(link, "/dev/tty"))
        id = add_marker(namer, MARKER_FILE_PREFIX, link);
    subject->is_unnamed_yet = id == 0;
    subject->marker = id && id != NO_MARKER ? intern_text(&namer->markers, id) : NULL;
}

void object_namer_free(struct object_namer *namer)
{
    intern_free(&namer->markers);
    sockets_free(&namer->sockets);
    map_free(&namer->rule_of_place);
    map_free(&namer->marker_of_lock);
    map_free(&namer->marker_of_socket);
}
