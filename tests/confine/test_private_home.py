"""Nothing of the user's goes with the private directory, and the monitor lends it no rights."""

import os
import re
import tempfile
import time
from pathlib import Path

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, confined, names_in

QUIET = Outcome(0, "", "")
DAY = 24 * 60 * 60


def homes(box):
    return sorted(box.dir.glob(".local/state/chaperone/homes/*"))


def old_file(box, name):
    os.utime(box.write(name, "precious", 0o640), (1000, 1000))


@pytest.fixture(params=["same file system", "another"])
def env(request, box):
    if request.param != "another":
        yield {}
        return
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == box.dir.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        box.own(Path(directory))
        yield {"TMPDIR": directory}
        assert os.listdir(directory) == []


@pytest.mark.parametrize("place", ["a b", ".local/share/app/x", ".hidden", ".tmpdir/x", ".cache/x"])
def test_a_file_that_is_moved_there_is_kept_and_named(box, env, place):
    old_file(box, "d/file")
    script = sh('mkdir -p "$(dirname ~/"$1")" && mv d/file ~/"$1"', place)
    outcome = confine(box, ["--write", "d"], script, env=env)
    [home] = homes(box)
    assert outcome.returncode == 0 and f"'{place}'" in outcome.stderr and str(home) in outcome.stderr
    kept = (home / place).stat()
    assert ((home / place).read_text(), kept.st_mode & 0o777, kept.st_mtime) == ("precious", 0o640, 1000)
    assert home.parent.stat().st_mode & 0o777 == 0o700


def test_what_is_saved_in_a_directory_named_tmp_is_kept(box):
    outcome = confine(box, [], sh("mkdir -p ~/tmp && echo precious >~/tmp/f"))
    assert "'tmp/f'" in outcome.stderr and (homes(box)[0] / "tmp/f").read_text() == "precious\n"


def test_a_directory_named_after_the_project_is_no_private_one(box):
    box.write("d/chaperone-master/keep", "")
    box.write("d/sub/file", "")
    script = python("import os; os.rename('d/sub', 'd/chaperone-master/sub')")
    assert confine(box, ["--write", "d", "--deny", "**/*.env"], script) == QUIET


def test_a_moved_directory_is_kept_however_closed(box):
    old_file(box, "d/sub/inner/file")
    os.link(box.dir / "d/sub/inner/file", box.dir / "d/sub/inner/twin")
    script = 't=$TMPDIR; mkdir $t/new; mv d/sub $t/new; chmod 300 $t/new/sub/inner $t/new $t'
    assert "is kept" in confine(box, ["--write", "d"], sh(script)).stderr
    (homes(box)[0] / ".tmpdir/new/sub/inner").chmod(0o700)
    assert (homes(box)[0] / ".tmpdir/new/sub/inner/twin").read_text() == "precious"


def test_settings_are_kept_in_silence_and_scratch_files_not_at_all(box, env):
    scratch = 'mkdir ~/.cache; echo >~/.cache/c; echo >"$TMPDIR/t"; mkfifo ~/fifo'
    assert confine(box, [], sh(scratch), env=env) == QUIET
    assert names_in(box) == set()
    assert confine(box, [], sh(f"{scratch}; echo set >~/.apprc; ln -s /etc ~/.l"), env=env) == QUIET
    [home] = homes(box)
    assert {path.name for path in home.iterdir()} - {"fifo"} == {".apprc", ".l"}
    assert (home / ".l").is_symlink()


def test_a_home_goes_after_a_week(box):
    for _ in range(2):
        confine(box, [], sh("echo >~/report"))
    older, newer = homes(box)
    other = box.write(".local/state/chaperone/homes/mine/file", "").parent
    for home, days in [(older, 8), (newer, 6), (other, 8)]:
        os.utime(home, (time.time() - days * DAY,) * 2)
    assert confine(box, [], ["true"]) == QUIET
    assert homes(box) == [newer, other]


def test_what_cannot_be_moved_stays_where_it_is(box):
    box.write("state", "a file")
    outcome = confine(box, [], sh("echo x >~/report"), env={"XDG_STATE_HOME": f"{box.dir}/state"})
    assert Path(re.search("stays in (.*);", outcome.stderr)[1], "report").read_text() == "x\n"


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rename", ['mv "$HOME" h', "mv t u && ln -s u/* h"])
def test_no_other_name_gets_denied_files_into_it(box, engine, rename):
    box.write("d/app/prod.env", "precious")
    box.write("d/t/keep", "")
    script = sh(f"rm t/keep; {rename} && mv app h/.app")
    options = ["--write", ".", "--deny", "**/*.env"]
    start = {"cwd": box.dir / "d", "env": {"TMPDIR": f"{box.dir}/d/t"}}
    assert confine(box, options, script, engine, **start).returncode == 1
    assert (box.dir / "d/app/prod.env").read_text() == "precious"


@pytest.mark.parametrize("engine", ENGINES)
def test_nor_into_that_of_another_run(box, engine):
    def survives(options):
        secret = box.write("d/app/prod.env", "precious")
        other = box.start(confined(box, [], sh('echo "$TMPDIR"; read _')), env={"TMPDIR": f"{box.dir}/d"})
        confine(box, ["--write", "d", *options], ["mv", "d/app", other.stdout.readline().strip()], engine)
        other.communicate("\n")
        return secret.exists()

    assert survives(["--deny", "**/*.env"])
    assert not survives([])


def test_once_renamed_it_is_the_commands_output(box):
    box.write("d/keep", "")
    script = sh('echo x >"$TMPDIR/file"; mv "$HOME" d/out')
    assert confine(box, ["--write", "d"], script, env={"TMPDIR": f"{box.dir}/d"}) == QUIET
    assert (box.dir / "d/out/.tmpdir/file").read_text() == "x\n"


def test_the_monitor_removes_nothing_that_the_command_may_not(box):
    if not box.is_root:
        pytest.skip("only root's monitor has more rights than its command")
    theirs = box.write("d/sub/theirs/file", "precious")
    for path in (theirs, theirs.parent):
        os.chown(path, 1234, 1234)
    assert confine(box, ["--write", "d"], ["rm", "-r", "d/sub"]).returncode == 1
    confine(box, ["--write", "d"], sh("mv d/sub ~/sub"))
    os.utime(homes(box)[0], (0, 0))
    confine(box, [], ["true"])
    assert [path.read_text() for path in box.dir.rglob("theirs/file")] == ["precious"]


@pytest.mark.parametrize("engine", ENGINES)
def test_no_grant_reaches_the_kept_homes(box, engine):
    box.write("d/file", "")
    place = ".local/state/chaperone"
    for script in ["ln -s d .local", f"mkdir -p {place}/homes", f"ln -s ../../d {place}"]:
        assert confine(box, ["--write", "."], sh(script), engine).returncode == 1, script
    assert not os.path.lexists(box.dir / place)


def test_a_sparse_file_is_not_blown_up(box, env):
    script = python("import os; open(os.path.expanduser('~/hole'), 'w').truncate(2 << 30)")
    place = re.search(" in (/.*);", confine(box, [], script, env=env).stderr)[1]
    assert Path(place, "hole").stat().st_blocks == 0
    Path(place, "hole").unlink()
    Path(place).rmdir()
