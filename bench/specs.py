"""Prints how long specc takes, and what a spec costs once it is compiled."""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from timing import option_parser, time_interleaved

RULE = """\
  state int seen{n} = 0;
  on fileWrite(f) when isInDir(f, "/srv/{n}") && seen{n} < {n} {{
    seen{n} += 1;
    abort(EACCES, "rule {n}: {{}}", f);
  }}
"""
EXAMPLE = Path(__file__).parents[1] / "supervisors/examples/server.sup"


def main() -> None:
    options = option_parser("Measures the spec compiler and its cache.").parse_args()
    chaperone = options.chaperone
    specc = str(Path(chaperone).with_name("specc"))

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        rules = "".join(RULE.format(n=n) for n in range(200))
        Path(scratch, "long.sup").write_text(f"import linux;\nsupervisor Long {{\n{rules}}}\n")
        shutil.copy(EXAMPLE, scratch)
        run = [chaperone, "run", "-s", EXAMPLE.name, "/bin/true"]
        library = [chaperone, "run", "-s", EXAMPLE.with_suffix(".so").name, "/bin/true"]

        def empty_cache() -> None:
            shutil.rmtree(f"{scratch}/chaperone", ignore_errors=True)

        slow = {"first run": run, "specc": [specc, EXAMPLE.name]}
        quick = {
            "`--check`, 1,000 lines": [specc, "--check", "long.sup"],
            "cached run": run,
            "run with the .so": library,
        }
        samples = time_interleaved(slow, options.rounds or 3, scratch, empty_cache)
        samples |= time_interleaved(quick, options.rounds or 101, scratch)

    print("| Step | Median time (ms) |\n|---|---|")
    for name, times in samples.items():
        print(f"| {name} | {statistics.median(times) * 1000:.2f} |")


if __name__ == "__main__":
    main()
