"""Draws each workload's ratios to a native run, as SVG."""

import math
from collections.abc import Sequence

from figures import Figure

OURS = ["confine", "raceguard", "locked opens"]
PEERS = ["bubblewrap", "strace, opens and probes", "proot", "qemu-user"]
WIDTH, HEIGHT, ROW, LABELS = 420, 168, 17, 165
TICKS = [1, 2, 5, 10, 20, 50, 200]


def _x(ratio: float) -> float:
    return round(LABELS + 190 * math.log(ratio) / math.log(TICKS[-1]), 1)


def _panel(workload: str, figures: Sequence[Figure]) -> list[str]:
    runs = [*OURS, *PEERS]
    bottom = 22 + ROW * len(runs)
    parts = [f'<text x="{LABELS}" y="14" font-weight="bold">{workload}</text>']
    for tick in TICKS:
        parts.append(
            f'<path d="M{_x(tick)} 20V{bottom}" stroke="#{"888" if tick == 1 else "e4e4e4"}"/>'
        )
        parts.append(
            f'<text x="{_x(tick)}" y="{bottom + 13}" text-anchor="middle" fill="#666">{tick}</text>'
        )
    shown = [each for run in runs for each in figures if each.run == run]
    for row, each in enumerate(shown):
        y, colour = 30 + ROW * row, "#0072b2" if each.run in OURS else "#888"
        label = f"{each.median:.{2 if each.median < 3 else 1}f}"
        parts += [
            f'<text x="{LABELS - 16}" y="{y + 4}" text-anchor="end">{each.run}</text>',
            f'<path d="M{_x(each.low)} {y}H{_x(each.high)}" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{_x(each.median)}" cy="{y}" r="4" fill="{colour}"/>',
            f'<text x="{_x(each.high) + 8}" y="{y + 4}">{label}</text>',
        ]
    return parts


def draw(figures: Sequence[Figure]) -> str:
    shown = [each for each in figures if each.against == "native" and each.run in OURS + PEERS]
    workloads = list(dict.fromkeys(each.workload for each in shown if each.run == "confine"))
    width, height = 2 * WIDTH, 44 + HEIGHT * math.ceil(len(workloads) / 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" font-size="11">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        '<text x="12" y="22" font-size="13">Time over a native run: median and quartiles, on a '
        "logarithmic scale. Chaperone is blue.</text>",
    ]
    for index, workload in enumerate(workloads):
        parts.append(
            f'<g transform="translate({WIDTH * (index % 2)} {40 + HEIGHT * (index // 2)})">'
        )
        parts += _panel(workload, [each for each in shown if each.workload == workload])
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])
