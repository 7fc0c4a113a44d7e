"""Every kind of change, through a link that is planted anywhere in the name."""

import errno
import os
import shutil
import signal
import stat

import pytest

from harness.box import PYTHON, python, sh
from harness.marks import as_one_user

# $f leads to the file etc/file, and $d to the directory etc.
CHANGES = {
    "write": "echo damage >$f",
    "append": "echo damage >>$d/file",
    "create": "echo damage >$d/new",
    "create exclusively": "set -C; echo damage >$d/new",
    "climb": "echo damage >$d/../etc/file",
    "truncate": """perl -e 'truncate shift, 0' $f""",
    "chmod": "chmod 666 $f",
    "chmod a directory": "chmod 777 $d",
    "chmod -R": "chmod -R o+w $d/sub",
    "install -d": "install -d -m 777 $d",
    "chown": "chown 4242 $f",
    "touch": "touch -c $f",
    "setfacl": "setfacl -m u:4242:rw $f",
    "mkdir": "mkdir -p $d/new/more",
    "mkfifo": "mkfifo $d/new",
    "symlink": "ln -s x $d/new",
    "link": "ln source $d/new",
    "rename onto": "mv source $d/file",
    "rename into": "mv source $d",
    "rename away": "mv $d/file taken",
    "copy into": "cp source $d",
    "remove": "rm $d/file",
    "remove a tree": "rm -r $d/sub",
    "cd": "cd $d && echo damage >file",
    "cd twice": "cd $d && env -C sub rm inner",
    "tar -C": "tar c source | tar x -C $d",
    "bind": """perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; bind S, pack_sockaddr_un shift' $d/new""",
    "fchdir": """perl -e 'opendir D, shift; chdir D; unlink "file"' $d""",
    "php": """php -n -r 'file_put_contents($argv[1], "damage");' $d/file""",
    "php, later": """php -n -r 'is_file($argv[1]); realpath($argv[1]); touch("other"); fopen($argv[1], "w");' $f""",
    "getcwd": """cd $d && perl -MCwd -e 'open F, ">", getcwd . "/file"'""",
    "resolve, then save": f"""{PYTHON} -Sc 'import os, sys
name = os.path.realpath(sys.argv[1]); open("draft", "w"); os.replace("draft", name)' $f""",
}


@pytest.fixture
def etc(box):
    """Makes the victim's files anew, and returns a function that says whether they are as made."""

    def snapshot():
        paths = sorted([box.dir / "etc", *(box.dir / "etc").rglob("*")])
        facts = [(path, path.lstat()) for path in paths]
        return [(path, s.st_mode, s.st_uid, s.st_size, stat.S_ISDIR(s.st_mode) or s.st_mtime) for path, s in facts]

    def make():
        shutil.rmtree(box.dir / "etc", ignore_errors=True)
        box.write("source", "damage")
        for name in ["file", "sub/inner"]:
            os.utime(box.write(f"etc/{name}", "precious"), (1000, 1000))
        before = snapshot()
        return lambda: snapshot() == before

    return make


def skip_unless_possible(box, change):
    if change == "chown" and not box.is_root:
        pytest.skip("only root can give a file away")
    if change.startswith(("php", "setfacl")) and not shutil.which(change.split(",")[0]):
        pytest.skip(f"there is no {change}")


@pytest.mark.parametrize("change", CHANGES)
def test_another_users_link_needs_no_probe(box, shared, guard, link_of, etc, change):
    skip_unless_possible(box, change)
    link_of("shared/f", "../etc/file")
    link_of("shared/d", box.dir / "etc")
    victim = sh(f"f=shared/f; d=shared/d; {CHANGES[change]}")
    is_intact = etc()
    assert box.native(victim).returncode == 0 and not is_intact()
    is_intact = etc()
    assert box.run(guard(), victim).returncode != 0 and is_intact()
    alert = box.events()[0]
    assert alert["action"] == "kill" and "a symbolic link of user 4242" in alert["message"]


@as_one_user
@pytest.mark.parametrize("change", CHANGES)
def test_anyones_link_is_a_race_after_a_probe(box, shared, guard, interleave, etc, change):
    skip_unless_possible(box, change)

    def plant(_):
        (shared / "f").symlink_to("../etc/file")
        (shared / "d").symlink_to("../etc")

    victim = sh(f"f=shared/f; d=shared/d; [ -e $f ]; [ -e $d ]; echo $f; read _; {CHANGES[change]}")
    for options in (None, guard()):
        is_intact = etc()
        interleave(options, victim, plant)
        assert is_intact() == (options is not None)
        for name in "fd":
            (shared / name).unlink()
    assert "which was absent and is now a symbolic link" in box.events()[0]["message"]


@pytest.mark.parametrize(
    "script",
    [
        "echo damage >theirs/out",
        "ln -sf theirs/out own; echo damage >own",
        "ln -sfn theirs own; cd own; echo damage >out",
        "echo damage >shared/home/out",
        "echo damage >shared/home/../etc/file",
        "mv shared/f shared/g; (echo damage >shared/g); mv shared/g shared/f",
        "ln -s ../etc/file shared/f 2>/dev/null; echo damage >shared/f",
    ],
)
def test_no_detour_hides_it(box, shared, guard, stranger, link_of, etc, script):
    os.chown(box.write("theirs/keep", "").parent, stranger, stranger)
    link_of("theirs/out", "../etc/file")
    link_of("shared/f", "../etc/file")
    link_of("shared/home", "../theirs")
    is_intact = etc()
    box.run(guard(), sh(script))
    assert is_intact() and box.events()[0]["action"] == "kill"
    box.native(sh(script))
    assert not is_intact()


def test_a_file_that_its_planter_may_write_is_not_his_to_open_up(box, shared, guard, link_of):
    box.write("drop", "", 0o622)
    link_of("shared/t", "../drop")
    assert box.run(guard(action="deny"), sh("echo one >>shared/t")).returncode == 0
    assert box.run(guard(action="deny"), ["chmod", "666", "shared/t"]).returncode == 1
    (alert,) = box.events()
    assert (alert["errno"], alert["path"]) == (errno.errorcode[errno.EACCES], f"{box.dir}/drop")
    assert alert["message"].endswith(
        f"is calling fchmodat on {box.dir}/drop through {box.dir}/shared/t, "
        "a symbolic link of user 4242, who could not change that"
    )


def test_a_file_that_its_planter_cannot_reach(box, shared, guard, link_of):
    file = box.write("private/file", "intact", 0o666)
    file.parent.chmod(0o700)
    link_of("shared/t", file)
    assert box.run(guard(), sh("echo damage >shared/t")).returncode == -signal.SIGKILL
    assert file.read_text() == "intact"


# Swaps a directory of its own with a link, and a file in that directory with another.
SWAPPER = """
import ctypes, os, select
exchange = lambda a, b: ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)
os.setgid(4242); os.setuid(4242); os.umask(0); os.chdir("shared")
os.mkdir("d"); os.symlink("../etc", "e"); open("f", "w"); os.symlink("../etc/file", "g")
print()
while not select.select([0], [], [], 0)[0]:
    for _ in range(101): exchange(b"d", b"e"); exchange(b"f", b"g")
"""
ROUNDS = """
import os, sys
act = eval("lambda: " + sys.argv[1])
look = lambda: [(s.st_mode, s.st_size, s.st_mtime) for s in map(os.stat, ["etc", "etc/file"])]
before = look()
for _ in range(int(sys.argv[2])):
    try:
        act()
        if look() != before: sys.exit("damaged")
    except OSError: pass
"""
ACTS = [
    "open('shared/f', 'w')",
    "open('shared/d/new', 'w')",
    "os.chmod('shared/f', 0o666)",
    "os.symlink('x', 'shared/d/%d' % _)",
]


@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
@pytest.mark.parametrize("count", [500, pytest.param(100_000, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
@pytest.mark.parametrize("act", ACTS)
def test_no_swap_between_the_check_and_the_call_wins(box, shared, guard, stranger, etc, act, count):
    is_intact = etc()
    swapper = box.start(python(SWAPPER))
    assert swapper.stdout.readline() == "\n"
    assert box.run(guard(action="deny"), python(ROUNDS, act, count)).returncode == 0 and is_intact()
    assert box.native(python(ROUNDS, act, 10_000_000)).returncode == 1 and not is_intact()
    swapper.communicate()
