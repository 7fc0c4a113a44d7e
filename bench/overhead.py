"""Prints what Chaperone costs beside a native run and beside its peers.

Started as root, it measures as `nobody`.
"""

import multiprocessing
import os
import pwd
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import chart
import single_calls
import workloads
from figures import Figure, merge_into, print_table
from footprint import monitor_peak_kib
from timing import machine, option_parser
from wrappers import Place, wrappers

MEASURES = [*workloads.WORKLOADS, *single_calls.MEASURES, "memory"]
TREE_SIZE = 100


def report_memory(place: Place) -> None:
    print(f"\nA tree of {TREE_SIZE} processes\n\n| Run | Monitor's peak RSS (MB) |\n|---|---|")
    runs = {"no supervisor": place.run(), "audit": place.run("-s", "audit", "--log", os.devnull)}
    for name, words in runs.items():
        print(f"| {name} | {monitor_peak_kib(words, TREE_SIZE) * 1024 / 1e6:.1f} |", flush=True)


def measure(name: str, prefix: str, options: Namespace) -> list[Figure]:
    # In memory where there is room, since a disk's write-back would drown the differences.
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2 << 30
    with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as scratch:
        place = Place(prefix, scratch)
        os.mkdir(f"{scratch}/out")
        if name == "memory":
            report_memory(place)
            return []
        if name in single_calls.MEASURES:
            figures = single_calls.MEASURES[name](place, options.rounds)
        else:
            figures = workloads.measure(name, place, options.rounds, options.wrappers)
    print_table(name, figures)
    return figures


def become_nobody() -> None:
    user = pwd.getpwnam("nobody")
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.environ["HOME"] = user.pw_dir
    os.chdir("/")


def main(measures: Sequence[str] = MEASURES, usual_wrappers: Sequence[str] = ()) -> None:
    """The arguments are what is measured without `--only` and `--with`; no wrappers means all."""
    parser = option_parser("Measures Chaperone's overhead.", MEASURES)
    names = list(wrappers(Place("", "")))
    parser.add_argument(
        "--with", dest="wrappers", action="append", choices=names, help="may be repeated"
    )
    parser.add_argument(
        "--figures", type=Path, help="a JSON file that collects the results of runs"
    )
    parser.add_argument("--chart", type=Path, help="draw the results into this SVG file")
    options = parser.parse_args()
    options.wrappers = options.wrappers or usual_wrappers

    print(machine(), flush=True)
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory(dir="/tmp") as prefix:
        # A copy, since the build may be private.
        for part in ("bin", "lib", "include", "share", "bench"):
            shutil.copytree(Path(options.chaperone).parents[1] / part, f"{prefix}/{part}")
        os.chmod(prefix, 0o755)
        with ProcessPoolExecutor(1, context, become_nobody if os.geteuid() == 0 else None) as user:
            figures = [
                figure
                for name in options.only or measures
                for figure in user.submit(measure, name, prefix, options).result()
            ]
    if options.figures:
        figures = merge_into(options.figures, figures)
    if options.chart:
        options.chart.write_text(chart.draw(figures))


if __name__ == "__main__":
    main()
