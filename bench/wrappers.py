"""Chaperone and its peers, as the words that go before a command."""

import os
import platform
from dataclasses import dataclass

from timing import Command

OPENS = "?open,openat,openat2,?creat"
PROBES = "?stat,?lstat,newfstatat,statx,?access,faccessat,faccessat2"

# The smallest sandbox that does what confine's default does.
BUBBLEWRAP = """bwrap --unshare-all --new-session --ro-bind /usr /usr --ro-bind /etc /etc
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --tmpfs /tmp""".split()


@dataclass(frozen=True)
class Place:
    """Jobs start in `scratch`, and write into its folder `out`, which is emptied after each."""

    prefix: str  # of the programs
    scratch: str

    def run(self, *options: str) -> Command:
        return [f"{self.prefix}/bin/chaperone", "run", *options, "--"]

    def program(self, name: str) -> str:
        return f"{self.prefix}/bench/{name}"


def filtered_strace(calls: str) -> Command:
    return ["strace", "-f", "--seccomp-bpf", "-e", f"trace={calls}", "-o", os.devnull]


def wrappers(place: Place, has_files: bool = True, port: int | None = None) -> dict[str, Command]:
    """A sandbox is given the scratch directory only if the job `has_files` there."""
    confine = [f"{place.prefix}/bin/chaperone", "confine"]
    bubblewrap = list(BUBBLEWRAP)
    if has_files:
        confine += ["--read", place.scratch]
        bubblewrap += ["--bind", place.scratch, place.scratch]
    if port is not None:
        confine += ["--listen", str(port)]
        bubblewrap += ["--share-net"]
    output = ["--write", "out"] if has_files else []
    audit = place.run("-s", "audit", "--log", "out/log")
    return {
        "native": [],
        "native again": [],
        "no supervisor": place.run(),
        "confine": [*confine, *output, "--"],
        "confine, one output file": [*confine, "--write", "out/include.tar", "--"],
        "confine, with --deny": [*confine, *output, "--deny", ".env", "--"],
        "raceguard": place.run("-s", "raceguard"),
        "locked opens": place.run("-s", place.program("locked_opens.so")),
        "audit": audit,
        "audit, stopping": ["env", "CHAPERONE_WITHOUT=recording", *audit],
        "bubblewrap": bubblewrap,
        "strace, opens": filtered_strace(OPENS),
        "strace, opens and probes": filtered_strace(f"{OPENS},{PROBES}"),
        "strace, all": ["strace", "-f", "-o", "out/log"],
        "proot": ["proot"],
        "qemu-user": [f"qemu-{platform.machine()}"],
    }
