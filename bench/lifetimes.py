"""Prints `chaperone lifetime`'s figures for five real programs, in the columns of the paper's Table 1."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from timing import option_parser

ROWS = "select hex(randomblob(20)) from generate_series(1, 20000)"
PROGRAMS = {
    "sqlite3": ["sqlite3", "db", f"create table t(x); insert into t {ROWS}; create index i on t(x); vacuum"],
    "Python": ["/usr/bin/python3", "-m", "ast", "/usr/lib/python3.11/argparse.py"],
    "bash": ["bash", "-c", 'for f in /usr/include/*.h; do while read -r line; do last=$line; done <"$f"; done'],
    "OpenSSL": ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=a", "-keyout", "key"],
    "Ghostscript": ["gs", "-q", "-sDEVICE=pdfwrite", "-o", "pdf", "-c", "/Courier 9 selectfont 50 { 9 9 moveto (text) show showpage } repeat"],
}


def cells(times: dict[str, Any]) -> str:
    return f"{times['bytes'] / 1e6:.1f} | {times['mean']:.3f} ± {times['deviation']:.3f}"


def main() -> None:
    options = option_parser(__doc__).parse_args()
    print("| Program | Run time | Allocated | Written | Ideal | Freed | Secure | Overwritten | Natural | Secure over ideal |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, command in PROGRAMS.items():
            measure = [options.chaperone, "lifetime", "--json", "-o", "figures", "--", *command]
            environment = os.environ | {"PYTHONMALLOC": "malloc"}
            subprocess.run(measure, cwd=scratch, env=environment, capture_output=True, check=True)
            found = json.loads(Path(scratch, "figures").read_text())
            lifetimes = " | ".join(cells(found[kind]) for kind in ("ideal", "secure", "natural"))
            ratio = found["secure"]["mean"] / found["ideal"]["mean"]
            print(f"| {name} | {found['run_time']:.1f} | {found['allocated'] / 1e6:.1f} | {lifetimes} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
