# SPDX-License-Identifier: MIT
"""The text of a script, and the steps that it stands for.

A line is `[TIMES*] STEP; STEP...`. A step is `[CONTEXT] VERB ARGUMENT...`; the C files say what
each verb takes. An argument such as `0-7` makes a step for each number, and steps joined by `&`
are all done for one number before the next:

    20* peer-send 0-7 40; wait epoll_wait; read 0-7 100 recv & write 0-7 50 writev
"""
import re
from typing import NamedTuple

CONTEXTS = ("main", "thread", "handler", "child", "handler-child")
RANGE = re.compile(r"\b(\d+)-(\d+)\b")


class Step(NamedTuple):
    context: str
    verb: str
    numbers: tuple[int, ...]  # padded with zeroes, as in the interpreter
    words: frozenset[str]
    text: str


def split_line(line: str) -> tuple[int, list[str]]:
    """Returns how often the line repeats, and its parts."""
    times, _, body = line.rpartition("*")
    return int(times or 1), [part.strip() for part in body.split(";")]


def join_line(times: int, parts: list[str]) -> str:
    return (f"{times}* " if times > 1 else "") + "; ".join(parts)


def parse_step(text: str) -> Step:
    tokens = text.split()
    if tokens[0] not in CONTEXTS:
        tokens.insert(0, "main")
    numbers = [int(token) for token in tokens[2:] if token.isdigit()]
    words = frozenset(token for token in tokens[2:] if not token.isdigit())
    return Step(tokens[0], tokens[1], (*numbers, 0, 0, 0), words, " ".join(tokens))


def expand_part(part: str) -> list[Step]:
    found = RANGE.search(part)
    numbers = range(int(found[1]), int(found[2]) + 1) if found else [0]
    return [parse_step(text) for number in numbers
            for text in RANGE.sub(str(number), part).split("&")]


def expand(lines: list[str]) -> list[Step]:
    steps = []
    for line in lines:
        times, parts = split_line(line)
        steps += times * [step for part in parts for step in expand_part(part)]
    return steps
