"""Prints how confine's time grows when a job or its rules get ten times as large."""

import tempfile
from pathlib import Path

from timing import Command, option_parser, paired_ratio, time_interleaved

OPENS = "for _ in range(5000): open('/etc/passwd').close()"
NAMES = "import os\nfor i in range({}): open(f't{{i}}', 'x').close(); os.unlink(f't{{i}}')"
DEPTH = """import os
for _ in range({0}): os.mkdir('directory'); os.chdir('directory')
for _ in range({0}): os.chdir('..'); os.rmdir('directory')
"""


def python(script: str) -> Command:
    return ["/usr/bin/python3", "-I", "-S", "-c", script]


def jobs(scratch: Path, scale: int) -> dict[str, Command]:
    """The options and command of each job, by what is scaled."""
    variables, denials = scratch / f"env{scale}", scratch / f"deny{scale}"
    variables.write_text("".join(f"env V{i}=1\n" for i in range(5000 * scale)))
    denials.write_text("".join(f"deny *.e{i}\ndeny /srv/{i}\n" for i in range(100 * scale)))
    return {
        "5,000 `env` rules": ["--profile", str(variables), "/bin/true"],
        "200 `deny` rules, for 5,000 opens": ["--profile", str(denials), *python(OPENS)],
        "1,000 names under `--create`": ["--create", "t*", *python(NAMES.format(1000 * scale))],
        "a depth of 200, under `--deny`": [
            *["--write", ".", "--deny", "x"],
            *python(DEPTH.format(200 * scale)),
        ],
    }


def main() -> None:
    options = option_parser(__doc__).parse_args()
    print("| Ten times | Takes, over the time for one |\n|---|---|")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        small, large = jobs(Path(scratch), 1), jobs(Path(scratch), 10)
        for name in small:
            commands = {"small": small[name], "large": large[name]}
            confined = {size: [options.chaperone, "confine", *c] for size, c in commands.items()}
            times = time_interleaved(confined, options.rounds or 5, scratch)
            ratio = paired_ratio(times["large"], times["small"])
            print(f"| {name} | {ratio.median:.1f} ({ratio.low:.1f}–{ratio.high:.1f}) |", flush=True)


if __name__ == "__main__":
    main()
