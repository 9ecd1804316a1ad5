# SPDX-License-Identifier: MIT
"""getpid and its kind."""

import json
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import LIBRARY, Result, call_cost, duration, in_turns, started, stopped

PINS = Path("/sys/fs/bpf/bysyscall")
TABLES = Path("/run/bysyscall-broker/bpf/private/tables")
HOT_CALLS = ("getpid", "gettid", "getuid", "geteuid")


def calls_beside_floor(*names: str, threads: int = 1) -> Iterator[Result]:
    for name in names:
        [[(native, _), (ours, floor)]] = rig.in_random_order(
            1, stopped(lambda: rig.beside_floor(name, threads, "")),
            started(lambda: rig.beside_floor(name, threads)))
        label = name.replace("_", "(SYS_") + ")" * ("_" in name)
        yield Result(f"`{label}`" + ", two threads" * (threads - 1), "", "", ours / floor,
                     "x the floor", most=1.3 if name in HOT_CALLS else 2,
                     columns={"Without": duration(native), "With": duration(ours),
                              "Floor": duration(floor)})


def per_call() -> Iterator[Result]:
    yield from calls_beside_floor("getpid", "getuid", "getppid", "getresuid", "syscall_gettid")
    yield from calls_beside_floor("getpid", threads=2)


def other_calls() -> Iterator[Result]:
    yield from calls_beside_floor("gettid", "geteuid", "getgid", "getegid", "getresgid",
                                  "syscall_getuid")
    yield from calls_beside_floor(*HOT_CALLS[1:], threads=2)


def whole_process() -> Iterator[Result]:
    argv = str(rig.BUILD / "getpid"), "10000000"
    native, ours = in_turns(5, stopped(lambda: rig.wall_time(*argv)),
                            started(lambda: rig.wall_time(*argv, preload=LIBRARY)))
    yield rig.speedup("`getpid 10000000`, whole process", native, ours, 35, "getpid loop")


def first_calls() -> Iterator[Result]:
    rig.start_daemon()
    runs = rig.in_random_order(301, lambda: rig.numbers(rig.program("first_call")),
                               lambda: rig.numbers(rig.program("first_call"), preload=LIBRARY))
    for column, (whose, most) in enumerate((("process", 50), ("thread", 10))):
        native, ours = (statistics.median(run[side][column] for run in runs) for side in (0, 1))
        yield Result(f"a {whose}'s first call", duration(native), duration(ours),
                     (ours - native) / 1e3, " µs added", most=most)


def kernel_memory() -> int:
    """Of the tables, and the other maps that the pinned programs use."""
    def show(*what: str) -> dict[str, object]:
        return dict(json.loads(rig.output("bpftool", "-j", *what)))

    maps = {show("map", "show", "pinned", str(pin))["id"] for pin in TABLES.glob("table[0-9]*")}
    for pin in (*PINS.glob("on_*"), PINS / "answer_query"):
        link = show("link", "show", "pinned", str(pin))
        ids = show("prog", "show", "id", str(link["prog_id"]))["map_ids"]
        assert isinstance(ids, list)
        maps.update(ids)
    return sum(int(str(show("map", "show", "id", str(id))["bytes_memlock"])) for id in maps)


def recovery() -> Iterator[Result]:
    def cost(threads: int) -> rig.Measurement:
        reload = f"{shlex.quote(rig.COMMAND)} start --slots 20000 >/dev/null"
        return started(lambda: rig.numbers(rig.program("recovery"), str(threads), reload,
                                           preload=LIBRARY)[0])

    few, many = in_turns(5, cost(80), cost(8000))
    yield Result("the same after a reload: among 80 threads, and 8,000",
                 duration(few), duration(many), many / few, "x", most=2)


def capacity() -> Iterator[Result]:
    rig.start_daemon()
    size = kernel_memory() / 2**20
    yield Result("kernel memory of an idle daemon", "", f"{size:.1f} MiB", size, " MiB",
                 most=16)
    # Leave the rest of the machine half of its pids.
    threads = min(65536, int(Path("/proc/sys/kernel/pid_max").read_text()) // 2)
    alone, crowded = in_turns(5, call_cost("gettid", preload=LIBRARY),
                              call_cost("gettid", idle=threads, preload=LIBRARY))
    yield rig.slowdown(f"`gettid` among {threads:,} enrolled threads, against alone",
                       alone, crowded)


def openssl() -> Iterator[Result]:
    def cost(preload: str) -> rig.Measurement:
        argv = "openssl", "speed", "-mr", "-seconds", "1", "-bytes", "16", "rand"
        return lambda: 16e9 / float(rig.output(*argv, preload=preload).split(":")[-1])

    native, ours = in_turns(7, stopped(cost("")), started(cost(LIBRARY), "--calls", "pid"))
    yield rig.speedup("`openssl speed -bytes 16 rand`, `--calls pid`", native, ours, 1.2,
                      "openssl rand")


BENCHMARKS = (per_call, whole_process, openssl, first_calls, recovery, capacity)
EXTRAS = (other_calls,)
