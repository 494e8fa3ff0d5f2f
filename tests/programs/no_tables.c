/* Code without unwind tables, and code that has left its file's pages. Arguments name what runs. */
#include "spin.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Makes a frame, but neither describes it nor keeps a frame pointer. */
void in_assembly(long turns);
__asm__(".text\n.globl in_assembly\n.type in_assembly,%function\nin_assembly:\n"
#ifdef __x86_64__
        "push %rbx\nsub $32,%rsp\n1: dec %rdi\njnz 1b\nadd $32,%rsp\npop %rbx\nret\n"
#else
        "sub sp,sp,#32\n1: subs x0,x0,#1\nb.ne 1b\nadd sp,sp,#32\nret\n"
#endif
        ".size in_assembly,.-in_assembly");

static OWN_FRAME void calls_assembly(void)
{
    REPEAT_FOR(100, 1, in_assembly(1000000));
}

static int order(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static OWN_FRAME void sorts(void)
{
    int numbers[300];
    for (long long end = cpu_milliseconds() + 100; cpu_milliseconds() < end;) {
        for (int i = 0; i < 300; i++)
            numbers[i] = i * 37 % 301;
        qsort(numbers, 300, sizeof *numbers, order);
    }
}

static OWN_FRAME void spin(void)
{
    SPIN(100);
}

static OWN_FRAME void *in_thread(void *unused)
{
    spin();
    NO_TAIL_CALL();
    return unused;
}

static OWN_FRAME void never_returns(void)
{
    for (volatile long turn = 0;;)
        turn++;
}

static OWN_FRAME void waits_over_buffer(size_t kibibytes)
{
    char buffer[kibibytes * 1024];
    memset(buffer, 1, sizeof buffer);
    for (int i = 0; i < 30; i++) {
        usleep(3000);
        __asm__ volatile("" : : "r"(buffer) : "memory");
    }
}

/* As a loader does that wants huge pages. Only a change of rights makes the kernel report it. */
static void move_code(void)
{
    extern char etext[];
    extern char first_code[] __asm__("_init");
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = first_code - (uintptr_t)first_code % page;
    size_t size = ((size_t)(etext - start) + page - 1) / page * page;
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED ||
        mremap(memcpy(copy, start, size), size, size, MREMAP_FIXED | MREMAP_MAYMOVE, start) !=
            start ||
        mprotect(start, size, PROT_READ | PROT_EXEC) != 0)
        exit(1);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        pthread_t thread;
        if (strcmp(arguments[i], "assembly") == 0)
            calls_assembly();
        else if (strcmp(arguments[i], "sort") == 0)
            sorts();
        else if (strcmp(arguments[i], "move") == 0)
            move_code();
        else if (strcmp(arguments[i], "forever") == 0)
            never_returns();
        else if (strcmp(arguments[i], "thread") != 0)
            waits_over_buffer(strtoul(arguments[i], NULL, 10));
        else if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
            pthread_join(thread, NULL);
    }
    return 0;
}
