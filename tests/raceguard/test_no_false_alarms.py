"""Legitimate work goes as it does natively, with nothing in the log."""

import errno
import os
import signal

import pytest

from harness.box import PYTHON, Outcome, python, sh
from harness.marks import as_one_user
from harness.workloads import write_c_project

SCRIPTS = {
    # Section 5 of the paper.
    "a name is used again": "for n in 1 2 3; do [ -e t ] || echo $n >t; echo $n >>t; cat t; rm t; done",
    "a child creates what the parent probed": "[ -e t ] || touch t; echo x >t; cat t",
    "one name in several directories": "mkdir d; echo old >d/t; [ -e t ]; cd d; echo x >t; cat t",
    "an empty name": '[ -e "" ]; echo x >t; cat t',
    "a sibling makes a link": "echo old >f; test -e t; ln -s f t; echo x >t; cat f",
    "a sibling makes a hard link": "echo old >f; [ -e t ]; ln f t; echo x >t; cat f",
    "it is created through a link": "ln -s t l; [ -e t ]; echo a >l; ln t h; echo x >t; cat h",
    "a link leads nowhere": "ln -s l l; echo x >l; ln -s no/t m; [ -e no/t ]; echo x >m; echo x >/dev/stdout | cat",
    "a link is renamed to it": "ln -s f l; [ -e t ]; mv l t; echo x >t; cat f",
    "its directory is renamed": "mkdir -p a/b; ln -s f a/b/t; [ -e d/b/t ]; mv a d; echo x >d/b/t; cat d/b/f",
    "a sibling makes a FIFO": "[ -e t ]; mkfifo t; cat t & echo x >t; wait",
    "the open fails": "[ -e no/t ]; echo x >no/t; [ -e t ]; dd if=/dev/null of=t conv=nocreat; ls",
    "the mode and the umask": "umask 027; [ -e t ]; : >t; stat -c %a t",
    "a flock file": "[ -e t ]; flock t true; flock t echo x",
}


@pytest.mark.parametrize("strict", ["false", "true"])
@pytest.mark.parametrize("mode", ["700", "777", "1777"])
def test_ordinary_scripts(box, guard, strict, mode):
    for name, script in SCRIPTS.items():
        argv = sh(f'cd "$(mktemp -d)"; chmod {mode} .; {script}')
        assert box.run(guard(strict=strict), argv) == box.native(argv), name
        assert box.events() == [], name


@pytest.mark.parametrize("mode", [0o755, 0o777, 0o1777])
def test_a_dangling_link_of_ones_own(box, shared, guard, mode):
    shared.chmod(mode)
    box.write("shared/a.c", "int main(void) {}")
    box.write("shared/logs/old", "")
    for name in "abc":
        (shared / name).symlink_to(f"logs/{name}")
        os.lchown(shared / name, box.uid, box.gid)
    script = "cd shared; [ -f a ] || touch a; gcc -o b a.c; vim -es -u NONE -c 'norm ix' -c wq c; ls logs"
    assert box.run(guard(), sh(script)) == Outcome(0, "a\nb\nc\nold\n", "")


def test_a_link_from_another_terminal(box, guard, interleave):
    box.write("real", "")
    victim = sh("[ -e rc ]; echo rc; read _; echo x >>rc")
    assert interleave(guard(), victim, lambda name: name.symlink_to("real"))[0] == 0


@pytest.mark.parametrize("mode", [0o755, 0o777])
def test_writes_beside_the_trees_own_links(box, shared, guard, mode):
    shared.chmod(mode)
    script = """cd shared; : >t; for i in $(seq 50); do
  for make in 'ln -sf' 'ln -f'; do $make t f & sh -c 'test -e f; echo y >>f' || exit; wait; rm f; done; done"""
    assert (box.run(guard(), sh(script)).returncode, box.events()) == (0, [])


@pytest.mark.parametrize("mode", [0o755, 0o775, 0o1777])
def test_a_log_is_rotated_from_outside(box, shared, guard, mode):
    shared.chmod(mode)
    script = "while read _; do [ -e shared/log ]; echo; read _; echo line >>shared/log; echo; done"
    writer = box.start(box.command(guard(), sh(script)))

    def let_it_go_on():
        writer.stdin.write("\n")
        assert writer.stdout.readline() == "\n"

    for number in range(3):
        let_it_go_on()
        box.write("shared/log", "")
        let_it_go_on()
        (shared / "log").rename(shared / f"log.{number}")
    writer.communicate()
    assert ((shared / "log.2").read_text(), box.events()) == ("line\n", [])


REOPEN = """
import os
os.path.exists("shared/t")
print("shared/t")
input()
fd = os.open("shared/t", os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW)
os.write(fd, b"two")
print(fd, os.get_inheritable(fd), sorted(os.listdir("/proc/self/fd")))
"""


def test_two_jobs_share_a_log_unless_strict(box, shared, guard, interleave):
    def other_job(name):
        box.write("shared/t", "one ")

    outcomes = []
    for options in (None, guard(), guard(strict="true")):
        outcomes.append((*interleave(options, python(REOPEN), other_job), (shared / "t").read_text()))
        (shared / "t").unlink()
    assert outcomes[0] == outcomes[1] == (0, "3 False ['0', '1', '2', '3', '4']\n", "one two")
    assert outcomes[2] == (-signal.SIGKILL, "", "one ")
    assert len(box.events()) == 1


def test_a_reopen_keeps_the_programs_locks(box, shared, guard, interleave):
    script = """
import fcntl, os
os.path.exists("shared/t"); print("shared/t"); input()
fcntl.lockf(os.open("shared/t", os.O_RDONLY), fcntl.LOCK_SH)
os.open("shared/t", os.O_WRONLY)
print("POSIX" in open("/proc/self/fdinfo/3").read())
"""
    assert interleave(guard(), python(script), lambda name: box.write("shared/t", "")) == (0, "True\n")


def test_every_open_can_reopen(box, shared, guard, interleave, width):
    for how in ["openat", "open", "openat2", "creat"]:
        victim = [box.guest("temporary_file" + width), how]
        assert interleave(guard(), victim, lambda name: box.write("shared/t", ""))[0] == 0
        assert (shared / "t").read_text() == "damage"
        (shared / "t").unlink()
    assert box.events() == []


@pytest.mark.parametrize(("mode", "look"), [(0o755, "env test -p shared/t"), (0o777, "[ -p shared/t ]")])
def test_a_script_waits_for_the_fifo_of_a_service(box, shared, guard, stranger, mode, look):
    shared.chmod(mode)
    script = box.start(box.command(guard(), sh(f"{look}; echo; read _; {look} && echo hello >shared/t")))
    script.stdout.readline()
    os.mkfifo(shared / "t")
    (shared / "t").chmod(0o666)
    os.chown(shared / "t", stranger, -1)
    script.stdin.write("\n")
    assert (shared / "t").read_text() == "hello\n"
    assert (script.wait(), box.events()) == (0, [])


def test_an_exclusive_open_defends_itself(box, shared, guard, interleave):
    script = "import os; os.path.exists('t'); print('t'); input()\n"
    script += "try: open('t', 'x')\nexcept OSError as error: print(error.errno)"
    assert interleave(guard(), python(script), lambda name: name.symlink_to("f")) == (0, f"{errno.EEXIST}\n")
    assert box.events() == []


def test_a_later_supervisor_still_decides(box, guard):
    later = ["-s", "inject", "-p", "calls=openat", "-p", "path=t", "-p", "errno=EIO"]
    assert box.run([*guard(), *later], sh("[ -e t ]; echo x >t")).returncode != 0
    assert not (box.dir / "t").exists()


WORK = {
    "cmake": "cmake -B b >/dev/null && make -s -C b -j4 >/dev/null && ! b/program",
    "git": """git init -q a && cp *.c a && ln -s one.c a/link && cd a && git add . &&
git -c user.name=n -c user.email=e commit -qm m && git clone -q . ../b && cd ../b &&
git checkout -qb x && git rm -q *.c link && git checkout -q HEAD . && git gc -q && git fsck""",
    "rcs": "ci -q -l -t-t one.c && echo >>one.c && ! rcsdiff -q one.c >/dev/null && ci -q -u -mm one.c",
    "tar": "ln -s one.c s && ln two.c h && tar cf a.tar *.c s h && mkdir d && tar xf a.tar -C d && tar xf a.tar -C d",
    "venv": f"{PYTHON} -m venv --without-pip v && {PYTHON} -m venv --without-pip v && v/bin/python -c ''",
    "dpkg-deb": """mkdir -p p/DEBIAN && cp *.c p && printf 'Package: p\nVersion: 1\nArchitecture: all
Maintainer: m\nDescription: d\n' >p/DEBIAN/control && dpkg-deb --root-owner-group --build p >/dev/null &&
mkdir -p r/db/updates r/db/info && : >r/db/status && for n in 1 2; do
dpkg --force-not-root --force-script-chrootless --log=/dev/null --instdir=r --admindir=r/db -i p.deb >/dev/null; done""",
    "rsync": """mkdir a && cp *.c a && ln -s one.c a/s && ln a/two.c a/h && rsync -aH a/ b && echo >>a/one.c &&
rsync -aH --inplace a/ b && rsync -a --link-dest=../b a/ c && rm a/h && rsync -a --delete -b a/ c""",
    "stow": """mkdir -p dots/p/conf t && echo a >dots/p/rc && echo a >dots/p/conf/x && stow -d dots -t t p &&
for f in rc conf/x; do vim -es -u NONE -c 'set backup' -c 'norm ix' -c wq t/$f; done && stow -d dots -t t -R p""",
    "pip": f"""mkdir -p w/m-1.dist-info && cd w && echo >m.py && : >m-1.dist-info/RECORD &&
printf 'Metadata-Version: 2.1\nName: m\nVersion: 1\n' >m-1.dist-info/METADATA &&
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >m-1.dist-info/WHEEL &&
{PYTHON} -m zipfile -c ../m-1-py3-none-any.whl * && cd .. && {PYTHON} -m venv --without-pip v &&
v/bin/python "$(echo /usr/share/python-wheels/pip-*.whl)/pip" install -q --no-index --force-reinstall m-*.whl""",
}


@pytest.mark.parametrize("work", WORK)
def test_real_work(box, guard, work):
    box.dir.chmod(0o755 if box.is_root else 0o777)
    write_c_project(box)
    box.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(P C)\nadd_executable(program main.c one.c two.c)")
    umask = 0o022 if box.is_root else 0o002
    assert box.run(guard(), sh(WORK[work]), umask=umask) == Outcome(0, "", "")
    assert box.events() == []


@as_one_user
def test_read_only_opens_and_fstat_never_stop(box, guard):
    script = """
import os, resource, sys
before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(1000):
    fd = os.open("/dev/null", int(sys.argv[1])); os.fstat(fd); os.close(fd)
print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before)
"""
    assert int(box.run(guard(), python(script, os.O_RDONLY)).stdout) < 100
    assert 1000 <= int(box.run(guard(), python(script, os.O_WRONLY)).stdout) < 1100
