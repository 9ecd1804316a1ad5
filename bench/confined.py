# SPDX-License-Identifier: MIT
"""Clients under a seccomp filter of the size and shape of Docker's default, beside free ones."""

import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rig
from rig import COMMAND, LIBRARY, Result, duration, in_turns

CONFINE = str(rig.BUILD / "tests" / "fixtures" / "confine"), "docker"
CONTAIN = "unshare", "--pid", "--fork", *CONFINE


@contextmanager
def broker(*options: str) -> Iterator["subprocess.Popen[bytes]"]:
    rig.start_daemon(*options)
    process = subprocess.Popen((COMMAND, "broker"))
    try:
        deadline = time.monotonic() + 20
        while subprocess.run((COMMAND, "broker", "--check"), capture_output=True).returncode:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the broker did not start")
            time.sleep(0.01)
        # A first call that fell back would pass for a quick one.
        report = subprocess.run((*CONTAIN, COMMAND, "run", "--stats", rig.BUILD / "getpid",
                                 "100000"), capture_output=True, text=True).stderr
        if "getpid: bypassed" not in report:
            raise RuntimeError(f"a confined client is not served: {report}")
        yield process
    finally:
        process.terminate()
        process.wait()


def run(wrapper: tuple[str, ...], preload: str, name: str, *arguments: str) -> list[float]:
    """Preloads only the program, so that its wrappers take no slot or table."""
    return rig.numbers(*wrapper, "env", f"LD_PRELOAD={preload}", rig.program(name), *arguments)


def calls_in_a_container(*names: str) -> Iterator[Result]:
    def cost(wrapper: tuple[str, ...], name: str) -> rig.Measurement:
        return lambda: run(wrapper, LIBRARY, "calls", name, "1")[0]

    with broker():
        for name in names:
            free, confined = in_turns(5, cost((), name), cost(CONTAIN, name))
            label = name.replace("_", "(SYS_") + ")" * ("_" in name)
            yield Result(f"`{label}`: on the host, and in a container", duration(free),
                         duration(confined), confined / free, "x", most=1.1)


def per_call() -> Iterator[Result]:
    yield from calls_in_a_container("getpid")


def other_calls() -> Iterator[Result]:
    yield from calls_in_a_container("getppid", "getuid", "getresuid", "syscall_gettid")


def connecting() -> Iterator[Result]:
    environments = f"LD_PRELOAD={rig.program('preloads/empty.so')}", f"LD_PRELOAD={LIBRARY}"
    places: dict[str, tuple[str, ...]] = {"": (), ", under the filter": CONFINE,
                                          ", in a container": CONTAIN}
    with broker():
        for where, wrapper in places.items():
            empty, ours = rig.numbers(*wrapper, rig.program("startup"), "/bin/true", "",
                                      *environments)
            costs = duration(empty), duration(ours)
            if wrapper:
                yield Result(f"an exec of `true`{where}", *costs, (ours - empty) / 1e3,
                             " µs added", most=120)
            else:
                yield Result("an exec of `true`", *costs, ours / empty, "x", most=1.1)


def hung_broker() -> Iterator[Result]:
    def script(preload: str) -> float:
        return rig.wall_time(*CONFINE, "env", f"LD_PRELOAD={preload}", "bash", "-c",
                             "for _ in {1..100}; do /bin/true; done")

    with broker() as process:
        process.send_signal(signal.SIGSTOP)
        try:
            native, ours = script(""), script(LIBRARY)
        finally:
            process.send_signal(signal.SIGCONT)
    yield Result("a script of 100 commands, while the broker hangs", duration(native),
                 duration(ours), (ours - native) / 1e9, " s added", most=1)


def first_calls() -> Iterator[Result]:
    with broker():
        turns = rig.in_random_order(301, lambda: run(CONTAIN, "", "first_call"),
                                    lambda: run(CONTAIN, LIBRARY, "first_call"))
    for column, whose in enumerate(("process", "thread")):
        native, ours = (statistics.median(turn[side][column] for turn in turns) for side in (0, 1))
        yield Result(f"a {whose}'s first call, in a container", duration(native), duration(ours),
                     (ours - native) / 1e3, " µs added")


BENCHMARKS = (per_call, connecting, hung_broker)
EXTRAS = (other_calls, first_calls)
