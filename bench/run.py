# SPDX-License-Identifier: MIT
"""Usage: run.py BUILD_DIR [SUITE | SUITE.BENCHMARK]...

Prints a Markdown table for each suite. With no names it runs them all, and writes the page
BUILD_DIR/bench/performance.md and its chart. A suite's EXTRAS run only when they are named.
RUNS in the environment says how many times each socket row is measured.
"""

import importlib
import sys
from collections.abc import Callable, Iterator

import page
import rig
from rig import Result

SUITES = ("identity", "confined", "others", "cputime", "raw", "files", "paths", "images",
          "sockets", "local", "advice")

Benchmark = Callable[[], Iterator[Result]]


def benchmarks_named(name: str) -> list[Benchmark]:
    suite, _, only = name.partition(".")
    if suite not in SUITES:
        sys.exit(f"there is no suite '{suite}'; choose from {', '.join(SUITES)}")
    module = importlib.import_module(suite)
    known = {each.__name__: each for each in (*module.BENCHMARKS, *getattr(module, "EXTRAS", ()))}
    if only and only not in known:
        sys.exit(f"{suite} has no benchmark '{only}'; choose from {', '.join(known)}")
    return [known[only]] if only else list(module.BENCHMARKS)


def run(name: str, benchmarks: list[Benchmark]) -> list[Result]:
    results: list[Result] = []
    print(f"\n{name}")
    for benchmark in benchmarks:
        for result in benchmark():
            print(page.next_row(results, result), flush=True)
            results.append(result)
    return results


def main() -> None:
    names = " ".join(sys.argv[2:]).lower().replace(",", " ").split()
    wanted = {name: benchmarks_named(name) for name in names or SUITES}
    try:
        results = {name: run(name, benchmarks) for name, benchmarks in wanted.items()}
    finally:
        rig.stop_daemon()
    if not names:
        page.write(results, rig.BUILD / "bench")


if __name__ == "__main__":
    main()
