"""Where others can write, calls go through handles, and other users' honest links are no race."""

import os
import shutil
import shutil

import pytest

from harness.box import Outcome, python, sh

CALLS = """
import ctypes, errno, os, socket, stat
os.chdir("shared/w")
os.mkdir("d"); os.chmod("d", 0o777); open("d/f", "w").close()
for name, target in {"l": "d", "lf": "d/f", "dangling": "d/new", "loop": "loop", "far": "no/x"}.items():
    os.symlink(target, name)
libc = ctypes.CDLL(None, use_errno=True)
def opened(fd):
    facts = fd, os.get_inheritable(fd), os.path.basename(os.readlink(f"/proc/self/fd/{fd}"))
    os.close(fd)
    return facts
def open2(name, flags, resolve):
    fd = libc.syscall(437, -100, name.encode(), (ctypes.c_uint64 * 3)(flags, 0, resolve), ctypes.c_size_t(24))
    # openat2(2): any rename on the machine during a ".." gives EAGAIN, and the caller tries again.
    if fd < 0 and ctypes.get_errno() == errno.EAGAIN: return open2(name, flags, resolve)
    return opened(fd) if fd >= 0 else ctypes.get_errno()
def enter(name):
    here = os.open(".", os.O_PATH)
    try: os.chdir(name); return os.path.basename(os.getcwd())
    finally: os.fchdir(here); os.close(here)
W, C = os.O_WRONLY, os.O_WRONLY | os.O_CREAT
acts = [lambda n, flags=flags: opened(os.open(n, flags)) for flags in (
    W, W | os.O_NOFOLLOW, os.O_DIRECTORY, os.O_DIRECTORY | os.O_NOFOLLOW, os.O_PATH, os.O_PATH | os.O_NOFOLLOW)]
acts += [lambda n: open2(n, W, 4), lambda n: open2(n, W, 8), enter, lambda n: os.truncate(n, 3),
    lambda n: os.chmod(n, 0o777), lambda n: os.lchown(n, -1, -1), lambda n: os.utime(n, (5, 5)),
    lambda n: (os.link("d/f", n), os.unlink(n)), lambda n: (os.mkdir(n), os.rmdir(n)),
    lambda n: (os.rename(n, "l/moved"), os.rename("d/moved", n)),
    lambda n: (opened(os.open(n, C | os.O_EXCL)), os.unlink(n)),
    lambda n: opened(os.open(n, C | os.O_NOFOLLOW)), lambda n: opened(os.open(n, C, 0o640))]
names = "lf l/f d/f/ d/f/x l/ l/. l/.. l/../l//f dangling loop far l/absent l/absent/ d/no/x l/no/.. .//d/./f".split()
for name in names + ["l/" + "x" * 300]:
    for probes in (False, True):
        for number, act in enumerate(acts):
            if probes: os.path.lexists(name)
            try: print(name, number, act(name))
            except OSError as error: print(name, number, errno.errorcode[error.errno])
print(sorted(os.listdir("/proc/self/fd")))
os.system("find . -printf '%p %y %m %s\\n' -type d -size +0 | sort")
"""


@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_calls_give_their_native_results(box, shared, guard, mode):
    outcomes = []
    for run in (box.native, lambda argv: box.run(guard(), argv)):
        shutil.rmtree(shared / "w", ignore_errors=True)
        box.write("shared/w/keep", "").parent.chmod(mode)
        outcomes.append(run(python(CALLS)))
    assert (outcomes[0].returncode, outcomes[0].stderr) == (0, "")
    assert outcomes[1].stdout.splitlines() == outcomes[0].stdout.splitlines()
    assert box.events() == []


def test_the_kernels_own_protection_still_holds(box, shared, guard, stranger):
    """The outcome depends on fs.protected_regular and fs.protected_symlinks."""
    shared.chmod(0o1777)
    os.chown(box.write("shared/theirs", "", 0o666), stranger, stranger)
    for name, target in {"link": "theirs", "dangling": "absent"}.items():
        (shared / name).symlink_to(target)
        os.lchown(shared / name, stranger, stranger)
    script = sh("for n in theirs link dangling; do (echo >>shared/$n); done; rm -f shared/absent")
    assert box.run(guard(), script) == box.native(script)


@pytest.mark.parametrize("order", [1, -1], ids=["later", "earlier"])
def test_another_supervisor_sees_the_programs_own_arguments(box, shared, guard, order):
    box.write("shared/t", "")
    audit = ["-s", "audit", "-p", "calls=fchmodat,openat,renameat2"]
    argv = sh("cd shared; chmod 600 t; dd if=/dev/null of=t oflag=nofollow status=none; mv t u; mv u t")

    def seen(options):
        assert box.run(options, argv).returncode == 0
        calls = [event for event in box.events() if event.get("path", "").startswith(str(shared))]
        (box.dir / "log").unlink()
        return [(call["path"], call["args"], call["result"]) for call in calls]

    alone = seen(["--log", "log", *audit])
    assert len(alone) >= 4
    assert seen(sum([guard(), audit][::order], [])) == alone


def test_it_works_inside_confine(box, shared, guard):
    script = "cd shared; [ -e t ] || echo a >t; echo b >>t; chmod 600 t; mv t u; cat u; rm u"
    for rules in ([], ["--deny", "shared/keep"]):
        argv = [box.stage.chaperone, "confine", "--write", "shared", *rules, *guard(), "--", *sh(script)]
        assert box.native(argv) == Outcome(0, "a\nb\n", "")


def test_with_no_spare_descriptor_it_says_so_once(box, shared, guard):
    script = "import os, resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); os.chmod('shared/keep', 0o600); "
    assert box.run(guard(), python(script + "os.unlink('shared/keep')")) == Outcome(0, "", "")
    (note,) = box.events()
    assert note["action"] == "note" and "a spare descriptor" in note["message"]


@pytest.mark.parametrize(
    "script",
    [
        "echo x >shared/null",
        "echo x >shared/open",
        "echo x >shared/their-file; touch shared/their-file",
        "echo x >shared/next-door; chmod 600 shared/next-door",
        "mkdir -p shared/home/a/b; echo x >shared/home/a/b/c; chmod -R go-w shared/home/a; rm -r shared/home/a",
        "mkdir -p shared/etc; cat shared/etc/file; ls shared/etc; (cd shared/etc; cat file); echo x >etc/file",
        "cd shared/etc; cd -P ../etc/..; cd $HOME/etc; echo x >file",
        "rm -f shared/etc/absent; flock shared/etc/file true; mv shared/etc shared/e; rm shared/e",
        "echo x >private/link",
        "[ -L $PWD/shared/etc ]; [ -d $PWD/etc ]; echo x >$PWD/etc/file",
        "cd shared/here; mkdir -p -m 700 a/b; echo x >a/b/f; mv a c; cd c; echo x >>b/f; rm -r b",
    ],
)
def test_a_link_that_gives_its_owner_nothing(box, shared, guard, stranger, link_of, script):
    for directory in box.dir.parents[:-1]:
        assert directory.stat().st_mode & 1, "the other user must be able to get here"
    os.chown(box.write("theirs/file", "", 0o666), stranger, stranger)
    os.chown(box.dir / "theirs", stranger, stranger)
    (box.dir / "theirs").chmod(0o777)
    box.write("open", "", 0o666)
    box.write("etc/file", "")
    box.write("private/keep", "")
    targets = {"null": "/dev/null", "open": "../open", "their-file": "../theirs/file", "next-door": "keep"}
    for name, target in (targets | {"home": "../theirs", "etc": "../etc", "here": "."}).items():
        link_of(f"shared/{name}", target)
    link_of("private/link", "../etc/file")
    assert box.run(guard(), ["sh", "-ec", script]).returncode == 0
    assert box.events() == []


def test_an_access_control_list_counts(box, shared, guard, link_of):
    box.write("file", "")
    link_of("shared/t", "../file")
    for entry, is_race in [("u:4242:rw", False), ("u:4242:r", True), ("g:4242:rw", False), ("g:4242:rw,m::r", True)]:
        if box.native(sh(f"setfacl -b file && setfacl -m {entry} file")).returncode != 0:
            pytest.skip("there is no setfacl, or the file system has no such lists")
        assert (box.run(guard(), sh(": >shared/t")).returncode != 0) == is_race, entry


@pytest.fixture
def users(box, stranger):
    """The words that run a command as each of two users of one group, which owns the directory."""
    if not box.is_root:
        pytest.skip("only root can start another user's process")
    os.chown(box.dir, 0, 5000)
    box.dir.chmod(0o2775)
    return [f"setpriv --reuid={user} --regid={user} --groups=5000" for user in (4242, 4243)]


def test_what_a_service_user_in_the_tree_makes(box, shared, guard, users):
    shared.chmod(0o1777)
    makers = ["touch $n", "mkfifo $n", "sh -c ': >$0.new; mv $0.new $0' $n"]
    script = "".join(f"n=shared/{i}; [ -e $n ] || {users[0]} {make}; : 3<>$n; " for i, make in enumerate(makers))
    script += f"[ -e l ] || {users[0]} ln -s shared/0 l; echo x >l; "
    script += "ln -s ../root m; chown -h 4242 m; mv m n; echo x >n"
    (box.dir.parent / "root").touch()
    native = box.native(["sh", "-ec", script])
    box.native(sh("rm shared/[012] l n"))
    assert box.run(guard(), ["sh", "-ec", script]) == native
    assert box.events() == []


def test_two_users_share_a_database(box, guard, users):
    box.native(sh("umask 002; sqlite3 db 'pragma journal_mode=wal; create table t(x)'; chmod 664 db"))
    inserts = "for i in $(seq 60); do sqlite3 -cmd '.timeout 20000' db 'insert into t values(1)'; done"
    writers = [
        box.start([*user.split(), *box.command(["-s", "raceguard"], sh(f"umask 002; {inserts}"))]) for user in users
    ]
    complaints = [line for writer in writers for line in writer.communicate()[1].splitlines()]
    # Natively too, an insert fails if it finds the other's journal before that has its mode.
    assert all(line.startswith("Error") for line in complaints), complaints
    assert int(box.native(["sqlite3", "db", "select count(*) from t"]).stdout) == 120 - len(complaints)


def test_two_users_share_a_checkout(box, guard, users):
    git = "umask 002; g='git -c safe.directory=* -c user.name=n -c user.email=e'"
    steps = [
        "$g init -q --shared r; cd r; mkdir src; echo 1 >src/a; ln -s src/a link; ln -s src dir; $g add .; $g commit -qm a",
        "cd r; echo 2 >>link; echo 3 >dir/b; cd dir; mkdir c; cd ..; $g checkout -qb x; $g add .; $g commit -qm b; $g gc -q",
        "cd r; $g checkout -q -; $g merge -q x; $g rm -q link; $g checkout -q HEAD link; echo 4 >>link; $g stash -q",
    ]
    for number, step in enumerate(steps):
        command = box.command(["-s", "raceguard"], ["sh", "-fec", f"{git}; {step}"])
        assert box.native([*users[number % 2].split(), *command]) == Outcome(0, "", "")


@pytest.mark.parametrize(
    "script",
    [
        "[ -e shared/d ]; echo shared/d; read _; mkdir -p shared/d; echo secret >shared/d/out",
        "[ -e shared/d ]; echo shared/d; read _; [ -d shared/d ]; cd shared/d; echo secret >out",
        "[ -e shared/out ]; echo shared/out; read _; flock shared/out true; echo secret >shared/out",
    ],
    ids=["directory", "directory entered", "locked first"],
)
def test_what_is_planted_in_a_sticky_directory_gets_no_secret(box, shared, guard, stranger, unprotected, interleave, script):
    unprotected("regular")
    shared.chmod(0o1777)

    def plant(name):
        planted.append(name / "out" if name.name == "d" else name)
        for path, mode in {name: 0o777, box.write(planted[-1].relative_to(box.dir), ""): 0o666}.items():
            os.chown(path, stranger, stranger)
            path.chmod(mode)

    for options, content in [(None, "secret\n"), (guard(), "")]:
        planted = []
        interleave(options, sh(script), plant)
        assert planted[0].read_text() == content
        planted[0].unlink()
        shutil.rmtree(shared / "d", ignore_errors=True)
    (alert,) = box.events()
    assert "which was absent" in alert["message"] and "flock" not in alert["message"]


def test_users_take_turns_with_a_journal(box, shared, guard, stranger, unprotected, interleave):
    unprotected("regular")
    shared.chmod(0o1777)

    def make(name):
        os.chown(box.write(name.relative_to(box.dir), "", 0o666), stranger, stranger)

    script = "j=shared/wal; [ -e $j ]; : >$j; rm $j; echo $j; read _; [ -e $j ]; echo mine >>$j; cat $j"
    assert interleave(guard(), sh(script), make) == (0, "mine\n")
