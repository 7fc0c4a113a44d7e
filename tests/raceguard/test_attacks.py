"""Each attack damages a bystander without RaceGuard, and not with it."""

import contextlib
import errno
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.box import python, sh
from harness.manual import blocks
from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

PAUSE = 'echo "$t"; read _'
TEST_THEN_WRITE = f't=shared/t; [ -e $t ] || {{ {PAUSE}; echo damage >$t; }}'
VICTIMS = {
    "dash": ["dash", "-c", TEST_THEN_WRITE],
    "bash": ["bash", "-c", TEST_THEN_WRITE],
    "mktemp -u": sh(f't=$(mktemp -u -p shared); {PAUSE}; echo damage >"$t"'),
    "python": python(
        "import tempfile; t = tempfile.mktemp(dir='shared'); print(t); input(); open(t, 'w').write('damage')"
    ),
    "relative": sh(f"t=shared/t; [ -e $t ]; {PAUSE}; cd shared; echo damage >../shared/./t"),
    "linked directory": sh(f"ln -sfn shared via; t=via/t; [ -w $t ]; {PAUSE}; echo damage >>shared/t"),
    "opened through a link first": sh(f"ln -sf shared/t l; t=shared/t; [ -e $t ]; {PAUSE}; : >>l; echo damage >$t"),
    "child": sh(f"t=shared/t; [ -e $t ]; {PAUSE}; echo damage | tee $t"),
    "flood": python(
        "import os; os.path.exists('shared/t')\n"
        "for n in range(3000): os.access(f'absent/{n}', 0)\n"
        "print('shared/t'); input(); open('shared/t', 'w').write('damage')"
    ),
}


@pytest.fixture
def attack(box, shared, guard, interleave, unprotected, request):
    """Checks that the victim harms what is planted, unless it is guarded. Returns the alert."""

    def attempt(options, victim, kind):
        bystander = box.write("bystander", "intact")
        shared.chmod(0o777 if kind.endswith("link") else 0o1777)
        if not kind.endswith("link"):
            request.getfixturevalue("stranger")
            unprotected("fifos" if kind == "FIFO" else "regular")
        with contextlib.ExitStack() as cleanup:
            planted = []

            def plant(name):
                cleanup.callback(name.unlink)
                planted.append(name)
                if kind == "dangling link":
                    bystander.unlink()
                if kind == "hard link":
                    os.link(bystander, name)
                elif kind.endswith("link"):
                    name.symlink_to(bystander)
                    os.lchown(name, box.uid, box.gid)  # fs.protected_symlinks must not step in
                else:
                    os.mkfifo(name) if kind == "FIFO" else name.touch()
                    name.chmod(0o666)
                    os.chown(name, request.getfixturevalue("stranger"), -1)
                    planted.append(os.open(name, os.O_RDONLY | os.O_NONBLOCK))
                    cleanup.callback(os.close, planted[1])

            status, _ = interleave(options, victim, plant)
            written = os.read(planted[1], 100).decode() if planted[1:] else ""
            return status, "damage" in written + (bystander.read_text() if bystander.exists() else ""), planted[0]

    def check(victim, kind="symbolic link", **settings):
        assert attempt(None, victim, kind)[:2] == (0, True)
        status, is_damaged, name = attempt(guard(**settings), victim, kind)
        (alert,) = box.events()
        (box.dir / "log").unlink()
        assert is_damaged == (settings.get("action") == "log")
        assert (alert["action"] == "note") == is_damaged
        assert f" {name.parent.resolve() / name.name}, which was absent" in alert["message"]
        return status, alert

    return check


KINDS = ["symbolic link", "dangling link", "hard link", "file", "FIFO"]


@pytest.mark.parametrize("victim", VICTIMS)
def test_scripts(attack, victim):
    for kind in KINDS if victim != "flood" else KINDS[:1]:
        assert attack(VICTIMS[victim], kind)[1]["action"] == "kill"


def test_c_programs(box, attack, width):
    for kind in KINDS:
        for how in ["mktemp", "openat", "open", "openat2", "creat", *["tmpnam"] * kind.endswith("link")]:
            assert attack([box.guest("temporary_file" + width), how], kind)[0] == -signal.SIGKILL


# Each looks at the name once more before it writes.
LIBRARY_CALLS = {
    "python": python(
        "import shutil, tempfile; t = tempfile.mktemp(dir='shared'); print(t); input(); shutil.copyfile('source', t)"
    ),
    "perl": ["perl", "-MFile::Copy", "-e", '$| = 1; $t = "shared/t"; -e $t; print "$t\\n"; <STDIN>; copy("source", $t)'],
    "ruby": [
        *("ruby", "--disable-gems", "-rfileutils", "-e"),
        "t = 'shared/t'; File.exist?(t); puts t; STDOUT.flush; gets; FileUtils.cp('source', t)",
    ],
    "php": ["php", "-n", "-r", '$t = "shared/t"; file_exists($t); echo "$t\\n"; fgets(STDIN); file_put_contents($t, "damage");'],
    "shell": sh(f"t=shared/t; [ -e $t ]; {PAUSE}; [ -L $t ]; [ -f $t ]; [ -w $t ]; echo damage >$t"),
}


@pytest.mark.parametrize("strict", ["false", "true"])
@pytest.mark.parametrize("victim", LIBRARY_CALLS)
def test_a_second_probe_clears_nothing(box, attack, victim, strict):
    if not shutil.which(LIBRARY_CALLS[victim][0]):
        pytest.skip(f"there is no {victim}")
    box.write("source", "damage")
    for kind in KINDS[:3]:
        assert attack(LIBRARY_CALLS[victim], kind, strict=strict)[0] == -signal.SIGKILL


def test_strict_needs_no_shared_directory_and_only_creation_clears(box, guard, interleave):
    victim = sh(f"t=t; [ -e $t ]; {PAUSE}; [ -e $t ]; echo x >$t")
    for strict, status in [("false", 0), ("true", -signal.SIGKILL)]:
        assert interleave(guard(strict=strict), victim, lambda _: box.write("t", ""))[0] == status
        (box.dir / "t").unlink()


def test_a_hard_link_in_dev_shm(box, guard, interleave):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as place:
        os.chmod(place, 0o1777)
        bystander = Path(place, "bystander")
        for options, left in [(None, "damage\n"), (guard(), "intact")]:
            bystander.write_text("intact")
            box.own(bystander)
            victim = sh(f't=$(mktemp -u -p {place}); {PAUSE}; echo damage >"$t"')
            interleave(options, victim, lambda name: os.link(bystander, name))
            assert bystander.read_text() == left


@as_one_user
def test_a_static_program(box, attack):
    source = SOURCE_ROOT / "tests/guests/temporary_file.c"
    subprocess.run(["gcc", "-static", "-D_GNU_SOURCE", source, "-o", box.dir / "static"], check=True)
    for how in ["mktemp", "tmpnam"]:
        for kind in KINDS[:3]:
            assert attack(["./static", how], kind)[0] == -signal.SIGKILL


def test_cp_opens_a_target_without_o_creat(box, attack):
    box.write("source", "damage")
    _, alert = attack(sh(f"t=$(mktemp -u -p shared); {PAUSE}; cp source $t"))
    assert "O_CREAT" not in alert["args"]["flags"]


def test_the_actions_and_the_alert(box, attack):
    victim = [box.guest("temporary_file"), "openat"]
    status, alert = attack(victim, action="deny")
    assert (status, alert["errno"], alert["path"]) == (errno.EEXIST, "EEXIST", f"{box.dir}/shared/t")
    assert alert["message"] == (
        f"race: {victim[0]} (pid {alert['pid']}) is opening {box.dir}/shared/t, which was absent and is "
        f"now a symbolic link to {box.dir}/bystander, owned by user {box.uid}"
    )
    assert attack(victim, action="log")[0] == 0
    assert "one of: kill, deny, log" in box.run(["-s", "raceguard", "-p", "action=stop"], ["true"]).stderr


@pytest.mark.slow
@as_one_user
def test_the_record_outlasts_130000_other_names(attack):
    attack([word.replace("3000", "130_000") for word in VICTIMS["flood"]])


def test_an_attacker_inside_the_tree_clears_nothing(box, shared, guard):
    if not box.is_root:
        pytest.skip("only root can start another user's process")
    attacker = "setpriv --reuid=4242 --regid=4242 --clear-groups"
    plant = "[ -e shared/t ]; : >shared/t; rm shared/t; ln -s ../bystander shared/t; [ -e shared/t ]"
    script = sh(f"rm -f shared/t; [ -e shared/t ]; {attacker} sh -c '{plant}'; echo damage >shared/t")
    bystander = box.write("bystander", "intact")
    assert box.run(guard(), script).returncode == -signal.SIGKILL
    assert bystander.read_text() == "intact"
    box.native(script)
    assert bystander.read_text() == "damage\n"


def test_alerts_reach_syslog(box, shared):
    if not box.is_root or box.native(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("a private /dev/log needs a mount namespace")
    script = """
mount -t tmpfs none /dev && : >/dev/null && ln -s "$PWD/syslog" /dev/log &&
exec chaperone run -s raceguard -p syslog=true -- sh -c '[ -e shared/t ]; echo t; read _; : >shared/t'
"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(box.dir / "syslog"))
        victim = box.start(["unshare", "-m", *sh(script)])
        assert victim.stdout.readline() == "t\n"
        (shared / "t").symlink_to("a\nb")
        assert "raceguard" in victim.communicate("\n")[1]
        line = syslog.recv(1000)
    assert b"raceguard: race: /usr/bin/dash" in line and b"a\\nb" in line


@as_one_user
@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_a_free_running_planter_never_wins(box, shared, guard, count):
    box.write("bystander", "intact")
    planter = box.start([box.guest("planter_x64")])
    victim = [box.guest("temporary_file"), "rounds"]
    guarded = box.run(guard(action="deny"), [*victim, count])
    unguarded = box.native([*victim, 10_000_000])
    planter.communicate()
    wrote, refused, damaged = map(int, guarded.stdout.split())
    print(f"guarded: {guarded.stdout}unguarded: {unguarded.stdout}")
    assert (wrote + refused, damaged) == (count, 0)
    assert unguarded.stdout.split()[2] == "1"


def test_the_manuals_demonstration(box):
    page = SOURCE_ROOT / "docs/raceguard.md"
    outcome = box.native(sh(blocks(page, "sh")[0]))
    assert outcome.stdout == "overwritten\nprecious\n"
    assert "a symbolic link to" in outcome.stderr
