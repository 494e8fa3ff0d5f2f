// A program that is slow in one of four ways. SIGUSR1 moves it on to the next.
//
//     modes busy|storm|sleep|leak [SECONDS]

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#define NOINLINE __attribute__((noinline))

namespace demo
{

enum Mode {
    Busy,
    Storm,
    Leak,
    Sleep,
    ModeCount
};
const char *const mode_names[ModeCount] = {"busy", "storm", "leak", "sleep"};

std::atomic<int> mode; // the signal handler can reach nothing but a global

using Clock = std::chrono::steady_clock;

bool still(Mode current, Clock::time_point end)
{
    return mode == current && Clock::now() < end;
}

NOINLINE bool is_prime(uint32_t number)
{
    for (uint32_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return true;
}

NOINLINE uint32_t count_primes(uint32_t first, uint32_t last)
{
    uint32_t count = 0;
    for (uint32_t number = first; number <= last; number++)
        count += is_prime(number);
    return count;
}

// Computes in user space, in a thread of its own.
NOINLINE void busy_loop(Clock::time_point end)
{
    pthread_setname_np(pthread_self(), "worker");
    uint64_t primes = 0;
    for (uint32_t round = 0; still(Busy, end); round++)
        primes += count_primes(1000000 + round % 64, 1002000);
    std::printf("found %llu primes\n", static_cast<unsigned long long>(primes));
}

NOINLINE void write_line(const char *path)
{
    static const char line[] = "one more line for the log\n";
    int file = open(path, O_WRONLY);
    if (file < 0 || write(file, line, sizeof line - 1) < 0) {
        std::perror(path);
        std::exit(1);
    }
    close(file);
}

// Spends its time in the kernel, by opening its log again for every line.
NOINLINE void storm_loop(Clock::time_point end)
{
    // The file has no name, so it is gone however the program ends.
    std::FILE *log = std::tmpfile();
    if (!log) {
        std::perror("tmpfile");
        std::exit(1);
    }
    std::string path = "/proc/self/fd/" + std::to_string(fileno(log));
    while (still(Storm, end)) {
        for (int line = 0; line < 100; line++)
            write_line(path.c_str());
    }
    std::fclose(log);
}

// Uses almost no CPU.
NOINLINE void sleep_loop(Clock::time_point end)
{
    while (still(Sleep, end))
        usleep(50000);
}

NOINLINE size_t render_page(size_t request)
{
    return std::string(100000, 'x').find('y', request % 1000);
}

NOINLINE void remember_session(std::vector<std::string> &sessions)
{
    sessions.emplace_back(4000, 's');
}

// Allocates most for pages, which it frees, and grows by its sessions, which it never forgets.
NOINLINE void leak_loop(Clock::time_point end)
{
    const size_t most_sessions = 100000;
    std::vector<std::string> sessions;
    for (size_t request = 0; still(Leak, end); request++) {
        if (render_page(request) != 0 && sessions.size() < most_sessions)
            remember_session(sessions);
        usleep(1000);
    }
    // As a service that is stopped: nothing is tidied up.
    if (mode == Leak)
        std::exit(0);
}

void next_mode(int /*signal*/)
{
    mode = (mode + 1) % ModeCount;
}

} // namespace demo

int main(int argc, char **argv)
{
    using namespace demo;
    while (argc > 1 && mode < ModeCount && std::strcmp(argv[1], mode_names[mode]) != 0)
        mode++;
    double seconds = argc > 2 ? std::strtod(argv[2], nullptr) : 1e9;
    if (mode == ModeCount || seconds <= 0) {
        std::fprintf(stderr, "usage: %s busy|storm|sleep|leak [SECONDS]\n", argv[0]);
        return 2;
    }
    std::signal(SIGUSR1, next_mode);
    auto end = Clock::now() + std::chrono::microseconds(static_cast<int64_t>(seconds * 1e6));
    while (Clock::now() < end) {
        if (mode == Busy)
            std::thread(busy_loop, end).join();
        else if (mode == Storm)
            storm_loop(end);
        else if (mode == Sleep)
            sleep_loop(end);
        else
            leak_loop(end);
    }
    return 0;
}
