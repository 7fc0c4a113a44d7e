"""A spec sees each step of a lookup, and what other users may do there."""

import os

import pytest

from harness.box import python

SPEC = """import linux;
supervisor Walker {
  on chmod(f) || fchmodat(_, f) {
    for (step in f) {
      log("{} {} {} {}", step, step.isFollowed, step.destination, step.remainder);
    }
  }
  on truncate(f) {
    log("{} {} {} {}", isShared(f.parent), allows(f, 4242, 4242, W_OK),
        f.identity == walk("twin").identity, walk(f).followsLast);
  }
}"""


def test_the_steps_include_those_in_a_links_text(box, compiled, notes):
    box.write("real/inner/file", "")
    (box.dir / "link").symlink_to("real/./inner")
    assert box.run(compiled(SPEC), python("import os; os.chmod('link/file', 0o600)")).returncode == 0
    assert [note.replace(f"{box.dir}/", "").split() for note in notes()] == [
        ["link", "true", "real/inner", "file"],
        ["real", "false", "real", "./inner/file"],
        ["real/inner", "false", "real/inner", "file"],
        ["real/inner/file", "false", "real/inner/file"],
    ]


@pytest.mark.parametrize(
    ("directory_mode", "file_mode", "facts"),
    [(0o755, 0o644, "false false"), (0o755, 0o666, "false true"), (0o700, 0o666, "false false"), (0o777, 0o644, "true false")],
)
def test_the_rights_of_others_and_identity(box, compiled, notes, directory_mode, file_mode, facts):
    for name in ("d/one", "d/other"):
        box.write(name, "").chmod(file_mode)
    os.link(box.dir / "d/one", box.dir / "twin")
    box.dir.chmod(0o755)
    (box.dir / "d").chmod(directory_mode)
    script = "import os; os.truncate('d/one', 0); os.truncate('d/other', 0)"
    assert box.run(compiled(SPEC), python(script)).returncode == 0
    assert notes() == [f"{facts} true true", f"{facts} false true"]
