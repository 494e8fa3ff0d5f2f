// Forks, starts threads and throws exceptions through a function, and prints what came of it.
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace
{
constexpr int ROUNDS = 30;
constexpr int THREADS = 3;
constexpr int STATUS = 7;
std::atomic<int> caught;
} // namespace

namespace app
{
__attribute__((noinline)) void rest()
{
    usleep(100);
    __asm__ volatile("");
}

__attribute__((noinline)) void risky(int round)
{
    if (round % 3 == 0)
        throw std::runtime_error("as planned");
    rest();
}

__attribute__((noinline)) void crossed(int round)
{
    risky(round);
    __asm__ volatile("");
}
} // namespace app

static void work()
{
    for (int round = 0; round < ROUNDS; round++) {
        try {
            app::crossed(round);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
}

int main()
{
    pid_t child = fork();
    std::vector<std::thread> threads(THREADS);
    for (auto &thread : threads)
        thread = std::thread(work);
    for (auto &thread : threads)
        thread.join();
    if (child == 0)
        _exit(caught);
    int status = 0;
    waitpid(child, &status, 0);
    std::printf("caught %d here and %d in the child\n", caught.load(), WEXITSTATUS(status));
    return STATUS;
}
