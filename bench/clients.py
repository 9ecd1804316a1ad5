# SPDX-License-Identifier: MIT
"""The clients of the socket suite. Each loads several servers in turn, a slice at a time."""

import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Protocol

import rig
from servers import SMALL, Instance


@dataclass(frozen=True)
class Slice:
    """Times are in nanoseconds."""
    responses: float
    elapsed: float
    server_cpu: float
    client_cpu: float
    p99: float
    untimed_responses: float = 0


class Client(Protocol):
    @property
    def round_seconds(self) -> float:
        """About how long it loads one server in a round."""

    def run(self, prefix: tuple[str, ...], servers: Sequence[Instance], rounds: int,
            before_timing: Callable[[], None]) -> list[Slice]:
        """Returns a slice for each server, round after round."""


@dataclass(frozen=True)
class Load:
    """Our own client, load.c. Its connections stay open from slice to slice."""
    request: str
    connections: int = 50
    transport: str = "tcp"
    round_seconds = 0.044

    def run(self, prefix: tuple[str, ...], servers: Sequence[Instance], rounds: int,
            before_timing: Callable[[], None]) -> list[Slice]:
        argv = (*prefix, rig.program("load"), self.transport, str(self.connections), str(rounds),
                self.request, *(f"{server.port}:{server.pid}" for server in servers))
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
            assert load.stdout
            if load.stdout.readline():
                before_timing()
            lines = load.communicate()[0].splitlines()
        if load.returncode:
            raise RuntimeError(f"{argv} failed")
        return [Slice(*map(float, line.split())) for line in lines]


def get(size: int = SMALL, connections: int = 50, close: bool = False) -> Load:
    header = "Connection: close\r\n" if close else ""
    return Load(f"GET /{size} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n", connections,
                "tcp-close" if close else "tcp")


@dataclass(frozen=True)
class Wrk:
    """A new wrk for each slice, with one thread and 50 connections, that gets the small file."""
    scheme: str = "http"
    seconds: int = 1

    @property
    def round_seconds(self) -> float:
        return self.seconds + 0.1

    def run(self, prefix: tuple[str, ...], servers: Sequence[Instance], rounds: int,
            before_timing: Callable[[], None]) -> list[Slice]:
        for server in servers if self.scheme == "http" else ():
            check_status(server)
        before_timing()
        steps = (partial(wrk_slice, prefix, self, server) for server in servers)
        return [part for parts in rig.in_random_order(rounds, *steps) for part in parts]


def check_status(server: Instance) -> None:
    """wrk counts only a status from 400 up as an error."""
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=5)) as connection:
        connection.request("GET", f"/{SMALL}")
        response = connection.getresponse()
        if response.status != 200 or len(response.read()) != SMALL:
            raise RuntimeError(f"the server did not send the file: status {response.status}")


def wrk_slice(prefix: tuple[str, ...], wrk: Wrk, server: Instance) -> Slice:
    argv = (*prefix, "wrk", "-t1", "-c50", f"-d{wrk.seconds}s",
            "-s", str(Path(__file__).parent / "programs/wrk.lua"),
            f"{wrk.scheme}://127.0.0.1:{server.port}/{SMALL}")
    server_cpu, client_cpu = cpu_time_of(server.pid), cpu_time_of_children()
    report = subprocess.check_output(argv, text=True)
    responses, size, microseconds, p99, bad_statuses, socket_errors = map(
        float, report.splitlines()[-1].split())
    if bad_statuses or socket_errors or not responses or size < responses * SMALL:
        raise RuntimeError(f"wrk met errors, or did not get the file:\n{report}")
    return Slice(responses, microseconds * 1e3, cpu_time_of(server.pid) - server_cpu,
                 cpu_time_of_children() - client_cpu, p99 * 1e3)


def cpu_time_of(pid: int) -> float:
    return time.clock_gettime_ns(~pid << 3 | 2)  # the clock that clock_getcpuclockid returns


def cpu_time_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1e9
