"""Prints what `chaperone confine` costs beside a native run and beside bubblewrap.

Started as root, it measures as `nobody`.
"""

import argparse
import functools
import os
import platform
import pwd
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping

from timing import Command, paired_ratio, time_interleaved

# The smallest sandbox that does what confine's default does.
BUBBLEWRAP = """bwrap --unshare-all --new-session --ro-bind /usr /usr --ro-bind /etc /etc
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --tmpfs /tmp""".split()

TAR = ["tar", "cf", "out/include.tar", "-C", "/usr", "include"]


def report(title: str, commands: Mapping[str, Command], rounds: int, directory: str) -> None:
    """Divides each command's time by the first one's."""

    def clean() -> None:
        shutil.rmtree(f"{directory}/out")
        os.mkdir(f"{directory}/out")

    samples = time_interleaved(commands, rounds, directory, clean)
    baseline = next(iter(commands))
    print(f"\n{title}, {rounds} rounds\n")
    print(f"| Run | Median time (ms) | Median ratio to {baseline} | Quartiles |")
    print("|---|---|---|---|")
    for name, times in samples.items():
        ratio = paired_ratio(times, samples[baseline])
        print(
            f"| {name} | {statistics.median(times) * 1000:.2f} | {ratio.median:.3f} "
            f"| {ratio.low:.3f} to {ratio.high:.3f} |"
        )


def measure_start(confine: Command, rounds: int | None, scratch: str) -> None:
    commands = {
        "bubblewrap": [*BUBBLEWRAP, "/bin/true"],
        "native": ["/bin/true"],
        "confine": [*confine, "/bin/true"],
    }
    report("`/bin/true`", commands, rounds or 301, scratch)


def measure_plain(job: Command, confine: Command, rounds: int | None, scratch: str) -> None:
    commands = {"native": job, "native again": job, "confine": [*confine, "--write", "out", *job]}
    report(f"`{' '.join(job)}` with `--write out`", commands, rounds or 21, scratch)


def measure_monitor(confine: Command, rounds: int | None, scratch: str) -> None:
    commands = {
        "native": TAR,
        "--write FILE": [*confine, "--write", "out/include.tar", *TAR],
        "--write DIR --deny": [*confine, "--write", "out", "--deny", ".env", *TAR],
    }
    report(f"`{' '.join(TAR)}` where every open stops", commands, rounds or 3, scratch)


MEASURES: dict[str, Callable[[Command, int | None, str], None]] = {
    "start": measure_start,
    "tar": functools.partial(measure_plain, TAR),
    "cp": functools.partial(measure_plain, ["cp", "-r", "/usr/include", "out"]),
    "monitor": measure_monitor,
}


def become_ordinary_user(chaperone: str, prefix: str) -> str:
    """Returns a copy of the program, since the build may be private."""
    build = os.path.dirname(os.path.dirname(os.path.abspath(chaperone)))
    for part in ("bin", "lib"):
        shutil.copytree(f"{build}/{part}", f"{prefix}/{part}")
    if os.geteuid() == 0:
        user = pwd.getpwnam("nobody")
        subprocess.run(["chown", "-R", user.pw_name, prefix], check=True)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.environ["HOME"] = user.pw_dir
    return f"{prefix}/bin/chaperone"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the cost of confine.")
    parser.add_argument("chaperone", help="the program to measure")
    parser.add_argument("--only", action="append", choices=MEASURES, help="may be repeated")
    parser.add_argument("--rounds", type=int, help="instead of each workload's own number")
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 2:
        parser.error("--rounds must be at least 2")

    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} processors")
    # In memory where there is room, since a disk's write-back would drown the differences.
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2 << 30
    with tempfile.TemporaryDirectory(dir="/tmp") as prefix:
        confine = [become_ordinary_user(options.chaperone, prefix), "confine"]
        for name in options.only or MEASURES:
            with tempfile.TemporaryDirectory(dir="/dev/shm" if roomy else None) as scratch:
                os.mkdir(f"{scratch}/out")
                MEASURES[name](confine, options.rounds, scratch)


if __name__ == "__main__":
    main()
