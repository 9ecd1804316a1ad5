# SPDX-License-Identifier: MIT
"""What one run of a suite gave, read from regrtest's JUnit XML."""
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PASSED, SKIPPED, FAILED = "passed", "skipped", "failed"
# regrtest leaves out a case if one of its subtests fails, or if its class cannot be set up.
MISSING = "failed or did not run"
# Stands for the failures that belong to no case, such as one in tearDownClass().
OUTSIDE_CASES = "(outside the cases)"


@dataclass(frozen=True)
class Run:
    log: Path
    cases: dict[str, str]
    problem: str | None  # why the run as a whole is no good

    def outcome(self, case: str) -> str:
        return self.cases.get(case, MISSING)


def outcome_of(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"error", "failure", "outcome"}:  # the last is an unexpected success
        return FAILED
    return SKIPPED if "skipped" in tags else PASSED


def read_junit(file: Path, anything_failed: bool) -> dict[str, str]:
    cases: dict[str, str] = {}
    explained = False
    for case in ElementTree.parse(file).iter("testcase"):
        name, outcome = case.get("name"), outcome_of(case)
        explained |= not name or outcome == FAILED
        if name and cases.get(name) != FAILED:  # some cases run twice
            cases[name] = outcome
    cases[OUTSIDE_CASES] = FAILED if anything_failed and not explained else PASSED
    return cases
