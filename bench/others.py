# SPDX-License-Identifier: MIT
"""The cost to programs that gain nothing: those without the library, and those that seldom ask."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import LIBRARY, Result, call_cost, duration, in_turns, program, started, stopped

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


def bystanders_under(*options: str) -> Iterator[Result]:
    def costs() -> list[float]:
        return [call_cost(name)() for name, *_ in OPERATIONS]

    rounds = rig.in_random_order(15, stopped(costs), started(costs, *options), stopped(costs),
                                 started(costs, "--calls", "pid,creds,cputime,files"))
    for index, (_, label, most, most_without) in enumerate(OPERATIONS):
        ours, again, with_files = (
            (statistics.median(row[side][index] / row[0][index] for row in rounds) - 1) * 100
            for side in (1, 2, 3))
        yield Result(label, "", "", ours, "% slower", most=most_without if options else most,
                     columns={"Stopped": duration(statistics.median(r[0][index] for r in rounds)),
                              "Noise": f"{again:+.1f}%", "With `files`": f"{with_files:+.1f}%"})


def bystanders() -> Iterator[Result]:
    yield from bystanders_under()


def without_cputime() -> Iterator[Result]:
    yield from bystanders_under(*WITHOUT_CPUTIME)


def short_lived() -> Iterator[Result]:
    rig.start_daemon()
    for count in (0, 99, 1000):
        empty, again, hot, first = rig.numbers(
            program("startup"), program("asker"), str(count), f"LD_PRELOAD={EMPTY}",
            f"LD_PRELOAD={EMPTY}", f"LD_PRELOAD={LIBRARY} BYSYSCALL_ENROL=hot",
            f"LD_PRELOAD={LIBRARY}")
        yield Result(f"a program that asks {count:,} times", "", "",
                     (hot / empty - 1) * 100, "% slower with `hot`",
                     most=1 if count < 100 else None,
                     columns={"Empty preload": duration(empty),
                              "Noise": f"{(again - empty) / 1e3:+.0f} µs",
                              "Default": f"{(first - empty) / 1e3:+.0f} µs"})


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
    make = "sh", "-c", 'exec env -u MAKEFLAGS -u MAKELEVEL make -sj2 -C "$0" O="$PWD" "$PWD/$1"'
    for label, rounds, argv in (("`make` of the library", 5,
                                 (*make, str(SOURCES), "libbysyscall.so")),
                                ("a shell script", 101, ("bash", "-c", SCRIPT, str(SOURCES)))):
        native, empty, ours = in_turns(rounds,
                                       *(timed(each, *argv) for each in ("", EMPTY, LIBRARY)))
        yield Result(label, "", "", (ours / native - 1) * 100, "% slower", most=1,
                     columns={"Native": duration(native), "Empty preload": duration(empty),
                              "With": duration(ours)})


BENCHMARKS = (bystanders, short_lived, system_wide)
EXTRAS = (without_cputime,)
