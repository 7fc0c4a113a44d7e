"""Times ghost-emu beside qemu-user, and each StackGhost mode beside no protection."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from timing import Command, option_parser, paired_ratio, time_interleaved

MODES = ["kernel-xor", "process-xor", "encrypt", "table"]
QEMU = {"64": "qemu-sparc64", "32": "qemu-sparc32plus"}
CALLS_PER_RECURSION = 10_000

# Rounds of bench/sparc/workloads.c, for runs long enough that start-up hardly counts.
RECURSION_ROUNDS = 60
ORDINARY = {"sieve": 40, "checksum": 25, "matrices": 25, "sorting": 20, "text": 12}


def build(directory: str, bits: str) -> str:
    """The recursion must stay a recursion, as with the paper's compiler."""
    source = Path(__file__).parent / "sparc/workloads.c"
    program = f"{directory}/workloads{bits}"
    options = [f"-m{bits}", "-O2", "-fno-optimize-sibling-calls", "-static"]
    subprocess.run(["sparc64-linux-gnu-gcc", *options, source, "-o", program, "-lm"], check=True)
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


def measure_ordinary(emulator: str, command: list[str], qemu: str, rounds: int, place: str) -> None:
    commands: dict[str, Command] = {"qemu": [qemu, *command]}
    for mode in ("none", "process-xor", "table"):
        commands[mode] = [emulator, "--protect", mode, *command]
    samples = compare(commands, rounds, place)
    counts = subprocess.run([emulator, "--stats", *command], capture_output=True, text=True).stderr
    spills = int(re.findall(r"\d+", counts)[1])
    print(
        f"  {command[1]:8} table over qemu: {describe(samples['table'], samples['qemu'])};"
        f" over none: process-xor {describe(samples['process-xor'], samples['none'])},"
        f" table {describe(samples['table'], samples['none'])};"
        f" {spills} spills in {statistics.median(samples['none']) * 1e3:.0f} ms"
    )


def main() -> None:
    measures = ["recursion", *ORDINARY]
    parser = option_parser("Measures ghost-emu and StackGhost.", measures)
    parser.add_argument("--bits", choices=QEMU, nargs="+", default=list(QEMU))
    options = parser.parse_args()
    emulator, rounds = str(Path(options.chaperone).with_name("ghost-emu")), options.rounds or 9

    with tempfile.TemporaryDirectory() as directory:
        for bits in options.bits:
            print(f"{bits}-bit: median ratio of times (quartiles)", flush=True)
            program, qemu = build(directory, bits), QEMU[bits]
            for name in options.only or measures:
                if name == "recursion":
                    measure_recursion(emulator, program, qemu, rounds, directory)
                else:
                    command = [program, name, str(ORDINARY[name])]
                    measure_ordinary(emulator, command, qemu, rounds, directory)


if __name__ == "__main__":
    main()
