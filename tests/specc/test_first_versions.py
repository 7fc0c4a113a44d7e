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


def test_a_rule_on_the_clock_is_obeyed_although_the_vdso_makes_no_call(box, compiled):
    clock = compiled(spec("after clock_gettime(CLOCK_REALTIME, t) { t.sec.set(1000000000); }"))
    for argv in (["date", "+%s"], ["sh", "-c", "env date +%s"], python("import time; print(int(time.time()))")):
        assert int(box.native(argv).stdout) > 1_500_000_000
        assert box.run(clock, argv).stdout == "1000000000\n"


def test_the_vdso_is_hidden_only_from_those_who_name_its_calls(box, compiled):
    has_vdso = python("import ctypes; print(ctypes.CDLL(None).getauxval(33) != 0)")
    for options, expected in [
        (["-s", "audit", "--log", "log"], "True"),
        (["-s", "audit", "-p", "calls=file", "--log", "log"], "True"),
        (compiled(spec('on clock_gettime {} on default when pid == 0 { abort(EPERM); }')), "True"),
        (["-s", "audit", "-p", "calls=time", "--log", "log"], "False"),
        (["-s", "inject", "-p", "calls=getcpu", "-p", "errno=EIO"], "False"),
        (compiled(spec('on clock_getres { log("x"); } on default when pid == 0 { abort(EPERM); }')), "False"),
    ]:
        assert box.run(options, has_vdso).stdout.strip() == expected, options
