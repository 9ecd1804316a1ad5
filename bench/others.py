# SPDX-License-Identifier: MIT
"""The cost to programs that gain nothing: those without the library, and those that seldom ask."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import LIBRARY, Result, call_cost, duration, in_turns, program

SOURCES = Path(__file__).resolve().parent.parent
EMPTY = program("preloads/empty.so")
WITHOUT_CPUTIME = "--calls", "pid,creds"

# The loop in calls.c, its label, and the budgets with and without cputime.
OPERATIONS = (("null_syscall", "null syscall", 1, 1), ("open", "open and close", 1, 1),
              ("stat", "stat", 1, 1), ("readdir", "readdir", 1, 1), ("udp_send", "UDP send", 1, 1),
              ("fork_and_wait", "fork and wait", 2, 2), ("ping_pong", "pipe ping-pong", 4, 1))

SCRIPT = """
for file in "$0"/docs/*.md; do
    name=$(basename "$file" .md)
    echo "$name $(wc -l <"$file") $(grep -c '^#' "$file")"
    tr -cs a-z '\\n' <"$file" | sort | uniq -c | sort -rn | head -3
done
"""


def bystanders() -> Iterator[Result]:
    daemons = {"stopped": None, "default": (), "stopped again": None,
               "no cputime": WITHOUT_CPUTIME, "with files": ("--calls", "pid,creds,cputime,files")}
    costs: dict[tuple[str, str], list[float]] = {}
    for _ in range(21):
        for daemon, options in daemons.items():
            rig.stop_daemon()
            if options is not None:
                rig.start_daemon(*options)
            for name, *_ in OPERATIONS:
                costs.setdefault((name, daemon), []).append(call_cost(name)())

    def change(name: str, daemon: str) -> float:
        pairs = zip(costs[name, daemon], costs[name, "stopped"])
        return (statistics.median(ours / native for ours, native in pairs) - 1) * 100

    for name, label, most, most_without in OPERATIONS:
        columns = {"Stopped": duration(statistics.median(costs[name, "stopped"])),
                   "Stopped again": f"{change(name, 'stopped again'):+.1f}%",
                   "With `files`": f"{change(name, 'with files'):+.1f}%"}
        for suffix, daemon, budget in (("", "default", most),
                                       (", without `cputime`", "no cputime", most_without)):
            yield Result(label + suffix, "", "", change(name, daemon), "% slower", most=budget,
                         columns=columns)


def short_lived() -> Iterator[Result]:
    rig.start_daemon()
    for count in (0, 1, 99, 401, 1000, 10000):
        empty, again, hot, first = rig.numbers(
            program("startup"), program("asker"), str(count), f"LD_PRELOAD={EMPTY}",
            f"LD_PRELOAD={EMPTY}", f"LD_PRELOAD={LIBRARY} BYSYSCALL_ENROL=hot",
            f"LD_PRELOAD={LIBRARY}")
        yield Result(f"a program that asks {count:,} times, with `hot`", "", "",
                     (hot / empty - 1) * 100, "% slower", most=1 if count < 100 else None,
                     columns={"Empty preload": duration(empty),
                              "The same again": f"{(again - empty) / 1e3:+.0f} µs",
                              "Default": f"{(first - empty) / 1e3:+.0f} µs",
                              "`hot`": f"{(hot - empty) / 1e3:+.0f} µs"})


def system_wide() -> Iterator[Result]:
    """The library is in /etc/ld.so.preload, which only these commands' mount namespaces see."""
    def timed(library: str, *argv: str) -> rig.Measurement:
        def measure() -> float:
            with tempfile.TemporaryDirectory(dir="/run") as folder:
                for part in "upper", "work":
                    Path(folder, part).mkdir()
                if library:
                    Path(folder, "upper/ld.so.preload").write_text(library + "\n")
                return rig.numbers(
                    "unshare", "--mount", "sh", "-ec",
                    'mount -t overlay -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" etc /etc'
                    '\ncd "$0"; start=$(date +%s%N); "$@" >/dev/null\n'
                    'echo $(($(date +%s%N) - start))', folder, *argv)[0]
        return measure

    rig.start_daemon()
    make = "sh", "-c", 'exec env -u MAKEFLAGS -u MAKELEVEL make -sj2 -C "$0" O="$PWD/build"'
    for label, rounds, argv in (("`make` of this project", 5, (*make, str(SOURCES))),
                                ("a shell script", 201, ("bash", "-c", SCRIPT, str(SOURCES)))):
        native, empty, ours = in_turns(rounds,
                                       *(timed(each, *argv) for each in ("", EMPTY, LIBRARY)))
        yield Result(label, "", "", (ours / native - 1) * 100, "% slower", most=1,
                     columns={"Native": duration(native), "Empty preload": duration(empty),
                              "With bysyscall": duration(ours)})


BENCHMARKS = (bystanders, short_lived, system_wide)
