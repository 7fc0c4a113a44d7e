"""Each example holds against the ordinary tools that defeat a careless policy."""

import os
import socket

import pytest

from harness.box import PYTHON, python, sh
from harness.stage import SOURCE_ROOT

pytestmark = pytest.mark.xdist_group("example_policies")

EXAMPLES = SOURCE_ROOT / "supervisors/examples"


@pytest.fixture
def example(compiled):
    return lambda name, **settings: compiled(EXAMPLES / f"{name}.sup", **settings)


def contents(directory):
    return {
        str(path.relative_to(directory)): (
            os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in directory.rglob("*")
    }


@pytest.mark.parametrize("name", "secret no-leak redirect no-new-code tripwire quota disguise depends mirror".split())
def test_it_is_short(name):
    assert len((EXAMPLES / f"{name}.sup").read_text().splitlines()) < 25


def test_secret(box, example):
    box.write("p/keys/key", "KEY")
    theft = """cat; mv p/keys/key a; ln p/keys/key b; cp -al p c; mkdir m; cat a b c/keys/key
        unshare -rm sh -c 'mount --bind p m; cat m/keys/key'; echo tried"""
    options = example("secret", dir="p/keys")
    assert box.run(options, sh(theft)).stdout == "tried\n"
    assert box.native(sh('"$@" <p/keys/key', *box.command(options, ["cat"]))).stdout == ""
    assert box.native(sh("rm -rf a b c; ln p/keys/key b; cat b")).stdout == "KEY"


LEAKS = {
    "inherited": "early.sendall(os.read(0, 99))",
    "sendfile": "os.sendfile(early.fileno(), os.open('key', os.O_RDONLY), 0, 99)",
    "splice": """
drain, fill = os.pipe()
if os.fork() == 0:
    # Once the parent waits in its call, or has gone.
    parent = os.getppid()
    while os.getppid() == parent and "splice" not in (place := open(f"/proc/{parent}/wchan").read()) and "pipe" not in place:
        os.sched_yield()
    os.write(fill, open("key", "rb").read())
else:
    os.splice(drain, early.fileno(), 99)
""",
}


@pytest.mark.parametrize("leak", LEAKS)
def test_no_leak(box, example, leak):
    box.write("key", "KEY")

    def received(wrap):
        with socket.create_server(("127.0.0.1", 0)) as server:
            script = f"import os, socket\nearly = socket.create_connection({server.getsockname()})\n{LEAKS[leak]}"
            box.native(sh('"$@" <key' if leak == "inherited" else '"$@"', *wrap(python(script))))
            server.setblocking(False)
            try:
                with server.accept()[0] as connection:
                    return connection.recv(99)
            except BlockingIOError:
                return b""

    assert received(lambda argv: argv) == b"KEY"
    assert received(lambda argv: box.command(example("no-leak", secrets="key"), argv)) == b""


@pytest.mark.parametrize(
    "use",
    [
        "stat -c %s f", "cp f copy; cat copy", "cp other f", "sed -i s/in/out/ f", "truncate -s2 f", "chmod 600 f",
        "mv other f", "mv f moved; cat moved", "rm f; echo new >f", "rm f; ln other f",
        "touch -d 2001-01-01 f; date -r f +%Y",
    ],
)  # fmt: skip
def test_redirect_acts_as_the_stand_in_would(box, example, use):
    for home in ("native", "work"):
        box.write(f"{home}/other", "other")
    box.write("native/f", "stand-in")
    real = box.write("work/f", "real")
    box.write("stand-in", "stand-in")
    before = real.stat()
    options = example("redirect", **{"from": "work/f", "to": "stand-in"})
    assert box.run(options, sh(f"cd work; {use}")) == box.native(sh(f"cd native; {use}"))
    assert contents(box.dir).get("stand-in") == contents(box.dir / "native").get("f")
    assert (real.read_text(), real.stat().st_ctime_ns) == ("real", before.st_ctime_ns)


@pytest.mark.parametrize("trick", ["ln -sf work/f stand-in; echo x >work/f", "ln work/f g; echo x >g", "mv work w; echo x >w/f"])
def test_redirect_never_touches_the_real_file(box, example, trick):
    real = box.write("work/f", "real")
    box.write("stand-in", "stand-in")
    box.run(example("redirect", **{"from": "work/f", "to": "stand-in"}), sh(trick))
    assert real.read_text() == "real"


MEMFD = "import os; fd = os.memfd_create('x'); os.write(fd, open('/bin/echo', 'rb').read()); os.execve(fd, ['x', 'RAN'], {})"


@pytest.mark.parametrize(
    "way",
    [
        "cp /bin/echo a; ./a RAN",
        "cp /bin/echo a; mv a b; ./b RAN",
        ": >a; ln a b; cat /bin/echo >a; chmod +x b; ./b RAN",
        "cp /bin/echo a; $(ldd /bin/echo | grep -o '/[^ ]*ld-linux[^ ]*') ./a RAN",
        "printf '#!/bin/sh\\necho RAN' >a; chmod +x a; ./a",
        "cp /bin/dash a; ./old",
        f'{PYTHON} -Sc "{MEMFD}"',
    ],
    ids="plain mv ln loader script interpreter memfd".split(),
)
def test_no_new_code(box, example, way):
    box.write("old", "#!./a\necho RAN\n", 0o755)
    script = sh(f"rm -f a b; {way}; /bin/echo old code runs")
    assert box.native(script).stdout == "RAN\nold code runs\n"
    assert box.run(example("no-new-code"), script).stdout == "old code runs\n"


@pytest.mark.parametrize(
    "harm",
    ["for f in *; do echo x >../tmp; mv ../tmp $f; done", "gzip *", "for f in *; do echo x >$f; done", "for f in *; do ln $f t; echo x >t; rm t; done"],
)
def test_tripwire(box, example, harm):
    def damage(run):
        files = [box.write(f"d/{number}", "whole") for number in range(30)]
        outcome = run(sh(f"cd d; {harm}; echo finished"))
        return outcome.stdout, sum(not file.exists() or file.read_text() != "whole" for file in files)

    said, damaged = damage(lambda argv: box.run(example("tripwire", limit=10), argv))
    assert said == "" and 0 < damaged <= 10
    box.native(sh("rm -r d"))
    assert damage(box.native) == ("finished\n", 30)


@pytest.mark.parametrize(
    "fill",
    [
        "cp in out",
        "cat in | cat >out",
        "dd if=/dev/zero of=out bs=$N count=1",
        "fallocate -l $N out",
        "python3 -Sc \"import mmap; f = open('out', 'w+b'); f.truncate($N); mmap.mmap(f.fileno(), 0).write(b'x' * $N)\"",
        "python3 -Sc \"import mmap; f = open('out', 'w+b'); f.truncate(9); m = mmap.mmap(f.fileno(), 0); m.resize($N); m.write(b'x' * $N)\"",
        "python3 -Sc \"import ctypes as c, mmap; f = open('out', 'w+b'); f.truncate($N)\n"
        "for at in range(0, $N, 4096): c.memset(c.byref(c.c_char.from_buffer(mmap.mmap(f.fileno(), 1, offset=at))), 1, 4096)\"",
        "for i in 1 2 3 4; do head -c $((N / 4)) in >>out & done; wait",
    ],
    ids="cp pipe write fallocate mapping grown pages parallel".split(),
)
def test_quota(box, example, fill):
    for size, fits in [(102_400, True), (409_600, False)]:
        box.write("in", b"x" * size)
        box.write("out", "")
        outcome = box.run(example("quota", limit=102_400), sh(fill), env={"N": str(size)})
        out = box.dir / "out"
        if fits:
            assert (outcome.returncode, out.stat().st_size) == (0, size)
        else:
            assert "quota" in outcome.stderr and out.stat().st_blocks * 512 < 120_000


def test_disguise(box, example):
    script = sh("""date -u +%Y; uname -n; id -u; id -g
        python3 -Sc 'import os, socket, time; print(time.gmtime().tm_year, socket.gethostname(), *os.getresuid())'""")
    disguised = "2001 elsewhere 4242 4242 2001 elsewhere 4242 4242 4242".split()
    assert box.run(example("disguise"), script).stdout.split() == disguised
    assert not set(box.native(script).stdout.split()) & set(disguised)


@pytest.mark.parametrize("date", [1_000_000_000, 4_000_000_000])
def test_a_disguised_deadline_comes_when_the_disguised_clock_says(box, example, date):
    script = python("""if True:
        import ctypes, time
        c, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        for wait in (lambda t: c.sem_timedwait(semaphore, t)), (lambda t: c.clock_nanosleep(0, 1, t, None)):
            deadline = time.time_ns() + 200_000_000
            wait((ctypes.c_long * 2)(*divmod(deadline, 10**9)))
            print(time.time_ns() >= deadline)""")
    assert box.run(example("disguise", date=date), script).stdout == "True\nTrue\n"


def test_a_database_that_is_only_queried_is_an_input(box, example):
    box.native(["sqlite3", "in.db", "create table t(a)"])
    box.run(example("depends"), sh("sqlite3 in.db 'select * from t' >out"))
    made, used = (box.dir / "build.d").read_text().split(": ")
    assert made == f"{box.dir}/out" and f"{box.dir}/in.db" in used


def test_depends(box, example):
    box.write("my $ource.c", '#include "a.h"\nint main(void) {}\n')
    header = box.write("a.h", "")
    box.write("unused.h", "")
    build = "mkdir new; gcc -o new/tmp my*.c; mv new/tmp new/program; mv new bin"
    assert box.run(example("depends"), sh(build)).returncode == 0
    made, used = (box.dir / "build.d").read_text().split(": ")
    assert made == f"{box.dir}/bin/program"
    assert str(header) in used and "/cc1 " in used and "/dash " in used and "unused" not in used

    box.write("Makefile", f"include build.d\n{made}:\n\ttrue\n")
    assert box.native(["make", "-q"]).returncode == 0
    os.utime(header, (2e9, 2e9))
    assert box.native(["make", "-q"]).returncode == 1


@pytest.mark.parametrize(
    "work",
    [
        "echo a >f; echo b >>f; echo c >old; : >empty",
        "cp /bin/ls big; cp -r /etc/skel s; truncate -s 100 big; chmod 600 old; ln -s old link",
        "mkdir -p a/b; echo x >a/b/f; mv a z; sed -i s/x/y/ z/b/f; rm old; mkdir e; rmdir e",
        "mkdir ../o; echo x >../o/f; mv ../o .; mv old ..",
        "for i in 1 2 3; do seq 300 | while read n; do echo $i $n; done >>f & done; wait",
        "sqlite3 db 'create table t(a); insert into t select randomblob(99999); update t set a = 1; vacuum'",
        "sqlite3 db 'pragma journal_mode=wal; create table t(a); insert into t values (1)'",
        "python3 -Sc \"import mmap; f = open('old', 'r+b'); mmap.mmap(f.fileno(), 0).write(b'new')\"",
        "python3 -Sc \"import mmap, os; f = open('old', 'r+b'); m = mmap.mmap(f.fileno(), 0); os.replace('old', 'n'); m.write(b'new')\"",
        "(echo x >old/f) 2>/dev/null || echo failed >f",
    ],
    ids="echo cp rename across parallel sqlite wal mapping renamed-mapping failure".split(),
)
def test_mirror(box, example, work):
    for home in ("dir", "copy"):
        box.write(f"{home}/old", "old")
    before = contents(box.dir / "dir")
    outcome = box.run(example("mirror", dir="dir", copy="copy"), sh(f"set -e; cd dir; {work}"))
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert contents(box.dir / "copy") == contents(box.dir / "dir") != before
