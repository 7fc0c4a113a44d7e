"""The results of the benchmarks, as tables and as a file."""

import dataclasses
import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from timing import paired_ratio

Comparison = tuple[str, str]  # a run, and the one that it is divided by


@dataclass(frozen=True)
class Figure:
    workload: str
    run: str
    against: str
    rounds: int
    seconds: float
    low: float
    median: float
    high: float
    margin: float | None = None


def compare(
    workload: str, samples: Mapping[str, Sequence[float]], comparisons: Iterable[Comparison]
) -> list[Figure]:
    return [
        Figure(
            workload,
            run,
            against,
            len(samples[run]),
            statistics.median(samples[run]),
            *dataclasses.astuple(paired_ratio(samples[run], samples[against])),
        )
        for run, against in comparisons
        if run in samples and against in samples
    ]


def print_table(title: str, figures: Sequence[Figure]) -> None:
    print(f"\n{title}\n\n| Run | Median time | Against | Median ratio | Quartiles | Rounds |")
    print("|---|---|---|---|---|---|")
    for each in figures:
        time = (
            f"{each.seconds * 1e3:.1f} ms"
            if each.seconds > 1e-3
            else f"{each.seconds * 1e6:.1f} µs"
        )
        print(
            f"| {each.run} | {time} | {each.against} | {each.median:.3f} ± {each.margin:.3f} "
            f"| {each.low:.3f} to {each.high:.3f} | {each.rounds} |",
            flush=True,
        )


def merge_into(file: Path, figures: Iterable[Figure]) -> list[Figure]:
    """Replaces the file's figures for the same comparisons, and returns all that it then holds."""
    old = [Figure(**each) for each in json.loads(file.read_text())] if file.exists() else []
    merged = list(
        {(each.workload, each.run, each.against): each for each in [*old, *figures]}.values()
    )
    file.write_text(json.dumps([dataclasses.asdict(each) for each in merged], indent=1))
    return merged
