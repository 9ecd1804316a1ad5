# SPDX-License-Identifier: MIT
"""Runs generated programs natively and in the I/O modes, and compares what they observe.

Run it as root under with_spy, with the daemon started and BUILD set, as long-form does.

A program does enough I/O to set a mode to work, and then disturbs it with waits, threads, signals,
fork, exec, changes of privilege, and slow or vanishing peers. The documented differences are
allowed, but their time limits are not checked. A mode that never did any work fails the run.

Wrong bytes, a crash or a hang always fail. Any other difference could be the kernel's timing, so it
fails only if it recurs in 3 of 20 reruns while the native runs agree. A failing program is kept as
whole-*, and shrunk to a script (see script.py) in shrunk-*, whose comments show the first
difference: "missing" counts what was accepted and not received, and "wrong" what nobody sent. One
that did not recur is kept as once-*, and may still be a rare race.
"""
import itertools
import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from allowances import ALLOWANCES, MODES, Allowances
from compare import Log, compare, parse
from generate import generate
from script import Step, expand
from shrink import shrink

# The peers here have no mode, so local must only stay out of the way. pair/ sets it to work.
CONFIGURATIONS = [*MODES, "coalesce,batch", ",".join(MODES)]
SLOWNESS = 10 if os.environ.get("IN_GUEST") else 1
PATIENCE = 10000 * SLOWNESS  # milliseconds
BRIEF_PATIENCE = 300 * SLOWNESS  # once a failure is established
RETRIES, REPEATS = 20, 3
MOST_FAILURES = 20
MOST_IDLE_ROUNDS = 20  # of one program for each configuration

# No timing can bring these about, so they count even if they do not come again.
CERTAIN = ("wrong=1", "status=SIG", "status=hung", "child=")


class Run:
    def __init__(self, steps: list[Step], prefix: list[str], patience: int) -> None:
        programs = Path(os.environ["BUILD"], "tests/io/differential")
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o777)
            done = subprocess.run(
                [programs / "harness", str(patience), *prefix, programs / "program"],
                input="".join(step.text + "\n" for step in steps), cwd=directory,
                capture_output=True, text=True, close_fds=False)
        if done.returncode:
            sys.exit(f"the harness failed: {done.stderr}")
        *lines, evidence = done.stdout.splitlines()
        end = next(index for index, line in enumerate(lines) if line.startswith("ended "))
        self.log = Log(lines[:end], lines[end:], parse(lines[end])["status"])
        self.errors = done.stderr
        self.at_work = {mode for mode, calls in parse(evidence).items() if calls != "0"}


def launcher(modes: str, options: Namespace) -> list[str]:
    if options.native:
        return []
    if options.preload:
        return ["env", f"LD_PRELOAD={options.preload}"]
    return ["bysyscall", "run", "--io", modes, "--"]


class Trial:
    """One script, run once natively and once in the modes."""

    def __init__(self, lines: list[str], modes: str, options: Namespace,
                 patience: int = PATIENCE) -> None:
        self.steps = expand(lines)
        self.native = Run(self.steps, [], patience)
        self.other = Run(self.steps, launcher(modes, options), patience)
        self.allowances = Allowances([] if options.native else modes.split(","), options.forbid)
        self.difference = compare(self.steps, self.native.log, self.other.log, self.allowances)
        status = self.native.log.status
        if status not in ("0", "SIGKILL") or self.native.at_work:
            raise BrokenScript(f"natively: status={status} {self.native.errors}"
                               f"at work: {self.native.at_work}\n" + "\n".join(lines))

    def is_certain(self) -> bool:
        found = self.difference
        return bool(found and any(sign in found.other and sign not in found.native
                                  for sign in CERTAIN))

    def where(self) -> str:
        return self.difference.where if self.difference else ""


class BrokenScript(Exception):
    pass


def comes_again(first: Trial, lines: list[str], modes: str, options: Namespace) -> bool:
    """The kernel's timers and softirqs can make any one run differ, a native one too."""
    repeats = 0
    for _ in range(RETRIES):
        try:
            trial = Trial(lines, modes, options, PATIENCE if repeats < REPEATS else BRIEF_PATIENCE)
        except BrokenScript:
            if repeats < REPEATS:
                raise
            continue
        noise = compare(first.steps, first.native.log, trial.native.log, Allowances([]))
        if noise and noise.where == first.where():
            return False
        repeats += trial.where() == first.where()
    return repeats >= REPEATS


def shrink_failure(first: Trial, lines: list[str], modes: str,
                   options: Namespace) -> tuple[list[str], Trial]:
    """Returns a shorter script that fails at the same verb, and its trial."""
    deadline = time.monotonic() + options.shrink_for * SLOWNESS
    best = first

    def verb(trial: Trial) -> list[str]:
        return trial.where().partition(": ")[2].split()[1:2]

    def fails(candidate: list[str]) -> bool:
        nonlocal best
        if time.monotonic() > deadline:
            return False
        try:
            trial = Trial(candidate, modes, options, BRIEF_PATIENCE)
        except BrokenScript:  # on a busy machine, even the native run can outlast brief patience
            return False
        if not trial.difference or verb(trial) != verb(first):
            return False
        best = trial
        return True

    return shrink(lines, fails), best


def report(title: str, lines: list[str], trial: Trial, modes: str) -> str:
    notes = f"{title}\n{trial.difference}\n{trial.other.errors}".splitlines()
    return "\n".join([f"# --io {modes}", *(f"# {note}" for note in notes), *lines, ""])


def save(options: Namespace, name: str, text: str) -> None:
    if options.save:
        options.save.mkdir(exist_ok=True)
        (options.save / name).write_text(text)


class Totals:
    def __init__(self) -> None:
        self.programs = Counter[str]()
        self.at_work = Counter[tuple[str, str]]()
        self.used = Counter[str]()
        self.steps = self.failures = self.unrepeatable = 0

    def add(self, modes: str, trial: Trial) -> None:
        self.programs[modes] += 1
        self.steps += len(trial.other.log.steps)
        self.at_work.update((modes, mode) for mode in trial.other.at_work)
        self.used.update(trial.allowances.used.keys())

    def idle(self, configurations: list[str]) -> list[str]:
        """Batching leaves no separate header to send, so then coalesce need not show."""
        return [f"{mode} in --io {modes}" for modes in configurations for mode in modes.split(",")
                if not self.at_work[modes, mode] and mode != "local"
                and not (mode == "coalesce" and "batch" in modes)]

    def print(self) -> None:
        print(f"{self.programs.total()} programs, {self.steps} steps, {self.failures} failures, "
              f"{self.unrepeatable} differences that did not come again")
        for modes, programs in self.programs.items():
            shares = (f"{mode} {self.at_work[modes, mode] / programs:.0%}"
                      for mode in modes.split(","))
            print(f"--io {modes}: {programs} programs; at work: {', '.join(shares)}")
        print("programs that used each allowed difference:")
        for name in ALLOWANCES:
            print(f"  {name:<18} {self.used[name]}")


def try_program(seed: str, modes: str, options: Namespace, totals: Totals) -> None:
    lines = generate(seed, modes.split(","))
    trial = Trial(lines, modes, options)
    totals.add(modes, trial)
    if not trial.difference:
        return
    if not trial.is_certain() and not comes_again(trial, lines, modes, options):
        totals.unrepeatable += 1
        save(options, f"once-{seed}", report(f"program {seed}", lines, trial, modes))
        return
    totals.failures += 1
    save(options, f"whole-{seed}", report(f"program {seed}", lines, trial, modes))
    lines, trial = shrink_failure(trial, lines, modes, options)
    text = report(f"program {seed}, shrunk to {len(trial.steps)} steps", lines, trial, modes)
    save(options, f"shrunk-{seed}", text)
    print(text, flush=True)


def explore(options: Namespace) -> bool:
    """Runs for the duration, and on a slow machine for longer, until each mode has worked."""
    configurations = options.io or CONFIGURATIONS
    totals, start = Totals(), time.monotonic()
    for number, modes in enumerate(itertools.cycle(configurations)):
        elapsed = time.monotonic() - start
        idle = [] if options.preload or options.native else totals.idle(configurations)
        may_yet_work = idle and number < MOST_IDLE_ROUNDS * len(configurations)
        if elapsed > options.duration and not may_yet_work:
            break
        try_program(f"{options.seed}.{number}", modes, options, totals)
        if totals.failures >= options.most_failures:
            totals.print()
            return True
    totals.print()
    for each in idle:
        print(f"never at work: {each}")
    return bool(totals.failures or idle)


def replay(options: Namespace) -> bool:
    text = options.replay.read_text().splitlines()
    lines = [line for line in text if line.strip() and not line.startswith("#")]
    modes = options.io[0] if options.io else text[0].removeprefix("# --io ")
    trial = Trial(lines, modes, options)
    logs = trial.native.log, trial.other.log
    texts = [step.text for step in trial.steps[:len(trial.native.log.steps)]]
    for step, native, other in itertools.zip_longest(
            texts, *(log.steps + log.ending for log in logs), fillvalue=""):
        print(f"{step:<44} {native}" + (f"  |  {other}" if native != other else ""))
    print("at work:", *sorted(trial.other.at_work))
    print("allowed:", *sorted(trial.allowances.used))
    print(trial.difference or "no other difference")
    return bool(trial.difference)


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=10, metavar="SECONDS")
    parser.add_argument("--seed", default=os.environ.get("SEED") or "1")
    parser.add_argument("--io", action="append", metavar="MODES", help="may be repeated")
    parser.add_argument("--replay", type=Path, metavar="SCRIPT", help="prints both runs")
    parser.add_argument("--save", type=Path, metavar="DIRECTORY", help="for failing scripts")
    parser.add_argument("--forbid", action="append", default=[], choices=ALLOWANCES)
    parser.add_argument("--preload", metavar="LIBRARY", help="tests this instead of the modes")
    parser.add_argument("--native", action="store_true", help="compares two native runs")
    parser.add_argument("--most-failures", type=int, default=MOST_FAILURES, metavar="COUNT")
    parser.add_argument("--shrink-for", type=float, default=30, metavar="SECONDS")
    options = parser.parse_args()
    return replay(options) if options.replay else explore(options)


if __name__ == "__main__":
    sys.exit(main())
