# SPDX-License-Identifier: MIT
"""Fills performance.md.in with one run's results, and the machine that gave them."""

import json
import os
import platform
import re
from pathlib import Path
from string import Template

import advice
import chart
import rig
from rig import Result


def next_row(earlier: list[Result], result: Result) -> str:
    """Other columns begin another table."""
    is_new = not earlier or earlier[-1].header() != result.header()
    return f"\n{result.header()}\n" * is_new + result.row()


def tables(results: list[Result]) -> str:
    return "\n".join(next_row(results[:index], each) for index, each in enumerate(results)).strip()


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    null_syscall = rig.duration(rig.call_cost("null_syscall")())
    rig.start_daemon()
    status = json.loads(rig.output(rig.COMMAND, "status", "--json"))
    rig.stop_daemon()
    hooks = status["backend"]
    if hooks == "tracepoint" and not status["taxes_syscalls"]:
        hooks = "light"
    return (f"{len(os.sched_getaffinity(0))} CPUs ({models[0] if models else platform.machine()}), "
            f"Linux {'.'.join(platform.release().split('.')[:2])} with the {hooks} hooks, and "
            f"{platform.freedesktop_os_release()['PRETTY_NAME']}. "
            f"A syscall that does nothing takes {null_syscall}")


def write(results: dict[str, list[Result]], folder: Path) -> None:
    parts = {suite: tables(rows) for suite, rows in results.items()} | {
        "advice": advice.summary(results["advice"]), "machine": describe_machine()}
    for name in "counts", "raw_counts":
        file = folder / f"{name}.md"
        parts[name] = file.read_text().strip() if file.exists() else "They were not counted."
    template = Template(Path(__file__).with_name("performance.md.in").read_text())
    (folder / "performance.md").write_text(template.substitute(parts))
    chart.draw([each for rows in results.values() for each in rows], folder / "speedups.svg")
