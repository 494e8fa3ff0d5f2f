/* Spins for half a second with a secret all over its stack. The secret is in its environment. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(void)
{
    const char *secret = getenv("SECRET");
    if (!secret || !*secret)
        return 1;
    volatile char copies[4096] = {0};
    size_t length = strlen(secret);
    while (clock() < CLOCKS_PER_SEC / 2)
        for (size_t i = 0; i < 100 * sizeof copies; i++)
            copies[i % sizeof copies] = secret[i % sizeof copies % length];
    return copies[0] != secret[0];
}
