"""A rule as a reader of the tutorial first writes it does what it says, or says why not."""

from harness.box import python, sh


def test_a_directory_parameter_that_names_nothing_gets_a_note(box, rules, notes):
    guard = """param string dir; param set<string> more; param string out = "new";
        on fileRead(f) when isInDir(f, dir) || isInDir(f, more) || f == out { abort(EACCES); }"""
    box.write("secret/key", "KEY")
    assert box.run(rules(guard, dir="secret"), ["cat", "secret/key"]).stdout == ""
    assert notes() == []
    assert box.run(rules(guard, dir="secrte", more="/usr/games/none,/dev"), ["cat", "secret/key"]).stdout == "KEY"
    assert notes() == [
        "S: parameter 'dir' names 'secrte', which does not exist; check its spelling",
        "S: parameter 'more' names '/usr/games/none', which does not exist; check its spelling",
    ]


def test_a_rule_on_the_clock_is_obeyed_although_the_vdso_makes_no_call(box, rules):
    clock = rules("after clock_gettime(CLOCK_REALTIME, t) { t.sec.set(1000000000); }")
    for argv in (["date", "+%s"], ["sh", "-c", "env date +%s"], python("import time; print(int(time.time()))")):
        assert int(box.native(argv).stdout) > 1_500_000_000
        assert box.run(clock, argv).stdout == "1000000000\n"


def test_the_vdso_is_hidden_only_from_those_who_name_its_calls(box, rules):
    has_vdso = python("import ctypes; print(ctypes.CDLL(None).getauxval(33) != 0)")
    for options, expected in [
        (["-s", "audit", "--log", "log"], "True"),
        (["-s", "audit", "-p", "calls=file", "--log", "log"], "True"),
        (rules('on clock_gettime {} on default when pid == 0 { abort(EPERM); }'), "True"),
        (["-s", "audit", "-p", "calls=time", "--log", "log"], "False"),
        (["-s", "inject", "-p", "calls=getcpu", "-p", "errno=EIO"], "False"),
        (rules('on clock_getres { log("x"); } on default when pid == 0 { abort(EPERM); }'), "False"),
    ]:
        assert box.run(options, has_vdso).stdout.strip() == expected, options


def test_a_mapping_is_a_write_only_if_it_can_ever_be_written(box, rules, notes):
    watch = rules('on writeFd(fd) when path(fd) == "file" { log("write"); }')
    box.write("file", "text")
    for mode, expected in [("rb", []), ("r+b", ["write"])]:
        script = f"import mmap; f = open('file', '{mode}'); mmap.mmap(f.fileno(), 4, prot=mmap.PROT_READ)"
        assert box.run(watch, python(script)).returncode == 0
        assert notes() == expected


def test_a_quota_counts_no_address_of_a_read_only_mapping(box, rules):
    quota = rules("""shared int total;
        on writeFd(fd) when total >= 100000 && isFile(path(fd)) { abort(ENOSPC); }
        after writeFd(fd) returns n when n > 0 && isFile(path(fd)) { total += n; }""")
    box.write("in", "text")
    box.run(quota, python("""if True:
        import mmap
        with open("in", "rb") as source, open("out", "wb", 0) as out:
            mmap.mmap(source.fileno(), 4, prot=mmap.PROT_READ)
            for _ in range(100):
                out.write(bytes(4096))"""))
    assert (box.dir / "out").stat().st_size == 102400


def test_a_directory_that_is_built_on_a_parameter_gets_the_note_too(box, rules, notes):
    box.run(rules('param string top; on fileRead(f) when isInDir(f, top + "/.git") { abort(EIO); }', top="no"), ["true"])
    assert notes() == ["S: parameter 'top' names 'no/.git', which does not exist; check its spelling"]


def test_no_other_directory_takes_the_place_of_one_that_holds_a_frozen_file(box, rules):
    kept = box.write("sub/x.lock", "old")
    box.write("other/x.lock", "new")
    box.write("plain/x", "")
    swap = sh("mv plain moved; mv sub old && mv other sub")
    box.run(rules('on fileChange(f) when matches(f, "*.lock") { abort(EPERM); }'), swap)
    assert kept.read_text() == "old" and (box.dir / "moved/x").exists()
    box.native(swap)
    assert kept.read_text() == "new"


BACKUP = """shared set<string> seen; shared map<int, int> sizes; shared int count; shared string last;
    on fileChange(f) when isInDir(f, "d") && isFile(f) && !(f in seen) {
      seen.add(f); sizes.clear(); sizes[count] = 1; count++; last += "x"; copyFile(f, "backup/" + f.basename);
    }
    on treeEnd { log("{} {} {} {}", seen.size, sizes, count, last); }"""


def test_a_backup_that_has_failed_is_not_taken_as_made(box, rules, notes):
    file = box.write("d/a", "precious")
    box.write("d/first", "")
    box.run(rules(BACKUP), sh("echo 0 >d/first; rm -r backup; : >backup; (echo 1 >d/a); (echo 2 >d/a)"))
    assert (file.read_text(), notes()) == ("precious", ["1 {0: 1} 1 x"])


def test_a_backup_lets_the_usual_renames_through(box, rules):
    box.write("d/k/a", "precious")
    box.write("d/b", "b")
    script = sh("""set -e; ln -sf k d/b; python3 -Sc 'import os; os.rename("d/k", "d/j")'; sed -i s/p/P/ d/j/a""")
    outcome = box.run(rules(BACKUP), script)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert [(box.dir / "backup" / name).read_text() for name in "ab"] == ["precious", "b"]


def test_a_log_can_only_grow_however_many_append(box, rules):
    options = rules("""
        on fileOpenWith(f, flags) when isInDir(f, "logs") && exists(f) && (flags & O_TRUNC) { abort(EPERM); }
        on dataWrite(f, offset) when isInDir(f, "logs") && offset < fileSize(f) { abort(EPERM); }
        on writeFd(fd) when isInDir(path(fd), "logs") && !(openFlags(fd) & O_APPEND) { abort(EPERM); }""")
    log = box.write("logs/a", "first\n")
    script = "(echo y >logs/a); echo y 1<>logs/a; for i in 1 2 3 4; do for j in $(seq 500); do echo x; done >>logs/a & done; wait"
    box.run(options, sh(script))
    assert log.read_text() == "first\n" + "x\n" * 2000
