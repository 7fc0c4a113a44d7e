"""Window events in specs."""

import signal

import pytest

from harness.marks import as_one_user

pytestmark = as_one_user

SPEC = """
supervisor Frames {
  param int deepest = 1000;
  param bool seals = false;
  state int spills = 0;

  on windowSpill(back, _, frame, depth) {
    spills += 1;
    if (depth > deepest) { kill(SIGKILL, "{} {} {}", depth, spills > depth, frame % 8); }
    if (!seals) { return; }
    back = back ^ 0x5a1;
  }
  on windowFill(back) when seals { back = back ^ 0x5a1; }
  on windowFlush(back) when seals { back = back ^ 0x5a1; }
  RULE
}
"""


def test_a_spec_watches_and_changes_windows(box, sparc64):
    spec = box.write("frames.sup", SPEC.replace("RULE", ""))
    attack = [sparc64.guest("smash"), "poke", "spilled"]
    options = ["--log", "log", "-s", "stackghost", "-p", "mode=none", "-s", spec]

    assert box.run(options, attack).stdout == "diverted\n"
    assert box.run([*options, "-p", "seals=true"], attack).returncode == -signal.SIGBUS
    harmless = [sparc64.guest("smash"), "none", "spilled"]
    assert box.run([*options, "-p", "seals=true"], harmless).stdout == "checked\nserved\n"

    # The spec has no file, and must outlast confinement, closed descriptors and an exec.
    later = [sparc64.guest("probe"), "exec", *harmless]
    for engine in ("auto", "monitor"):
        outcome = box.chaperone("confine", "--engine", engine, *options, "-p", "deepest=25", *later)
        assert outcome.returncode == -signal.SIGKILL
    kills = [(e["exe"], e["message"], e["where"]) for e in box.events() if e["action"] == "kill"]
    assert kills == [(str(harmless[0]), "26 true 0", "frames.sup:7")] * 2

    native = box.run(["-s", spec], ["true"])
    assert native.returncode == 125 and "needs a SPARC executable" in native.stderr


def test_a_spec_can_watch_calls_too(box, sparc64):
    spec = box.write("both.sup", SPEC.replace("RULE", "on symlinkat { abort(EDQUOT); }"))
    outcome = box.run(["-s", spec], [sparc64.guest("corpus"), "files"])
    assert '"d/loop"): Disk quota exceeded\n' in outcome.stdout
    outcome = box.run(["-s", spec, "-p", "deepest=100"], [sparc64.guest("corpus"), "integers"])
    assert outcome.returncode == -signal.SIGKILL
    assert box.run(["-s", spec], ["true"]).returncode == 0


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("after windowFill {}", "stands alone"),
        ("on windowFill || getpid {}", "stands alone"),
        ("on windowFill { abort(EPERM); }", "use kill()"),
        ("on windowFill(a, b, c, d, e) {}", "only 4 arguments"),
        ("on windowFill(0) {}", "a new name"),
        ("on windowFill(_, _, frame) { frame = 0; }", "cannot be changed"),
        ("on windowFil {}", "did you mean 'windowFill'"),
    ],
)
def test_mistakes(box, rule, message):
    outcome = box.native(["specc", "--check", box.write("bad.sup", f"supervisor Bad {{ {rule} }}")])
    assert outcome.returncode == 1 and message in outcome.stderr
