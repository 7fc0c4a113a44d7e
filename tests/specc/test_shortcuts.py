"""The fast paths save time, and change nothing else."""

import json
import random
import re
import signal

import pytest

from harness.box import python, sh
from harness.marks import mostly_as_user

SEES_PROBES = """
import linux;
supervisor Sees {
  role intervene;
  after fileProbe(f) returns result when matches(f.raw, "*wanted*") { log("{} {}", f, result); }
}
"""

PRELUDE = """
import ctypes, errno, os, resource, sys, threading, zlib
libc = ctypes.CDLL(None, use_errno=True)
buffer = ctypes.create_string_buffer(512)
read_only = ctypes.c_void_p(ctypes.cast(libc.getpid, ctypes.c_void_p).value)
def error(result):
    return errno.errorcode[ctypes.get_errno()] if result < 0 else "ok"
checksum = zlib.crc32
def answer(call, name):
    ctypes.memset(buffer, 7, 512)
    return error(call()), name.startswith(b"/proc/") or checksum(buffer)
def probe(name, directory=-100):
    name = name.encode()
    print(name, *(answer(call, name) for call in (
        lambda: libc.fstatat(directory, name, buffer, 0),
        lambda: libc.fstatat(directory, name, buffer, 0x100),
        lambda: libc.fstatat(directory, name, buffer, 0x40000),
        lambda: libc.fstatat(directory, name, None, 0),
        lambda: libc.statx(directory, name, 0, 0x7FF, buffer),
        lambda: libc.fstatat(directory, name, read_only, 0),
        lambda: libc.statx(directory, name, 0x800, 0x7FF, buffer),
        lambda: libc.statx(directory, name, 0x900, 0xFFF, buffer),
        lambda: libc.statx(directory, name, 0x800, 0x7FF, None),
        lambda: libc.faccessat(directory, name, os.X_OK, 0x200),
        lambda: libc.faccessat(directory, name, os.W_OK, 0x100),
        lambda: libc.statx(directory, name, 0, -1, buffer),
        lambda: libc.statx(directory, name, 0x6000, 0x7FF, buffer),
        lambda: libc.faccessat(directory, name, os.W_OK, 0),
        lambda: libc.faccessat(directory, name, 8, 0),
    )))
"""

ODD_NAMES = """
os.dup2(os.open("full", os.O_PATH), 77)
directory = os.open("dir", os.O_PATH)
for name in ["wanted", "dir/wanted", "none/wanted", "file/wanted", "dir/../wanted", "wanted/..",
             "none/../wanted", "dangling/wanted", "loop/wanted", "link/wanted", "closed/wanted",
             "wanted" * 50, "dir/wanted/", "none/../link/wanted", "mine/wanted",
             "full/wanted", "full/wanted/", "full/wanted/.", "full/../full/wanted", "wanted-file",
             "none/../full/wanted", "wanted-link", "wanted-dir", "wanted-dir/.", "wanted-dir/",
             "wanted-dir/../dir", "/dev/null/wanted", "closed/../wanted-file", "full-link/wanted",
             "wanted-slash", "wanted-dangling", "mine/../full/wanted", "wanted-link/"]:
    probe(name)
    probe(os.path.abspath(".") + "/" + name)
    probe(name, directory)
    probe(name, 99)
probe("/proc/self/fd/77")
"""


def as_with_every_lever_off(box, options, argv, notes):
    """Returns the notes."""
    native = box.native(argv)
    assert (native.returncode, native.stderr) == (0, "")
    assert box.run(options, argv, env={"CHAPERONE_WITHOUT": "all"}) == native
    plain = notes()
    assert box.run(options, argv, env={"CHAPERONE_WITHOUT": ""}) == native
    assert notes() == plain
    return plain


def test_an_early_answer_is_the_kernels(box, compiled, notes):
    box.write("dir/file", "")
    box.write("file", "")
    box.write("full/wanted", "")
    box.write("closed/file", "").parent.chmod(0)
    box.write("wanted-file", "text", mode=0o444)
    box.write("wanted-dir/file", "")
    for name, text in {
        "wanted-link": "wanted-file",
        "dangling": "none",
        "loop": "loop",
        "link": "dir",
        "full-link": box.dir / "full",
        "wanted-slash": "wanted-file/",
        "wanted-dangling": "none",
        "mine": "/dev/fd/77",
    }.items():
        (box.dir / name).symlink_to(text)
    box.native(python(PRELUDE + ODD_NAMES))  # the first reading of a link changes its access time
    seen = as_with_every_lever_off(box, compiled(SEES_PROBES), python(PRELUDE + ODD_NAMES), notes)
    assert {f"{box.dir}/dir/wanted -2", f"{box.dir}/wanted-file 0"} <= set(seen)


CHANGES = {
    "setuid": "os.setresuid(65534, 65534, 0)",
    "setfsuid": "libc.setfsuid(65534)",
    "real id alone": "os.setresuid(65534, 0, 0)",
    "capset": "libc.capset((ctypes.c_int * 2)(0x20080522, 0), (ctypes.c_int * 6)())",
    "chroot": "os.chroot('jail')",
    "chroot by a thread": "t = threading.Thread(target=os.chroot, args=['jail']); t.start(); t.join()",
    "mount": "assert libc.unshare(0x20000) == libc.mount(0, b'/', 0, 0x44000, 0) == 0;"
    "assert libc.mount(b'jail' + top.encode(), top.encode(), 0, 0x1000, 0) == 0",
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
def test_a_program_that_becomes_unlike_the_monitor_is_not_answered_for(
    box, compiled, notes, change
):
    box.write("closed/file", "").parent.chmod(0)
    box.write(f"jail{box.dir}/closed/wanted", "")
    ask = "probe(top + '/closed/wanted')"
    # The id that statx gives of a new mount depends on what else the machine has mounted.
    forget_mount = "checksum = lambda data: zlib.crc32(data[:144] + data[152:])"
    argv = python(f"{PRELUDE}\n{forget_mount}\ntop = os.getcwd()\n{ask}\n{CHANGES[change]}\n{ask}")
    before, after = box.native(argv).stdout.splitlines()
    assert before != after
    assert box.run(compiled(SEES_PROBES), argv) == box.native(argv)


@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
def test_a_link_that_the_kernel_will_not_follow_is_not_followed_for_it(box, compiled):
    box.write("wanted-file", "")
    (box.dir / "strict").mkdir()
    mount = 'mount -t tmpfs -o nosymfollow none strict && ln -s .. strict/up && exec "$@"'
    ask = "for name in 'file', 'none': probe(os.path.abspath('strict/up/wanted-' + name))"
    argv = python(PRELUDE + ask)
    native = box.native(["unshare", "--mount", *sh(mount, *argv)])
    assert "ELOOP" in native.stdout and "ok" not in native.stdout
    command = box.command(compiled(SEES_PROBES), argv)
    assert box.native(["unshare", "--mount", *sh(mount, *command)]) == native


PROBE_THE_MONITOR = """
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(error(libc.fstatat(-100, b"other/%d/fd/2" % int(status["TracerPid"]), buffer, 0x100)))
"""


@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
def test_the_monitor_does_not_look_at_itself_for_the_program(box, compiled):
    (box.dir / "other").mkdir()
    box.dir.chmod(0o777)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    command = box.command(compiled(SEES_PROBES), python(PRELUDE + PROBE_THE_MONITOR))
    mounted = sh('mount --bind /proc other && exec "$@"', *nobody, *command)
    assert box.native(["unshare", "--mount", *mounted]).stdout == "EACCES\n"


# faccessat2 has one number on every ABI.
KILLS_FOR_PROBES = """
import struct
code = ctypes.create_string_buffer(struct.pack(
    "HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, 439, 6, 0, 0, 0x80000000, 6, 0, 0, 0x7FFF0000))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
libc.prctl(38, 1, 0, 0, 0)
libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)))
os.execv("/bin/dash", ["dash", "-c", "test -r wanted"])
"""


def test_the_programs_own_filter_comes_before_an_early_answer(box, compiled):
    box.write("map", f"dash {compiled(SEES_PROBES)[-1]}\n")
    argv = python(PRELUDE + KILLS_FOR_PROBES)
    assert box.native(argv).returncode == -signal.SIGSYS
    assert box.run(["--map", "map", "--log", "log"], argv).returncode == -signal.SIGSYS


STOPS_PER_PROBE = """
before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(500):
    os.access(sys.argv[1], os.F_OK)
    os.path.exists(sys.argv[1])
    libc.statx(-100, sys.argv[1].encode(), 0x800, 0x7FF, buffer)
print(round((resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before) / 1500))
"""


@mostly_as_user
def test_a_probe_takes_one_stop_unless_a_relative_name_passes_a_link(box, compiled):
    def stops(name, without):
        argv = python(PRELUDE + STOPS_PER_PROBE, name)
        return int(box.run(compiled(SEES_PROBES), argv, env={"CHAPERONE_WITHOUT": without}).stdout)

    box.write("file", "")
    (box.dir / "link").symlink_to("file")
    names = ("absent", "file", ".", box.dir / "link", "link")
    assert [stops(name, "notifications") for name in names] == [1, 1, 1, 1, 2]
    assert stops("absent", "notifications,early-answers") == 2
    assert stops("absent", "") == 1


def keyed_spec(seed, top):
    """Rules of a few families, among others, that log, deny, allow or change the path."""
    rng = random.Random(seed)
    names = ["a", "a/b", "a/b/c", "ab", "d", "d/e", "link", "link/b", "/dev/stdin", "/", f"{top}/d"]
    rules = []
    for number in range(40):
        name, event = json.dumps(rng.choice(names)), rng.choice(["fileRead(f)", "fileOpen(f)"])
        glob = json.dumps(rng.choice(["a/*", "./a*", "link/?", f"{top}/d/[e]", "/*", "*b", "/proc/self/*"]))
        keyed = [f"f == {name}", f"{name} == f", f"isInDir(f, {name})", f"matches(f, {glob})"]
        test = rng.choice(keyed * 3 + [f"f != {name}"])
        test += rng.choice(["", "", " && pid > 0", " && pid < 0", ' || f == "ab"'])
        action = rng.choice(["", "", "", "", "abort(EXDEV);", 'f.set("d/e");'])
        body = f'{{ if (f.raw in kNames) {{ log("{number} {{}}", f); {action} }} }}'
        rules.append(
            rng.choice([f"on {event} when {test} {body}", f"on ({event} | {test}) {body}"])
        )
    known = ", ".join(map(json.dumps, names))
    return (
        names,
        f"import linux;\nsupervisor Keyed {{\nconst set<string> kNames = {{{known}}};\n"
        + "\n".join(rules)
        + "}",
    )


OPEN_EACH = """
import ctypes, sys
libc = ctypes.CDLL(None, use_errno=True)
for name in [*(name.encode() for name in sys.argv[1:]), 1]:
    for flags in (0, 1):
        print(libc.open(name, flags) >= 0 or ctypes.get_errno())
"""


@mostly_as_user
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 12))]
)
def test_rules_found_by_their_names_run_as_they_would_one_by_one(box, compiled, notes, seed):
    for name in ("a/b/c", "ab", "d/e"):
        box.write(name, "")
    (box.dir / "link").symlink_to("a")
    names, spec = keyed_spec(seed, box.dir)
    box.write("keyed.sup", spec)
    specc = [box.stage.prefix / "bin/specc", "keyed.sup", "--emit-cpp", "-o", "keyed.cc"]
    assert box.native(specc).returncode == 0
    assert "addFamily" in (box.dir / "keyed.cc").read_text()

    def outcome(without):
        argv = python(OPEN_EACH, *names)
        ran = box.run(compiled(spec), argv, env={"CHAPERONE_WITHOUT": without})
        return ran, [re.sub(r"pipe:.*", "pipe", note) for note in notes()]

    one_by_one = outcome("rule-keys")
    assert len(one_by_one[1]) > 10
    assert outcome("") == one_by_one


LISTED = """
import linux;
supervisor Listed {
  on fileOpen(f) when isInDir(f, "/usr") {}
  on fileOpen(f) when isInDir(f, "/etc") {}
  on fileOpen(f) when f == "one" {}
  on fileOpen(f) when f == "two" {}
  on default { if (callName == "openat") abort(EXDEV); }
}
"""


@mostly_as_user
def test_a_rule_found_by_its_name_keeps_the_default_away(box, compiled):
    for name in ("two", "three"):
        box.write(name, name)
    outcome = box.run(compiled(LISTED), ["cat", "two", "three"])
    assert (outcome.stdout, outcome.stderr) == ("two", "cat: three: Invalid cross-device link\n")


SLOW_HANDLER = """
import linux;
supervisor Slow {
  role intervene;
  state int count = 0;
  const set<int> kTen = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  on getppid { for (a in kTen) for (b in kTen) for (c in kTen) count += 1; }
  on getpgid { count += 1; }
}
"""

# The busy processes are the oldest, so wait(2) comes to them first. They end only after the
# youngest has made all of its calls.
CROWD = """
import os, signal, sys
def child(work):
    if (pid := os.fork()) == 0:
        work()
        os._exit(0)
    return pid
def forever(call):
    while True:
        call()
others = [child(lambda: forever(call)) for call in (os.getppid, lambda: os.getpgid(0)) * 2]
others += [child(signal.pause) for _ in range(int(sys.argv[1]))]
os.waitpid(child(lambda: [os.getpgid(0) for _ in range(200)]), 0)
for pid in others:
    os.kill(pid, signal.SIGKILL)
print(sum(os.waitpid(pid, 0)[1] == signal.SIGKILL for pid in others))
"""


@mostly_as_user
@pytest.mark.parametrize("idle", [0, 60])
def test_a_slow_handler_and_busy_processes_starve_nobody(box, compiled, idle):
    assert box.run(compiled(SLOW_HANDLER), python(CROWD, idle)).stdout == f"{idle + 4}\n"


def test_an_unknown_lever_is_refused(box):
    outcome = box.run([], ["touch", "ran"], env={"CHAPERONE_WITHOUT": "polling,speed"})
    assert outcome.returncode == 125
    assert "cannot name 'speed'; use polling, " in outcome.stderr
    assert not (box.dir / "ran").exists()
