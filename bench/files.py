# SPDX-License-Identifier: MIT
"""--io read, and the profiler."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rig
from rig import COMMAND, Result, duration, in_turns, numbers, program, speedup, started, stopped

READ = COMMAND, "run", "--io", "read", "--"
WITH_FILES = "--calls", "pid,creds,cputime,files"
FILE_MIB = 512
Prefix = tuple[str, ...]


@contextmanager
def large_file(folder: str) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        block = os.urandom(2**20)
        for _ in range(FILE_MIB):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
        yield file.name


def compare(rounds: int, cost: Callable[[Prefix], float]) -> tuple[float, float]:
    native, ours = in_turns(rounds, stopped(lambda: cost(())),
                            started(lambda: cost(READ), *WITH_FILES))
    return native, ours


def preads(*arguments: object) -> Callable[[Prefix], float]:
    return lambda prefix: numbers(*prefix, program("preads"), *map(str, arguments))[0]


def hot_reads() -> Iterator[Result]:
    with large_file("/dev/shm") as path:
        for size, least in ((1024, 2.5), (64, 1.8), (256, 1.8), (4096, 1.8)):
            yield speedup(f"{size:,} B `pread`, {FILE_MIB} MiB in `/dev/shm`, warm",
                          *compare(5, preads(path, size, 500000, 500000)), least,
                          "1 KiB pread" if size == 1024 else None)


def fio() -> Iterator[Result]:
    for label, folder in (("tmpfs", "/dev/shm"), ("page cache", "/var/tmp")):
        with large_file(folder) as path:
            def cost(prefix: Prefix, *engine: str) -> float:
                report = rig.output(*prefix, "fio", "--name=bench", f"--filename={path}",
                                    "--rw=randread", "--bs=1k", "--time_based", "--runtime=1",
                                    "--ramp_time=1", "--invalidate=0", "--norandommap",
                                    "--gtod_reduce=1", "--output-format=json",
                                    *(engine or ("--ioengine=psync",)))
                return 1e9 / float(json.loads(report)["jobs"][0]["read"]["iops"])

            native, ours = compare(7, cost)
            yield speedup(f"fio psync, random 1 KiB, {label}", native, ours, 2.2,
                          "fio" if label == "tmpfs" else None)
            rig.stop_daemon()
            yield speedup("the same, against fio's io_uring at depth 32",
                          cost((), "--ioengine=io_uring", "--iodepth=32"), ours, 1)


def sqlite() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        command = "sqlite3", f"{folder}/db"
        rig.output(*command, "create table t(id integer primary key, text); insert into t "
                   "select value, randomblob(100) from generate_series(1, 2000000)")
        argv = *command, ("select sum(length(text)) from generate_series(1, 1000000) "
                          "cross join t on id = 1 + value * 1299709 % 2000000")
        native, ours = compare(7, lambda prefix: rig.cpu_time(*prefix, *argv))
        yield speedup("sqlite3, a million random lookups", native, ours, 1.5, "sqlite3 lookups")


def losing_cases() -> Iterator[Result]:
    """Against a native run under the same daemon, whose tax is counted elsewhere."""
    def pair(rounds: int, cost: Callable[[Prefix], float]) -> tuple[float, float]:
        native, ours = in_turns(rounds, lambda: cost(()), lambda: cost(READ))
        return native, ours

    def cold(prefix: Prefix) -> float:
        with open(path) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return preads(path, 1024, 6000)(prefix)

    rig.start_daemon(*WITH_FILES)
    with large_file("/var/tmp") as path:
        yield speedup("2,000 scattered reads", *pair(41, preads(path, 1024, 2000)), 0.95)
        yield speedup("20,000 scattered reads", *pair(21, preads(path, 1024, 20000)), 0.95)
        yield speedup("a cold file", *pair(21, cold), 0.95)
    argv = "grep", "-rc", "bysyscall\\|include", "/usr/include"
    yield speedup("no hot file: `grep -r`", *pair(21, lambda p: rig.wall_time(*p, *argv)), 0.95)


def profiler() -> Iterator[Result]:
    rig.stop_daemon()
    argv = program("calls"), "null_syscall"
    native, ours = in_turns(15, lambda: numbers(*argv)[0],
                            lambda: numbers(COMMAND, "profile", "-o", "/dev/null", *argv)[0])
    yield Result("a syscall under `profile`", duration(native), duration(ours), ours - native,
                 " ns added", most=400)


BENCHMARKS = (hot_reads, fio, sqlite, losing_cases, profiler)
