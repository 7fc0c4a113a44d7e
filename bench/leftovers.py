"""Counts the copies of a secret that real programs still hold after they are done with it."""

import os
import random
import shutil
import statistics
import string
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from timing import Command

SECRET_SIZE = 40
RUNS = 5
SETTLING_SECONDS = 3.5  # to start, and for two sweeps


@dataclass(frozen=True)
class Program:
    """It takes the secret from the file "secret", uses and drops it, and then waits for input."""

    command: Command
    first_input: bytes = b""


# Each language makes fifty longer strings of it, and drops them all.
BASH = """s=$(cat secret); for i in {1..50}; do c[i]=$s$i; done; unset s c; read"""
PYTHON = """import sys
s = open("secret").read(); c = [s + str(i) for i in range(50)]; del s, c; sys.stdin.read()"""
PERL = """open my $f, "<", "secret"; my $s = <$f>; close $f; my @c = map { $s . $_ } 1 .. 50;
undef $s; undef @c; <STDIN>"""
RUBY = """def use; s = File.read("secret"); (1..50).map { |i| s + i.to_s }; nil; end
use; GC.start; STDIN.read"""
PHP = """$s = file_get_contents("secret"); for ($i = 0; $i < 50; $i++) $c[] = $s . $i;
unset($s, $c); fgets(STDIN);"""
NODE = """const fs = require("fs");
(() => { const s = fs.readFileSync("secret", "latin1");
  Array.from({length: 50}, (_, i) => [s, i].join("")); })(); gc(); process.stdin.resume()"""
SQL = b"""create table t as select cast(readfile('secret') as text) || value
from generate_series(1, 50); drop table t;\n"""

PROGRAMS = {
    "bash": Program(["bash", "-c", BASH]),
    "Python": Program(["/usr/bin/python3", "-c", PYTHON]),
    "Perl": Program(["perl", "-e", PERL]),
    "Ruby": Program(["ruby", "-e", RUBY]),
    "PHP": Program(["php", "-n", "-r", PHP]),
    "Node.js": Program(["node", "--expose-gc", "-e", NODE]),
    "sqlite3": Program(["sqlite3", ":memory:"], SQL),
    # These two derive a key from it, and wait for more to encrypt.
    "gpg": Program(
        "gpg --homedir . --batch --no-autostart --passphrase-file secret --symmetric".split(),
        bytes(1 << 15),
    ),
    "openssl": Program("openssl enc -aes-256-cbc -pbkdf2 -pass file:secret".split()),
}


def count_copies(chaperone: str, pid: int, scratch: Path) -> Counter[str]:
    """Whole and partial ones, by the kind of region."""
    output = subprocess.check_output(
        [chaperone, "residue", str(pid), "--needle-file", scratch / "secret"], text=True
    )
    copies: Counter[str] = Counter()
    for row in output.splitlines()[:-1]:
        count, _, region, *_ = row.split()
        copies[region] += int(count)
    return copies


def measure(chaperone: str, wrapper: Command, program: Program, scratch: Path) -> list[Counter[str]]:
    """The runs go side by side, since they only wait."""
    processes = [
        subprocess.Popen(
            [*wrapper, *program.command],
            cwd=scratch,
            env={"PATH": os.environ["PATH"], "HOME": os.fspath(scratch)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        for _ in range(RUNS)
    ]
    try:
        for process in processes:
            assert process.stdin is not None
            process.stdin.write(program.first_input)
        time.sleep(SETTLING_SECONDS)
        return [count_copies(chaperone, process.pid, scratch) for process in processes]
    finally:
        for process in processes:
            process.communicate()


def summary(runs: list[Counter[str]]) -> str:
    totals = sorted(run.total() for run in runs)
    spread = f" ({totals[0]} to {totals[-1]})" if totals[0] != totals[-1] else ""
    return f"{statistics.median_low(totals)}{spread}"


def report(chaperone: str, scratch: Path) -> None:
    letters = random.Random(0).choices(string.ascii_letters + string.digits, k=SECRET_SIZE)
    (scratch / "secret").write_text("".join(letters))
    print("\n| Copies left | Natively | Under shred | Where |\n|---|---|---|---|")
    for name, program in PROGRAMS.items():
        if not shutil.which(program.command[0]):
            print(f"| {name} | not installed | | |")
            continue
        native = measure(chaperone, [], program, scratch)
        shredded = measure(chaperone, [chaperone, "run", "-s", "shred", "--"], program, scratch)
        places = ", ".join(sorted({region for run in shredded for region in run}))
        print(f"| {name} | {summary(native)} | {summary(shredded)} | {places} |", flush=True)
