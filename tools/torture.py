"""Runs GCC's gcc.c-torture/execute programs under qemu-user and under ghost-emu, on both ABIs.

The sources come from Debian's gcc-12-source. Programs and qemu's verdicts are kept in the work
directory, so only the first run is slow. Fails unless 99% of what passes under qemu passes here.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SYSROOT = Path("/usr/sparc64-linux-gnu")
QEMU = {"64": "qemu-sparc64", "32": "qemu-sparc32plus"}
REQUIRED_SHARE = 0.99
TIME_LIMIT = 60


def unpack(work: Path) -> Path:
    sources = work / "execute"
    if not sources.is_dir():
        archive = next(Path("/usr/src/gcc-12").glob("gcc-12*.tar.xz"), None)
        if archive is None:
            sys.exit("torture.py: the sources are missing; install gcc-12-source")
        partial = work / "unpacking"
        partial.mkdir(parents=True, exist_ok=True)
        member = "*/gcc/testsuite/gcc.c-torture/execute"
        tar = ["tar", "-xf", str(archive), "--strip-components=4", "--wildcards", member]
        subprocess.run(tar, cwd=partial, check=True)
        (partial / "execute").rename(sources)
    return sources


def qemu_root(work: Path, bits: str) -> Path:
    """qemu looks for the 32-bit loader in lib, where Debian's sysroot has the 64-bit libraries."""
    if bits == "64":
        return SYSROOT
    root = work / "root32"
    if not root.is_dir():
        root.mkdir()
        for name in ("lib", "lib32"):
            (root / name).symlink_to(SYSROOT / "lib32")
    return root


def succeeds(command: list[str], directory: Path) -> bool:
    try:
        done = subprocess.run(
            command, cwd=directory, input=b"", capture_output=True, timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def own_options(source: Path) -> list[str]:
    """The options that a test asks for on every target."""
    directive = r'dg-(?:additional-)?options\s+(?:\{\s*)?"([^"]*)"\s*\}'
    found = re.findall(directive, source.read_text(errors="replace"))
    return [option for options in found for option in options.split()]


def reference(source: Path, program: Path, bits: str, root: Path) -> str:
    """Builds the program if need be. Returns "passes", "fails" or "unbuilt", as seen with qemu."""
    verdict = program.with_suffix(".qemu")
    if not verdict.exists():
        build = ["/usr/bin/sparc64-linux-gnu-gcc", f"-m{bits}", "-O2", "-w", *own_options(source)]
        if not succeeds([*build, str(source), "-o", str(program), "-lm"], program.parent):
            verdict.write_text("unbuilt")
        elif succeeds([QEMU[bits], "-L", str(root), str(program)], program.parent):
            verdict.write_text("passes")
        else:
            verdict.write_text("fails")
    return verdict.read_text()


def check(emulator: Path, work: Path, sources: list[Path], bits: str, jobs: int) -> bool:
    root = qemu_root(work, bits)
    (work / bits).mkdir(exist_ok=True)

    def judge(source: Path) -> str:
        program = work / bits / f"{source.parent.name}-{source.stem}.elf"
        verdict = reference(source, program, bits, root)
        if verdict != "passes":
            return verdict
        if succeeds([str(emulator), "--protect", "table", str(program)], program.parent):
            return "both"
        print(f"{program}: passes under qemu, fails here", flush=True)
        return "passes"

    with ThreadPoolExecutor(jobs) as pool:
        verdicts = list(pool.map(judge, sources))
    here = verdicts.count("both")
    under_qemu = here + verdicts.count("passes")
    print(
        f"{bits}-bit: {here} of the {under_qemu} programs that pass under qemu pass here; "
        f"{verdicts.count('fails')} fail under qemu, {verdicts.count('unbuilt')} do not build"
    )
    return under_qemu > 0 and here >= REQUIRED_SHARE * under_qemu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emulator", type=Path)
    parser.add_argument("work", type=Path, help="where sources and programs are kept")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth program")
    parser.add_argument("--first", type=int, default=0, help="starting with this one")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    work = options.work.resolve()
    directory = unpack(work)
    sources = sorted([*directory.glob("*.c"), *directory.glob("ieee/*.c")])
    sample = sources[options.first :: options.every]
    results = [check(options.emulator.resolve(), work, sample, bits, options.jobs) for bits in QEMU]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
