# SPDX-License-Identifier: MIT
"""What `bysyscall profile` estimates for real programs, beside the CPU time that they then save."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import comparison
import rig
from clients import Wrk, get
from comparison import Setup, cpu_per_request, ratio
from paths import SELECTS, STAMPS
from rig import COMMAND, Result
from servers import APACHE, LARGE, LIGHTTPD, NGINX_TLS, REDIS, haproxy, nginx, nginx_proxy, udp_echo
from sockets import BOTH, DATAGRAM, GET_KEY, has_wrk

MOST_POINTS_OFF = 8
ROUNDS = 5
SERVER_SECONDS = 2.5
PYTHON = "/usr/bin/python3", "-BI"
GROUPS = {"preload": "pid,creds,cputime", "read": "pid,creds,cputime,files",
          "paths": "pid,creds,cputime,paths"}


def row(label: str, mode: str, estimated: float, saved: float) -> Result:
    """Advice that loses misses the target, however small the loss. No advice is an estimate of 0,
    which is right for a mode that loses."""
    off = abs(estimated - (saved if estimated else max(saved, 0))) * 100
    return Result(f"{label}, `{mode}`", "", "", off, " points off",
                  most=0 if estimated and saved < 0 else MOST_POINTS_OFF,
                  columns={"Estimated": f"{estimated:.0%}" if estimated else "not advised",
                           "Saved": f"{round(saved * 100)}%"})


def command(label: str, mode: str, *argv: str) -> Result:
    """Both sides start one more program first, and have the daemon running."""
    run = COMMAND, "run", *(() if mode == "preload" else ("--io", mode)), "--"
    os.environ.pop("TZ", None)
    rig.start_daemon("--calls", GROUPS[mode])
    native, ours = rig.in_turns(ROUNDS, lambda: rig.cpu_time("env", *argv),
                                lambda: rig.cpu_time(*run, *argv))
    return row(label, mode, rig.advice(mode, "--", *argv), 1 - ours / native)


def server(label: str, setup: Setup, seconds: float = SERVER_SECONDS,
           profile_seconds: float = 0.4) -> Result:
    with comparison.fresh_servers(setup) as servers:
        slices = comparison.load(setup, servers[:2], seconds)
        advice = comparison.profile(setup, servers[0], profile_seconds).advice
    return row(label, setup.modes, advice.get(setup.modes.split(",")[-1], 0),
               1 - ratio(cpu_per_request, slices[0::2], slices[1::2]))


def plain_calls() -> Iterator[Result]:
    yield command("yappi", "preload", *PYTHON, str(Path(__file__).with_name("profiled.py")), "1")
    yield command("`openssl rand`", "preload", "openssl", "rand", "-out", "/dev/null", "400000000")
    yield command("PHP's `random_bytes`", "preload", "php", "-n", "-r",
                  "for ($i = 0; $i < 500000; $i++) random_bytes(16);")
    yield command("Python's `uuid4`", "preload", *PYTHON, "-c",
                  "import uuid\nfor _ in range(100000): uuid.uuid4()")
    with tempfile.TemporaryDirectory(dir="/run") as database:
        common = "db_bench", f"--db={database}", "--num=50000", "--compression_type=none"
        rig.output(*common, "--benchmarks=fillseq,compact")
        yield command("RocksDB, `--perf_level=4`", "preload", *common, "--use_existing_db",
                      "--benchmarks=readrandom", "--perf_level=4")


def file_reads() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        sqlite = "sqlite3", f"{folder}/db"
        rig.output(*sqlite, "create table t(id integer primary key, text); insert into t "
                   "select value, randomblob(100) from generate_series(1, 500000)")
        yield command("sqlite3 lookups", "read", *sqlite,
                      "select sum(length(text)) from generate_series(1, 300000) "
                      "cross join t on id = 1 + value * 1299709 % 500000")
        yield command("sqlite3, one scan", "read", *sqlite, "select sum(length(text)) from t")
        yield command("fio, random 1 KiB", "read", "fio", "--name=bench", f"--filename={folder}/db",
                      "--readonly", "--rw=randread", "--bs=1k", "--io_size=300m", "--invalidate=0",
                      "--norandommap", "--gtod_reduce=1", "--ioengine=psync")


def lookups() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        Path(folder, "files").mkdir()
        for number in range(30000):
            Path(folder, "files", str(number)).touch()
        rig.output("tar", "cf", f"{folder}/all.tar", "-C", folder, "files")
        yield command("`tar tvf`", "paths", "tar", "tvf", f"{folder}/all.tar",
                      "--index-file=/dev/null")
        yield command("`find -ls`", "paths", "find", folder, "-fls", "/dev/null")
        yield command("Perl time stamps", "paths", "perl", "-e", STAMPS)
        yield command("SQLite in autocommit", "paths", *PYTHON, "-c", SELECTS, f"{folder}/db")
    tries = nginx("location / { try_files /maintenance $uri.html $uri/index.html $uri =404; }")
    yield server("nginx with `try_files`", Setup(tries, "paths", get()))
    # Each of its many threads has to ask often before its lookups count.
    yield server("Apache with `AllowOverride`", Setup(APACHE, "paths", get()), profile_seconds=4)


def sockets() -> Iterator[Result]:
    rig.stop_daemon()
    yield server("nginx", Setup(nginx(), "coalesce", get()))
    yield server("nginx", Setup(nginx(), BOTH, get()))
    yield server("nginx, `tcp_nopush on`", Setup(nginx("tcp_nopush on;"), BOTH, get()))
    yield server("nginx, 1 MiB files", Setup(nginx(), BOTH, get(LARGE)))
    yield server("nginx, a connection for each request", Setup(nginx(), BOTH, get(close=True)))
    yield server("nginx proxy, keep-alive", Setup(nginx_proxy(keep_alive=True), BOTH, get()))
    yield server("nginx proxy, no keep-alive", Setup(nginx_proxy(keep_alive=False), BOTH, get()))
    if has_wrk():
        # The handshakes can take most of a second.
        yield server("nginx with TLS, under wrk", Setup(NGINX_TLS, BOTH, Wrk("https", 3)), 12)
    yield server("lighttpd", Setup(LIGHTTPD, BOTH, get()))
    yield server("redis GET", Setup(REDIS, "batch", GET_KEY))
    yield server("haproxy", Setup(haproxy(), "batch", get()))
    yield server("haproxy, `insecure-fork-wanted`",
                 Setup(haproxy("insecure-fork-wanted"), "batch", get()))
    yield server("UDP echo", Setup(udp_echo(), "udp", DATAGRAM))
    yield server("UDP echo, one client", Setup(udp_echo(), "udp", replace(DATAGRAM, connections=1)))


def summary(results: list[Result]) -> str:
    """A row with no advice is no estimate."""
    estimates = [each for each in results if each.columns["Estimated"] != "not advised"]
    far = [each for each in estimates if each.figure > MOST_POINTS_OFF]
    losses = [each.measure for each in estimates if each.most == 0 and each.figure > 0]
    return (f"{len(estimates) - len(far)} of {len(estimates)} estimates were within "
            f"{MOST_POINTS_OFF} points. {len(results) - len(estimates)} more rows got no advice."
            + f" These were advised, and lost: {'; '.join(losses)}." * bool(losses))


BENCHMARKS = (plain_calls, file_reads, lookups, sockets)
