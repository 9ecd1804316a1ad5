# SPDX-License-Identifier: MIT
"""--io coalesce, batch and udp. Two native servers and one of ours take turns under one client."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import rig
from rig import COMMAND, Result, duration, program

# From a folder and a port to the command that serves them.
Server = Callable[[Path, int], tuple[str, ...]]
SMALL, LARGE = 612, 1 << 20
SERVER_CPU, CLIENT_CPU = (str(cpu) for cpu in (sorted(os.sched_getaffinity(0)) * 2)[:2])


def nginx(directives: str = "") -> Server:
    def command(folder: Path, port: int) -> tuple[str, ...]:
        temporary = " ".join(f"{name}_temp_path .;"
                             for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / f"{port}.conf").write_text(
            f"daemon off; master_process off; pid {port}.pid; events {{}} http {{ {temporary} "
            f"access_log off; sendfile on; keepalive_requests 1000000000; {directives} "
            f"server {{ listen 127.0.0.1:{port}; root {folder}; }} }}")
        return "nginx", "-p", str(folder), "-c", f"{port}.conf", "-e", "stderr"
    return command


def lighttpd(folder: Path, port: int) -> tuple[str, ...]:
    (folder / f"{port}.conf").write_text(
        f'server.document-root = "{folder}"\nserver.bind = "127.0.0.1"\nserver.port = {port}\n'
        'server.errorlog = "/dev/null"\nserver.max-keep-alive-requests = 65535\n'
        'mimetype.assign = ("" => "text/html")\n')
    return "lighttpd", "-D", "-f", str(folder / f"{port}.conf")


def redis(folder: Path, port: int) -> tuple[str, ...]:
    return "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder), \
        "--save", ""


def udp_echo(folder: Path, port: int) -> tuple[str, ...]:
    return program("datagrams"), str(port)


def shared_udp_echo(folder: Path, port: int) -> tuple[str, ...]:
    return *udp_echo(folder, port), "shared"


def get(size: int) -> str:
    return f"GET /{size} HTTP/1.1\r\nHost: localhost\r\n\r\n"


def profile_under_load(load: tuple[str, ...], server: str) -> tuple[float, dict[str, float]]:
    """Syscalls a request, and the share of CPU time that each mode is said to save."""
    with subprocess.Popen((COMMAND, "profile", "--json", "-p", server.split(":")[1]),
                          stdout=subprocess.PIPE) as profiler:
        rig.wait_until_profiling(profiler.pid)
        # Each slice follows a warm-up of a tenth of its length.
        requests = sum(rig.numbers(*load, server)[1::5]) * 1.1
        profiler.terminate()
        report = json.loads(profiler.communicate()[0])
    return (sum(call["count"] for call in report["syscalls"]) / requests,
            {item["mode"]: item["cpu_share"] for item in report["advice"]})


def cpu_ticks() -> tuple[int, int]:
    """Those that the hypervisor has stolen, and all."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[-1], sum(ticks)


def compare(label: str, server: Server, modes: str, request: str, least: float | None,
            connections: int = 50, transport: str = "tcp", headline: str | None = None) -> Result:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        for size in (SMALL, LARGE):
            (folder / str(size)).write_bytes(b"x" * size)
        names = []
        for prefix in ((), (COMMAND, "run", "--io", modes, "--"), ()):
            port = rig.free_port()
            pid = stack.enter_context(
                rig.server("taskset", "-c", SERVER_CPU, *prefix, *server(folder, port), port=port))
            names.append(f"{port}:{pid}")
            if server is redis:
                rig.output("redis-cli", "-p", str(port), "set", "key", "x" * 100)
        load = ("taskset", "-c", CLIENT_CPU, program("load"), transport, str(connections), request)
        before = cpu_ticks()
        values = rig.numbers(*load, *names)
        stolen, ticks = (end - start for start, end in zip(before, cpu_ticks()))
        (native_calls, advice), (our_calls, _) = (profile_under_load(load, n) for n in names[:2])

    slices = [values[i:i + 5] for i in range(0, len(values), 5)]
    native, ours, twin = (slices[i::3] for i in range(3))

    def gain(other: list[list[float]]) -> float:
        return median(b[1] / b[2] / (a[1] / a[2]) for a, b in zip(native, other))

    saved = 1 - median(b[3] / b[1] / (a[3] / a[1]) for a, b in zip(native, ours))

    def cpu(runs: list[list[float]]) -> float:
        return median(run[3] / run[1] for run in runs)

    def describe(runs: list[list[float]], calls: float) -> str:
        return (f"{median(run[1] / run[2] * 1e9 for run in runs):,.0f}/s, {duration(cpu(runs))}, "
                f"{calls:.1f} calls, p99 {duration(median(run[4] for run in runs))}")

    estimated = advice.get(modes.split(",")[-1], 0)
    return Result(f"{label}, `{modes}`",
                  describe(native, native_calls)
                  + f"; A/A {gain(twin):.2f}x, steal {stolen / ticks:.0%}",
                  describe(ours, our_calls) + f"; saved {saved:.0%}, estimated {estimated:.0%}",
                  gain(ours), "x", least=least, headline=headline)


def servers() -> Iterator[Result]:
    rig.stop_daemon()
    both = "coalesce,batch"
    yield compare("nginx", nginx(), "coalesce", get(SMALL), 1.2)
    yield compare("nginx", nginx(), both, get(SMALL), 1.5, headline="nginx, --io coalesce,batch")
    yield compare("nginx, `tcp_nopush on`", nginx("tcp_nopush on;"), both, get(SMALL), 1.3)
    yield compare("lighttpd", lighttpd, both, get(SMALL), 1.15,
                  headline="lighttpd, --io coalesce,batch")
    yield compare("redis GET", redis, "batch", "GET key\r\n", 1.15, headline="redis, --io batch")


def backlog(kind: str) -> tuple[float, float]:
    runs = [rig.numbers(COMMAND, "run", "--io", "udp", program("datagrams"), kind)
            for _ in range(5)]
    native, ours = sorted(runs, key=lambda run: run[0] / run[1])[len(runs) // 2]
    return native, ours


def datagrams() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("UDP echo", udp_echo, "udp", "x" * 64, 1.25, transport="udp")
    yield compare("UDP echo after a fork", shared_udp_echo, "udp", "x" * 64, None, transport="udp")
    yield rig.speedup("echo of one peer's backlog, `udp`", *backlog("one-peer"),
                      headline="UDP echo to one peer, --io udp")
    yield rig.speedup("receive on a raw socket, `udp`", *backlog("raw"), least=1.15)


def no_gain() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("redis, one client", redis, "batch", "GET key\r\n", 0.97, connections=1)
    yield compare("UDP echo, one client", udp_echo, "udp", "x" * 64, 0.97, connections=1,
                  transport="udp")
    yield rig.speedup("a raw socket without addresses, `udp`", *backlog("raw-unnamed"))
    yield compare("nginx, 1 MiB files", nginx(), "coalesce,batch", get(LARGE), 0.97)


BENCHMARKS = (servers, datagrams, no_gain)
