#include "binary/jit/perf_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "binary/elf/module_file.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

enum {
    READ_STEP = 256 * 1024,
    FINGERPRINT_BYTES = 256,
    ADDRESS_BITS = 52,
    MOST_MARKS = (1 << (64 - ADDRESS_BITS - 1)) - 1,
    LONGEST_NAME = LIMIT_NAME_BYTES / 2,
};

static const uint64_t MOST_FILE_BYTES = 512 * MIB;

bool perf_map_trusts(const struct module_record *module, const struct stat *status)
{
    if (status->st_uid == 0 || status->st_uid == module->owner)
        return true;
    /* A file of samples does not say whose process it was. */
    return !(module->flags & MODULE_IS_LIVE) && status->st_uid == geteuid();
}

static int open_map(const struct module_record *module, const char *symfs)
{
    char path[40];
    int descriptor = -1;
    if (module->root > 0) {
        snprintf(path, sizeof path, "/tmp/perf-%u.map",
                 module->inner_pid ? module->inner_pid : module->pid);
        descriptor = file_open_regular(module->root, path);
    }
    /* Agents outside a container write the map under the pid that they see. */
    snprintf(path, sizeof path, "/tmp/perf-%u.map", module->pid);
    if (descriptor < 0 && symfs)
        descriptor = module_file_open_in_symfs(symfs, path);
    return descriptor >= 0 ? descriptor : file_open_regular(FILE_OWN_ROOT, path);
}

/* Reads a hexadecimal number, with or without 0x, and the blanks after it. */
static bool take_number(char **at, uint64_t *value)
{
    if (!isxdigit((unsigned char)**at))
        return false;
    *value = strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks > 0;
}

static void take_line(struct perf_map *map, char *line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    line += strspn(line, " \t");
    uint64_t start, size;
    if (!take_number(&line, &start) || !take_number(&line, &size))
        return;
    size_t length = strnlen(line, LONGEST_NAME);
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    if (length > 0 && code_index_add(&map->index, start, size))
        VEC_PUSH(&map->names, arena_copy(&map->storage, line, length));
}

/* Takes the whole lines of a block, and returns how many bytes they have. */
static size_t take_lines(struct perf_map *map, char *block, size_t size)
{
    size_t used = 0;
    for (char *end; (end = memchr(block + used, '\n', size - used));) {
        *end = '\0';
        take_line(map, block + used);
        used = (size_t)(end - block) + 1;
    }
    return used;
}

static void read_lines(struct perf_map *map, int descriptor, bool is_final)
{
    char *block = xmalloc(READ_STEP + 1);
    while (map->consumed < MOST_FILE_BYTES) {
        ssize_t got = pread(descriptor, block, READ_STEP, (off_t)map->consumed);
        if (got <= 0)
            break;
        size_t used = take_lines(map, block, (size_t)got);
        if (used == 0 && (is_final || got == READ_STEP)) {
            block[got] = '\0';
            take_line(map, block);
            used = (size_t)got;
        }
        if (used == 0)
            break;
        map->consumed += used;
    }
    free(block);
}

static uint64_t fingerprint(int descriptor, uint64_t end)
{
    char bytes[2 * FINGERPRINT_BYTES] = {0};
    size_t size = (size_t)MIN(end, FINGERPRINT_BYTES);
    if (pread(descriptor, bytes, size, 0) < 0 ||
        pread(descriptor, bytes + size, size, (off_t)(end - size)) < 0)
        return 0;
    return hash_bytes(bytes, 2 * size);
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static void forget_lines(struct perf_map *map)
{
    code_index_free(&map->index);
    bool had_lines = map->was_rewritten || map->names.count > 0;
    VEC_FREE(&map->names);
    VEC_FREE(&map->times);
    VEC_FREE(&map->found);
    arena_free(&map->storage);
    *map = (struct perf_map){.was_rewritten = had_lines, .kept = map->kept};
}

static void keep(struct perf_map *map, int descriptor)
{
    if (map->kept > 0)
        close(map->kept);
    map->kept = descriptor;
}

/* When a file was last written, on the clock of samples. */
static uint64_t change_time(const struct stat *status)
{
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    double age = ((double)date.tv_sec - (double)status->st_mtim.tv_sec) * (double)SECOND +
                 (double)(date.tv_nsec - status->st_mtim.tv_nsec);
    uint64_t now = clock_now();
    return age < (double)now ? now - (uint64_t)MAX(age, 0) : 0;
}

bool perf_map_read(struct perf_map *map, int descriptor, bool is_final)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size == 0)
        return false;
    bool unchanged = is_unchanged(&map->seen, &status);
    if (unchanged && (!is_final || map->consumed >= (uint64_t)status.st_size))
        return false;
    bool grew = map->seen.st_ino == status.st_ino && map->seen.st_size < status.st_size;
    if (!unchanged && (!grew || map->fingerprint != fingerprint(descriptor, map->consumed)))
        forget_lines(map);
    read_lines(map, descriptor, is_final);
    for (uint64_t time = change_time(&status); map->times.count < map->names.count;)
        VEC_PUSH(&map->times, time);
    map->seen = status;
    map->fingerprint = fingerprint(descriptor, map->consumed);
    map->state = PERF_MAP_READ;
    return true;
}

bool perf_map_update(struct perf_map *map, const struct module_record *module, const char *symfs,
                     bool is_final)
{
    int descriptor = open_map(module, symfs);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && perf_map_trusts(module, &status)) {
        keep(map, descriptor);
    } else if (descriptor >= 0) {
        close(descriptor);
        if (map->state == PERF_MAP_MISSING)
            map->state = PERF_MAP_FOREIGN;
    }
    return map->kept > 0 && perf_map_read(map, map->kept, is_final);
}

static uint64_t mark_of(const char *name)
{
    return 1 + hash_bytes(name, strlen(name)) % MOST_MARKS;
}

bool perf_map_key(struct perf_map *map, uint64_t address, uint64_t time, uint64_t *key)
{
    *key = address;
    code_index_find(&map->index, address, &map->found);
    if (map->found.count == 0)
        return false;
    const uint32_t *lines = map->found.items;
    size_t tenant = map->found.count - 1;
    /* Of the lines that were read together with the first, the last is the best guess. */
    time = MAX(time, map->times.items[lines[0]]);
    while (map->times.items[lines[tenant]] > time)
        tenant--;
    if ((tenant > 0 || map->was_rewritten) && address >> ADDRESS_BITS == 0)
        *key |= mark_of(map->names.items[lines[tenant]]) << ADDRESS_BITS;
    return true;
}

const char *perf_map_find(struct perf_map *map, uint64_t key)
{
    code_index_find(&map->index, key, &map->found);
    if (map->found.count > 0)
        return map->names.items[map->found.items[0]];
    uint64_t mark = key >> ADDRESS_BITS;
    code_index_find(&map->index, key - (mark << ADDRESS_BITS), &map->found);
    for (size_t i = map->found.count; i-- > 0;)
        if (mark_of(map->names.items[map->found.items[i]]) == mark)
            return map->names.items[map->found.items[i]];
    return NULL;
}

void perf_map_free(struct perf_map *map)
{
    keep(map, 0);
    forget_lines(map);
    map->was_rewritten = false;
}
