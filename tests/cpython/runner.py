# SPDX-License-Identifier: MIT
"""Runs a suite or a workload in one mode, isolated and without privilege."""
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from modes import NATIVE, TABLE, Mode, Workload
from results import OUTSIDE_CASES, PASSED, Run, read_junit

HERE = Path(__file__).resolve().parent
NOBODY = 65534
# The distribution's interpreter, which is the one that has the tests.
PYTHON = ["/usr/bin/python3", "-B", "-u"]
# This comes before `bysyscall run`, which cannot follow an exec after a change of uid.
DROP_PRIVILEGE = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                  "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]
REGRTEST_VERDICTS = {0: False, 2: True}  # by exit status: whether anything failed


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, NOBODY, NOBODY)
        os.chmod(folder, 0o755)  # the isolation enters it as a root without capabilities
        yield Path(folder)


def why_inactive(mode: Mode, signs: set[str]) -> str | None:
    if mode == NATIVE and (found := signs & {TABLE, "libbysyscall.so", "libbysyscall-io.so"}):
        return f"was not native: it had {', '.join(sorted(found))}; check /etc/ld.so.preload"
    if missing := mode.signs - signs:
        return f"was not in this mode: it lacked {', '.join(sorted(missing))}"
    return None


@dataclass(frozen=True)
class Runner:
    isolate: str
    logs: Path
    timeout: float
    test_folder: Path | None

    def execute(self, command: list[str], scratch: Path, log: Path) -> int | None:
        """Returns the exit status, or None after a time-out."""
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("LD_", "PYTHON", "BYSYSCALL_"))}
        environment.update(HOME=str(scratch), TMPDIR=str(scratch), LC_ALL="C.UTF-8",
                           PATH="/usr/bin:/bin:/usr/sbin:/sbin")
        # A shell ignores SIGINT in its background jobs, and tests would inherit that.
        command = [self.isolate, str(scratch), *DROP_PRIVILEGE, "env", "--default-signal", *command]
        with log.open("wb") as output:
            try:
                return subprocess.run(command, cwd=scratch, env=environment, timeout=self.timeout,
                                      stdin=subprocess.DEVNULL, stdout=output,
                                      stderr=output).returncode
            except subprocess.TimeoutExpired:
                return None

    def suite(self, mode: Mode, suite: str, attempt: int) -> Run:
        log = self.logs / f"{mode.name}-{suite}-{attempt}.log"
        with scratch_folder() as scratch:
            junit, signs = scratch / "junit.xml", scratch / "signs"
            status = self.execute(
                [*mode.command(), *PYTHON, str(HERE / "driver.py"), str(signs), "--verbose",
                 f"--junit-xml={junit}",
                 *([f"--testdir={self.test_folder}"] if self.test_folder else []), f"test_{suite}"],
                scratch, log)
            if status is None:
                return Run(log, {}, f"timed out after {self.timeout:g} s")
            if status not in REGRTEST_VERDICTS or not junit.exists() or not signs.exists():
                return Run(log, {}, f"ended early, with exit status {status}")
            cases = read_junit(junit, REGRTEST_VERDICTS[status])
            if not any(cases[name] == PASSED for name in cases.keys() - {OUTSIDE_CASES}):
                return Run(log, cases, "passed no case")
            return Run(log, cases, why_inactive(mode, set(signs.read_text().splitlines())))

    def workload(self, mode: Mode, workload: Workload) -> tuple[int, Path]:
        """Returns how many of the workload's calls the mode bypassed, and the log."""
        log = self.logs / f"{mode.name}-workload.log"
        with scratch_folder() as scratch:
            status = self.execute([*mode.command("--stats"), *PYTHON, str(HERE / "workloads.py"),
                                   workload.function], scratch, log)
        found = re.search(rf"^{workload.counter}: bypassed (\d+)", log.read_text(), re.MULTILINE)
        return int(found[1]) if found and status == 0 else 0, log
