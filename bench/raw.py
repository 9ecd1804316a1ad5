# SPDX-License-Identifier: MIT
"""--raw and --hook."""

import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Result, duration, in_turns, program, started, stopped, wall_time

RAW = rig.COMMAND, "run", "--raw", "--"
HOOKED = rig.COMMAND, "run", "--hook", program("preloads/hook.so"), "--"
SOURCES = Path(__file__).parent.parent


def median_run(*argv: str) -> list[float]:
    """Each run prints a cost and its baseline."""
    return sorted((rig.numbers(*argv) for _ in range(7)), key=lambda run: run[0] - run[1])[3]


def per_call() -> Iterator[Result]:
    rig.start_daemon("--calls", "pid,cputime")
    ours, floor = median_run(*RAW, program("calls"), "inline_getpid")
    yield Result("inline `getpid`", "", duration(ours), ours, " ns", most=5)
    yield Result("the same, against the floor", duration(floor), duration(ours),
                 ours / floor, "x the floor", most=2)
    clock = program("calls"), "thread_clock"
    native, ours, vdso = in_turns(7, lambda: rig.numbers(*clock)[0],
                                  lambda: rig.numbers(*RAW, *clock)[0],
                                  lambda: rig.numbers(*clock)[1])
    yield rig.speedup("thread CPU clock", native, ours, floor=vdso)
    rig.stop_daemon()
    answering = *HOOKED, program("calls"), "inline_getpid"
    plain, ours = in_turns(7, lambda: rig.numbers(*answering)[0],
                           lambda: rig.numbers("env", "NAME_LIBC=1", *answering)[0])
    yield Result("a hook that answers", "", duration(plain), plain, " ns", most=8)
    yield Result("the same, with a `puts` that never runs", duration(plain), duration(ours),
                 ours / plain, "x the above", most=2)
    ours, _ = median_run("env", "USE_LIBC=1", *answering)
    yield Result("a hook that answers by way of libc", "", duration(ours), ours, " ns")


def passing() -> Iterator[Result]:
    rig.stop_daemon()
    for label, call, most in (("a hook that passes through", "getuid", 8),
                              ("a constant number with no subscriber", "getgid", None)):
        ours, native = median_run(*HOOKED, program("x86_64/passing"), call)
        yield Result(label, duration(native), duration(ours), ours - native, " ns added", most=most)


def start_up() -> Iterator[Result]:
    rig.start_daemon("--calls", "pid,cputime")
    for label, argv, most in (("`true`", ("/bin/true",), 3),
                              ("`python3`", ("/usr/bin/python3", "-c", ""), 10)):
        native, ours = in_turns(101, lambda: wall_time(*argv), lambda: wall_time(*RAW, *argv))
        yield Result(f"start-up of {label}, through `run --raw`", duration(native), duration(ours),
                     (ours - native) / 1e6, " ms added", most=most)


def execs() -> Iterator[Result]:
    count = 300
    loop = "sh", "-c", f"for i in $(seq {count}); do /bin/true; done"
    rig.start_daemon("--calls", "pid,cputime")
    native, raw, hooked = in_turns(7, lambda: wall_time(*loop), lambda: wall_time(*RAW, *loop),
                                   lambda: wall_time(*HOOKED, *loop))
    for label, ours, most in (("`--raw`", raw, 2.5), ("a hook that uses libc", hooked, None)):
        yield Result(f"an exec under {label}", duration(native / count), duration(ours / count),
                     (ours - native) / count / 1e6, " ms added", most=most)
    yield Result(f"a shell loop of {count} `/bin/true` under `--raw`", duration(native),
                 duration(raw), raw / native, "x native", most=4)


def static_programs() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        rig.output("cc", "-O2", "-static", "-D_GNU_SOURCE", f"-I{SOURCES}/common",
                   "-o", f"{folder}/C",
                   f"{SOURCES}/examples/getpid.c")
        rig.output("env", f"GOCACHE={rig.BUILD}/gocache", "CGO_ENABLED=0", "go", "build", "-o",
                   f"{folder}/Go", f"{SOURCES}/bench/programs/getpid.go")
        for language in ("C", "Go"):
            argv = f"{folder}/{language}", "10000000"
            costs = in_turns(3, stopped(lambda: wall_time(*argv)),
                             started(lambda: wall_time(*RAW, *argv)))
            yield rig.speedup(f"10,000,000 getpids in static {language}, whole process", costs[0],
                              costs[1], 15, f"getpid loop, static {language}")


def other_mechanisms() -> Iterator[Result]:
    rig.stop_daemon()
    costs = {"`LD_PRELOAD`": rig.beside_floor("getpid", preload="")[1]}
    for label, name in (("Syscall User Dispatch", "dispatch"), ("seccomp", "seccomp"),
                        ("`int3`", "int3"), ("ptrace", "ptrace")):
        costs[label] = rig.numbers(program("x86_64/mechanisms"), name)[0]
    for label, cost in costs.items():
        yield Result(f"for comparison: getpid hooked by {label}", duration(cost), "", cost, " ns")


IS_X86 = platform.machine() == "x86_64"
BENCHMARKS = [per_call, *[passing] * IS_X86, static_programs, start_up, execs]
EXTRAS = [other_mechanisms] * IS_X86
