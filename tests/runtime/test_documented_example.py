"""The example of docs/writing-a-supervisor.md, built and run by the page's own commands."""

from harness.box import sh
from harness.manual import blocks
from harness.marks import mostly_as_user
from harness.stage import SOURCE_ROOT

PAGE = SOURCE_ROOT / "docs/writing-a-supervisor.md"


@mostly_as_user
def test_the_example_keeps_one_file_and_lets_the_other_go(box):
    box.write("keep.cc", blocks(PAGE, "cpp")[0])
    (box.dir / "build").mkdir()
    (box.dir / "build/release").symlink_to(box.stage.prefix)
    outcome = box.native(sh(blocks(PAGE, "sh")[0]))
    assert outcome.returncode == 1
    assert "this file is kept" in outcome.stderr
    assert (box.dir / "notes.md").exists()
    assert not (box.dir / "scratch.tmp").exists()
