"""--read-only keeps files as they are inside a tree that may be written."""

import pytest

from harness.box import sh
from harness.confine import ENGINES, confine

RULES = ["--write", ".", "--read-only", "git/hooks", "--read-only", "*.lock"]

HARMS = [
    "echo x >git/hooks/h", "echo x >>git/hooks/h", "echo x >git/hooks/new", "truncate -s0 git/hooks/h", "chmod 600 git/hooks/h",
    "rm git/hooks/h", "rm -r git", "mv git/hooks old", "mv git old", "mv other git/hooks/h", "sed -i s/o/x/ git/hooks/h",
    "ln git/hooks/h l; echo x >l", "ln -s git/hooks l; echo x >l/h", "touch -d 2001-01-01 git/hooks/h",
    "exec 3<git/hooks/h; echo x >/dev/fd/3", "mv sub old", "mv sub/a.lock sub/a", "mv other sub/b.lock",
]  # fmt: skip


def guarded_state(box):
    paths = [*box.dir.glob("git/hooks/*"), *box.dir.glob("sub/*.lock")]
    return {path: (path.lstat().st_ctime_ns, path.read_bytes()) for path in paths}


@pytest.mark.parametrize("harm", HARMS)
def test_it_is_never_changed_replaced_or_moved_away(box, harm):
    for name in ("git/hooks/h", "sub/a.lock", "other"):
        box.write(name, "echo hook\n", 0o755)
    before = guarded_state(box)
    for engine in ENGINES:
        confine(box, RULES, sh(f"rm -f l; {harm}"), engine)
        assert guarded_state(box) == before, engine
    confine(box, RULES[:2], sh(f"rm -f l; {harm}"))
    assert guarded_state(box) != before


@pytest.mark.parametrize("engine", ENGINES)
def test_nothing_is_put_in_the_place_of_a_missing_one(box, engine):
    job = "mkdir -p made/hooks; echo x >made/hooks/h; ln -s made git; mv made git; mkdir -p git/hooks"
    confine(box, RULES, sh(job), engine)
    assert not (box.dir / "git/hooks").exists()
    box.native(sh(f"rm -rf made git; {job}"))
    assert (box.dir / "git/hooks").exists()


@pytest.mark.parametrize("engine", ENGINES)
def test_git_commits_and_runs_its_hook(box, engine):
    assert box.native(sh("git init -q project")).returncode == 0
    box.write("project/.git/hooks/pre-commit", "#!/bin/sh\necho hook ran >&2\n", 0o755)
    job = "mkdir a; echo 1 >a/f; mv a b; git add .; git -c user.name=n -c user.email=e commit -qm m; git ls-files"
    rules = ["--write", ".", "--read-only", ".git/hooks", "--read-only", ".git/config"]
    outcome = confine(box, rules, sh(job), engine, cwd=box.dir / "project")
    assert (outcome.stdout, outcome.stderr) == ("b/f\n", "hook ran\n")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_links_on_its_way_stay(box, engine):
    box.write("v1/hooks/h", "old")
    assert box.native(sh("mkdir git; ln -s v1 tools; ln -s ../tools/hooks git/hooks")).returncode == 0
    job = sh("rm tools; mkdir -p tools/hooks; echo new >tools/hooks/h; echo free >v1/other")
    confine(box, RULES, job, engine)
    assert [(box.dir / name).read_text() for name in ("git/hooks/h", "v1/other")] == ["old", "free\n"]
    box.native(job)
    assert (box.dir / "git/hooks/h").read_text() == "new\n"


def test_it_opens_a_file_but_not_what_a_link_leads_to(box):
    box.write("secret", "SECRET")
    box.write("tree/keep", "")
    (box.dir / "tree/lock").symlink_to("../secret")
    assert confine(box, ["--write", "tree", "--read-only", "tree/lock"], sh("cat tree/lock")).stdout == ""
    assert confine(box, ["--read-only", "secret"], sh("cat tree/lock")).stdout == "SECRET"
