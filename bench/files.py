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


def hot_reads_of(*sizes: int) -> Iterator[Result]:
    with large_file("/dev/shm") as path:
        for size in sizes:
            yield speedup(f"{size:,} B `pread`, {FILE_MIB} MiB in `/dev/shm`, warm",
                          *compare(5, preads(path, size, 500000, 500000)),
                          2.5 if size == 1024 else 1.8, "1 KiB pread" if size == 1024 else None)


def hot_reads() -> Iterator[Result]:
    yield from hot_reads_of(1024, 4096)


def small_reads() -> Iterator[Result]:
    yield from hot_reads_of(64, 256)


def fio_in(label: str, folder: str) -> Iterator[Result]:
    with large_file(folder) as path:
        def cost(prefix: Prefix, *engine: str) -> rig.Measurement:
            argv = (*prefix, "fio", "--name=bench", f"--filename={path}", "--rw=randread",
                    "--bs=1k", "--time_based", "--runtime=1", "--ramp_time=1", "--invalidate=0",
                    "--norandommap", "--gtod_reduce=1", "--output-format=json", *engine)
            return lambda: 1e9 / float(json.loads(rig.output(*argv))["jobs"][0]["read"]["iops"])

        native, ours, mapped, ring = in_turns(
            3, stopped(cost((), "--ioengine=psync")),
            started(cost(READ, "--ioengine=psync"), *WITH_FILES),
            stopped(cost((), "--ioengine=mmap")),
            stopped(cost((), "--ioengine=io_uring", "--iodepth=32")))
        yield speedup(f"fio psync, random 1 KiB, {label}", native, ours, 2.2, "fio", mapped)
        yield speedup("the same, against fio's io_uring at depth 32", ring, ours, 1)


def fio() -> Iterator[Result]:
    yield from fio_in("tmpfs", "/dev/shm")


def fio_on_disk() -> Iterator[Result]:
    yield from fio_in("page cache", "/var/tmp")


def sqlite() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        command = "sqlite3", f"{folder}/db"
        rig.output(*command, "create table t(id integer primary key, text); insert into t "
                   "select value, randomblob(100) from generate_series(1, 2000000)")
        argv = *command, ("select sum(length(text)) from generate_series(1, 1000000) "
                          "cross join t on id = 1 + value * 1299709 % 2000000")
        native, ours = compare(5, lambda prefix: rig.cpu_time(*prefix, *argv))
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
        yield speedup("a cold file", *pair(11, cold), 0.95)
    argv = "grep", "-rc", "bysyscall\\|include", "/usr/include"
    yield speedup("no hot file: `grep -r`", *pair(11, lambda p: rig.wall_time(*p, *argv)), 0.95)


def profiler() -> Iterator[Result]:
    rig.stop_daemon()
    argv = program("calls"), "null_syscall"
    native, ours = in_turns(15, lambda: numbers(*argv)[0],
                            lambda: numbers(COMMAND, "profile", "-o", "/dev/null", *argv)[0])
    yield Result("a syscall under `profile`", duration(native), duration(ours), ours - native,
                 " ns added", most=400)


BENCHMARKS = (hot_reads, fio, sqlite, losing_cases, profiler)
EXTRAS = (small_reads, fio_on_disk)
