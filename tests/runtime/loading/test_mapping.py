"""The mapping file on real programs."""

from pathlib import Path

import pytest


@pytest.fixture
def mapped(box):
    """Runs steps under rules, in which SUP is `verdicts`; ./one and ./two are the guest `steps`."""
    for name in ("one", "two"):
        box.write(name, Path(box.guest("steps")).read_bytes(), mode=0o755)

    def run(rules, words, options=()):
        box.write("map", rules.replace("SUP", box.supervisor("verdicts")))
        outcome = box.run([*options, "--map", "map"], words.split())
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout.split()

    return run


def test_the_first_match_wins_at_every_exec(mapped):
    rules = "one SUP mode=fake value=1\n* SUP mode=fake value=2\n"
    assert mapped(rules, "./one sid exec ./two sid exec ./one sid") == ["1", "2", "1"]


def test_a_rule_fits_the_file_behind_a_link(box, mapped):
    (box.dir / "alias").symlink_to("one")
    assert mapped("alias SUP mode=abort\none SUP mode=fake value=1\n", "./alias sid") == ["1"]


def test_a_rule_fits_the_script_and_not_its_interpreter(box, mapped):
    box.write("script", f"#!{box.dir}/one sid\n", mode=0o755)
    assert mapped("one SUP mode=fake value=1\nscript SUP mode=fake value=2\n", "./script") == ["2"]


def test_no_match_keeps_the_supervisor_and_its_state(mapped):
    words = "./two sid exec ./one sid exec ./two sid"
    assert mapped("one SUP mode=count\n", words) == ["ESRCH", "1", "2"]


def test_a_program_keeps_its_state_when_it_runs_itself_again(mapped):
    assert mapped("one SUP mode=count\n", "./one sid exec ./one sid") == ["1", "2"]


def test_a_program_cannot_undo_a_switch_by_running_itself_again(box, mapped):
    rules = f"one SUP mode=switch to={box.supervisor('rewrite')}\ntwo SUP\n"
    assert mapped(rules, "./one sid exec ./one ppid exec ./two ppid")[1:] == ["changed", "real"]


@pytest.mark.parametrize("watcher", ["audit calls=getsid", "inject calls=getppid errno=EIO"])
def test_a_supervisor_that_does_not_confine_ends_no_confinement(mapped, watcher):
    words = "./one sid exec ./two sid exec ./one sid exec ./two sid"
    assert mapped(f"two {watcher}\n", words, ["--log", "log"]) == ["ESRCH"] * 4
    assert mapped(f"one SUP mode=count\ntwo {watcher}\n", words, ["--log", "log"]) == ["1", "2", "3", "4"]


def test_it_is_added_for_its_own_program_only(box, mapped):
    words = "./one sid exec ./two sid exec ./one sid"
    mapped("one SUP mode=count\ntwo audit calls=getsid\n", words, ["--log", "log"])
    assert [event["exe"] for event in box.events() if event["supervisor"] == "audit"] == [str(box.dir / "two")]


def test_supervisors_given_with_s_stay_on(box, mapped):
    options = ["-s", box.supervisor("rewrite")]
    assert mapped("one SUP mode=count\n", "./one sid ppid", options) == ["1", "changed"]


def test_a_file_from_another_system_reads_the_same(mapped):
    rules = "\ufeffone\tSUP\tmode=count\r\n# a comment\r\n\r\ntwo SUP mode=fake value=7"
    assert mapped(rules, "./one sid exec ./two sid") == ["1", "7"]


def test_relative_names_start_where_chaperone_did(box):
    box.write("bin/one", Path(box.guest("steps")).read_bytes(), mode=0o755)
    box.write("own.so", Path(box.supervisor("verdicts")).read_bytes())
    box.write("map", "bin/one own.so mode=fake value=1\n")
    argv = ["env", "-C", "/", box.dir / "bin/one", "sid"]
    assert box.run(["--map", "map"], argv).stdout == "1\n"


@pytest.mark.parametrize("first, second, is_shadowed", [
    ("*", "one", True), ("o*", "on?", True), ("/usr/bin/*", "/usr/bin/py*", True), ("one", "./one", True),
    ("/usr", "/usr/**/x", True), ("one", "one", True), ("one", "*", False), ("on?", "o*", False),
    ("/usr/bin/py*", "/usr/bin/*", False), ("./one", "one", False), ("/usr/b", "/usr/bin", False),
])
def test_a_rule_that_can_never_apply_gets_a_note(box, first, second, is_shadowed):
    box.write("map", f"{first} audit calls=net\n{second} audit calls=ipc\n")
    outcome = box.run(["--map", "map"], ["true"])
    assert outcome.returncode == 0
    assert ("map:2: this rule never applies, since map:1 fits first" in outcome.stderr) == is_shadowed
