"""No new name takes a file out of a rule's reach, and a name that takes none out is given."""

from pathlib import Path

import pytest

from harness.box import python, sh
from harness.marks import as_one_user

pytestmark = pytest.mark.xdist_group("name_rules")

SECRET = 'on fileRead(f) when isInDir(f, "p/secret") { abort(EACCES); }'

# Makes each move in a process of its own, and prints the outcomes.
MOVES = """
import ctypes, errno, os, sys
libc = ctypes.CDLL(None, use_errno=True)
def exchange(a, b):
    if libc.renameat2(-100, a.encode(), -100, b.encode(), 2):
        raise OSError(ctypes.get_errno(), "")
for move in sys.argv[1:]:
    verb, a, b = move.split()
    if child := os.fork():
        os.waitpid(child, 0)
        continue
    try:
        {"mv": os.rename, "ln": os.link, "swap": exchange, "write": lambda a, b: open(a, "a").close()}[verb](a, b)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
    os._exit(0)
"""

FILES = "p/secret/key p/secret/key.pem p/open/note a/x a/x.pem b/y c/z d/z tmp tmp2".split()


def assert_moves(box, options, expected):
    for name in FILES:
        box.write(name, "KEY")
    outcome = box.run(options, python(MOVES, *expected))
    assert dict(zip(expected, outcome.stdout.split(), strict=True)) == expected


@pytest.mark.parametrize(
    "theft",
    [
        "mv p/secret/key k; cat k",
        "mv p/secret s; cat s/key",
        "mv p q; cat q/secret/key",
        "ln p/secret/key k; cat k",
        "ln -s p/secret/key l; ln -L l k; cat k",
        "mkdir q; cp -al p/secret/key q; cat q/key",
        "cd p/secret; mv ../../p ../../q; cat key",
        "mkdir m; unshare -rm sh -c 'mount --bind p m; cat m/secret/key'",
        "mkdir m; unshare -rm sh -c 'mount --rbind . m; cat m/p/secret/key'",
        "mkdir m e; unshare -rm sh -c 'mount -t overlay -o lowerdir=p:e none m; cat m/secret/key'",
    ],
)
def test_a_secret_keeps_its_name(box, rules, theft):
    def steal(run, home):
        box.write(f"{home}/p/secret/key", "KEY")
        return run(sh(theft), cwd=box.dir / home).stdout

    if steal(box.native, "native") != "KEY":
        assert "unshare" in theft
        pytest.skip("this user cannot make that mount")
    assert steal(lambda argv, cwd: box.run(rules(SECRET), argv, cwd=cwd), "guarded") == ""
    assert box.events("guarded/log")[0]["where"] == "test.sup:1"
    assert steal(lambda argv, cwd: box.run(rules("names unguarded;" + SECRET), argv, cwd=cwd), "free") == "KEY"


def test_the_event_names_both_names_and_the_rule(box, rules):
    box.write("p/secret/key", "KEY")
    box.run(rules('on fileRemove(f) when f == "x" { abort(EPERM); }\n' + SECRET), ["ln", "p/secret/key", "k"])
    (event,) = box.events()
    assert event["message"] == f"as {box.dir}/k, {box.dir}/p/secret/key would get round this rule"
    assert (event["action"], event["where"]) == ("deny", "test.sup:2")


def test_a_name_that_escapes_no_rule_is_given(box, rules):
    assert_moves(box, rules(SECRET), {
        "swap tmp p/secret/key": "EXDEV", "swap p/secret/key tmp": "EXDEV", "swap p a": "EXDEV",
        "mv p/secret/none tmp": "ENOENT", "mv p/open p/shut": "ok", "mv a e": "ok", "ln b/y y": "ok",
        "mv tmp p/secret/new": "ok", "mv p/secret/key p/secret/old": "ok", "mv c p/secret/c": "ok",
    })  # fmt: skip


def test_harmless_mounts_are_made(box, rules):
    box.write("p/secret/key", "KEY")
    script = ["unshare", "-rmpf", "--mount-proc", "sh", "-c", "mkdir -p m; mount -t tmpfs none m && echo made"]
    if box.native(script).stdout != "made\n":
        pytest.skip("this user cannot make namespaces")
    assert box.run(rules(SECRET), script).stdout == "made\n"


def test_no_mount_puts_other_files_under_an_allowed_name(box, rules):
    box.write("bin/keep", "")
    script = ["unshare", "-rm", "sh", "-c", "mount -t tmpfs none bin && echo covered"]
    if box.native(script).stdout != "covered\n":
        pytest.skip("this user cannot make namespaces")
    options = rules('on processExec(f) when !isInDir(f, {"/usr", "bin"}) { abort(EACCES); }')
    assert box.run(options, script).stdout == ""


def test_a_detached_mount_gives_no_other_name(box, rules):
    """The mounts of a namespace come apart when its last process ends."""
    script = """
import ctypes, os, socket
ours, theirs = socket.socketpair()
if os.fork() == 0:
    if ctypes.CDLL(None).unshare(0x10020000) == 0:
        socket.send_fds(theirs, [b"x"], [os.open("/dev", os.O_PATH)])
    os._exit(0)
theirs.close()
os.wait()
for fd in socket.recv_fds(ours, 1, 1)[1]:
    print(os.read(os.open("zero", os.O_RDONLY, dir_fd=fd), 1))
"""
    if box.native(python(script)).stdout == "":
        pytest.skip("this user cannot make namespaces")
    assert box.run(rules('on fileRead(f) when f == "/dev/zero" { abort(EACCES); }'), python(script)).stdout == ""
    assert "a mount that this process does not have" in box.events()[0]["message"]


def test_no_fault_handler_can_hold_a_call_in_the_kernel(box, rules):
    script = python("""if True:
        import ctypes, platform
        number = 323 if platform.machine() == "x86_64" else 282
        print(*(ctypes.CDLL(None).syscall(number, user_mode_only) > 0 for user_mode_only in (0, 1)))""")
    if box.native(script).stdout != "True True\n":
        pytest.skip("this user cannot handle the kernel's page faults")
    assert box.run(rules(SECRET), script).stdout == "False True\n"


LEAVES_A = {"mv a/x x": "EXDEV", "ln a/x x": "EXDEV", "mv a e": "EXDEV", "mv tmp a/new": "ok", "mv c e": "ok"}
ONLY_A_AND_B = {"mv tmp a/new": "EXDEV", "mv c a/c": "EXDEV", "mv a/x b/x": "ok", "mv b/y y": "ok", "mv d e": "ok"}
PEM = {"mv a/x.pem a/x.txt": "EXDEV", "mv a/x.pem y.pem": "ok", "mv tmp y.pem": "ok", "mv p q": "ok"}

SPELLINGS = {
    "if": ('on fileRead(f) { if (isInDir(f, "a")) abort(EACCES); }', LEAVES_A),
    "else": ('on fileRead(f) { if (!isInDir(f, "a")) return; else abort(EACCES); }', LEAVES_A),
    "event": ('event e ::= (fileRead(f) | isInDir(f, "a")); on e { abort(EACCES); }', LEAVES_A),
    "raw call": ("on openat(_, f, flags) when (flags & O_ACCMODE) == 0 && matches(f, \"a/\") { abort(EPERM); }", LEAVES_A),
    "later state": ('state bool late; on fileRead(f) when late && isInDir(f, "a") { abort(EACCES); }', LEAVES_A),
    "state": ('shared bool seen; on fileRead(f) when isInDir(f, "a") { seen = true; } on socket when seen { abort(EPERM); }', LEAVES_A),
    "sequence": ('on sequence (fileRead(f) | isInDir(f, "a")); any*; socket { abort(EPERM); }', LEAVES_A),
    "descriptor": ('fn bad(int fd) -> bool { return isInDir(path(fd), "a"); } on readFd(fd) when bad(fd) { abort(EIO); }', LEAVES_A),
    "text": ('on fileRead(f) when f.contains("/work/a/") { abort(EACCES); }', LEAVES_A),
    "parent": ('on fileRead(f) when f.parent == "a" { abort(EACCES); }', LEAVES_A),
    "local": ('on fileRead(f) { let bad = false; for (d in {"a"}) if (isInDir(f, d)) bad = true; if (bad) abort(EIO); }', LEAVES_A),
    "choice": ('state bool late; on fileRead(f) when isInDir(f, late ? "a" : "none") { abort(EACCES); }', LEAVES_A),
    "negated": ('on fileRead(f) when !isInDir(f, "a") && !isInDir(f, "b") && isInDir(f, ".") { abort(EIO); }', ONLY_A_AND_B),
    "loop": ("""fn ok(Path f) -> bool { for (d in {"a", "b"}) { if (isInDir(f, d)) return true; } return !isInDir(f, "."); }
        on fileRead(f) when !ok(f) { abort(EACCES); }""", ONLY_A_AND_B),
    "allow-list": ("""on fileRead(f) when isInDir(f, "a") {} on fileRead(f) when isInDir(f, "b") {}
        on fileRead(f) when !isInDir(f, ".") {} on default when callName == "openat" { abort(EACCES); }""", ONLY_A_AND_B),
    "glob": ('on fileRead(f) when matches(f, "*.pem") { abort(EACCES); }', PEM),
    "suffix": ('on fileRead(f) when f.basename.endsWith(".pem") { abort(EACCES); }', PEM),
    "glob in a directory": ('on fileRead(f) when matches(f, "*.pem") && isInDir(f, "p") { abort(EACCES); }',
        {"mv p q": "EXDEV", "mv p/secret s": "EXDEV", "mv p/open o": "ok", "mv p/secret p/s": "ok"}),
    "write": ('on fileWrite(f) when isInDir(f, "a") { abort(EACCES); }',
        {"mv tmp a/x": "EXDEV", "ln tmp a/new": "EXDEV", "ln a/x x": "EXDEV", "mv tmp b/y": "ok"}),
    "change": ('on fileChange(f) when matches(f, "e/z") { abort(EACCES); }', {"mv c e": "EACCES", "mv b e": "ok"}),
    "create": ('on fileCreate(f) when matches(f, "e/z") { abort(EACCES); }', {"mv c e": "EXDEV", "mv b e": "ok"}),
    "remove": ('on fileRemove(f) when matches(f, "*.pem") { abort(EPERM); }', {"ln a/x.pem copy": "ok", **PEM}),
    "stored": ("""shared set<string> written; on fileWrite(f) { written.add(f); }
        on processExec(f) when f in written { abort(EACCES); }""",
        {"mv a/x a/w": "ok", "ln a/w v": "EXDEV", "write a/w -": "ok", "mv a/w v": "EXDEV", "mv a e": "EXDEV", "mv b e": "ok"}),
    "kept": ("on shared sequence fileWrite(f); any*; processExec(f) { abort(EACCES); }",
        {"mv a/x a/w": "ok", "ln a/w v": "EXDEV", "write a/w -": "ok", "mv a/w v": "EXDEV", "mv a e": "EXDEV", "mv b e": "ok"}),
    "neighbour": ('on fileRead(f) when exists(path(dirname(f) + "/x.pem")) { abort(EIO); }',
        {"mv a/x x": "EXDEV", "ln a/x x": "EXDEV", "mv a e": "ok", "mv b/y y": "ok"}),
    "caller": ("""state int n; fn home() -> string { return format("/home/{}", uid + n); } shared map<int, string> jail;
        on fileWrite(f) when isInDir(f, home()) || (pid in jail && !isInDir(f, jail[pid])) { abort(EPERM); }""",
        {"mv tmp a/x": "ok", "mv a e": "ok"}),
    "bookkeeping": ("""state set<string> seen; state map<string, int> reads; on socket { abort(EPERM); }
        after fileRead(f) when !(f in seen) { seen.add(f); reads[f] += 1; }""", {"ln a/x x": "ok"}),
    "created": ("""shared set<string> made; on fileWrite(f) when isFile(f) && !(f in made) { abort(EACCES); }
        after fileCreate(f) when !exists(f) { made.add(f); }""",
        {"write n -": "ok", "mv n a/x": "EXDEV", "mv n new": "ok", "mv a/x new": "EXDEV"}),
    "message": ('on fileRead(f) when fileSize(f) == 12345 { abort(EIO, "{}", isInDir(f, "a")); }', {"mv a/x x": "ok"}),
    "watching": ('on fileRead(f) when isInDir(f, "a") { log("read"); } on socket { abort(EPERM); }', {"mv a/x x": "ok"}),
    "intervening": ('role intervene; on fileRead(f) when isInDir(f, "a") { abort(EIO); }', {"mv a/x x": "ok"}),
}  # fmt: skip


@as_one_user
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_however_the_rule_is_written(box, rules, spelling):
    members, expected = SPELLINGS[spelling]
    assert_moves(box, rules(members), expected)


def test_a_child_cannot_rename_what_its_parent_remembers(box, rules):
    options = rules("""state set<string> written; on fileWrite(f) { written.add(f); }
        on processExec(f) when f in written { abort(EACCES); }""")
    script = """
import os
wait, go = os.pipe()
if os.fork() == 0:
    os.read(wait, 1)
    os.rename("new", "other")
    os._exit(0)
open("new", "w").close()
os.write(go, b"x")
os.wait()
"""
    assert "cross-device" in box.run(options, python(script)).stderr
    assert box.native(python(script)).stderr == ""


def test_the_directory_of_a_running_program_keeps_its_files(box, rules):
    conf = box.write("app/conf", "whole")
    box.write("app/sh", Path("/bin/dash").read_bytes(), 0o755)
    script = ["app/sh", "-c", "ln app/conf other; echo new >other"]
    box.run(rules("on fileChange(f) when isInDir(f, executable.parent) { abort(EACCES); }"), script)
    assert conf.read_text() == "whole"
    box.native(sh('rm other; "$@"', *script))
    assert conf.read_text() == "new\n"


def test_a_symbolic_link_that_may_not_be_removed_is_not_renamed_away(box, rules):
    box.write("docs/a", "")
    (box.dir / "docs/link").symlink_to("a")
    options = rules('on fileRemove(f) || fileWrite(f) when isInDir(f, "docs") { abort(EPERM); }')
    assert box.run(options, python(MOVES, "mv docs/link gone")).stdout == "EXDEV\n"


def test_a_socket_keeps_its_name(box, rules):
    script = """
import os, socket
server = socket.socket(socket.AF_UNIX)
server.bind("door")
server.listen()
os.rename("door", "other")
print(socket.socket(socket.AF_UNIX).connect_ex("other"))
"""
    assert box.native(python(script)).stdout == "0\n"
    assert box.run(rules('on netConnect(a) when a == "door" { abort(EACCES); }'), python(script)).stdout == ""


def test_a_directory_that_cannot_be_looked_through_stays(box, rules):
    if box.is_root:
        pytest.skip("root can read any directory")
    box.write("p/secret/key.pem", "KEY")
    options = rules('on fileRead(f) when matches(f, "*.pem") && isInDir(f, "p") { abort(EACCES); }')
    outcome = box.run(options, python("import os; os.chmod('p/secret', 0o300); os.rename('p', 'q')"))
    assert "cross-device" in outcome.stderr and "cannot check each name" in box.events()[0]["message"]
    (box.dir / "p/secret").chmod(0o700)


@pytest.mark.parametrize(("way", "inward", "outward"), [("both", "EXDEV", "EXDEV"), ("out", "ok", "EXDEV"), ("in", "EXDEV", "ok")])
def test_a_cpp_supervisor_can_ask_for_the_same(box, way, inward, outward):
    options = ["--log", "log", "-s", box.supervisor("name_keeper"), "-p", f"way={way}"]
    expected = {"mv tmp p/secret/new": inward, "ln p/secret/key k": outward, "mv a e": "ok", "mv p q": outward}
    assert_moves(box, options, expected)
    assert {event["where"].partition(":")[0] for event in box.events()} == {"tests/supervisors/name_keeper.cc"}
