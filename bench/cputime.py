# SPDX-License-Identifier: MIT
"""The CPU clocks, getrusage, times and clock."""

import os
import re
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import rig
from rig import LIBRARY, Result, call_cost, duration, in_turns, speedup, started, stopped

PROCESS_CALLS = {"process_clock": "process CPU clock", "getrusage_self": "`getrusage(SELF)`",
                 "getrusage_thread": "`getrusage(THREAD)`", "times": "`times`", "clock": "`clock`"}
# Without the tax that creds may bring, which would count against syscall-heavy programs.
GROUPS = "--calls", "pid,cputime"


def compare(rounds: int, cost: Callable[[str], rig.Measurement]) -> tuple[float, float]:
    native, ours = in_turns(rounds, stopped(cost("")), started(cost(LIBRARY), *GROUPS))
    return native, ours


def process_call(name: str, threads: int = 1, busy: int = 1) -> Result:
    costs = compare(3, lambda p: call_cost(name, busy, threads - busy, p))
    company = f", {threads} threads, {busy} calling" if threads > 1 else ""
    return speedup(PROCESS_CALLS[name] + company, *costs, 8,
                   "getrusage" if (name, threads) == ("getrusage_self", 1) else None,
                   rig.beside_floor("monotonic_clock")[1])


def per_call() -> Iterator[Result]:
    native, cost = compare(5, lambda p: call_cost("thread_clock", preload=p))
    rig.start_daemon(*GROUPS)
    ours, vdso = rig.beside_floor("thread_clock")
    yield speedup("thread CPU clock", native, cost, 15, "thread CPU clock", cost * vdso / ours)
    yield Result("`CLOCK_MONOTONIC`, and the thread CPU clock", duration(vdso), duration(ours),
                 ours / vdso, "x its time", most=1.5)
    ours, vdso = rig.beside_floor("monotonic_clock")
    yield Result("`CLOCK_MONOTONIC` through the wrapper", duration(vdso), duration(ours),
                 ours - vdso, " ns added", most=2)
    yield from map(process_call, ("process_clock", "getrusage_self", "times"))
    yield process_call("getrusage_self", 200, 2)


def other_calls() -> Iterator[Result]:
    for name in PROCESS_CALLS:
        yield from (process_call(name, *company) for company in ((1, 1), (2, 2), (200, 2)))


def error() -> Iterator[Result]:
    rig.start_daemon(*GROUPS)
    for label, threads in (("idle", 1), ("4 threads a CPU", 4 * len(os.sched_getaffinity(0)))):
        errors = rig.numbers(rig.program("clock_error"), str(threads), preload=LIBRARY)
        spread = f"median {duration(errors[0])}, most {duration(errors[-1])}"
        yield Result(f"thread clock's error, {label}", "", spread, errors[2] / 1e3,
                     " µs at p99.9", most=100)


def yappi() -> Iterator[Result]:
    argv = "/usr/bin/python3", "-B", "-I", str(Path(__file__).with_name("profiled.py"))
    yield speedup("yappi profiling `ast.unparse`",
                  *compare(5, lambda p: lambda: rig.wall_time(*argv, preload=p)), 1.8,
                  "Python under yappi")


def rocksdb() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/run") as database:
        common = "db_bench", f"--db={database}", "--num=200000", "--compression_type=none"
        rig.output(*common, "--benchmarks=fillseq,compact")

        def cost(preload: str) -> float:
            report = rig.output(*common, "--use_existing_db", "--benchmarks=readrandom",
                                "--perf_level=4", preload=preload)
            return float(re.findall(r"([\d.]+) micros/op", report)[0]) * 1e3

        yield speedup("RocksDB `db_bench readrandom --perf_level=4`",
                      *compare(7, lambda p: lambda: cost(p)), 1.2, "RocksDB, perf_level=4")


def git() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/run") as repository:
        command = "git", f"--git-dir={repository}", f"--work-tree={sysconfig.get_path('stdlib')}"
        rig.output(*command, "init", "-q")
        rig.output(*command, "add", "--", ":(glob)*.py", ":(glob)*/*.py")
        argv = *command, "grep", "--cached", "--count", "--threads=1", "e"
        yield speedup("control: `git grep`",
                      *compare(15, lambda p: lambda: rig.wall_time(*argv, preload=p)))


def redis() -> Iterator[Result]:
    def cost(preload: str) -> float:
        port = rig.free_port()
        with rig.server("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "",
                        "--dir", "/run", port=port, preload=preload):
            return rig.wall_time("redis-benchmark", "-p", str(port), "-t", "get", "-n", "50000")

    yield speedup("control: redis, 50,000 GETs", *compare(9, lambda p: lambda: cost(p)))


BENCHMARKS = (per_call, error, yappi, rocksdb, git, redis)
EXTRAS = (other_calls,)
