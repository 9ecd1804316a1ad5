# SPDX-License-Identifier: MIT
"""Draws the headline speed-ups as bars, on a logarithmic scale."""

import json
import math
from collections.abc import Iterable
from html import escape
from pathlib import Path

WIDTH, LEFT, TOP, ROW = 720, 250, 44, 24
DECADE = 210


def x_of(speedup: float) -> int:
    return round(LEFT + DECADE * math.log10(speedup))


def text(x: int, y: int, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(sources: Iterable[Path], target: Path) -> None:
    bars: list[tuple[str, float]] = [
        (result["headline"], result["figure"]) for source in sources if source.exists()
        for result in json.loads(source.read_text()) if result["headline"]]
    bars.sort(key=lambda bar: -bar[1])
    bottom = TOP + ROW * len(bars)
    shapes = ['<rect width="100%" height="100%" fill="white"/>',
              text(WIDTH // 2, 24, "middle", "Times faster than native (log scale)")]
    for tick in (1, 2, 5, 10, 20, 50, 100):
        shapes += [f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="#ddd"/>',
                   text(x_of(tick), bottom + 18, "middle", f"{tick}x")]
    for row, (label, speedup) in enumerate(bars):
        y, end = TOP + ROW * row + ROW // 2, x_of(speedup)
        shapes += [f'<path d="M{LEFT} {y}H{end}" stroke="#2b6cb0" stroke-width="16"/>',
                   text(LEFT - 14, y + 5, "end", label),
                   text(max(end, LEFT) + 6, y + 5, "start",
                        f"{speedup:.{0 if speedup >= 10 else 2}f}x")]
    target.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
                      f'height="{bottom + 30}" font-family="sans-serif" font-size="14">\n'
                      + "\n".join(shapes) + "\n</svg>\n")
