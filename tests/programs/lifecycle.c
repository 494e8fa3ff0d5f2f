/*
 * Changes what its addresses and names mean while it runs.
 *   lifecycle plugins MILLISECONDS LIBRARY...   runs and unloads each, printing where it was
 *   lifecycle family                            forks, renames itself, and execs from a thread
 *   lifecycle orphan                            its main thread exits while another works on
 */
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER(name)                                                                               \
    OWN_FRAME static void name(int milliseconds)                                                   \
    {                                                                                              \
        SPIN(milliseconds);                                                                        \
    }

WORKER(before_rename)
WORKER(after_rename)
WORKER(in_child)
WORKER(after_exec)
WORKER(without_main)

enum {
    PHASE = 50,
    UNTIL_KILLED = 60000,
};

static int run_plugins(int milliseconds, char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        void *entry = library ? dlsym(library, "plugin_run") : NULL;
        if (!entry)
            return 1;
        printf("%p\n", entry);
        ((void (*)(int))entry)(milliseconds);
        dlclose(library);
    }
    return 0;
}

static void *exec_again(void *program)
{
    execl(program, program, "again", (char *)NULL);
    exit(1);
}

static void *outlive_main(void *argument)
{
    without_main(UNTIL_KILLED);
    return argument;
}

static void run_family(char *program)
{
    pthread_t thread;
    before_rename(PHASE);
    prctl(PR_SET_NAME, "renamed");
    after_rename(PHASE);
    if (fork() == 0) {
        in_child(PHASE);
        _exit(0);
    }
    wait(NULL);
    if (pthread_create(&thread, NULL, exec_again, program) == 0)
        pthread_join(thread, NULL);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (strcmp(mode, "plugins") == 0 && count > 2)
        return run_plugins(atoi(arguments[2]), arguments + 3);
    if (strcmp(mode, "family") == 0)
        run_family(arguments[0]);
    if (strcmp(mode, "again") == 0)
        after_exec(PHASE);
    if (strcmp(mode, "orphan") == 0 && pthread_create(&thread, NULL, outlive_main, NULL) == 0)
        pthread_exit(NULL);
    return 0;
}
