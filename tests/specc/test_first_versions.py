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


def test_a_mapping_is_a_write_only_if_it_can_ever_be_written(box, compiled, notes):
    watch = compiled(spec('on writeFd(fd) when path(fd) == "file" { log("write"); }'))
    box.write("file", "text")
    for mode, expected in [("rb", []), ("r+b", ["write"])]:
        script = f"import mmap; f = open('file', '{mode}'); mmap.mmap(f.fileno(), 4, prot=mmap.PROT_READ)"
        assert box.run(watch, python(script)).returncode == 0
        assert notes() == expected


def test_a_quota_counts_no_address_of_a_read_only_mapping(box, compiled):
    quota = compiled(spec("""shared int total;
        on writeFd(fd) when total >= 100000 && isFile(path(fd)) { abort(ENOSPC); }
        after writeFd(fd) returns n when n > 0 && isFile(path(fd)) { total += n; }"""))
    box.write("in", "text")
    box.run(quota, python("""if True:
        import mmap
        with open("in", "rb") as source, open("out", "wb", 0) as out:
            mmap.mmap(source.fileno(), 4, prot=mmap.PROT_READ)
            for _ in range(100):
                out.write(bytes(4096))"""))
    assert (box.dir / "out").stat().st_size == 102400
