# SPDX-License-Identifier: MIT
"""Usage: run.py BUILD_DIR [SUITE | SUITE.BENCHMARK]...

Prints a Markdown table for each suite, and keeps the results in BUILD_DIR/bench/SUITE.json.
Draws the headline results in BUILD_DIR/bench/speedups.svg.
RUNS in the environment says how many times each socket row is measured.
"""

import dataclasses
import importlib
import json
import platform
import sys

import chart
import rig

SUITES = ("identity", "confined", "others", "cputime", "raw", "files", "paths", "sockets",
          "advice")


def run(suite: str, only: str) -> None:
    print(f"\n{suite}, on Linux {platform.release()}")
    results = []
    header = ""
    for benchmark in importlib.import_module(suite).BENCHMARKS:
        for result in benchmark() if only in ("", benchmark.__name__) else ():
            if result.header() != header:
                header = result.header()
                print(f"\n{header}")
            print(result.row(), flush=True)
            results.append(dataclasses.asdict(result))
    if not only:
        (rig.BUILD / "bench" / f"{suite}.json").write_text(json.dumps(results, indent=1))


def main() -> None:
    wanted = [name.partition(".") for name in " ".join(sys.argv[2:] or SUITES).lower()
              .replace(",", " ").split()]
    for suite, _, _ in wanted:
        if suite not in SUITES:
            sys.exit(f"there is no suite '{suite}'; choose from {', '.join(SUITES)}")
    try:
        for suite, _, only in wanted:
            run(suite, only)
    finally:
        rig.stop_daemon()
    chart.draw([rig.BUILD / "bench" / f"{suite}.json" for suite in SUITES],
               rig.BUILD / "bench" / "speedups.svg")


if __name__ == "__main__":
    main()
