"""Threads run functions of 2 to 25 microseconds between short sleeps, and time them.

It prints "ready". At each line of input it prints the nanoseconds that each function has taken.
"""

import json
import random
import re
import sys
import threading
import time
import zlib

DESCHEDULED = 200_000  # a call that takes longer has spent most of it off the CPU
PATTERN = re.compile(r"(\w+)@(\w+)\.org")
TEXT = "some words of text " * 6 + "me@example.org"
BYTES = bytes(range(256)) * 32
NUMBERS = list(range(60))


def loop(count):
    total = 0
    for number in range(count):
        total += number * number
    return total


def long_loop():
    return loop(450)


def short_loop():
    return loop(150)


def search():
    return PATTERN.search(TEXT)  # the line of search


def checksum():
    return zlib.crc32(BYTES[:4096]) + zlib.adler32(BYTES[:4096])


def negate(number):
    return -number


def count_up():
    yield from NUMBERS


def sum_up():
    return sum(count_up())


class Cart:
    @staticmethod
    def sort():
        return sorted(NUMBERS, key=negate)


WORK = [long_loop, short_loop, search, checksum, sum_up, Cart.sort]


def rest():
    time.sleep(0.001)


def work(seed, spent):
    clock = time.perf_counter_ns
    order = random.Random(seed).choices(WORK, k=1009)
    bursts = [order[start:start + 101] for start in range(0, len(order), 101)]
    ready.wait()
    while True:
        for burst in bursts:
            for function in burst:
                start = clock()
                function()
                taken = clock() - start
                if taken < DESCHEDULED:
                    spent[function] += taken
            rest()


tallies = [dict.fromkeys(WORK, 0) for _ in range(3)]
ready = threading.Barrier(len(tallies) + 1)
for index, tally in enumerate(tallies):
    threading.Thread(target=work, args=(index, tally), daemon=True).start()
ready.wait()
print("ready", flush=True)
for _ in sys.stdin:
    print(json.dumps({function.__qualname__: sum(tally[function] for tally in tallies)
                      for function in WORK}), flush=True)
