"""A rule as a reader of the tutorial first writes it does what it says, or says why not."""

from harness.box import python


def spec(members):
    return f"import linux;\nsupervisor S {{\n{members}\n}}\n"


def test_a_directory_parameter_that_names_nothing_gets_a_note(box, compiled, notes):
    guard = spec("""param string dir; param set<string> more; param string out = "new";
        on fileRead(f) when isInDir(f, dir) || isInDir(f, more) || f == out { abort(EACCES); }""")
    box.write("secret/key", "KEY")
    assert box.run(compiled(guard, dir="secret"), ["cat", "secret/key"]).stdout == ""
    assert notes() == []
    assert box.run(compiled(guard, dir="secrte", more="/usr/games/none,/dev"), ["cat", "secret/key"]).stdout == "KEY"
    assert notes() == [
        "S: parameter 'dir' names 'secrte', which does not exist; check its spelling",
        "S: parameter 'more' names '/usr/games/none', which does not exist; check its spelling",
    ]
