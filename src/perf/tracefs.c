#include "perf/tracefs.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOUNT_POINT "/sys/kernel/tracing"

/* Our probes are in the group stacktop_PIDNAMESPACE_PID, so a later run can tell whose they are. */
#define GROUP_PREFIX "stacktop_"

#define PLACE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+:/"

static const char *const definition_files[] = {
    [PROBE_USER] = "uprobe_events",
    [PROBE_KERNEL] = "kprobe_events",
};

static int open_if_mounted(const char *path)
{
    struct statfs about;
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0 && (fstatfs(root, &about) != 0 || about.f_type != TRACEFS_MAGIC))
        file_close(&root);
    return root;
}

/* Runs on a thread of its own, whose mount namespace ends with it. The descriptor lives on. */
static void *mount_privately(void *result)
{
    if (unshare(CLONE_NEWNS) == 0 && mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount("tracefs", MOUNT_POINT, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
        *(int *)result = open_if_mounted(MOUNT_POINT);
    return NULL;
}

static int find_root(void)
{
    int root = open_if_mounted(MOUNT_POINT);
    pthread_t thread;
    if (root < 0 && pthread_create(&thread, NULL, mount_privately, &root) == 0)
        pthread_join(thread, NULL);
    return root >= 0 ? root : open_if_mounted("/sys/kernel/debug/tracing");
}

/* Never truncates the file, which would remove everybody's probes. */
static bool send_command(const struct tracefs *tracefs, enum probe_space space, const char *command)
{
    int file = openat(tracefs->root, definition_files[space], O_WRONLY | O_APPEND | O_CLOEXEC);
    bool sent = file >= 0 && file_write_all(file, command, strlen(command));
    file_close(&file);
    return sent;
}

/* The kernel refuses to remove a probe that has an open event. */
static void remove_probe(const struct tracefs *tracefs, enum probe_space space, const char *name)
{
    char *command = xasprintf("-:%s\n", name);
    send_command(tracefs, space, command);
    free(command);
}

static uint64_t pid_namespace(void)
{
    struct stat about;
    return stat("/proc/self/ns/pid", &about) == 0 ? about.st_ino : 0;
}

/* Whether GROUP/EVENT is of a stacktop that no longer runs. */
static bool is_stale(const char *name)
{
    if (!text_starts_with(name, GROUP_PREFIX))
        return false;
    char *end = NULL;
    uint64_t space = strtoull(name + strlen(GROUP_PREFIX), &end, 10);
    long pid = *end == '_' ? strtol(end + 1, &end, 10) : 0;
    if (pid <= 0 || pid > INT32_MAX || *end != '/')
        return false;
    /* A pid of another namespace says nothing, but a probe that is in use cannot be removed. */
    return space != pid_namespace() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH);
}

static void remove_stale_probes(const struct tracefs *tracefs, enum probe_space space)
{
    struct buffer text = {0};
    char *rest = tracefs_read(tracefs, definition_files[space], &text) ? buffer_text(&text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(strsep(&line, " "), ':');
        if (name && is_stale(name + 1))
            remove_probe(tracefs, space, name + 1);
    }
    buffer_free(&text);
}

bool tracefs_open(struct tracefs *tracefs, struct error *error)
{
    if (tracefs->is_open)
        return true;
    int root =
        tracefs->folder ? open(tracefs->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : find_root();
    if (root >= 0 && faccessat(root, "available_events", R_OK, AT_EACCESS) != 0)
        file_close(&root);
    if (root < 0 && geteuid() == 0)
        return FAIL(error, "tracefs is not mounted and cannot be; this needs CAP_SYS_ADMIN and a "
                           "kernel with CONFIG_FTRACE");
    if (root < 0)
        return FAIL(
            error,
            "tracepoints and probes need root, or CAP_PERFMON and access to %s; run with sudo",
            MOUNT_POINT);
    tracefs->root = root;
    tracefs->is_open = true;
    remove_stale_probes(tracefs, PROBE_USER);
    remove_stale_probes(tracefs, PROBE_KERNEL);
    return true;
}

void tracefs_close(struct tracefs *tracefs)
{
    VEC_EACH (definition, &tracefs->definitions)
        remove_probe(tracefs, definition->space, definition->name);
    VEC_FREE(&tracefs->definitions);
    if (tracefs->is_open)
        file_close(&tracefs->root);
    tracefs->is_open = false;
}

bool tracefs_read(const struct tracefs *tracefs, const char *path, struct buffer *out)
{
    out->size = 0;
    int file = openat(tracefs->root, path, O_RDONLY | O_CLOEXEC);
    bool whole = file >= 0 && file_read_rest(file, out, 16 * MIB);
    file_close(&file);
    return whole;
}

uint64_t tracefs_tracepoint(const struct tracefs *tracefs, const char *name)
{
    struct buffer text = {0};
    char *path = xasprintf("events/%s/id", name);
    uint64_t id = tracefs_read(tracefs, path, &text) ? strtoull(buffer_text(&text), NULL, 10) : 0;
    free(path);
    buffer_free(&text);
    return id;
}

static void explain_refusal(enum probe_space space, int cause, struct error *error)
{
    bool in_kernel = space == PROBE_KERNEL;
    if (cause == EACCES || cause == EPERM || cause == EROFS)
        FAIL(error, "defining probes needs write access to tracefs; run with sudo");
    else if (cause == ENOSYS)
        FAIL(error, "this kernel has no %s function probes; it needs CONFIG_%s_EVENTS",
             in_kernel ? "kernel" : "user", in_kernel ? "KPROBE" : "UPROBE");
    else
        FAIL(error, "the kernel refuses the probe (%s); %s", strerror(cause),
             in_kernel ? "choose a function from available_filter_functions in tracefs"
                       : "probe a caller of this function");
}

static struct probe_definition *find_definition(struct tracefs *tracefs, uint64_t tracepoint)
{
    VEC_EACH (definition, &tracefs->definitions)
        if (definition->tracepoint == tracepoint)
            return definition;
    return NULL;
}

static bool send_definition(const struct tracefs *tracefs, struct probe_spot spot, const char *name)
{
    char *command =
        xasprintf("%c:%s %s %s\n", spot.on_return && spot.space == PROBE_KERNEL ? 'r' : 'p', name,
                  spot.place, spot.values ? spot.values : "");
    bool sent = send_command(tracefs, spot.space, command);
    free(command);
    return sent;
}

static uint64_t define_tracepoint(struct tracefs *tracefs, struct probe_spot spot)
{
    struct probe_definition definition = {.space = spot.space};
    snprintf(definition.name, sizeof definition.name, GROUP_PREFIX "%" PRIu64 "_%d/p%" PRIx64,
             pid_namespace(), (int)getpid(), clock_now());
    if (send_definition(tracefs, spot, definition.name)) {
        definition.tracepoint = tracefs_tracepoint(tracefs, definition.name);
        VEC_PUSH(&tracefs->definitions, definition);
    }
    return definition.tracepoint;
}

bool tracefs_define(struct tracefs *tracefs, struct probe_spot spot, uint64_t *tracepoint,
                    struct error *error)
{
    /* Anything else could add arguments or commands to the definition. */
    if (!*spot.place || spot.place[strspn(spot.place, PLACE_CHARACTERS)])
        return FAIL_USAGE(error, "that is not the name of one function; give it without a pattern");
    if (faccessat(tracefs->root, definition_files[spot.space], F_OK, AT_EACCESS) != 0) {
        explain_refusal(spot.space, errno == ENOENT ? ENOSYS : errno, error);
        return false;
    }
    const struct probe_definition *known =
        *tracepoint ? find_definition(tracefs, *tracepoint) : NULL;
    if (!known)
        *tracepoint = define_tracepoint(tracefs, spot);
    bool is_defined = known ? send_definition(tracefs, spot, known->name) : *tracepoint != 0;
    if (!is_defined)
        explain_refusal(spot.space, errno, error);
    return is_defined;
}

bool tracefs_define_in_file(struct tracefs *tracefs, const struct elf_file *file, uint64_t address,
                            const char *values, uint64_t *tracepoint, struct error *error)
{
    uint64_t offset = 0;
    if (!elf_file_offset_of(file, address, &offset))
        return FAIL(error, "its code is not in the file; probe another function");
    /* A path through our descriptor also reaches files that are deleted or in another namespace. */
    char *place = xasprintf("/proc/self/fd/%d:0x%" PRIx64, file->descriptor, offset);
    bool is_defined =
        tracefs_define(tracefs, (struct probe_spot){PROBE_USER, .place = place, .values = values},
                       tracepoint, error);
    free(place);
    return is_defined;
}

void tracefs_undefine(struct tracefs *tracefs, uint64_t tracepoint)
{
    struct probe_definition *definition = find_definition(tracefs, tracepoint);
    if (!definition)
        return;
    remove_probe(tracefs, definition->space, definition->name);
    *definition = VEC_LAST(&tracefs->definitions);
    tracefs->definitions.count--;
}
