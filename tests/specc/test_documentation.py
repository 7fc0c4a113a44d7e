"""The specs and commands in the manual work."""

import re

import pytest

from harness.box import sh
from harness.manual import blocks
from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

pytestmark = [pytest.mark.xdist_group("examples"), as_one_user]

TUTORIAL = SOURCE_ROOT / "docs/writing-a-spec.md"
EXAMPLES = SOURCE_ROOT / "supervisors/examples"


def test_the_tutorial_shows_every_example_as_it_is_or_lists_it(box):
    listed = re.findall(r"^\| `([\w-]+\.sup)` \|", TUTORIAL.read_text(), re.MULTILINE)
    shown = blocks(TUTORIAL, "sup")[1:] + [(EXAMPLES / name).read_text() for name in listed]
    assert sorted(shown) == sorted(path.read_text() for path in EXAMPLES.glob("*.sup"))


def test_the_tutorials_commands(box, compiled):
    box.write("keep.sup", blocks(TUTORIAL, "sup")[0])
    outcomes = []
    for script in blocks(TUTORIAL, "sh"):
        for name in set(re.findall(r"[\w-]+\.sup", script)) - {"keep.sup"}:
            script = script.replace(name, str(compiled(EXAMPLES / name)[-1]))
        outcomes.append(box.native(sh(script)))
        box.write("notes.md", "secret")
    keep, secret, no_leak, redirect, only_run, untrusted = outcomes
    assert secret.stdout == "" and not (box.dir / "there").exists() and (box.dir / "keys/key").exists()
    assert f"{box.dir}/notes.md is kept" in keep.stderr and not (box.dir / "scratch.tmp").exists()
    assert re.fullmatch(r"[\w./]+\n", redirect.stdout)
    assert "usr" in only_run.stdout and "uid=" not in only_run.stdout
    assert "a secret has been read" in no_leak.stderr
    assert (untrusted.returncode, (box.dir / "sorted.txt").read_text()) == (0, "secret\n")


@pytest.mark.parametrize("page", ["docs/spec-language.md", "README.md"])
def test_the_other_specs_compile(box, quick_headers, page):
    specs = blocks(SOURCE_ROOT / page, "sup")
    assert specs
    box.write("t.cc", "".join(blocks(SOURCE_ROOT / page, "cpp")))
    for spec in specs:
        box.write("t.sup", spec)
        outcome = box.native(["specc", "t.sup"])
        assert (outcome.returncode, outcome.stderr) == (0, "")
