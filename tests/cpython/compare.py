# SPDX-License-Identifier: MIT
"""Decides, case by case, what the runs of one suite say about a mode."""
from enum import Enum

from results import FAILED, MISSING, Run
from tradeoffs import reason_for


class Verdict(Enum):
    SAME = "same"
    NOT_OURS = "fail natively"
    FLAKY = "flaky"
    TRADE_OFF = "documented"
    DIFFERENT = "different"


def judge_case(mode: str, case: str, native_runs: list[Run], runs: list[Run]) -> Verdict:
    expected = {run.outcome(case) for run in native_runs}
    if expected <= {FAILED, MISSING}:
        return Verdict.NOT_OURS
    if len(expected) > 1:
        return Verdict.FLAKY
    differing = sum(run.outcome(case) not in expected for run in runs)
    if not differing:
        return Verdict.SAME
    if reason_for(mode, case):
        return Verdict.TRADE_OFF
    # A race in a mode need not show every time, so twice is enough.
    return Verdict.DIFFERENT if differing >= min(2, len(runs)) else Verdict.FLAKY


def judge(mode: str, native_runs: list[Run], runs: list[Run]) -> dict[str, Verdict]:
    cases = sorted({case for run in native_runs + runs for case in run.cases})
    return {case: judge_case(mode, case, native_runs, runs) for case in cases}
