# SPDX-License-Identifier: MIT
"""The cases that may differ, because they observe something that a mode is documented to change."""

# The case's full name: the modes, and the reason with the page that gives it.
TRADE_OFFS: dict[str, tuple[set[str], str]] = {}


def reason_for(mode: str, case: str) -> str | None:
    modes, reason = TRADE_OFFS.get(case, (set(), ""))
    return reason if mode in modes else None
