# SPDX-License-Identifier: MIT
"""Usage: counts.py BUILD_DIR

Prints a Markdown table of the fentry hooks' runs and instructions in each operation of others.py.
tests/vm/bench runs it in a guest with one CPU, where a nanosecond is an instruction.
"""

import json
import os
import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import rig
from others import OPERATIONS

TURNS = 2000
SLOW_TURNS = {"fork_and_wait": 200}
ROUNDS = 7
STATISTICS = Path("/proc/sys/kernel/bpf_stats_enabled")


def repeat(name: str, turns: int) -> float:
    return rig.numbers(rig.program("calls"), name, "--turns", str(turns))[0]


def runs_so_far() -> Counter[str]:
    programs = json.loads(rig.output("bpftool", "--json", "prog", "show"))
    return Counter({each["name"]: each.get("run_cnt", 0) for each in programs if "name" in each})


def stop_daemon() -> None:
    """The kernel detaches the hooks one by one, after the command has ended."""
    rig.stop_daemon()
    for _ in range(100):
        if not any(name.startswith(("on_", "after_")) for name in runs_so_far()):
            return
        time.sleep(0.5)
    raise RuntimeError("the kernel kept the hooks after 'bysyscall stop'")


def instructions(name: str) -> float:
    return repeat(name, SLOW_TURNS.get(name, TURNS))


def hook_runs(name: str) -> dict[str, float]:
    """A long loop's runs less a short one's, which leaves out starting the programs."""
    turns = SLOW_TURNS.get(name, TURNS)
    before = runs_so_far()
    repeat(name, 1)
    between = runs_so_far()
    repeat(name, 1 + turns)
    extra = (runs_so_far() - between) - (between - before)
    return {hook: runs for hook, count in extra.most_common() if (runs := round(count / turns, 1))}


def main() -> None:
    if not os.environ.get("IN_GUEST"):
        sys.exit("this needs a guest that counts instructions; run 'make bench-vm'")
    names = [name for name, *_ in OPERATIONS]
    samples: dict[tuple[str, str], list[float]] = {}
    for _ in range(ROUNDS):
        for state in random.sample(("stopped", "stopped again", "started"), 3):
            if state == "started":
                rig.start_daemon("--hooks", "fentry")
            else:
                stop_daemon()
            for name in names:
                samples.setdefault((name, state), []).append(instructions(name))
    STATISTICS.write_text("1")  # only now, because counting costs instructions too
    runs = {name: hook_runs(name) for name in names}
    STATISTICS.write_text("0")
    rig.stop_daemon()

    print("| Operation | Hook runs | Instructions | Noise | Added |")
    print("| --- " * 5 + "|")
    for name, label, *_ in OPERATIONS:
        stopped, again, started = (round(statistics.median(samples[name, state]))
                                   for state in ("stopped", "stopped again", "started"))
        print(f"| {label} | {sum(runs[name].values()):g} | {stopped:,} | {again - stopped:+,} "
              f"| {started - stopped:+,} ({started / stopped - 1:+.1%}) |")
        print(", ".join(f"{hook} {count:g}" for hook, count in runs[name].items()))


if __name__ == "__main__":
    main()
