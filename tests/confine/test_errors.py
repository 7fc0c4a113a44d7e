"""A call that fails anyway gives the kernel's own error."""

from harness.box import python
from harness.confine import confine

MOVES = """
import os
for name in "n" * 256, "file/inside", "loop/inside", "absent":
    for call in os.rename, os.link:
        try:
            call(name, "new")
        except OSError as error:
            print(error.strerror)
"""


def test_renaming_or_linking_a_bad_name(box):
    box.write("file", "")
    (box.dir / "loop").symlink_to("loop")
    expected = box.native(python(MOVES))
    assert len(set(expected.stdout.splitlines())) == 4
    assert confine(box, ["--write", "."], python(MOVES), "monitor") == expected
