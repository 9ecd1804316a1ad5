# SPDX-License-Identifier: MIT
"""--io coalesce, batch, udp and packets: the rows and their targets."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import rig
from clients import Load, Wrk, get
from comparison import (NO_LOSS, TOGETHER, UNPINNED, Setup, compare, compare_cpu_use, run_count,
                        spread)
from rig import COMMAND, Result, program
from servers import (FILE_SERVER, LARGE, LIGHTTPD, REDIS, REDIS_AFTER_BGSAVE, UNQUEUED, haproxy,
                     nginx, nginx_proxy, udp_echo)

BOTH = "coalesce,batch"
GET_KEY = Load("GET key\r\n")
DATAGRAM = Load("x" * 64, transport="udp")


def has_wrk() -> bool:
    if not shutil.which("wrk"):
        print("wrk is not installed, so its rows are left out", file=sys.stderr)
        return False
    return True


def servers() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("nginx", Setup(nginx(), "coalesce", get()), 1.25)
    yield compare("nginx", Setup(nginx(), BOTH, get()), 1.5, "nginx, --io coalesce,batch")
    yield compare("nginx, `tcp_nopush on`", Setup(nginx("tcp_nopush on;"), BOTH, get()), 1.3)
    yield compare("lighttpd", Setup(LIGHTTPD, BOTH, get()), 1.15, "lighttpd, --io coalesce,batch")
    yield compare("redis GET", Setup(REDIS, "batch", GET_KEY), 1.15, "redis, --io batch")


def wrk() -> Iterator[Result]:
    if not has_wrk():
        return
    rig.stop_daemon()
    # wrk's slices are longer, so a run needs more time for enough of them.
    yield compare("nginx under wrk", Setup(nginx(), "coalesce", Wrk()), 1.25, seconds=13)
    yield compare("nginx under wrk", Setup(nginx(), BOTH, Wrk()), 1.5, seconds=13)
    yield compare("lighttpd under wrk", Setup(LIGHTTPD, BOTH, Wrk()), 1.15, seconds=13)


def proxies() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("haproxy", Setup(haproxy(), "batch", get()))
    yield compare("haproxy, `insecure-fork-wanted`",
                  Setup(haproxy("insecure-fork-wanted"), "batch", get()))
    yield compare("nginx proxy, keep-alive", Setup(nginx_proxy(keep_alive=True), BOTH, get()))
    yield compare("nginx proxy, no keep-alive", Setup(nginx_proxy(keep_alive=False), BOTH, get()))


def datagrams() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("UDP echo", Setup(udp_echo(), "udp", DATAGRAM))


def after_forks() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("redis after a BGSAVE", Setup(REDIS_AFTER_BGSAVE, "batch", GET_KEY), 1.15)
    yield compare("UDP echo after a fork", Setup(udp_echo("shared"), "udp", DATAGRAM))


def no_gain() -> Iterator[Result]:
    rig.stop_daemon()
    yield compare("redis, one client", Setup(REDIS, "batch", replace(GET_KEY, connections=1)))
    yield compare("UDP echo, one client",
                  Setup(udp_echo(), "udp", replace(DATAGRAM, connections=1)))
    yield compare("a bare server, 20,907 B", Setup(FILE_SERVER, BOTH, get(UNQUEUED)))
    yield compare("nginx, 1 MiB files", Setup(nginx(), BOTH, get(LARGE)))


def backlog(label: str, mode: str, kind: str, least: float, headline: str | None = None) -> Result:
    runs = [rig.numbers(COMMAND, "run", "--io", mode, program("datagrams"), kind)
            for _ in range(run_count())]
    gains = [native / ours for native, ours in runs]
    baseline = median(native for native, _ in runs)
    row = rig.speedup(f"{label}, `{mode}`", baseline, baseline / median(gains), least, headline)
    return replace(row, spread=spread(gains))


def backlogs() -> Iterator[Result]:
    rig.stop_daemon()
    yield backlog("echo of one peer's backlog", "udp", "one-peer", 2.5,
                  "UDP echo to one peer, --io udp")
    yield backlog("receive on a raw socket", "packets", "raw", 1.2)
    yield backlog("a raw socket without addresses", "packets", "raw-unnamed", NO_LOSS)


def factors() -> Iterator[Result]:
    """What moves nginx's figure. Each row after the first changes one thing."""
    rig.stop_daemon()
    usual = Setup(nginx(), BOTH, get())
    yield compare_cpu_use("50 connections, 612 B, pinned apart", usual)
    for count in (4, 16, 256):
        yield compare_cpu_use(f"{count} connections", replace(usual, client=get(connections=count)))
    yield compare_cpu_use("on one CPU", replace(usual, placement=TOGETHER))
    yield compare_cpu_use("unpinned", replace(usual, placement=UNPINNED))
    for kib in (8, 64):
        yield compare_cpu_use(f"{kib} KiB file", replace(usual, client=get(kib << 10)))
    yield compare_cpu_use("access log on", replace(usual, server=nginx("access_log access.log;")))
    yield compare_cpu_use("a connection for each request", replace(usual, client=get(close=True)))
    if has_wrk():
        yield compare_cpu_use("under wrk", replace(usual, client=Wrk()), seconds=10)


BENCHMARKS = (servers, proxies, datagrams, no_gain, backlogs)
EXTRAS = (wrk, after_forks, factors)
