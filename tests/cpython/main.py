# SPDX-License-Identifier: MIT
"""Runs CPython's tests natively and in each mode, and compares them.

If a case differs, its suite runs twice more on both sides. A case that differs only once, or whose
native runs disagree, is flaky. One that differs more often fails the run unless tradeoffs.py lists
it, and so does a crash, a time-out, or a mode that shows no sign of being active. These tests
seldom do enough I/O to set a mode to work, so for the I/O modes they check only the wrappers,
except in a build with CHECKED.
"""
import argparse
import shutil
import sys
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from compare import Verdict, judge
from modes import NATIVE, Mode, all_modes, own_hook
from results import OUTSIDE_CASES, SKIPPED, Run
from runner import HERE, Runner
from tradeoffs import reason_for

SUITES = ["os", "socket", "signal", "subprocess", "asyncio"]
ATTEMPTS = 3
WORKLOAD_TRIES = 10


class Schedule:
    """Starts each run once, so that all the modes share the native ones."""

    def __init__(self, runner: Runner, pool: ThreadPoolExecutor) -> None:
        self.runner, self.pool = runner, pool
        self.started: dict[tuple[Mode, str, int], Future[Run]] = {}

    def start(self, mode: Mode, suite: str, attempts: int) -> list[Future[Run]]:
        keys = [(mode, suite, attempt) for attempt in range(1, attempts + 1)]
        for key in keys:
            if key not in self.started:
                self.started[key] = self.pool.submit(self.runner.suite, *key)
        return [self.started[key] for key in keys]

    def both_sides(self, mode: Mode, suite: str, attempts: int) -> tuple[list[Run], list[Run]]:
        native_runs, runs = self.start(NATIVE, suite, attempts), self.start(mode, suite, attempts)
        return [run.result() for run in native_runs], [run.result() for run in runs]


def report(mode: Mode, suite: str, native_runs: list[Run], runs: list[Run]) -> bool:
    verdicts = judge(mode.name, native_runs, runs)
    if verdicts[OUTSIDE_CASES] == Verdict.SAME:
        del verdicts[OUTSIDE_CASES]
    counts = Counter(verdicts.values())
    skipped = sum(verdict == Verdict.SAME and runs[0].outcome(case) == SKIPPED
                  for case, verdict in verdicts.items())
    print(f"{mode.name} {suite}: {len(verdicts)} cases: {counts[Verdict.SAME]} same "
          f"({skipped} skipped)",
          *(f"{counts[each]} {each.value}" for each in Verdict if each != Verdict.SAME), sep=", ")
    for case, verdict in verdicts.items():
        if verdict == Verdict.TRADE_OFF:
            print(f"  {verdict.value}: {case}: {reason_for(mode.name, case)}")
        elif verdict in (Verdict.FLAKY, Verdict.DIFFERENT):
            print(f"  {verdict.value}: {case}")
            for name, side in (NATIVE.name, native_runs), (mode.name, runs):
                print(f"    {name}:", ", ".join(run.outcome(case) for run in side))
    if counts[Verdict.DIFFERENT]:
        print("  see", *(run.log for run in runs))
    return not counts[Verdict.DIFFERENT]


def check_suite(schedule: Schedule, mode: Mode, suite: str) -> bool:
    # A rerun takes the whole suite, since a difference may depend on the cases before it.
    for attempts in 1, ATTEMPTS:
        native_runs, runs = schedule.both_sides(mode, suite, attempts)
        for name, side in ("the native run", native_runs), ("the run", runs):
            for run in side:
                if run.problem:
                    print(f"{mode.name} {suite}: {name} {run.problem}; see {run.log}")
                    return False
        if Verdict.DIFFERENT not in judge(mode.name, native_runs, runs).values():
            break
    return report(mode, suite, native_runs, runs)


def check_workload(runner: Runner, mode: Mode) -> bool:
    if not mode.workload:
        return True
    # --io paths serves nothing while anybody on the machine is mounting.
    for _ in range(WORKLOAD_TRIES):
        count, log = runner.workload(mode, mode.workload)
        if count:
            break
    print(f"{mode.name} workload: {mode.workload.counter} was",
          f"bypassed {count} times" if count else f"never bypassed; see {log}")
    return count > 0


def check_mode(schedule: Schedule, mode: Mode, suites: list[str]) -> bool:
    passed = [check_workload(schedule.runner, mode)]
    passed += (check_suite(schedule, mode, suite) for suite in suites)
    return all(passed)


def choose(kind: str, typed: str, names: list[str]) -> list[str]:
    """The names in a list as it was typed, or all of them if it is empty."""
    words = typed.lower().replace(",", " ").split()
    chosen = [word.removeprefix("test_").removeprefix("--") for word in words]
    for word, name in zip(words, chosen):
        if name not in names:
            sys.exit(f"there is no {kind} '{word}'; choose from {' '.join(names)}")
    return list(dict.fromkeys(chosen)) or names


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def program(text: str) -> str:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a program that can be run")
    return str(Path(found).absolute())


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"'{text}' does not exist")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--modes", default="", metavar="LIST", help="default: all")
    add("--suites", default="", metavar="LIST", help=f"default: {','.join(SUITES)}")
    add("--jobs", type=positive, default=4, metavar="N", help="runs at once (default: 4)")
    add("--timeout", type=positive, default=900, metavar="SECONDS",
        help="for one run of a suite (default: 900)")
    add("--isolate", type=program, default=str(HERE / "isolate"), metavar="PROGRAM",
        help="use this in place of tests/cpython/isolate, with the same arguments")
    add("--hook", type=existing, metavar="FILE",
        help="compare under this hook in place of the modes; any user must be able to read it")
    add("--test-folder", type=existing, metavar="FOLDER",
        help="take the suites from this folder's test_*.py, and not from CPython")
    add("--logs", type=Path, required=True, metavar="FOLDER", help="where each run's output goes")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    known = {mode.name: mode for mode in all_modes()}
    modes = [known[name] for name in choose("mode", arguments.modes, list(known))]
    if arguments.hook:
        modes = [own_hook(arguments.hook)]
    suites = SUITES
    if arguments.test_folder:
        suites = sorted(file.stem.removeprefix("test_")
                        for file in arguments.test_folder.glob("test_*.py"))
        if not suites:
            sys.exit(f"{arguments.test_folder} has no test_*.py; name another --test-folder")
    suites = choose("suite", arguments.suites, suites)

    arguments.logs.mkdir(parents=True, exist_ok=True)
    runner = Runner(arguments.isolate, arguments.logs, arguments.timeout, arguments.test_folder)
    pool = ThreadPoolExecutor(arguments.jobs)
    schedule = Schedule(runner, pool)
    try:
        for mode in NATIVE, *modes:
            for suite in suites:
                schedule.start(mode, suite, 1)
        failed = [mode.name for mode in modes if not check_mode(schedule, mode, suites)]
    except KeyboardInterrupt:
        sys.exit("interrupted")
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"FAILED: {' '.join(failed)}" if failed else "no undocumented difference")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
