# SPDX-License-Identifier: MIT
"""--io paths, and getrandom."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import comparison
import rig
from clients import get
from rig import COMMAND, Result, in_turns, numbers, program, speedup, started, stopped, wall_time
from servers import APACHE, nginx

PATHS = COMMAND, "run", "--io", "paths", "--"
WITH_PATHS = "--calls", "pid,creds,cputime,paths"
SOURCES = Path(__file__).resolve().parent.parent
Prefix = tuple[str, ...]

STAMPS = """use POSIX; open my $log, ">", "/dev/null";
print $log strftime("%F %T", localtime), " line $_\\n" for 1..100000"""
SELECTS = """import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("create table if not exists t(k integer primary key, v);"
                       "insert or ignore into t values (1, 2)")
for _ in range(50000):
    database.execute("select v from t where k = 1").fetchone()"""


def compare(rounds: int, cost: Callable[[Prefix], float], prefix: Prefix = PATHS,
            options: Prefix = WITH_PATHS) -> tuple[float, float]:
    os.environ.pop("TZ", None)
    native, ours = in_turns(rounds, stopped(lambda: cost(())),
                            started(lambda: cost(prefix), *options))
    return native, ours


def command(*argv: str) -> Callable[[Prefix], float]:
    """Both sides pay for starting one more program first."""
    return lambda prefix: wall_time(*(prefix or ("env",)), "sh", "-c", 'exec "$@" >/dev/null', "-",
                                    *argv)


def loop(name: str) -> Callable[[Prefix], float]:
    return lambda prefix: numbers(*prefix, program("calls"), name)[0]


def hot_stat() -> Iterator[Result]:
    yield speedup("a hot `stat`", *compare(5, loop("stat")), 15, "stat, --io paths")


def listings() -> Iterator[Result]:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for number in range(50000):
            path = Path(folder, "files", str(number // 500), str(number))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        rig.output("tar", "cf", f"{folder}/all.tar", "-C", folder, "files")
        listing = command("tar", "tvf", f"{folder}/all.tar")
        yield speedup("`tar tvf` of 50,000 files", *compare(9, listing), 1.6, "tar tvf, --io paths")
        yield speedup("`find -ls` of them", *compare(9, command("find", folder, "-ls")), 1.35)
        git = "git", "-C", f"{folder}/files"
        rig.output(*git, "init", "-q")
        rig.output(*git, "add", ".")
        yield speedup("no repeats: `git status`", *compare(15, command(*git, "status")), 0.98)


def scripts() -> Iterator[Result]:
    yield speedup("a Perl loop that stamps log lines", *compare(7, command("perl", "-e", STAMPS)),
                  3, "Perl time stamps, --io paths")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        selects = command("/usr/bin/python3", "-I", "-c", SELECTS, f"{folder}/db")
        yield speedup("SQLite selects in autocommit, with `paths,read`",
                      *compare(7, selects, (COMMAND, "run", "--io", "paths,read", "--"),
                               ("--calls", "pid,creds,cputime,files,paths")), 1.25)
    compiler = command("cc", "-O2", "-D_GNU_SOURCE", "-S", "-o", "-",
                       f"{SOURCES}/bench/programs/load.c")
    yield speedup("no repeats: a compile", *compare(15, compiler), 0.98)


def web_servers() -> Iterator[Result]:
    rig.start_daemon(*WITH_PATHS)
    tries = nginx("location / { try_files /maintenance $uri.html $uri/index.html $uri =404; }")
    for label, server, least in (("nginx with `try_files`", tries, 1.2),
                                 ("Apache with `AllowOverride`", APACHE, 1.1)):
        yield comparison.compare(label, comparison.Setup(server, "paths", get()), least,
                                 f"{label.split()[0]}, --io paths")


def bystanders() -> Iterator[Result]:
    for name in "write", "create", "rename", "mmap":
        yield speedup(f"other programs' {name}s", *compare(15, loop(name), prefix=()), 0.98)


def random_bytes() -> Iterator[Result]:
    rig.start_daemon()
    php = "php", "-n", "-r", "for ($i = 0; $i < 1000000; $i++) random_bytes(16);"
    python = "/usr/bin/python3", "-I", "-c", "import uuid\nfor _ in range(200000): uuid.uuid4()"
    for label, argv, least in (("a PHP `random_bytes` loop", php, 1.5),
                               ("Python's `uuid4`", python, 1.15)):
        native, ours = in_turns(7, lambda: wall_time(*argv),
                                lambda: wall_time(*argv, preload=rig.LIBRARY))
        yield speedup(label, native, ours, least, "PHP random_bytes" if argv == php else None)


BENCHMARKS = (hot_stat, listings, scripts, bystanders, random_bytes, web_servers)
