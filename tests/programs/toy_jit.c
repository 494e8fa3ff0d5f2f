/*
 * A JIT in miniature: copies a loop into anonymous memory and runs it.
 *
 *   toy_jit wait         runs it until killed, after printing its address; the test writes the map
 *   toy_jit map          writes its own perf map, runs for a while and ends
 *   toy_jit reuse        names two functions in turn at one address in its map
 *   toy_jit fork         writes its map, and lets a child run the loop
 *   toy_jit file         maps the loop from a file that is not ELF, and writes its map
 *   toy_jit dump         loads two functions in turn at one address, and tells a jitdump
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jne 1b; pop %rbp; ret */
static const uint8_t LOOP[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
/* 1: subs x0, x0, 1; b.ne 1b; ret */
static const uint32_t LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

enum {
    PAGE = 4096,
    JITDUMP_MAGIC = 0x4a695444,
};

static void run(void *code, clock_t milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        ((void (*)(long))code)(1000000);
}

static FILE *start_dump(void)
{
    char path[40];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    uint32_t header[10] = {JITDUMP_MAGIC, 1, sizeof header, 0, 0, (uint32_t)getpid()};
    fwrite(header, sizeof header, 1, dump);
    fflush(dump);
    void *marker = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    return marker == MAP_FAILED ? NULL : dump;
}

static void announce(FILE *dump, const void *code, const char *name, uint64_t index)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t fields[] = {(uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
                         0,
                         (uintptr_t)code,
                         (uintptr_t)code,
                         sizeof LOOP,
                         index};
    uint32_t header[] = {0, (uint32_t)(8 + sizeof fields + strlen(name) + 1 + sizeof LOOP)};
    fwrite(header, sizeof header, 1, dump);
    fwrite(fields, sizeof fields, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(LOOP, sizeof LOOP, 1, dump);
    fflush(dump);
}

static void add_to_map(const void *code, const char *name)
{
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    fprintf(map, "%p %zx %s\n", code, sizeof LOOP, name);
    fclose(map);
    fprintf(stderr, "wrote %s\n", path);
}

static void *map_from_file(void)
{
    FILE *file = fopen("loop.bin", "w+");
    fwrite(LOOP, sizeof LOOP, 1, file);
    fflush(file);
    void *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
    fclose(file);
    return code;
}

int main(int count, char **arguments)
{
    char *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count < 2 || code == MAP_FAILED)
        return 1;
    memcpy(code, LOOP, sizeof LOOP);
    __builtin___clear_cache(code, code + sizeof LOOP);
    if (strcmp(arguments[1], "dump") == 0) {
        FILE *dump = start_dump();
        announce(dump, code, "first_tenant", 1);
        run(code, 100);
        announce(dump, code, "second_tenant", 2);
        run(code, 200);
    } else if (strcmp(arguments[1], "map") == 0) {
        add_to_map(code, "toy loop");
        run(code, 600);
    } else if (strcmp(arguments[1], "reuse") == 0) {
        add_to_map(code, "first_tenant");
        run(code, 400);
        add_to_map(code, "second_tenant");
        run(code, 200);
    } else if (strcmp(arguments[1], "fork") == 0) {
        add_to_map(code, "toy loop");
        if (fork() == 0)
            run(code, 300);
        wait(NULL);
    } else if (strcmp(arguments[1], "file") == 0) {
        code = map_from_file();
        add_to_map(code, "toy loop");
        run(code, 300);
    } else {
        printf("%p\n", (void *)code);
        fflush(stdout);
        run(code, 60000);
    }
    return 0;
}
