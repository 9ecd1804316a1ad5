# SPDX-License-Identifier: MIT
"""Draws the headline speed-ups as bars, on a logarithmic scale. A whisker spans a row's runs."""

import math
from collections.abc import Iterable
from html import escape
from pathlib import Path

from rig import Result

WIDTH, LEFT, TOP, ROW = 720, 250, 44, 24
DECADE = 210


def x_of(speedup: float) -> int:
    return round(LEFT + DECADE * math.log10(speedup))


def text(x: int, y: int, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def whisker(left: int, right: int, y: int) -> str:
    return f'<path d="M{left} {y - 5}v10m0 -5H{right}m0 -5v10" stroke="black" fill="none"/>'


def draw(results: Iterable[Result], target: Path) -> None:
    bars = [(each.headline, each.figure, each.spread) for each in results if each.headline]
    bars.sort(key=lambda bar: -bar[1])
    bottom = TOP + ROW * len(bars)
    shapes = ['<rect width="100%" height="100%" fill="white"/>',
              text(WIDTH // 2, 24, "middle", "Times faster than native (log scale)")]
    for tick in (1, 2, 5, 10, 20, 50, 100):
        shapes += [f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="#ddd"/>',
                   text(x_of(tick), bottom + 18, "middle", f"{tick}x")]
    for row, (label, speedup, spread) in enumerate(bars):
        y, end = TOP + ROW * row + ROW // 2, x_of(speedup)
        figure = f"{speedup:.{0 if speedup >= 10 else 2}f}x"
        shapes.append(f'<path d="M{LEFT} {y}H{end}" stroke="#63a0dc" stroke-width="16"/>')
        if spread:
            end = x_of(spread[1])
            shapes.append(whisker(x_of(spread[0]), end, y))
            figure += f" ({spread[0]:.2f}–{spread[1]:.2f})"
        shapes += [text(LEFT - 14, y + 5, "end", label),
                   text(max(end, LEFT) + 6, y + 5, "start", figure)]
    target.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
                      f'height="{bottom + 30}" font-family="sans-serif" font-size="14">\n'
                      + "\n".join(shapes) + "\n</svg>\n", encoding="utf-8")
