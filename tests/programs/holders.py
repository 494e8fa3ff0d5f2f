"""As holders.cc, with threading.Lock. Hashing a large buffer lets go of the GIL."""

import hashlib
import sys
import threading
import time

ROUNDS = int(sys.argv[1])
BUFFER = bytes(200_000)
table_lock = threading.Lock()
step = 0


def await_step(wanted):
    while step < wanted:
        time.sleep(0.0005)


def hold_asleep():
    time.sleep(0.012)


def hold_busy():
    end = time.monotonic() + 0.006
    while time.monotonic() < end:
        hashlib.md5(BUFFER)


def run_holder(which, hold):
    global step
    for turn in range(ROUNDS):
        await_step(4 * turn + 2 * which)
        with table_lock:
            step += 1
            hold()


def await_work():
    threading.Event().wait()


threading.Thread(target=await_work, daemon=True).start()
for holder in enumerate([hold_asleep, hold_busy]):
    threading.Thread(target=run_holder, args=holder).start()
caused = [0, 0]
for turn in range(2 * ROUNDS):
    await_step(2 * turn + 1)
    began = time.monotonic_ns()
    with table_lock:
        caused[turn % 2] += time.monotonic_ns() - began
        step += 1
print(f"hold_asleep {caused[0]}\nhold_busy {caused[1]}")
