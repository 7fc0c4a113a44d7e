"""Rules on the life of processes and of the tree, and the files of a spec's own."""

import os

import pytest

from harness.box import python, sh

pytestmark = pytest.mark.xdist_group("tree_rules")

LIFE = """
shared int processes; state int depth;
on processStart { processes++; depth++; log("start {}", depth); }
on fileHeld(f, flags, fd) when isFile(f) { log("holds {} {} {}", f.basename, isRead(flags), fd); }
on programStart(f) { log("runs {}", f.basename); }
on processEnd(status, signal) { log("end {} {} {}", depth, status, signal); }
on treeEnd { log("{} processes", processes); }
"""


def test_each_start_and_end_is_an_event(box, rules, notes):
    command = box.command(rules(LIFE), ["dash", "-c", "env dash -c 'kill -9 $$'; exit 3"])
    assert box.native(sh('exec "$@" 5>held', *command)).returncode == 3
    assert notes() == [
        "start 1", "holds held false 5", "runs dash", "start 2", "holds held false 5", "runs env", "runs dash",
        "end 2 0 9", "end 1 3 0", "2 processes",
    ]  # fmt: skip


def test_no_process_of_a_killed_tree_goes_on(box, rules):
    script = sh("for i in 1 2 3 4; do setsid sh -c 'while :; do sleep 100 & kill $!; done' & done; mkdir wire; echo went on")
    outcome = box.run(rules('on fileCreate(f) when f == "wire" { killTree("tripped"); }'), script)
    assert (outcome.returncode, outcome.stdout) == (-9, "") and not (box.dir / "wire").exists()
    assert [event["message"] for event in box.events()] == ["tripped"]


RESULTS = r"""
param string out = "out"; const string kBefore = load("before");
on fileCreate(f) when f == "go" { append(out + "/journal", load("during") + "\n"); }
on treeEnd { save(out + "/result", kBefore + "!"); }
"""


def test_results_are_written_and_read_by_the_monitor(box, rules):
    box.write("before", "a")
    outcome = box.run(rules(RESULTS), sh("printf b >during; rm before; ulimit -f 0; : >go; : >go"))
    assert box.events() == [], outcome
    assert [(box.dir / "out" / name).read_text() for name in ("journal", "result")] == ["b\nb\n", "a!"]


@pytest.mark.parametrize(
    "trap",
    ["ln -s victim out", "mkdir out; ln -s ../victim/journal ../victim/result out", "mkdir out; ln victim/* out", "mkdir out; mkfifo out/journal out/result"],
)
def test_the_program_cannot_lead_a_result_elsewhere(box, rules, trap):
    victims = [box.write(f"victim/{name}", "whole") for name in ("journal", "result")]
    box.write("before", "a")
    box.write("during", "b")
    box.run(rules(RESULTS), sh(f"{trap}; : >go"))
    assert [victim.read_text() for victim in victims] == ["whole", "whole"]
    assert "the rule failed: cannot write" in box.events()[0]["message"]


def test_a_link_that_was_there_at_the_start_is_followed(box, rules):
    box.write("before", "a")
    box.write("real/result", "old", 0o600)
    (box.dir / "out").symlink_to("real")
    box.run(rules(RESULTS), ["true"])
    result = box.dir / "real/result"
    assert (result.read_text(), result.stat().st_mode & 0o777, os.listdir(result.parent)) == ("a!", 0o600, ["result"])


def test_a_missing_file_stops_the_start(box, rules):
    outcome = box.run(rules(RESULTS), ["true"])
    assert outcome.returncode == 125 and "before': No such file" in outcome.stderr


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", " \t\n ")])
def test_a_list_is_read_however_it_was_saved(box, rules, encoding, newline):
    box.write("list", f"one é{newline}{newline}two{newline}".encode(encoding))
    for name in ("one é", "two", "three"):
        box.write(name, name)
    options = rules('const set<string> kList = lines(load("list")); on fileRead(f) when f in kList { abort(EACCES); }')
    assert box.run(options, ["cat", "one é", "two", "three"]).stdout == "three"


def test_bytes_and_string_members(box, rules, notes):
    options = rules(r"""
        on write(7, data) { log("{} {} {}", data[1], hex(data), fromByte(data[0] + 1) + replace(data, "a", "bb").size.toString); }
        after uname(u) { log("{}", u.sysname); u.release.set(u.sysname + "-0"); }
        on write(8, data) when data[5] == 0 { log("never"); }""")
    outcome = box.run(options, python(r"""if True:
        import ctypes, os
        print(os.uname().release)
        for fd in 7, 8:
            ctypes.CDLL(None).write(fd, b"a\xff", 2)"""))
    assert outcome.stdout == "Linux-0\n"
    assert "there is no byte 5 in a string of 2" in box.events()[-1]["message"]
    assert notes()[-2:] == ["Linux", "255 61ff b3"]
