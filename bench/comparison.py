# SPDX-License-Identifier: MIT
"""Measures a row of the socket suite: two native servers and one of ours take turns under load."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import rig
from clients import Client, Slice
from rig import COMMAND, Result, number
from servers import Instance, Server, running

NO_LOSS = 0.98
CPUS = (sorted(os.sched_getaffinity(0)) * 2)[:2]


@dataclass(frozen=True)
class Placement:
    """The prefixes of the server's and the client's commands."""
    server: tuple[str, ...] = ()
    client: tuple[str, ...] = ()


APART = Placement(("taskset", "-c", str(CPUS[0])), ("taskset", "-c", str(CPUS[1])))
TOGETHER = Placement(APART.server, APART.server)
UNPINNED = Placement()


@dataclass(frozen=True)
class Setup:
    server: Server
    modes: str
    client: Client
    placement: Placement = APART


@dataclass(frozen=True)
class Run:
    """Each server's slices. The twin is native too, and shows the noise."""
    native: list[Slice]
    ours: list[Slice]
    twin: list[Slice]
    steal: float


@dataclass(frozen=True)
class Profile:
    syscalls: float  # for each request
    advice: dict[str, float]  # the share of CPU time that each mode is said to save


Quantity = Callable[[Slice], float]


def rate(part: Slice) -> float:
    return part.responses / part.elapsed * 1e9


def cpu_per_request(part: Slice) -> float:
    return part.server_cpu / part.responses


def run_count() -> int:
    count = os.environ.get("RUNS") or "3"
    if not count.isdecimal() or not int(count):
        sys.exit(f"RUNS is '{count}'; give a number from 1 up")
    return int(count)


@contextmanager
def fresh_servers(setup: Setup) -> Iterator[list[Instance]]:
    with ExitStack() as stack:
        yield [stack.enter_context(running(setup.server, (*setup.placement.server, *preload),
                                           back_end_prefix=setup.placement.client))
               for preload in ((), (COMMAND, "run", "--io", setup.modes, "--"), ())]


def load(setup: Setup, servers: Sequence[Instance], seconds: float,
         before_timing: Callable[[], None] = lambda: None) -> list[Slice]:
    def prepare() -> None:
        for server in servers:
            setup.server.on_connect(server.port)
        before_timing()

    rounds = max(1, round(seconds / len(servers) / setup.client.round_seconds))
    return setup.client.run(setup.placement.client, servers, rounds, prepare)


def cpu_ticks() -> tuple[int, int]:
    """Those that the hypervisor has stolen, and all."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[-1], sum(ticks)


def time_run(setup: Setup, servers: Sequence[Instance], seconds: float) -> Run:
    before = cpu_ticks()
    slices = load(setup, servers, seconds)
    stolen, ticks = (end - start for start, end in zip(before, cpu_ticks()))
    return Run(slices[0::3], slices[1::3], slices[2::3], stolen / ticks)


def profile(setup: Setup, server: Instance, seconds: float = 0.4) -> Profile:
    """The profiler slows the server down, so this load is not timed."""
    path = Path("/run/profile.json")
    with ExitStack() as stack:
        def attach() -> None:
            profiler = stack.enter_context(subprocess.Popen(
                (COMMAND, "profile", "--json", "-o", str(path), "-p", str(server.pid))))
            stack.callback(profiler.terminate)
            rig.wait_until_profiling(profiler.pid)

        slices = load(setup, [server], seconds, attach)
    report = json.loads(path.read_text())
    path.unlink()
    requests = sum(part.responses + part.untimed_responses for part in slices)
    return Profile(sum(call["count"] for call in report["syscalls"]) / requests,
                   {item["mode"]: item["cpu_share"] for item in report["advice"]})


def ratio(quantity: Quantity, native: list[Slice], other: list[Slice]) -> float:
    """The median within a round, over which the machine drifts little."""
    return median(quantity(b) / quantity(a) for a, b in zip(native, other))


def change(runs: list[Run], quantity: Quantity, show: Callable[[float], str]) -> str:
    """The native median, and that scaled by our ratio to it, so that it agrees with the result."""
    native = median(quantity(part) for run in runs for part in run.native)
    ours = native * median(ratio(quantity, run.native, run.ours) for run in runs)
    return f"{show(native)}→{show(ours)}"


def busy(runs: list[Run], cpu: Quantity) -> str:
    native = median(cpu(part) / part.elapsed for run in runs for part in run.native)
    ours = median(cpu(part) / part.elapsed for run in runs for part in run.ours)
    return f"{native:.0%}→{ours:.0%}"


def thousands(value: float) -> str:
    return f"{value / 1e3:.{0 if value >= 1e5 else 1}f}k"


def speed_columns(runs: list[Run]) -> dict[str, str]:
    return {"Requests/s": change(runs, rate, thousands),
            "CPU, µs": change(runs, cpu_per_request, lambda value: number(value / 1e3))}


def noise(runs: list[Run]) -> str:
    twin = median(ratio(rate, run.native, run.twin) for run in runs)
    steal = median(run.steal for run in runs)
    return f"{twin:.2f}x" + (f", steal {steal:.0%}" if steal >= 0.05 else "")


def spread(figures: Sequence[float]) -> tuple[float, float] | None:
    return (min(figures), max(figures)) if len(figures) > 1 else None


def result(label: str, runs: list[Run], columns: dict[str, str], least: float = NO_LOSS,
           headline: str | None = None) -> Result:
    gains = [ratio(rate, run.native, run.ours) for run in runs]
    return Result(label, "", "", median(gains), "x", least=least, headline=headline,
                  spread=spread(gains),
                  columns={**speed_columns(runs), **columns, "A/A": noise(runs)})


def compare(label: str, setup: Setup, least: float = NO_LOSS, headline: str | None = None,
            seconds: float = 4) -> Result:
    """A row with syscalls and latency. `seconds` is the length of a run."""
    runs = []
    for index in range(run_count()):
        with fresh_servers(setup) as servers:
            runs.append(time_run(setup, servers, seconds))
            if index == 0:
                native, ours = (profile(setup, server) for server in servers[:2])
    return result(f"{label}, `{setup.modes}`", runs, {
        "Syscalls": f"{native.syscalls:.1f}→{ours.syscalls:.1f}",
        "p99, ms": change(runs, lambda part: part.p99, lambda value: number(value / 1e6)),
    }, least, headline)


def compare_cpu_use(label: str, setup: Setup, seconds: float = 1.6) -> Result:
    """A row that shows whether the server or the client sets the pace."""
    runs = []
    for _ in range(run_count()):
        with fresh_servers(setup) as servers:
            runs.append(time_run(setup, servers, seconds))
    return result(label, runs, {"Server busy": busy(runs, lambda part: part.server_cpu),
                                "Client busy": busy(runs, lambda part: part.client_cpu)})
