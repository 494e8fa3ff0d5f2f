// Two threads hold a lock in turn, one asleep and one busy, while a third waits for it. Prints the
// nanoseconds of waiting that each caused. An idle pool waits on a condition all along.
//
//     holders mutex|rwlock|deadlock ROUNDS
#include "spin.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <unistd.h>

std::mutex table_lock;
std::mutex other_lock;
std::shared_mutex index_lock;

namespace
{
using Clock = std::chrono::steady_clock;

std::atomic<int> step; // of each round's four: a holder starts, holds, the other starts, holds
long long caused[2];

void await_step(int wanted)
{
    while (step < wanted)
        usleep(500);
}

template <class Lock> void run_holder(Lock &lock, int which, int rounds, void (*hold)())
{
    for (int round = 0; round < rounds; round++) {
        await_step(4 * round + 2 * which);
        std::lock_guard<Lock> guard(lock);
        step++;
        hold();
    }
}
} // namespace

OWN_FRAME void hold_asleep()
{
    usleep(12000);
    NO_TAIL_CALL();
}

OWN_FRAME void hold_busy()
{
    for (auto end = Clock::now() + std::chrono::milliseconds(6); Clock::now() < end;)
        for (int turn = 0; turn < 2000; turn++)
            NO_TAIL_CALL();
}

template <class Guard, class Lock> OWN_FRAME void victim(Lock &lock, int rounds)
{
    for (int turn = 0; turn < 2 * rounds; turn++) {
        await_step(2 * turn + 1);
        auto began = Clock::now();
        Guard guard(lock);
        caused[turn % 2] += (Clock::now() - began).count();
        step++;
    }
}

template <class Guard, class Lock> static void contend(Lock &lock, int rounds)
{
    std::thread asleep([&] { run_holder(lock, 0, rounds, hold_asleep); });
    std::thread busy([&] { run_holder(lock, 1, rounds, hold_busy); });
    victim<Guard>(lock, rounds);
    asleep.join();
    busy.join();
    printf("hold_asleep %lld\nhold_busy %lld\n", caused[0], caused[1]);
}

OWN_FRAME void take_both(std::mutex &first, std::mutex &second)
{
    std::lock_guard<std::mutex> outer(first);
    step++;
    await_step(2);
    std::lock_guard<std::mutex> inner(second);
}

OWN_FRAME void await_work()
{
    std::mutex queue_lock;
    std::condition_variable has_work;
    std::unique_lock<std::mutex> guard(queue_lock);
    has_work.wait(guard, [] { return false; });
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    std::string mode = argv[1];
    int rounds = static_cast<int>(strtol(argv[2], nullptr, 10));
    for (int i = 0; i < 4; i++)
        std::thread(await_work).detach();
    if (mode == "deadlock") {
        std::thread([] { take_both(table_lock, other_lock); }).detach();
        take_both(other_lock, table_lock);
    } else if (mode == "rwlock") {
        contend<std::shared_lock<std::shared_mutex>>(index_lock, rounds);
    } else {
        contend<std::lock_guard<std::mutex>>(table_lock, rounds);
    }
    return 0;
}
