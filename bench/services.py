# SPDX-License-Identifier: MIT
"""The local suite's services and their clients. Each service listens on a port and on a path."""

import csv
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import rig
from clients import Load, Slice, cpu_time_of, cpu_time_of_children
from servers import FILE_SIZES, SMALL, Site, nginx_command, redis_command, set_key

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
Words = tuple[str, ...]


@dataclass(frozen=True)
class Way:
    """How the two ends talk, and what goes before each one's command."""
    by_path: bool = False
    server: Words = ()
    client: Words = ()


@dataclass(frozen=True)
class Running:
    way: Way
    site: Site
    pid: int

    @property
    def path(self) -> str:
        return socket_of(self.site)

    @property
    def place(self) -> str:
        return self.path if self.way.by_path else str(self.site.port)


@dataclass(frozen=True)
class Service:
    command: Callable[[Site], Words]
    on_start: Callable[[Site], object] = lambda site: None


def socket_of(site: Site) -> str:
    return f"{site.folder}/.s.PGSQL.{site.port}"  # PostgreSQL allows no other name


@contextmanager
def started(service: Service, way: Way) -> Iterator[Running]:
    with tempfile.TemporaryDirectory(dir="/run") as name:
        site = Site(Path(name), rig.free_port(), 0)
        site.folder.chmod(0o777)
        with rig.server(*way.server, *service.command(site), port=site.port) as pid:
            service.on_start(site)
            yield Running(way, site, pid)


def nginx_back_end(site: Site) -> Words:
    for size in FILE_SIZES:
        (site.folder / str(size)).write_bytes(b"x" * size)
    return nginx_command(site, "", f"listen unix:{socket_of(site)}; sendfile off; "
                                   "open_file_cache max=8;")


def node_command(site: Site) -> Words:
    return "node", "-e", f"""
        const body = "x".repeat({SMALL});
        for (const place of [["{socket_of(site)}"], [{site.port}, "127.0.0.1"]])
            require("http").createServer((_, response) => response.end(body)).listen(...place);"""


def postgres_program(name: str) -> str:
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


def postgres_command(site: Site) -> Words:
    data = f"{site.folder}/data"
    rig.output(*AS_NOBODY, postgres_program("initdb"), "--no-sync", "-U", "postgres", data)
    return (*AS_NOBODY, postgres_program("postgres"), "-D", data, "-h", "127.0.0.1",
            "-p", str(site.port), "-k", str(site.folder), "-c", "log_min_messages=panic")


def pgbench_command(site: Site, by_path: bool = False) -> Words:
    host = site.folder if by_path else "127.0.0.1"
    return (postgres_program("pgbench"),
            f"host={host} port={site.port} user=postgres dbname=postgres")


def fill_postgres(site: Site) -> None:
    for _ in range(200):
        if "ready" in (site.folder / "data/postmaster.pid").read_text():
            break
        time.sleep(0.05)
    rig.output(*pgbench_command(site), "-i")


def mariadb_command(site: Site) -> Words:
    (site.folder / "data/sbtest").mkdir(parents=True)
    return ("mariadbd", "--no-defaults", "--user=root", f"--datadir={site.folder}/data",
            "--skip-grant-tables", "--bind-address=127.0.0.1", f"--port={site.port}",
            f"--socket={socket_of(site)}", "--open-files-limit=1000", "--table-open-cache=100",
            f"--log-error={site.folder}/log")


def sysbench_command(site: Site, by_path: bool = False) -> Words:
    place = (f"--mysql-socket={socket_of(site)}",) if by_path else (
        "--mysql-host=127.0.0.1", f"--mysql-port={site.port}")
    return "sysbench", "oltp_point_select", *place


def fill_memcached(site: Site) -> None:
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(b"set key 0 0 100\r\n" + b"x" * 100 + b"\r\n")
        if connection.recv(100) != b"STORED\r\n":
            raise RuntimeError("memcached did not store the key")


REDIS = Service(lambda site: (*redis_command(site), "--unixsocket", socket_of(site)),
                lambda site: set_key(site.port))
NGINX = Service(nginx_back_end)
NODE = Service(node_command)
POSTGRES = Service(postgres_command, fill_postgres)
MARIADB = Service(mariadb_command, lambda site: rig.output(*sysbench_command(site), "prepare"))
# It cannot listen on both.
MEMCACHED = Service(lambda site: ("memcached", "-u", "root", "-l", "127.0.0.1", "-t", "2",
                                  "-p", str(site.port)), fill_memcached)

# Gives a way to load a service for one slice.
Client = Callable[[Running, ExitStack], Callable[[], Slice]]


def tree_cpu_time(pid: int) -> float:
    """With that of the children that it has reaped, such as PostgreSQL's."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return cpu_time_of(pid) + sum(map(int, ticks)) * 1e9 / os.sysconf("SC_CLK_TCK")


def run_loads(load: Load, prefix: Words, place: str, pid: int, processes: int = 1) -> Slice:
    argv = (*prefix, rig.program("load"), load.transport, str(load.connections), "10",
            load.request, f"{place}:{pid}")
    with ExitStack() as stack:
        loads = [stack.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE,
                                                      stdout=subprocess.PIPE))
                 for _ in range(processes)]
        for each in loads:
            assert each.stdout
            each.stdout.readline()
        for each in loads:
            assert each.stdin
            each.stdin.close()
        # The first two only warm the connections up.
        parts = [Slice(*map(float, line.split()))
                 for each in loads for line in list(each.stdout or ())[2:]]
    if any(each.returncode for each in loads):
        raise RuntimeError(f"{argv} failed")
    return Slice(sum(part.responses for part in parts),
                 sum(part.elapsed for part in parts) / processes,
                 sum(part.server_cpu for part in parts) / processes,
                 sum(part.client_cpu for part in parts), median(part.p99 for part in parts),
                 sum(part.untimed_responses for part in parts))


def direct(load: Load, processes: int = 1) -> Client:
    return lambda server, _: lambda: run_loads(load, server.way.client, server.place, server.pid,
                                               processes)


def through_nginx(load: Load) -> Client:
    """The proxy is the client here. Its own load comes over plain TCP."""
    def prepare(server: Running, stack: ExitStack) -> Callable[[], Slice]:
        place = f"unix:{server.path}" if server.way.by_path else f"127.0.0.1:{server.site.port}"
        proxy = stack.enter_context(started(Service(lambda site: nginx_command(
            site, f"upstream b {{ server {place}; keepalive 64; keepalive_requests 1000000000; }}",
            'location / { proxy_pass http://b; proxy_http_version 1.1; '
            'proxy_set_header Connection ""; }')), Way(server=server.way.client)))

        def run() -> Slice:
            before = cpu_time_of(server.pid), cpu_time_of(proxy.pid)
            part = run_loads(load, (), str(proxy.site.port), proxy.pid)
            back_end, own = cpu_time_of(server.pid) - before[0], cpu_time_of(proxy.pid) - before[1]
            return replace(part, server_cpu=part.server_cpu * back_end / own,
                           client_cpu=part.server_cpu)
        return run
    return prepare


def command(argv: Callable[[Running], Words],
            parse: Callable[[Running, str], tuple[float, float, float]]) -> Client:
    """@parse gives the responses, the nanoseconds and the p99."""
    def run(server: Running) -> Slice:
        before = tree_cpu_time(server.pid), cpu_time_of_children()
        text = rig.output(*server.way.client, *argv(server))
        time.sleep(0.03)  # for the server to reap
        responses, elapsed, p99 = parse(server, text)
        return Slice(responses, elapsed, tree_cpu_time(server.pid) - before[0],
                     cpu_time_of_children() - before[1], p99)
    return lambda server, _: lambda: run(server)


def found(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[0])


def parse_pgbench(server: Running, text: str) -> tuple[float, float, float]:
    latencies: list[int] = []
    for log in server.site.folder.glob("latency*"):
        latencies += (int(line.split()[2]) for line in log.read_text().splitlines())
        log.unlink()
    responses = found(r"actually processed: (\d+)", text)
    return (responses, responses / found(r"tps = ([\d.]+)", text) * 1e9,
            sorted(latencies)[len(latencies) * 99 // 100] * 1e3)


def parse_sysbench(_: Running, text: str) -> tuple[float, float, float]:
    return (found(r"total number of events: +(\d+)", text),
            found(r"total time: +([\d.]+)", text) * 1e9,
            found(r"99th percentile: +([\d.]+)", text) * 1e6)


def parse_redis_benchmark(_: Running, text: str) -> tuple[float, float, float]:
    row = next(csv.DictReader(text.splitlines()))
    return 1e5, 1e14 / float(row["rps"]), float(row["p99_latency_ms"]) * 1e6


def python_client(server: Running, _: ExitStack) -> Callable[[], Slice]:
    def run() -> Slice:
        before = cpu_time_of(server.pid)
        responses, elapsed, cpu, p99 = rig.numbers(
            *server.way.client, "/usr/bin/python3",
            str(Path(__file__).parent / "programs/redis_client.py"), server.place, "0.4")
        return Slice(responses, elapsed, cpu_time_of(server.pid) - before, cpu, p99)
    return run


PGBENCH = command(lambda server: (
    *pgbench_command(server.site, server.way.by_path), "-n", "-S", "-c8", "-T1", "--log",
    "--sampling-rate=0.1", f"--log-prefix={server.site.folder}/latency"), parse_pgbench)
SYSBENCH = command(lambda server: (
    *sysbench_command(server.site, server.way.by_path), "--threads=8", "--time=1",
    "--percentile=99", "run"), parse_sysbench)
REDIS_BENCHMARK = command(lambda server: (
    "redis-benchmark", "-s" if server.way.by_path else "-p", server.place, "-n", "100000", "--csv",
    "GET", "key"), parse_redis_benchmark)
