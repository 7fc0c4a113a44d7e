"""The example of docs/writing-a-supervisor.md, built and run by the page's own commands."""

import re

from harness.box import sh
from harness.marks import mostly_as_user
from harness.stage import SOURCE_ROOT


def first_block(language):
    page = (SOURCE_ROOT / "docs/writing-a-supervisor.md").read_text()
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)[0]


@mostly_as_user
def test_the_example_keeps_one_file_and_lets_the_other_go(box):
    box.write("keep.cc", first_block("cpp"))
    (box.dir / "build").mkdir()
    (box.dir / "build/release").symlink_to(box.stage.prefix)
    outcome = box.native(sh(first_block("sh")))
    assert outcome.returncode == 1
    assert "this file is kept" in outcome.stderr
    assert (box.dir / "notes.md").exists()
    assert not (box.dir / "scratch.tmp").exists()
