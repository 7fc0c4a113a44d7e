"""Times ghost-emu beside qemu-user, and each StackGhost mode beside no protection."""

import functools
import gzip
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from c_project import ZLIB_UNITS, unpack_zlib
from timing import Command, option_parser, paired_ratio, time_interleaved

MODES = ["kernel-xor", "process-xor", "encrypt", "table"]
QEMU = {"64": "qemu-sparc64", "32": "qemu-sparc32plus"}
CALLS_PER_RECURSION = 10_000

# Rounds of bench/sparc/workloads.c, for runs long enough that start-up hardly counts.
RECURSION_ROUNDS = 60
ORDINARY = {"sieve": 60, "crc": 50, "checksum": 40, "matrices": 25, "sorting": 20, "text": 15}

# A real program, zlib's minigzip: its options, and the file that it reads.
REAL = {"gzip": ("-6", "sources"), "gunzip": ("-d", "packed")}
PACKED_COPIES = 5


def build(directory: str, bits: str) -> str:
    """The recursion must stay a recursion, as with the paper's compiler."""
    source = Path(__file__).parent / "sparc/workloads.c"
    program = f"{directory}/workloads{bits}"
    options = [f"-m{bits}", "-O2", "-fno-optimize-sibling-calls", "-static"]
    subprocess.run(["sparc64-linux-gnu-gcc", *options, source, "-o", program, "-lm"], check=True)
    return program


@functools.cache
def build_minigzip(directory: str, bits: str) -> str:
    """Its input is its own source."""
    sources = Path(directory) / "zlib"
    if not sources.exists():
        sources.mkdir()
        unpack_zlib(sources)
        text = b"".join(file.read_bytes() for file in sorted(sources.glob("*.[ch]")))
        (sources.parent / "sources").write_bytes(text)
        (sources.parent / "packed").write_bytes(gzip.compress(text) * PACKED_COPIES)
    program = f"{directory}/minigzip{bits}"
    files = [f"{unit}.c" for unit in (*ZLIB_UNITS, "minigzip")]
    options = [f"-m{bits}", "-O2", "-w", "-DHAVE_UNISTD_H", "-static", "-o", program]
    subprocess.run(["sparc64-linux-gnu-gcc", *options, *files], cwd=sources, check=True)
    return program


def describe(samples: list[float], baseline: list[float]) -> str:
    ratio = paired_ratio(samples, baseline)
    return f"{ratio.median:6.3f} ({ratio.low:.3f} to {ratio.high:.3f})"


def compare(commands: dict[str, Command], rounds: int, directory: str) -> dict[str, list[float]]:
    if len({subprocess.check_output(command) for command in commands.values()}) != 1:
        raise SystemExit(f"the outputs differ: {commands}")
    return time_interleaved(commands, rounds, directory)


def measure_recursion(emulator: str, program: str, qemu: str, rounds: int, directory: str) -> None:
    arguments = [program, "recursion", str(RECURSION_ROUNDS)]
    commands: dict[str, Command] = {
        mode: [emulator, "--protect", mode, *arguments] for mode in ["none", *MODES]
    }
    samples = compare(commands, 3 * rounds, directory)
    for mode, times in samples.items():
        each = statistics.median(times) / (RECURSION_ROUNDS * CALLS_PER_RECURSION) * 1e9
        ratio = describe(times, samples["none"])
        print(f"  recursion, {mode:11} over none: {ratio}, {each:.0f} ns a call")
    samples = compare({"qemu": [qemu, *arguments], "table": commands["table"]}, 3, directory)
    print(f"  recursion, qemu over table:       {describe(samples['qemu'], samples['table'])}")


def measure_ordinary(
    name: str, runners: dict[str, list[str]], command: list[str], rounds: int, place: str
) -> None:
    # A filter's output is too long for the pipe that the timing leaves unread.
    wrapper = ["sh", "-c", '"$@" <"$0" | cksum', f"{place}/{REAL[name][1]}"] if name in REAL else []
    samples = compare({key: [*wrapper, *runners[key], *command] for key in runners}, rounds, place)
    counting = [*wrapper, *runners["table"], "--stats", *command]
    counts = subprocess.run(counting, capture_output=True, text=True).stderr
    spills = int(re.findall(r"\d+", counts)[1])
    print(
        f"  {name:8} table over qemu: {describe(samples['table'], samples['qemu'])};"
        f" over none: process-xor {describe(samples['process-xor'], samples['none'])},"
        f" table {describe(samples['table'], samples['none'])};"
        f" {spills} spills in {statistics.median(samples['none']) * 1e3:.0f} ms"
    )


def main() -> None:
    measures = ["recursion", *ORDINARY, *REAL]
    parser = option_parser("Measures ghost-emu and StackGhost.", measures)
    parser.add_argument("--bits", choices=QEMU, nargs="+", default=list(QEMU))
    options = parser.parse_args()
    emulator, rounds = str(Path(options.chaperone).with_name("ghost-emu")), options.rounds or 9

    with tempfile.TemporaryDirectory() as directory:
        for bits in options.bits:
            print(f"{bits}-bit: median ratio of times (quartiles)", flush=True)
            program, qemu = build(directory, bits), QEMU[bits]
            runners = {"qemu": [qemu]}
            for mode in ("none", "process-xor", "table"):
                runners[mode] = [emulator, "--protect", mode]
            for name in options.only or measures:
                if name == "recursion":
                    measure_recursion(emulator, program, qemu, rounds, directory)
                elif name in REAL:
                    command = [build_minigzip(directory, bits), REAL[name][0]]
                    measure_ordinary(name, runners, command, rounds, directory)
                else:
                    command = [program, name, str(ORDINARY[name])]
                    measure_ordinary(name, runners, command, rounds, directory)


if __name__ == "__main__":
    main()
