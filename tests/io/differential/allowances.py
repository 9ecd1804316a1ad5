# SPDX-License-Identifier: MIT
"""The differences that docs/modes.md allows, and the modes that may show each."""
from collections import Counter
from collections.abc import Collection, Iterable

MODES = ("read", "paths", "coalesce", "batch", "udp", "packets", "local")
ALLOWANCES = {
    "packet-boundaries": {"coalesce", "batch"},
    "late-header": {"coalesce"},
    "lost-header": {"coalesce"},
    "late-output": {"batch", "udp"},
    "lost-on-kill": {"batch", "udp"},
    "early-input": {"batch"},
    "late-error": {"coalesce", "batch", "udp"},
    "fuller-buffer": {"batch", "udp", "local"},
    "extra-thread": {"batch", "udp", "local"},
    "read-ahead": {"packets"},
    # These need the mode at both ends, and so are for pair/.
    "unseen-bytes": {"local"},
    "late-input": {"local"},
    "in-flight": {"local"},
    "other-edges": {"local"},
    "own-descriptors": {"local"},
    "unmapped-buffer": set(MODES),
}


class Allowances:
    def __init__(self, modes: Iterable[str], forbidden: Collection[str] = ()) -> None:
        self.modes = set(modes)
        self.forbidden = forbidden
        self.used: Counter[str] = Counter()

    def use(self, name: str, among: Iterable[str] = MODES) -> bool:
        """Counts a use, if one of these modes is on and may show the difference."""
        if name in self.forbidden or not ALLOWANCES[name] & self.modes & set(among):
            return False
        self.used[name] += 1
        return True
