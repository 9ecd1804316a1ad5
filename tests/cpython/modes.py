# SPDX-License-Identifier: MIT
"""The ways to run a program, and what shows that each one is active."""
import os
import platform
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
TABLE = "the daemon's table"


@dataclass(frozen=True)
class Workload:
    function: str  # in workloads.py
    counter: str  # as --stats names it


@dataclass(frozen=True)
class Mode:
    name: str
    options: tuple[str, ...] | None  # of `bysyscall run`, or None to run without it
    signs: frozenset[str]  # what driver.py must find in the process that ran the tests
    workload: Workload | None = None

    def command(self, *more_options: str) -> list[str]:
        if self.options is None:
            return []
        return [str(BUILD / "bysyscall"), "run", *self.options, *more_options, "--"]


NATIVE = Mode("native", None, frozenset())
IDENTITY = Workload("identity", "getpid")
IO_WORKLOADS = {
    "read": Workload("hot_file", "pread"),
    "coalesce": Workload("streams", "separate header"),
    "batch": Workload("streams", "socket write"),
    "udp": Workload("datagrams", "datagram write"),
    "paths": Workload("hot_path", "path lookup"),
    "local": Workload("conversation", "local write"),
    "packets": IDENTITY,  # its own work needs a raw socket, and so a capability
}


def io_mode(name: str) -> Mode:
    if name not in IO_WORKLOADS:
        raise SystemExit(f"nothing shows that --io {name} is active; add it to IO_WORKLOADS")
    signs = frozenset({"libbysyscall-io.so", f"BYSYSCALL_IO={name}", TABLE})
    return Mode(name, ("--io", name), signs, IO_WORKLOADS[name])


def own_hook(file: Path) -> Mode:
    return Mode(file.name, ("--hook", str(file)), frozenset({file.name}))


def all_modes() -> list[Mode]:
    modes = [Mode("preload", (), frozenset({"libbysyscall.so", TABLE}), IDENTITY)]
    modes += map(io_mode, (BUILD / "tests/cpython/io-modes").read_text().split())
    modes += [
        Mode("raw", ("--raw",), frozenset({TABLE}), IDENTITY),
        Mode("hook", ("--hook", str(BUILD / "tests/cpython/pass.so")),
             frozenset({"calls through the hook"})),
    ]
    if platform.machine() == "x86_64":
        modes.append(Mode("strict", ("--raw", "--strict"), frozenset({TABLE, "a SIGSYS handler"}),
                          IDENTITY))
    return modes
