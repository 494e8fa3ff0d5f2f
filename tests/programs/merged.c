/* Two functions with equal code, for a linker to merge. Only the second is called. */
volatile long total;

__attribute__((noinline)) void audit(long steps)
{
    while (steps-- > 0)
        total += steps;
}

__attribute__((noinline)) void render(long steps)
{
    while (steps-- > 0)
        total += steps;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1)
        audit(1);
    render(100000000);
    return 0;
}
