"""The stamp experiment of "Shredding Your Garbage": how many dropped stamps survive over time."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from timing import Command

SECONDS = 4.0
INTERVAL = 0.1

Curve = list[tuple[float, float]]  # seconds since the drop, and the percentage left

# It drops its stamps, and goes on with lighter work of the same kind, which reuses some memory.
PROGRAM = r"""
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static unsigned made;

static void stamp(volatile char* bytes, size_t size) {
  for (; size >= 20; size -= 20, ++made) {
    const unsigned long long trailer = (unsigned long long)~made << 32 | made;
    for (int i = 0; i < 20; ++i)
      *bytes++ = i < 12 ? "TUBNQ.PG.bmm"[i] - 1 : trailer >> 8 * (i - 12);
  }
}

static void descend(int levels, int stamps) {
  volatile char frame[4000];
  if (stamps) stamp(frame, sizeof frame);
  else for (int i = 0; i < 1000; ++i) frame[i] = 1;
  if (levels > 0) descend(levels - 1, stamps);
}

static void enter(int levels, int stamps) {
  volatile char gap[16384];
  descend(levels, stamps);
}

int main(int argc, char** argv) {
  static char* blocks[4000];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (strcmp(argv[1], "stack") == 0) {
    enter(250, 1);
  } else {
    for (int i = 0; i < 4000; ++i) {
      const size_t size = 40 + rand() % 2000;
      stamp(blocks[i] = malloc(size), size);
      if (i % 10 == 9) malloc(64);
    }
    for (int i = 0; i < 4000; ++i) free(blocks[i]), blocks[i] = NULL;
  }
  printf("%u\n", made);
  fflush(stdout);
  for (struct pollfd input = {0, POLLIN}; poll(&input, 1, 2) == 0;) {
    const size_t slot = rand() % 1000, size = 40 + rand() % 2000;
    free(blocks[slot]);
    blocks[slot] = memset(malloc(size), 1, size / 2);
    enter(rand() % 100 == 0 ? rand() % 200 : 3, 0);
  }
}
"""


def _follow(chaperone: str, command: Command, needle: Path) -> Curve:
    curve: Curve = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        made = int(process.stdout.readline())
        start = time.monotonic()
        while (now := time.monotonic() - start) < SECONDS:
            count = [chaperone, "residue", str(process.pid), "--needle-file", os.fspath(needle)]
            curve.append((now, 100 * int(subprocess.check_output(count).split()[-2]) / made))
            time.sleep(INTERVAL)
    return curve


def measure(chaperone: str, scratch: Path) -> dict[str, Curve]:
    (scratch / "stamps.c").write_text(PROGRAM)
    (scratch / "needle").write_text("STAMP-OF-all")
    subprocess.run(["gcc", "-w", "stamps.c", "-o", "stamps"], cwd=scratch, check=True)
    prefixes: dict[str, Command]
    prefixes = {"native": [], "shred": [chaperone, "run", "-s", "shred", "--"]}
    return {
        f"{layer}, {name}": _follow(
            chaperone, [*prefix, os.fspath(scratch / "stamps"), layer], scratch / "needle"
        )
        for name, prefix in prefixes.items()
        for layer in ("heap", "stack")
    }


def plot(curves: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    """Four lines on two axes, as SVG."""

    def x(seconds: float) -> float:
        return round(60 + seconds / SECONDS * 440, 1)

    def y(percentage: float) -> float:
        return round(250 - percentage * 2.1, 1)

    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 300" width="660" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="660" height="300" fill="white"/>',
        '<text x="60" y="22" font-weight="bold">Dropped stamps still in the process</text>',
        '<text x="280" y="290" text-anchor="middle">seconds since they were dropped</text>',
    ]
    for level in range(0, 101, 25):
        parts.append(f'<path d="M60 {y(level)}H500" stroke="#ddd"/>')
        parts.append(f'<text x="52" y="{y(level) + 4}" text-anchor="end">{level}%</text>')
    for second in range(int(SECONDS) + 1):
        parts.append(f'<text x="{x(second)}" y="270" text-anchor="middle">{second}</text>')
    for row, (name, curve) in enumerate(curves.items()):
        colour = "#0072b2" if name.endswith("shred") else "#d55e00"
        dashes = ' stroke-dasharray="6 4"' if name.startswith("stack") else ""
        style = f'fill="none" stroke="{colour}" stroke-width="2"{dashes}'
        points = " ".join(f"{x(seconds)},{y(left)}" for seconds, left in curve)
        parts.append(f'<polyline points="{points}" {style}/>')
        parts.append(f'<path d="M520 {50 + 22 * row}h28" {style}/>')
        parts.append(f'<text x="556" y="{54 + 22 * row}">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])
