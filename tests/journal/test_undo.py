"""`undo` gives back the tree that a command has changed, and nothing but that."""

import os
import socket

import pytest

from harness.box import NO_LEAK_CHECK, PYTHON, python, sh
from harness.marks import as_one_user, mostly_as_user
from harness.terminal import Terminal

FILES = "mkdir -p d/e f; echo a >a; echo b >d/b; echo c >d/e/c; echo g >f/g; ln a hard; ln -s a soft; mkfifo fifo"

CALLS = """
import ctypes, mmap, os, socket
libc = ctypes.CDLL(None)
with open("d/b", "r+b") as file: mmap.mmap(file.fileno(), 0)[:1] = b"X"
assert libc.renameat2(-100, b"d", -100, b"f", 2) == 0
os.truncate("f/e/c", 0); os.rename("f/e", "d/e"); os.setxattr("d/g", "user.new", b"1"); os.removexattr("a", "user.old")
fd = os.open("d/g", os.O_RDONLY); os.unlink("d/g"); os.fchmod(fd, 0o600); open(f"/proc/self/fd/{fd}", "w").write("late")
os.utime("soft", (1, 1), follow_symlinks=False); os.unlink("fifo"); socket.socket(socket.AF_UNIX).bind("socket")
os.link("a", "third"); os.unlink("a"); open("third", "a").write("more")
os.makedirs("new/deep"); os.rename("f", "new/deep/f"); os.chmod("new/deep", 0o500); os.chmod("new", 0); os.chmod("d", 0o100)
"""


@pytest.mark.parametrize("how", ["run", "confine"])
def test_every_kind_of_change_is_taken_back(any_journal, how):
    any_journal.shell(FILES)
    os.setxattr(any_journal.tree / "a", "user.old", b"\0 \n")
    before = any_journal.snapshot()
    outcome = any_journal.run(python(CALLS), how)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert (any_journal.tree / "hard").read_text() == "a\nmore"
    any_journal.undoes_to(before)
    assert [path.name for path in any_journal.dir.rglob("*") if path.stat().st_size > 20] == []


def test_a_name_is_joined_again_to_one_that_the_run_never_used(any_journal):
    any_journal.shell(FILES)
    before = any_journal.snapshot()
    any_journal.run(["rm", "a"])
    any_journal.undoes_to(before)


WHEEL = """
import zipfile
with zipfile.ZipFile("../pkg-2-py3-none-any.whl", "w") as wheel:
    wheel.writestr("pkg/__init__.py", "version = 2")
    wheel.writestr("pkg-2.dist-info/METADATA", "Metadata-Version: 2.1\\nName: pkg\\nVersion: 2\\n")
    wheel.writestr("pkg-2.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("pkg-2.dist-info/RECORD", "")
"""
COMMIT = "git add -A; git -c user.name=n -c user.email=n@example.org commit -qm"

# What prepares the tree, and what then changes it.
PROGRAMS = {
    "git": (f"{FILES}; rm fifo; git init -qb old; {COMMIT} 1; git checkout -qb new; git mv d x; echo 2 >f/g; {COMMIT} 2", "git checkout -q old"),
    "pip": (
        f"{PYTHON} -c '{WHEEL}'; mv ../*.whl .; cp /usr/share/python-wheels/pip-*.whl pip.zip; mkdir -p lib/pkg; echo 1 >lib/pkg/old.py",
        f"{PYTHON} pip.zip/pip install -q --no-index --upgrade --target lib pkg-2-py3-none-any.whl",
    ),
    "tar": (f"{FILES}; tar cf all.tar a d f hard soft; echo 2 >d/b; chmod 700 d; rm f/g", "tar xf all.tar"),
    "sqlite3": ("sqlite3 db 'create table t(x); insert into t values(1)'", "sqlite3 db 'pragma journal_mode=wal; insert into t values(2); vacuum'"),
    "rm": (FILES + "; chmod 0 f/g", "rm -rf ./*"),
}


@mostly_as_user
@pytest.mark.parametrize("how", ["run", "confine"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_real_programs(journal, program, how):
    prepare, change = PROGRAMS[program]
    journal.shell(prepare if os.geteuid() == 0 else prepare.replace("chmod 0", "chmod 400"))
    before = journal.snapshot()
    outcome = journal.run(sh(change), how)
    assert outcome.returncode == 0, outcome.stderr
    assert journal.snapshot() != before
    journal.undoes_to(before)


def test_descriptors_that_the_command_is_handed(journal):
    journal.shell("echo 1 >inherited; echo 2 >sent")
    before = journal.snapshot()
    ours, theirs = socket.socketpair()
    with ours, theirs, open(journal.tree / "inherited", "a") as inherited, open(journal.tree / "sent", "a") as sent:
        socket.send_fds(ours, [b"x"], [sent.fileno()])
        script = "import os, socket; print('x'); os.write(socket.recv_fds(socket.socket(fileno=0), 1, 1)[1][0], b'x')"
        assert journal.box.start(journal.command(python(script)), stdin=theirs, stdout=inherited).wait() == 0
    assert journal.shell("cat inherited sent") == "1\nx\n2\nx"
    journal.undoes_to(before)


@as_one_user
def test_changes_lists_what_a_user_would_call_a_change(journal):
    journal.shell(FILES + "; echo same >same")
    script = r"sed -i s/b/B/ d/b; mv d/e e; chmod 600 a; rm -r f; : >>same; mktemp -p . | xargs rm; printf '\033[2J\n' >$1"
    journal.run(["sh", "-fc", script, "sh", "new\x1b"])
    assert journal.changes().splitlines() == [
        "changed  a (mode)",
        "changed  d/b (contents)",
        "renamed  d/e/ -> e/",
        "removed  f/",
        "removed  f/g",
        r"made     new\x1b",
    ]
    diff = journal.changes("--diff")
    assert "--- a/d/b\n+++ b/d/b\n@@ -1 +1 @@\n-b\n+B\n" in diff and "-g\n" in diff
    assert r"+\x1b[2J" in diff and "\x1b" not in diff


@as_one_user
def test_paths_choose_what_is_undone(journal):
    journal.shell(FILES)
    before = journal.snapshot()
    journal.run(sh("rm -r d; echo 2 >f/g; mv a z; echo new >a"))
    assert journal.undo("d/e/c", "z").returncode == 0
    assert journal.shell("cat d/e/c a f/g; ls d") == "c\na\n2\ne\n"
    assert "no change to soft" in journal.undo("soft").stderr
    journal.undoes_to(before)


@pytest.mark.parametrize("ending", ["", "; echo; read never"], ids=["ended", "killed"])
def test_later_work_is_named_and_left_unless_forced(journal, ending):
    journal.shell(FILES + "; rm hard")
    before = journal.snapshot()
    process = journal.box.start(journal.command(sh("echo 2 >a; echo 2 >d/b; rm f/g; mkdir n; echo >n/x; mv d/e/c c" + ending)), cwd=journal.tree)
    if ending:
        process.stdout.readline()
        journal.kill_monitor(process)
    process.wait()
    journal.await_end()
    journal.shell("echo mine >>a; echo mine >f/g; echo mine >n/y; echo mine >>c")
    outcome = journal.undo()
    assert outcome.returncode == 1
    assert sorted(line.split()[2] for line in outcome.stderr.splitlines()[:-1]) == ["a", "c", "f/g", "n/y"]
    assert journal.shell("cat a f/g n/* c d/b") == "2\nmine\nmine\nmine\nc\nmine\nb\n"
    assert journal.undo().returncode == 1
    assert journal.undo("--force").returncode == 0
    contents = lambda tree: {name: facts["contents"] for name, facts in tree.items()}  # noqa: E731
    assert contents(journal.snapshot()) == contents(before) | {"d/e/c": b"c\nmine\n"}


ATTACKS = """
for attack in 'rm -rf $J' 'echo >>$J/log' 'echo >$J/saved/1' 'truncate -s0 $J/log' 'mv $J $J.2' 'ln $J/log mine' 'chmod 777 $J' \\
  'mv ${J%/*} elsewhere' 'ln -s $J/log link; echo >link' 'exec 3<$J/log; echo >/proc/self/fd/3' 'touch $J/clock'; do
  (eval "$attack") 2>/dev/null && echo "$attack"
done
"""


@pytest.mark.parametrize("how", ["run", "confine"])
def test_the_command_cannot_alter_the_journal(journal, how):
    journal.shell("mkdir inner; echo a >a; mkdir -p plain/j/saved; touch plain/j/log")
    journal.dir = journal.tree / "inner/j"
    assert journal.run(sh("echo 2 >a; J=inner/j;" + ATTACKS), how).stdout == ""
    assert journal.dir.stat().st_mode & 0o777 == 0o700
    assert journal.undo().returncode == 0 and journal.shell("cat a") == "a\n"
    assert "rm -rf" in journal.box.native(sh("J=plain/j;" + ATTACKS), cwd=journal.tree).stdout


def test_the_command_cannot_steer_undo_outside(journal):
    box = journal.box
    for name in "outside/b", "outside/secret":
        box.write(name, "outside")
    journal.shell(FILES)
    before = journal.snapshot()
    go = box.fifo("tree/go")
    script = "o=../out; o=${o}side; : <>$o/secret; echo >$o/planted; rm $o/b; echo >d/b; rm -r d; ln -s $o d; echo; cat go"
    process = box.start(journal.command(["bash", "-c", script], "confine"), cwd=journal.tree)
    process.stdout.readline()
    box.write("outside/planted", "mine")
    box.write("outside/secret", "newer")
    go.write_text("")
    process.wait()
    assert not any(b"outside" == path.read_bytes() for path in (journal.dir / "saved").iterdir())
    assert journal.undo().returncode == 0
    assert journal.shell("cat ../outside/*") == "outsideminenewer"
    assert journal.snapshot()["d/b"] == before["d/b"]


def test_what_goes_into_the_private_directory_comes_back(journal):
    journal.shell(FILES)
    before = journal.snapshot()
    assert journal.run(sh('mv d a "$TMPDIR"; mkdir -p /tmp/$$/x; mv /tmp/$$ brought'), "confine").returncode == 0
    journal.undoes_to(before)


@as_one_user
def test_reads_do_not_stop_and_cost_follows_the_change(journal):
    journal.shell("mkdir many; cd many; seq 500 | xargs touch")
    journal.run(sh("cat many/*; ls -lR; mv many moved"))
    assert len((journal.dir / "log").read_text().splitlines()) < 25
    assert list((journal.dir / "saved").iterdir()) == []


@as_one_user
def test_a_directory_that_is_no_empty_journal_is_refused(journal):
    journal.run(["touch", "a"])
    assert "earlier run" in journal.run(["touch", "b"]).stderr
    assert journal.undo().returncode == 0 and journal.run(["touch", "c"]).returncode == 0
    log = journal.dir / "log"
    log.write_text(log.read_text() + "found 0 .. 0\n")
    assert "is damaged" in journal.undo().stderr
    log.write_text("chaperone-journal 2\n")
    assert "later release" in journal.undo().stderr
    journal.dir = journal.tree
    assert "holds other files" in journal.run(["true"]).stderr and "is no journal" in journal.undo().stderr
    assert journal.shell("ls") == "c\n"


@as_one_user
def test_a_long_undo_shows_its_progress(journal):
    journal.run(["touch", "a", "b", "c"])
    slowly = ["-s", "inject", "-p", "calls=fileRemove", "-p", "nth=1", "-p", "delay=0.3", "--log", "/dev/null"]
    with Terminal(journal.box, journal.box.command(slowly, [journal.box.stage.chaperone, "undo", journal.dir]), env=NO_LEAK_CHECK) as terminal:
        terminal.expect(r"\rundoing: \d+%")
        assert terminal.process.wait() == 0


@as_one_user
@pytest.mark.parametrize("options", [[], ["--force"]], ids=["plain", "forced"])
@pytest.mark.parametrize(
    ("change", "afterwards", "left"),
    [
        ("sed -i.bak s/a/new/ a", "rm a.bak", "cat a"),
        ("mv d d.old; mkdir d; echo new >d/b", "rm -r d.old", "cat d/b"),
        ("echo new >a", "rm ../journal/saved/*", "cat a"),
        ("echo new >a", "truncate -s1 ../journal/saved/*", "cat a"),
        ("echo new >n; mv n a", "rm ../journal/saved/*", "cat a"),
    ],
)
def test_a_file_stays_if_the_old_one_cannot_come_back(journal, options, change, afterwards, left):
    journal.shell("mkdir d; echo a >a; echo b >d/b")
    journal.run(sh(change))
    journal.shell(afterwards)
    assert journal.undo(*options).returncode == 1
    assert journal.shell(left) == "new\n"


@as_one_user
@pytest.mark.parametrize("options", [[], ["--force"]], ids=["plain", "forced"])
def test_nothing_is_forgotten_while_a_directory_is_away(journal, options):
    journal.shell(FILES)
    before = journal.snapshot()["d/e"], journal.snapshot()["d/e/c"]
    journal.run(sh("mkdir d/e/build; echo >d/e/c"))
    journal.shell("mv d away")
    assert "left d alone" in journal.undo(*options).stderr
    journal.shell("mv away d")
    assert journal.undo().returncode == 0
    assert (journal.snapshot()["d/e"], journal.snapshot()["d/e/c"]) == before


@as_one_user
def test_later_work_keeps_the_repository_or_database_that_it_rests_on(journal):
    journal.shell(f"git init -q; echo 1 >a; {COMMIT} 1; sqlite3 db 'pragma journal_mode=wal; create table t(x)'")
    journal.run(sh(f"echo 2 >a; {COMMIT} 2; sqlite3 db 'create table u(x)'"))
    journal.shell(f"echo >mine; {COMMIT} 3")
    journal.box.native(python("import os, sqlite3; db = sqlite3.connect('tree/db'); db.execute('insert into u values(7)'); db.commit(); os._exit(0)"))
    outcome = journal.undo()
    assert [line.split()[2] for line in outcome.stderr.splitlines()[:-1]] == [".git", "db"]
    assert journal.shell("git fsck; git log --format=%s; sqlite3 db 'select * from u'; cat a") == "3\n2\n1\n7\n1\n"


@as_one_user
def test_listing_an_unreadable_file_does_not_make_it_later_work(journal):
    journal.shell("echo a >a")
    before = journal.snapshot()
    journal.run(sh("echo 2 >a; chmod 0 a"))
    assert journal.changes("--diff") == "changed  a (unreadable)\n"
    journal.undoes_to(before)
