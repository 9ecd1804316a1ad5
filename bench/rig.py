# SPDX-License-Identifier: MIT
"""What every suite uses: running programs under a chosen daemon, and recording results."""

import json
import os
import random
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

BUILD = Path(sys.argv[1]).resolve()
COMMAND = str(BUILD / "bysyscall")
LIBRARY = str(BUILD / "libbysyscall.so")

SETTLING_SECONDS = 0.2  # the kernel detaches hooks, and frees their maps, after a grace period

Measurement = Callable[[], float]
T = TypeVar("T")


@dataclass
class Result:
    measure: str
    baseline: str
    ours: str
    figure: float
    unit: str
    least: float | None = None
    most: float | None = None
    headline: str | None = None  # its label in the chart
    spread: tuple[float, float] | None = None  # the lowest and highest figure of several runs
    columns: dict[str, str] = field(default_factory=dict)  # shown instead of baseline and ours
    limit: float | None = None  # the figure that nothing could beat

    def cells(self) -> dict[str, str]:
        return self.columns or {"Without": self.baseline, "With": self.ours}

    def header(self) -> str:
        titles = ("Measure", *self.cells(), "Result", "Target")
        return f"| {' | '.join(titles)} |\n" + "| --- " * len(titles) + "|"

    def row(self) -> str:
        target = ""
        if self.least is not None:
            target = f"≥{self.least:g}" + self.verdict(self.figure >= self.least)
        if self.most is not None:
            target = f"≤{self.most:g}" + self.verdict(self.figure <= self.most)
        figure = f"{number(self.figure)}{self.unit}"
        if self.spread:
            figure += f" ({number(self.spread[0])}–{number(self.spread[1])})"
        if self.limit:
            figure += f", limit {number(self.limit)}{self.unit}"
        return f"| {' | '.join((self.measure, *self.cells().values(), figure, target))} |"

    @staticmethod
    def verdict(met: bool) -> str:
        return "" if met else " **missed**"


def number(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if abs(nanoseconds) >= size:
            return f"{number(nanoseconds / size)} {unit}"
    return f"{number(nanoseconds)} ns"


def program(name: str) -> str:
    return str(BUILD / "bench" / (name if "/" in name else f"programs/{name}"))


def output(*argv: str, preload: str = "") -> str:
    environment = dict(os.environ, LD_PRELOAD=preload)
    done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise RuntimeError(f"{argv} failed: {done.stderr}")
    return done.stdout


def numbers(*argv: str, preload: str = "") -> list[float]:
    return [float(word) for word in output(*argv, preload=preload).split()]


def wall_time(*argv: str, preload: str = "") -> float:
    start = time.perf_counter_ns()
    output(*argv, preload=preload)
    return time.perf_counter_ns() - start


def start_daemon(*options: str) -> None:
    if "restarted" in output(COMMAND, "start", *options):
        time.sleep(SETTLING_SECONDS)


def stop_daemon() -> None:
    if "stopped" in output(COMMAND, "stop"):
        time.sleep(SETTLING_SECONDS)


def stopped(measurement: Callable[[], T]) -> Callable[[], T]:
    def measure() -> T:
        stop_daemon()
        return measurement()
    return measure


def started(measurement: Callable[[], T], *options: str) -> Callable[[], T]:
    def measure() -> T:
        start_daemon(*options)
        return measurement()
    return measure


def in_random_order(rounds: int, *steps: Callable[[], T]) -> list[list[T]]:
    """Each round's results, in the order of the steps. No step always follows another."""
    def run_round() -> list[T]:
        results = {index: steps[index]() for index in random.sample(range(len(steps)), len(steps))}
        return [results[index] for index in range(len(steps))]

    return [run_round() for _ in range(rounds)]


def in_turns(rounds: int, *measurements: Measurement) -> Sequence[float]:
    """The first's median, and that scaled by each other's median ratio to it within a round.

    A shared machine drifts by more than many of our effects, but little within a round.
    """
    samples = in_random_order(rounds, *measurements)
    baseline = statistics.median(row[0] for row in samples)
    return [baseline * statistics.median(row[column] / row[0] for row in samples)
            for column in range(len(measurements))]


def speedup(measure: str, native: float, ours: float, least: float | None = None,
            headline: str | None = None, floor: float | None = None) -> Result:
    """`floor` is the cost that no way of doing it could undercut."""
    return Result(measure, duration(native), duration(ours), native / ours, "x", least=least,
                  headline=headline, limit=native / floor if floor else None)


def slowdown(measure: str, baseline: float, ours: float, most: float | None = None) -> Result:
    return Result(measure, duration(baseline), duration(ours), (ours / baseline - 1) * 100,
                  "% slower", most=most)


def call_cost(name: str, busy: int = 1, idle: int = 0, preload: str = "") -> Measurement:
    return lambda: numbers(program("calls"), name, str(busy), str(idle), preload=preload)[0]


def beside_floor(name: str, busy: int = 1, preload: str = LIBRARY) -> list[float]:
    """A call's cost and the floor's, from the run in which their ratio was the median."""
    runs = [numbers(program("calls"), name, str(busy), preload=preload) for _ in range(7)]
    return sorted(runs, key=lambda run: run[0] / run[1])[len(runs) // 2]


@contextmanager
def server(*argv: str, port: int, preload: str = "") -> Iterator[int]:
    """Runs a server on loopback for the length of a block, and yields its pid."""
    process = subprocess.Popen(argv, env=dict(os.environ, LD_PRELOAD=preload),
                               stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 20
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{argv} did not start")
            time.sleep(0.01)
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def advice(mode: str, *arguments: str) -> float:
    """The share of CPU time that `bysyscall profile` says a mode would save."""
    output(COMMAND, "profile", "--json", "-o", "/run/profile.json", *arguments)
    items = json.loads(Path("/run/profile.json").read_text())["advice"]
    return sum(float(item["cpu_share"]) for item in items if item["mode"] == mode)


def cpu_time(*argv: str, preload: str = "") -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1e9

    before = used()
    output(*argv, preload=preload)
    return used() - before


def wait_until_profiling(pid: int) -> None:
    """The profiler opens a pidfd once it has attached."""
    for _ in range(1000):
        with suppress(OSError):
            if any("pidfd" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()):
                return
        time.sleep(0.01)
    raise RuntimeError("the profiler did not start")
