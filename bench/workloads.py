"""The programs that the benchmark profiles: the distribution's own stripped builds."""

import contextlib
import dataclasses
import os
import subprocess
import time
from pathlib import Path

from measure import cpu_seconds, running

PYTHON = "/usr/bin/python3"

QUERY = """CREATE TABLE t AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c
    WHERE x < 100000) SELECT x, printf('%x', x * 7919 % 100003) AS s FROM c;
CREATE INDEX by_text ON t(s);
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {size})
    SELECT sum(length(a.s) + b.x) FROM r CROSS JOIN t AS a CROSS JOIN t AS b WHERE b.s = a.s;"""

SCRIPT = """import json, re
def nest(depth): return {{str(i): nest(depth - 1) for i in range(3)}} if depth else 'leaf 12'
for _ in range({size} * 50):
    text = json.dumps(nest(6))
    sorted(re.findall(r'[a-z]+', text), key=lambda word: word[::-1]); json.loads(text)"""

COUNTING_SCRIPT = """
import os
sink = os.open(os.devnull, os.O_WRONLY)
def descend(depth): return descend(depth - 1) if depth else sum(i * i for i in range(2000))
while descend(20): os.write(sink, b'.')
"""
DEEP = """
volatile long sink;
__attribute__((noinline)) void descend(int depth) {
    if (depth) descend(depth - 1);
    for (int i = depth ? 1 : 100000; i > 0; i--) sink += i;
}
int main(void) { for (;;) descend(200); }"""
TEMPLATES = """#include <map>
#include <string>
#include <utility>
template <int N> struct Key {{ int n; bool operator<(Key o) const {{ return n < o.n; }} }};
template <int N> int use(int n) {{
    std::map<Key<N>, std::string> map; map[{{n}}] = "x"; map.erase(Key<N>{{N}});
    return map.size();
}}
template <int... N> int all(int n, std::integer_sequence<int, N...>) {{
    return (use<N>(n) + ...);
}}
int run(int n) {{ return all(n, std::make_integer_sequence<int, {size}>()); }}"""

# A size of 20 takes a second or two.
ENDLESS = 1000


def sqlite3(size=ENDLESS):
    return ["sqlite3", ":memory:", QUERY.format(size=size)]


def python3(size=ENDLESS):
    return [PYTHON, "-c", SCRIPT.format(size=size)]


def compiler(size=ENDLESS):
    Path("templates.cc").write_text(TEMPLATES.format(size=size), encoding="ascii")
    preprocess = ["g++", "-std=c++17", "-E", "templates.cc", "-o", f"templates-{size}.ii"]
    subprocess.run(preprocess, check=True)
    cc1plus = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return [cc1plus, "-quiet", "-O2", "-fpreprocessed", preprocess[-1], "-o", os.devnull]


def deep_stacks():
    Path("deep.c").write_text(DEEP, encoding="ascii")
    subprocess.run(["gcc", "-O2", "deep.c", "-o", "deep"], check=True)
    return ["./deep"]


@contextlib.contextmanager
def busy(command):
    """Yields the pid of a command that is past its start-up."""
    with running(command) as process:
        while cpu_seconds(process.pid) < 0.3:
            time.sleep(0.02)
        yield process.pid


@contextlib.contextmanager
def loaded_redis():
    socket = Path("redis.socket")
    socket.unlink(missing_ok=True)
    with running(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]) as server:
        while not socket.exists():
            time.sleep(0.02)
        with running(["redis-benchmark", "-s", socket, "-l", "-P", "64", "-t", "set,get,lpush,lpop",
                      "-n", "1000000", "-r", "100000", "-q"]):
            yield server.pid


@dataclasses.dataclass
class Workload:
    name: str
    attach: callable  # a context manager that yields a pid
    job: callable  # the command for a size, or None for a server
    hot_function: str  # a pattern for exported functions near the top of the table, or None


WORKLOADS = [
    Workload("sqlite3", lambda: busy(sqlite3()), sqlite3, "sqlite3VdbeExec"),
    Workload("redis-server", loaded_redis, None, "processInputBuffer|processMultibulk|zmalloc"),
    Workload("python3", lambda: busy(python3()), python3, "_PyEval_EvalFrameDefault"),
    Workload("cc1plus", lambda: busy(compiler()), compiler, None),
    Workload("200-deep stacks", lambda: busy(deep_stacks()), None, "descend"),
]
