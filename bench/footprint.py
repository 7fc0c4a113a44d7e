"""Measures the monitor's memory."""

import subprocess
from pathlib import Path

from timing import Command

# Each child reports once it runs, then waits for the end of the input. The shell gives background
# jobs no standard input, hence descriptor 3.
TREE = """
    exec 3<&0
    for _ in $(seq 2 "$1"); do sh -c 'echo; read -r _ <&3' & done
    wait
"""


def status_number(pid: int, field: str) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1])
    raise LookupError(f"/proc/{pid}/status has no {field}")


def monitor_peak_kib(wrapper: Command, processes: int) -> int:
    """The monitor's peak resident set, read while it holds a tree of `processes`."""
    command = [*wrapper, "sh", "-c", TREE, "sh", str(processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tree:
        assert tree.stdout is not None
        for _ in range(processes - 1):
            if not tree.stdout.readline():
                raise RuntimeError("the process tree ended early")
        return status_number(status_number(tree.pid, "TracerPid"), "VmHWM")
