"""Scores the anomaly supervisor, and a model of call n-grams on the same traces."""

import functools
import json
import math
import random
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from anomaly_workloads import WORKLOADS
from attacks import ATTACKS, FILES, does_harm, normal_traffic
from timing import Command, interleave, option_parser, paired_ratio
from wrappers import OPENS, filtered_strace

ROOT = Path(__file__).resolve().parent.parent
WINDOW = 6  # as in Forrest, Hofmeyr, Somayaji and Longstaff, "A Sense of Self for Unix Processes"
TRAINING_RUNS = 40
LEAST_CALLS = 30_000
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]


@dataclass
class Score:
    calls: int = 0
    alarms: int = 0
    gram_alarms: int = 0


@dataclass
class Detector:
    """A model, and the n-grams of the calls that it has learned from."""

    chaperone: str
    scratch: Path
    grams: set[tuple[str, ...]] = field(default_factory=set)

    def wrapper(self, action: str) -> Command:
        settings = [f"model={self.scratch}/model", f"action={action}", "trace=true"]
        options = [word for setting in settings for word in ("-p", setting)]
        return [self.chaperone, "run", "-s", "anomaly", *options, "--log", f"{self.scratch}/log", "--"]

    def _judged(self) -> Iterator[tuple[tuple[str, ...], bool]]:
        threads: dict[tuple[int, str], list[str]] = defaultdict(list)
        for event in map(json.loads, (self.scratch / "log").read_text().splitlines()):
            if event["action"] == "allow":
                calls = threads[event["tid"], event["exe"]]
                calls.append(event["call"])
                yield (event["exe"], *calls[-WINDOW:]), event["new"]
        (self.scratch / "log").unlink()

    def score(self, into: Score, learns: bool) -> None:
        for gram, is_new in self._judged():
            into.calls += 1
            into.alarms += is_new
            into.gram_alarms += gram not in self.grams
            if learns:
                self.grams.add(gram)


def draw(curves: dict[str, list[tuple[int, int]]]) -> str:
    def x(calls: int) -> float:
        return round(50 + 130 * (math.log10(max(calls, 100)) - 2), 1)

    top = 100 * math.ceil(max(curve[-1][1] for curve in curves.values()) / 100)
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 290" width="660" '
        'font-family="sans-serif" font-size="11"><rect width="660" height="290" fill="white"/>',
        '<text x="12" y="20" font-size="13">Calls that taught the model something, '
        "over the calls that it has seen</text>",
        '<path d="M50 40V260H500" fill="none" stroke="#888"/>',
    ]
    for calls in 100, 1000, 10_000, 100_000:
        parts.append(f'<text x="{x(calls)}" y="276" text-anchor="middle">{calls:,}</text>')
    for count in 0, top // 2, top:
        parts.append(f'<text x="44" y="{264 - 220 * count // top}" text-anchor="end">{count}</text>')
    for row, (colour, (name, curve)) in enumerate(zip(COLOURS, curves.items())):
        points = " ".join(f"{x(calls)},{260 - 220 * new / top:.1f}" for calls, new in curve)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="520" y="{60 + 18 * row}" fill="{colour}">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])


def false_alarms(chaperone: str, scratch: Path, chart: str | None) -> None:
    print("| Program | Calls learned | Calls judged | False alarms | Of 6-grams |\n|---|---|---|---|---|")
    curves: dict[str, list[tuple[int, int]]] = {}
    for name, workload in WORKLOADS.items():
        work = scratch / name.split()[0] / "work"
        work.mkdir(parents=True)
        detector, training, test = Detector(chaperone, work.parent), Score(), Score()
        curves[name] = []
        for seed in range(TRAINING_RUNS):
            workload(detector.wrapper("learn"), work, random.Random(seed), 1)
            detector.score(training, learns=True)
            curves[name].append((training.calls, training.alarms))
        chance = random.Random(1000)
        while test.calls < LEAST_CALLS:
            workload(detector.wrapper("log"), work, chance, 3)
            detector.score(test, learns=False)
        print(f"| {name} | {training.calls:,} | {test.calls:,} | {test.alarms} | {test.gram_alarms} |", flush=True)
    if chart:
        Path(chart).write_text(draw(curves))


def catches(chaperone: str, scratch: Path) -> None:
    work, detector = scratch / "server/work", Detector(chaperone, scratch / "server")
    for name, text in FILES.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)
    subprocess.run(["cc", "-O1", ROOT / "tests/guests/faulty_server_x64.c"], cwd=work, check=True)
    for seed in range(10):
        traffic = normal_traffic(seed, 200).encode()
        subprocess.run([*detector.wrapper("learn"), "./a.out"], cwd=work, input=traffic, stdout=subprocess.PIPE, check=True)
        detector.score(Score(), learns=True)
    print("\n| Attack | anomaly | Harm with `kill` | 6-grams |\n|---|---|---|---|")
    for attack in ATTACKS:
        harms, scores = {}, {"kill": Score(), "log": Score()}
        for action, score in scores.items():
            command, pipe = [*detector.wrapper(action), "./a.out"], subprocess.PIPE
            with subprocess.Popen(command, cwd=work, stdin=pipe, stdout=pipe, text=True) as server:
                harms[action] = does_harm(server, work, attack)
            detector.score(score, learns=False)
        if not harms["log"]:
            raise RuntimeError(f"{attack} does no harm")
        subprocess.run(["rm", "-rf", work / "owned"], check=True)
        ours, theirs = ("caught" if n else "missed" for n in (scores["log"].alarms, scores["log"].gram_alarms))
        print(f"| {attack} | {ours} | {'yes' if harms['kill'] else 'none'} | {theirs} |")


def cost(chaperone: str, scratch: Path, rounds: int) -> None:
    programs = Path(chaperone).parent.parent / "bench"
    loop = [str(programs / "calls"), "open", "3000"]
    run = [chaperone, "run", "--log", "/dev/null", "-s"]
    anomaly = [*run, "anomaly", "-p", f"model={scratch}/model", "-p"]
    subprocess.run([*anomaly, "action=learn", *loop], stdout=subprocess.PIPE, check=True)
    commands = {
        "A locked open": [*run, str(programs / "locked_opens.so"), *loop],
        "`action=log`": [*anomaly, "action=log", *loop],
        "`action=kill`": [*anomaly, "action=kill", *loop],
        "`strace -k`": [*filtered_strace(OPENS), "-k", *loop],
    }

    def nanoseconds(command: Command) -> float:
        return float(subprocess.check_output(command))

    times = interleave({name: functools.partial(nanoseconds, each) for name, each in commands.items()}, rounds)
    print("\n| One `open` under | Over a locked open |\n|---|---|")
    for name in list(commands)[1:]:
        ratio = paired_ratio(times[name], times["A locked open"])
        print(f"| {name} | {ratio.median:.2f} ({ratio.low:.2f}–{ratio.high:.2f}) |")


def main() -> None:
    parser = option_parser(__doc__, ["alarms", "attacks", "cost"])
    parser.add_argument("--chart", help="an SVG file for how the models converge")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "alarms" in (options.only or ["alarms"]):
            false_alarms(options.chaperone, Path(scratch), options.chart)
        if "attacks" in (options.only or ["attacks"]):
            catches(options.chaperone, Path(scratch))
        if "cost" in (options.only or ["cost"]):
            cost(options.chaperone, Path(scratch), options.rounds or 15)


if __name__ == "__main__":
    main()
