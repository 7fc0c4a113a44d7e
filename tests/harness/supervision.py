"""Each bundled supervisor, set so that it does its work and refuses nothing in the box.

stackghost has no work in a native program. untrusted-utility refuses to fork, so the test
supervisor lock_all stands in for it, and for every other that locks what it checks.
"""

from harness.box import Argv, Box

SUPERVISIONS = {
    "audit": ["run", "-s", "audit", "-p", "failed=true"],
    "inject": ["run", "-s", "inject", "-p", "calls=file", "-p", "path=*.never"],
    "raceguard": ["run", "-s", "raceguard"],
    "shred": ["run", "-s", "shred", "-p", "period=0.2"],
    "confine": ["confine", "--write", "."],
    "confine-monitor": ["confine", "--engine", "monitor", "--write", "."],
    "learn": ["learn", "-o", "../out/profile"],
    "lock_all": ["run", "-s"],
}


def supervised(box: Box, supervision: str, argv: Argv) -> list[object]:
    """The events go to ../out/log, out of the command's way."""
    out = box.dir.parent / "out"
    out.mkdir(exist_ok=True)
    box.own(out)
    library = [box.supervisor(supervision)] if supervision == "lock_all" else []
    return [box.stage.chaperone, *SUPERVISIONS[supervision], *library, "--log", out / "log", "--", *argv]
