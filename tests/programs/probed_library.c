/* A library for probes, with an indirect function; with -DPROGRAM, a program that calls it. */
#include <stdlib.h>

int lookup(int key);
int chosen(int key);
int use_chosen(int key);

#ifdef PROGRAM

int main(int count, char **words)
{
    int sum = 0;
    for (int i = 0; count > 1 && i < atoi(words[1]); i++)
        sum += lookup(i) + use_chosen(i);
    return sum == 0;
}

#else

__attribute__((noinline)) int lookup(int key)
{
    return key + 1;
}

static int plain_choice(int key)
{
    return key + 2;
}

__attribute__((used)) static int (*choose(void))(int)
{
    return plain_choice;
}

__attribute__((visibility("hidden"))) int chosen(int key) __attribute__((ifunc("choose")));

int use_chosen(int key)
{
    return chosen(key) + 1;
}

/* This call comes before the program's entry point. */
__attribute__((constructor)) static void prepare(void)
{
    if (lookup(0) != 1)
        abort();
}

#endif
