"""`learn` writes a short profile, under which the same command passes."""

import os
import shutil
import socket

from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, loopback_servers, names_in


def learn(box, argv, *options, **native):
    outcome = box.chaperone("learn", "-o", box.dir / "profile", *options, "--", *argv, **native)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return outcome


def rules(box):
    lines = (box.dir / "profile").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def check_passes(box, argv, expected, clean=lambda: None, **native):
    for engine in ENGINES:
        clean()
        assert confine(box, ["--profile", box.dir / "profile"], argv, engine, **native) == expected


def test_nothing_that_the_default_gives(box):
    box.write("input", "text")
    argv = sh('cat "$1" /etc/passwd >"$TMPDIR/a"; id; cat missing 2>/dev/null; ls /usr', "input")
    outcome = learn(box, argv)
    assert rules(box) == []
    assert names_in(box) == {"input", "profile"}
    check_passes(box, argv, outcome)


def test_a_build_is_grouped_by_directory(box):
    for name in "abc":
        box.write(f"my lib/{name}.h", f"#define {name.upper()} 1\n")
    box.write("notes/one", "")
    box.write("notes/two", "")
    includes = "".join(f'#include "../my lib/{name}.h"\n' for name in "abc")
    box.write("app/main.c", includes + "int main() { return A + B - C - 1; }")
    recipe = "cat ../notes/one; mkdir ../build; gcc -o ../build/app main.c; ../build/app"
    box.write("app/Makefile", f"all:\n\t{recipe}\n")
    argv = ["make", "-s", "-C", "app"]
    outcome = learn(box, argv)
    assert rules(box) == [
        'may-read "./my lib"',
        "may-read ./notes/one",
        'may-read "~/my lib"',
        "may-read ~/notes/one",
        "may-read {-C}",
        "may-write ./build",
        "may-write ~/build",
    ]
    assert (box.dir / "profile").read_text().startswith("# Learned from: make -s -C app\n")
    check_passes(box, argv, outcome, lambda: shutil.rmtree(box.dir / "build"))


def test_random_names_are_generalised_and_their_directory_stays_shut(box):
    shared = box.dir / "shared"
    box.write("shared/tmp_of_another", "SECRET")
    shared.chmod(0o1777)
    script = """
import os, subprocess, tempfile
for _ in range(4):
    with tempfile.NamedTemporaryFile(dir="shared", suffix=".dat") as file:
        open(file.name).read()
# With a digit, since eight letters alone, drawn one time in twelve, pass for a word.
with tempfile.TemporaryDirectory(dir="shared", prefix="job-7") as scratch:
    open(scratch + "/a", "w").close()
open(f"shared/{os.getpid()}.pid", "w").close()
os.unlink(f"shared/{os.getpid()}.pid")
subprocess.run("rm $(mktemp shared/report.XXXXXXXXXX)", shell=True, check=True)
"""
    outcome = learn(box, python(script))
    globs = ["[!.]*.pid", "job-*", "report.*"]
    assert rules(box)[:-1] == [*(f"create ./shared/{glob}" for glob in globs), "create ~/shared/tmp*.dat"]
    check_passes(box, python(script), outcome)
    assert confine(box, ["--profile", "profile"], sh("cat shared/tmp_of_another")).stdout == ""


def test_a_scratch_directory_does_not_open_its_parent(box):
    box.write("project/Report2024.txt", "a")
    script = "cd project; d=$(mktemp -d s.XXXXXXXX); touch $d/a; rm -r $d; gzip -kf Report2024.txt"
    outcome = learn(box, sh(script))
    assert rules(box) == [
        "may-read ./project/Report2024.txt",
        "may-read ~/project/Report2024.txt",
        "may-write ./project/Report[0-9]*.txt.gz",
        "may-write ~/project/Report[0-9]*.txt.gz",
        "create ./project/s.*",
    ]
    assert "Not granted" not in (box.dir / "profile").read_text()
    check_passes(box, sh(script), outcome)


def test_never_widened_to_the_home_directory_or_the_root(box):
    for name in "abcd":
        box.write(f".{name}", name)
    argv = sh("cat ~/.a ~/.b ~/.c ~/.d; touch ~/e ~/f ~/g ~; ls ~ >/dev/null; :")
    learn(box, argv, cwd="/")
    assert rules(box) == [
        *(f"may-read ~/.{name}" for name in "abcd"),
        *(f"may-write ~/{name}" for name in "efg"),
        "env HOME",
    ]
    assert f"# Not granted: may not change {box.dir}," in (box.dir / "profile").read_text()
    assert confine(box, ["--profile", "profile"], argv).stdout == "abcd"


def test_a_wide_directory_is_not_listed(box):
    box.write("d/file", "")
    argv = sh("ls ~ / d >/dev/null")
    learn(box, argv)
    assert rules(box) == ["may-list ./d", "may-list ~/d"]
    report = confine(box, ["--explain", "--env", "HOME"], argv).stderr
    assert report.endswith(f"add: --list {box.dir}/d\n")
    for directory in [box.dir, "/"]:
        assert f"# Not granted: may not list {directory}," in (box.dir / "profile").read_text()
        assert f"no option is offered for this: may not list {directory}," in report


def test_a_temporary_name_allows_no_settings_file(box):
    script = """
import os
for name in ["ziAb3dEf", ".Ab3dEf", "d/.Ab3dEf"]:
    os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
    os.unlink(name)
"""
    box.write("d/file", "")
    learn(box, python(script))
    assert rules(box) == ["create ./[!.]???????", "create ./d/.*"]
    assert f"# Not granted: may not create {box.dir}/.*," in (box.dir / "profile").read_text()
    confine(box, ["--profile", "profile"], sh("echo >.profile; echo >ziXy9zQw"))
    assert names_in(box) == {"d", "d/file", "profile", "ziXy9zQw"}


MAKE_TEMPORARIES = """
import os, sys
for name in sys.stdin.read().split():
    os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
    os.unlink(name)
"""


def test_a_random_part_that_starts_like_a_word_is_not_kept(box):
    names = ["a.iuaAb3dEf", "b.iuamAb3dEf", "c-iuamAb3dEf9z.txt", "d.tmpAb3dEf", "workAb3dEf"]
    learn(box, python(MAKE_TEMPORARIES), input=" ".join([*names, ".git-logAb3dEf"]))
    globs = [".git-log*", "a.*", "b.*", "c-*.txt", "d.tmp*", "work*"]
    assert rules(box) == [f"create ./{glob}" for glob in globs]
    next_run = "a.Zq7Xy9zQw b.Zq7kXy9zQw c-Zq7kXy9zQw1a.txt"
    assert confine(box, ["--profile", "profile"], python(MAKE_TEMPORARIES), input=next_run) == Outcome(0, "", "")


def test_a_glob_among_settings_starts_with_a_whole_word(box):
    box.write(".ssh/file", "")
    names = [".123c", ".gitAb3dEf", ".ssh/Ab3dEf", ".tmpAb3dEf", ".viminfo.Ab3dEf"]
    learn(box, python(MAKE_TEMPORARIES), input=" ".join(names))
    assert rules(box) == ["create ./.tmp*", "create ./.viminfo.*"]
    assert (box.dir / "profile").read_text().count("Not granted") == 3


def test_a_second_run_merges(box):
    for name in ["one/a", "two/b", "one/c"]:
        box.write(name, name)
    box.write("profile", "# mine\r\nread one")
    learn(box, sh("cat one/a one/c two/b"))
    text = (box.dir / "profile").read_bytes()
    assert text.startswith(b"# mine\r\nread one\n")
    assert rules(box) == ["read one", "may-read ./two/b", "may-read ~/two/b"]
    learn(box, sh("cat two/b"))
    assert (box.dir / "profile").read_bytes() == text


def test_the_network_and_the_environment(box):
    script = """
import os, socket, sys
socket.create_connection(("127.0.0.1", sys.argv[1]))
socket.socket(socket.AF_UNIX).connect("agent")
socket.create_server(("127.0.0.1", 0))
print(os.environ["TOKEN"], os.environ.get("OTHER"))
"""
    env = {"TOKEN": "t", "OTHER": "o"}
    with loopback_servers() as (tcp, _):
        with socket.create_server(str(box.dir / "agent"), family=socket.AF_UNIX):
            box.own(box.dir / "agent")
            port = tcp.getsockname()[1]
            argv = python(script, port)
            learn(box, argv, "--env", "TOKEN", env=env)
            assert rules(box) == ["may-write ./agent", f"net 127.0.0.1:{port}", "listen *", "env TOKEN"]
            check_passes(box, argv, Outcome(0, "t None\n", ""), env=env)


def test_the_programs_text_cannot_add_a_rule(box):
    name = os.fsdecode(b'a"\nwrite .\n#\xff\xe2\x80\xae')
    box.write(f"d/{name}", "text")
    argv = sh('cat "d/$1"', name)
    outcome = learn(box, argv)
    assert [rule.split()[0] for rule in rules(box)] == ["may-read"] * 4
    check_passes(box, argv, outcome)


def test_a_bad_profile_stops_the_sample(box):
    box.write("notes", "Dear diary\n")
    for output, cause in [("notes", "notes:1: unknown rule"), ("no/dir", "cannot write")]:
        outcome = box.chaperone("learn", "-o", output, "echo", "ran")
        assert (outcome.returncode, outcome.stdout) == (125, "") and cause in outcome.stderr
    assert "-o PROFILE" in box.chaperone("learn", "true").stderr
    assert (box.dir / "notes").read_text() == "Dear diary\n"
