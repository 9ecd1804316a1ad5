# SPDX-License-Identifier: MIT
"""Makes a failing script short: fewer lines, then fewer steps in a line, then simpler steps."""
import re
from collections.abc import Callable, Iterator

from script import CONTEXTS, RANGE, join_line, split_line

Predicate = Callable[[list[str]], bool]

CONTEXT = re.compile(rf"(^|(?<=& ))({'|'.join(CONTEXTS)}) ")


def simpler_parts(part: str) -> Iterator[str]:
    joined = part.split(" & ")
    for index in range(len(joined) if len(joined) > 1 else 0):
        yield " & ".join(joined[:index] + joined[index + 1:])
    found = RANGE.search(part)
    if found:
        first, last = int(found[1]), int(found[2])
        for number in range(first, last + 1):
            yield RANGE.sub(str(number), part)
    if CONTEXT.search(part):
        yield CONTEXT.sub("", part)


def simpler_lines(line: str) -> Iterator[str]:
    times, parts = split_line(line)
    for fewer in sorted({1, times // 2, times * 3 // 4} - {0, times}):
        yield join_line(fewer, parts)
    for index in range(len(parts) if len(parts) > 1 else 0):
        yield join_line(times, parts[:index] + parts[index + 1:])
    for index, part in enumerate(parts):
        for simpler in simpler_parts(part):
            yield join_line(times, parts[:index] + [simpler] + parts[index + 1:])


def remove_lines(lines: list[str], fails: Predicate) -> list[str]:
    size = len(lines)
    while size > 1:
        size = (size + 1) // 2
        for start in reversed(range(0, len(lines), size)):
            shorter = lines[:start] + lines[start + size:]
            if shorter and fails(shorter):
                lines = shorter
    return lines


def simplify_lines(lines: list[str], fails: Predicate) -> list[str]:
    for index in reversed(range(len(lines))):
        while True:
            candidates = (lines[:index] + [simpler] + lines[index + 1:]
                          for simpler in simpler_lines(lines[index]))
            found = next(filter(fails, candidates), None)
            if not found:
                break
            lines = found
    return lines


def shrink(lines: list[str], fails: Predicate) -> list[str]:
    while True:
        shorter = simplify_lines(remove_lines(lines, fails), fails)
        if shorter == lines:
            return lines
        lines = shorter
