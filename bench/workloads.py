"""Whole programs, under Chaperone and under its peers."""

import functools
import shutil
import subprocess
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import web_server
from c_project import BUILD, unpack_zlib, write_c_project
from figures import Comparison, Figure, compare
from timing import Command, Job, interleave, time_once
from wrappers import Place, wrappers

# A claim of a few percent takes many rounds, for which the slow wrappers would need hours. So each
# of these groups is interleaved with a native run of its own.
NEAR_NATIVE = ["native again", "no supervisor", "confine", "raceguard", "bubblewrap"]
STOPPING = ["locked opens", "strace, opens", "strace, opens and probes", "proot", "qemu-user"]

BETWEEN_WRAPPERS: list[Comparison] = [
    ("locked opens", "strace, opens"),
    ("raceguard", "strace, opens and probes"),
    ("audit", "strace, all"),
]
AT_START: list[Comparison] = [
    ("no supervisor", "strace, all"),
    *(
        ("confine", peer)
        for peer in ("bubblewrap", "strace, opens and probes", "proot", "qemu-user")
    ),
]

PAGES = """%!PS
/Times-Roman findfont 9 scalefont setfont
/Line { 30 exch moveto 4 { (Pack my box with five dozen jugs. ) show } repeat } def
40 { 20 10 770 { Line } for showpage } repeat
"""


def _write_text(place: Place) -> None:
    with Path(place.scratch, "text").open("wb") as text:
        for header in sorted(Path("/usr/include/linux").rglob("*.h")) * 2:
            text.write(header.read_bytes())


def _write_pages(place: Place) -> None:
    Path(place.scratch, "pages.ps").write_text(PAGES)


def _copy_caller(place: Place) -> None:
    shutil.copy(place.program("calls"), place.scratch)


@dataclass(frozen=True)
class Workload:
    command: Command | None  # None for the web server
    groups: Sequence[tuple[Sequence[str], int]] = ((NEAR_NATIVE, 31), (STOPPING, 5))  # with rounds
    prepare: Callable[[Place], None] = lambda place: None
    has_files: bool = True
    comparisons: Sequence[Comparison] = tuple(BETWEEN_WRAPPERS)


TAR = ["/usr/bin/tar", "cf", "out/include.tar", "-C", "/usr", "include"]
COPY = ["/usr/bin/cp", "-r", "/usr/include", "out"]
PROBES = ["./calls", "stat", "50000"]
TRACERS = ((["audit", "audit, stopping", "strace, all"], 7),)
MAKE = ["/usr/bin/make", "-C", "out", "-f", "../Makefile", "VPATH=..", *BUILD[1:]]
FOR_BUILDS = ((NEAR_NATIVE, 31), (STOPPING[:-1], 5))  # qemu-user would emulate make alone
GHOSTSCRIPT = "/usr/bin/gs -q -dBATCH -dNOPAUSE -sDEVICE=pnggray -o out/%d.png pages.ps".split()

WORKLOADS = {
    "gzip": Workload(["/usr/bin/gzip", "out/text"], prepare=_write_text),
    "ghostscript": Workload(GHOSTSCRIPT, prepare=_write_pages),
    "tar": Workload(TAR),
    "cp": Workload(COPY),
    "nginx": Workload(None),
    "build": Workload(MAKE, FOR_BUILDS, lambda place: write_c_project(Path(place.scratch))),
    "zlib": Workload(MAKE, FOR_BUILDS, lambda place: unpack_zlib(Path(place.scratch))),
    "probes": Workload(PROBES, ((NEAR_NATIVE + STOPPING, 9),), _copy_caller),
    "start": Workload(
        ["/bin/true"],
        groups=(([*NEAR_NATIVE, *STOPPING, "audit", "strace, all"], 201),),
        has_files=False,
        comparisons=AT_START + BETWEEN_WRAPPERS,
    ),
    "audit": Workload(TAR, TRACERS),
    "audit-cp": Workload(COPY, TRACERS),
    "audit-probes": Workload(PROBES, TRACERS, _copy_caller),
    "monitor": Workload(TAR, groups=((["confine, one output file", "confine, with --deny"], 5),)),
}


def _jobs(workload: Workload, place: Place) -> dict[str, Job]:
    if workload.command is None:
        port = web_server.free_port()
        return {
            name: functools.partial(web_server.seconds_per_request, words, place.scratch, port)
            for name, words in wrappers(place, port=port).items()
        }
    return {
        name: functools.partial(time_once, [*words, *workload.command], place.scratch)
        for name, words in wrappers(place, workload.has_files).items()
    }


def measure(name: str, place: Place, rounds: int | None, chosen: Collection[str]) -> list[Figure]:
    """With no wrappers `chosen`, takes all."""

    def clean() -> None:
        subprocess.run(["find", "out", "-mindepth", "1", "-delete"], cwd=place.scratch, check=True)
        if Path(place.scratch, "text").exists():
            shutil.copy(f"{place.scratch}/text", f"{place.scratch}/out")

    workload = WORKLOADS[name]
    workload.prepare(place)
    jobs = _jobs(workload, place)
    clean()
    interleave({"warm-up": jobs["native"]}, 1, clean)
    figures = []
    for group, own_rounds in workload.groups:
        if runs := [run for run in group if not chosen or run in chosen]:
            samples = interleave(
                {run: jobs[run] for run in ["native", *runs]}, rounds or own_rounds, clean
            )
            figures += compare(
                name, samples, [*((run, "native") for run in runs), *workload.comparisons]
            )
    return figures
