# SPDX-License-Identifier: MIT
"""--io local, beside loopback TCP and a Unix socket: the rows and their targets."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

import rig
import services
from clients import Load, get
from comparison import NO_LOSS, Run, change, rate, ratio, run_count, spread, thousands
from rig import COMMAND, Result, number
from servers import LARGE
from services import Client, Service, Way, direct, through_nginx

LOCAL = (COMMAND, "run", "--io", "local", "--")
ROUNDS = 3  # of a run
GET_KEY = Load("GET key\r\n")
ONE_CLIENT = replace(GET_KEY, connections=1)


def compare(label: str, service: Service, client: Client, least: float | None = None,
            headline: str | None = None, ours: Way = Way(False, LOCAL, LOCAL)) -> Result:
    rig.stop_daemon()
    plain = Way(ours.by_path)
    ways = [plain, ours, plain]
    if service is not services.MEMCACHED and not ours.by_path:
        ways.append(Way(by_path=True))
    with ExitStack() as stack:
        loads = [client(stack.enter_context(services.started(service, way)), stack) for way in ways]
        rounds = rig.in_random_order(ROUNDS * run_count(), *loads)
    native, local, twin, *unix = (list(column) for column in zip(*rounds))
    runs = [Run(native, local, twin, 0)]
    gains = [rate(b) / rate(a) for a, b in zip(native, local)]

    def microseconds(value: float) -> str:
        return number(value / 1e3)

    return Result(label, "", "", median(gains), "x", least=least, headline=headline,
                  spread=spread(gains), columns={
        "Requests/s": change(runs, rate, thousands),
        "Server, µs": change(runs, lambda part: part.server_cpu / part.responses, microseconds),
        "Client, µs": change(runs, lambda part: part.client_cpu / part.responses, microseconds),
        "p99, µs": change(runs, lambda part: part.p99, microseconds),
        "A/A": f"{ratio(rate, native, twin):.2f}x",
        "Unix": f"{ratio(rate, native, unix[0]):.2f}x" if unix else ""})


def redis() -> Iterator[Result]:
    yield compare("redis, one client", services.REDIS, direct(ONE_CLIENT), 1.5)
    yield compare("redis, eight processes", services.REDIS, direct(ONE_CLIENT, 8), 1.8,
                  "redis, eight clients, --io local")
    yield compare("redis, 50 connections", services.REDIS, direct(GET_KEY), 4)
    yield compare("the same, by redis-benchmark", services.REDIS, services.REDIS_BENCHMARK)
    yield compare("redis, from Python", services.REDIS, services.python_client, 1.2)


def databases() -> Iterator[Result]:
    yield compare("`pgbench -S`, eight clients", services.POSTGRES, services.PGBENCH, 1.25,
                  "PostgreSQL, --io local")
    yield compare("MariaDB, eight clients", services.MARIADB, services.SYSBENCH)
    yield compare("memcached, 50 connections", services.MEMCACHED, direct(Load("get key\r\n")))


def proxies() -> Iterator[Result]:
    yield compare("nginx to nginx", services.NGINX, through_nginx(get()), 1.4)
    yield compare("nginx to Node", services.NODE, through_nginx(get()), 1.4)


def unix() -> Iterator[Result]:
    both = Way(True, LOCAL, LOCAL)
    yield compare("Unix: redis, 50 connections", services.REDIS, direct(GET_KEY), ours=both)
    yield compare("Unix: `pgbench -S`", services.POSTGRES, services.PGBENCH, ours=both)
    yield compare("Unix: nginx to nginx", services.NGINX, through_nginx(get()), ours=both)


def no_gain() -> Iterator[Result]:
    yield compare("a connection for each request", services.NGINX, direct(get(close=True)), NO_LOSS)
    yield compare("1 MiB replies", services.NGINX, direct(get(LARGE, 4)), NO_LOSS)
    yield compare("a client without the mode", services.REDIS, direct(GET_KEY), NO_LOSS,
                  ours=Way(server=LOCAL))


BENCHMARKS = (redis, databases, proxies, unix, no_gain)
