"""What specc says of a bad spec, and of ordinary files."""

import random
import re
from pathlib import Path

import pytest

from harness.marks import as_one_user

pytestmark = as_one_user


def check(box, text, *options):
    box.write("t.sup", text)
    return box.native(["specc", "--check", "t.sup", *options])


def in_supervisor(members):
    return f"import linux;\nsupervisor T {{\n{members}\n}}\n"


def test_an_error_has_a_place_a_caret_and_a_suggestion(box):
    outcome = check(box, in_supervisor("\ton fileWrit(f) { abort(EPERN); }\n on fork { lgo(1); }"))
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert outcome.stderr.splitlines()[:6] == [
        "t.sup:3:5: error: unknown event 'fileWrit'; did you mean 'fileWrite'?",
        "   on fileWrit(f) { abort(EPERN); }",
        "      ^~~~~~~~",
        "t.sup:3:25: error: unknown name 'EPERN'; did you mean 'EPERM'?",
        "   on fileWrit(f) { abort(EPERN); }",
        "                          ^~~~~",
    ]
    assert "t.sup:4:12: error: unknown function 'lgo'; did you mean 'log'?" in outcome.stderr


def test_several_syntax_errors_are_reported_in_one_run(box):
    stderr = check(box, in_supervisor("on getuid { fake(1) }\nstate int = 1;\non getgid { fake(; }")).stderr
    assert re.findall(r"^t.sup:(\d+):\d+: error", stderr, re.MULTILINE) == ["3", "4", "5"]


ERRORS = {
    "event a ::= b; event b ::= a;": "cycle: a -> b -> a",
    "fn f() { f(); }": "cycle",
    "on truncate(f) || ftruncate(f) { log(f); }": "it is Path on one way here and Integer on another",
    "after processEnd {}": "takes only 'on'",
    "on treeEnd { abort(EPERM); }": "nothing left to refuse",
    "on procesStart {}": "did you mean 'processStart'",
    "names loose;": "'guarded' or 'unguarded'",
    "on (read(fd) | let fd = 1) {}": "bound already",
    "on (read(fd) | let b = true) {}": "'let' takes an int",
    "on (read(fd) | for n in 3) {}": "'for' goes over a list of files",
    "event e(Path p) ::= (read(fd) | let p = 1);": "declared as Path, but this value is Integer",
    'on execve(f) { log("{}", interpreters(f)); }': "no value to print",
    'after uname(u) { u.release = "x"; }': "use .release.set",
    "event a(Path f) ::= open(f) || getuid;": "must be bound by every alternative",
    "event a(Path f) ::= socket(f);": "declared as Path, but this argument is Integer",
    "on getuid(x) {}": "has only 0 arguments",
    "on open(f) || getuid { log(f); }": "not bound",
    "on socket(AF_INNET) {}": "did you mean 'AF_INET'",
    "on fileRead(f) when f == 1 {}": "'==' cannot take (Path, int)",
    "on open(_, flags) when flags & O_CREAT == 0 {}": "add parentheses",
    "on getuid { abort(-1); }": "positive errno",
    "after getuid { abort(EPERM); }": "too late",
    'after open(f) { f.set("x"); }': "already used",
    'on open(f) { f = "x"; }': "use f.set",
    "param int p = 1; on getuid { p = 2; }": "cannot be changed",
    "state int n; fn f() -> bool { n++; return true; } on getuid when f() {}": "has effects",
    "fn f() -> int { if (true) return 1; }": "without returning",
    'on getuid { log("{} {}", 1); }': "takes 2 values, not 1",
    'on open(f) when matches(f, "[a") {}': "not closed",
    "state int a; state int a;": "already defined",
    "state int n = 99999999999999999999;": "not a 64-bit integer",
    'state string s = "open;': "no closing quote",
    "/* open": "no end",
    "on sequence getuid; getgid || getpid {}": "need parentheses",
    "on getuid* {}": "on sequence",
    "role observe;": "'confine' or 'intervene'",
    'param string s = "c" in {"a", "b"};': "include the default",
    'on getuid { makeCall("clsoe", 1); }': "name of a system call",
    "after getuid { skipAfter(); }": "too late",
    "after clock_gettime(_, t) { t.sec = 1; }": "use .sec.set(...)",
    "state int n; on write { while (n < 3) { n++; } }": "there is no 'while'",
    "state int n; on write { while (n < 3) n++; }": "there is no 'while'",
    "on write(fd) when isFile(fd) {}": "write path(fd)",
    'on write(fd) when isInDir(fd, "x") {}': "write path(fd)",
    "extern fn delete();": "cannot be the name of a C++ function",
}


def test_each_kind_of_mistake_is_named(box):
    for members, cause in ERRORS.items():
        outcome = check(box, in_supervisor(members))
        assert outcome.returncode == 1, members
        assert re.match(r"t\.sup:3:\d+: error: ", outcome.stderr), members
        assert cause in outcome.stderr, members


def test_a_rule_that_misses_a_sibling_call_gets_a_warning(box):
    outcome = check(box, in_supervisor("on open { abort(EPERM); }"))
    assert outcome.returncode == 0
    assert outcome.stderr.startswith("t.sup:3:4: warning: a program can do what 'open' does with 'openat'")
    assert check(box, in_supervisor("on open || openat || openat2 { abort(EPERM); }")).stderr == ""


WARNINGS = {
    "on fchown(_, -1) {}": "never -1; write 0xffffffff",
    "on fchown(_, owner) when -1 != owner {}": "never -1; write 0xffffffff",
    "const int kKeep = -1; on userChange(user) when user == kKeep {}": "never -1",
    "on kill(pid) {}": "hides the caller's pid",
    "on sequence (fileRead(f) || getuid); any*; fileWrite(f) {}": "'f' matches any value here",
    "on sequence (!fileRemove(f))*; fileWrite(f) {}": "'f' matches any value here",
}
NO_WARNINGS = [
    "on fchown(_, owner) when owner != 0xffffffff {}",
    "on kill(target) when target == -1 || target == pid {}",
    "on kill(pid()) {}",
    "on (fileRead(f) || getuid) || fileWrite(f) {}",
    "on sequence (fileRead(f); any*; getuid) || (fileWrite(f); getgid) {}",
    "on sequence (fileRead(f) || fileProbe(f)); any*; fileWrite(f) {}",
]


def test_a_pattern_that_does_not_mean_what_it_seems_to_gets_a_warning(box):
    for members, cause in WARNINGS.items():
        outcome = check(box, in_supervisor(members))
        assert outcome.returncode == 0, outcome.stderr
        assert re.match(r"t\.sup:3:\d+: warning: ", outcome.stderr), members
        assert cause in outcome.stderr and outcome.stderr.count("warning:") == 1, members
    for members in NO_WARNINGS:
        assert check(box, in_supervisor(members)).stderr == "", members


def doubling_events(count):
    events = "".join(f"event e{n + 1} ::= e{n} || e{n};" for n in range(count))
    return f"event e0 ::= getuid; {events} on e{count} {{}}"


def test_what_is_too_large_is_refused_at_a_stated_limit(box):
    chain = "".join(f"event e{n} ::= e{n + 1};" for n in range(5000)) + "event e5000 ::= getuid;"
    for members, limit in [
        ("// " + "x" * (1 << 20), "1 MiB"),
        (f"state int n = {'(' * 100_000}1{')' * 100_000};", "200 levels"),
        (f"state int n = {'1 + ' * 100_000}1;", "200 levels"),
        (f"state int n = {'~' * 100_000}1;", "200 levels"),
        (f"on getuid {{ {'if (true) ' * 50_000}return; }}", "200 levels"),
        (f"on sequence getuid{'; any' * 100} {{}}", "64 events"),
        (doubling_events(30), "2048"),
        (chain, "32"),
        (f"state int {'n' * 1000};", "128"),
    ]:
        outcome = check(box, in_supervisor(members))
        assert outcome.returncode == 1
        assert limit in outcome.stderr and len(outcome.stderr) < 2000


def test_imports(box):
    box.write("lib/near.sup", "import linux; event reads(Path f) ::= fileRead(f);")
    spec = "import near; supervisor T { on reads {} on fileWrite {} }"
    assert "cannot find 'near.sup'" in check(box, spec).stderr
    assert check(box, spec, "-I", "lib").returncode == 0
    assert check(box, spec.replace("near", '"lib/near.sup"')).returncode == 0
    assert "did you mean 'linux'" in check(box, "import linx; supervisor T {}").stderr
    box.write("back.sup", "import t;")
    assert "imports this file in turn" in check(box, "import back; supervisor T {}").stderr


def test_ordinary_files_give_the_same_code(box):
    text = Path(__file__).with_name("example.sup").read_text()

    def code(variant):
        box.write("my spec.sup", variant)
        outcome = box.native(["specc", "--emit-cpp", "my spec.sup"])
        assert (outcome.returncode, outcome.stderr) == (0, "")
        return re.sub(r"// .*", "", outcome.stdout)

    for variant in ["\ufeff" + text, text.replace("\n", "\r\n"), text.replace("  ", "\t"), text.rstrip()]:
        assert code(variant) == code(text)


def test_a_bad_command_line_or_file_gets_one_clear_line(box):
    box.write("library.sup", "const int k = 1;")
    box.write("wide.sup", "supervisor T {}".encode("utf-16"))
    box.write("good.sup", "supervisor T {}")
    box.write("extern.sup", "extern fn f(); supervisor T { on getpid { f(); } }")
    helpers = [box.write(name, "// mine") for name in ("good.cc", "extern.cc")]
    for words, cause in [
        ([], "no spec"),
        (["absent.sup"], "No such file"),
        (["."], "Is a directory"),
        (["/dev/zero"], "limit of 1 MiB"),
        (["wide.sup"], "UTF-16"),
        (["library.sup"], "only be imported"),
        (["good.sup", "--fast"], "unknown option"),
        (["good.sup", "-o"], "needs a value"),
        (["good.sup", "--emit-cpp", "-o", "good.sup"], "is an input"),
        (["good.sup", "good.cc", "--emit-cpp", "-o", "good.cc"], "is an input"),
        (["extern.sup", "--emit-cpp", "-o", "extern.cc"], "is an input"),
        (["good.sup", "--emit-cpp", "-o", "x", "--depfile", "x"], "is the output"),
        (["good.sup", "--emit-cpp", "-o", "no/x"], "cannot write no/x"),
    ]:
        outcome = box.native(["specc", *words])
        assert outcome.returncode == 1
        assert cause in outcome.stderr and outcome.stderr.count("\n") == 1
    assert [helper.read_text() for helper in helpers] == ["// mine"] * 2
    assert "has no 'supervisor" in check(box, "").stderr


def mutants(count):
    """language.sup with a few tokens dropped, or replaced by others of their kind."""
    rng = random.Random(1)
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|\w+|\s+|.', Path(__file__).with_name("language.sup").read_text())
    for _ in range(count):
        mutant = list(tokens)
        for place in rng.sample([n for n, token in enumerate(tokens) if token.strip()], rng.choice([1, 1, 3])):
            alike = [token for token in tokens if token[0].isalnum() == tokens[place][0].isalnum()]
            mutant[place] = rng.choice(alike)
        yield "".join(mutant)


def test_no_mutant_crashes_the_compiler(box):
    for mutant in mutants(30 if box.stage.sanitized else 100):
        box.write("t.sup", mutant)
        outcome = box.native(["specc", "--emit-cpp", "t.sup"])
        assert outcome.returncode == (1 if ": error: " in outcome.stderr else 0), mutant


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_mutant_that_is_checked_compiles(box, quick_headers):
    compiled = 0
    for mutant in mutants(1000):
        if check(box, mutant).returncode == 0:
            assert box.native(["specc", "t.sup"]).returncode == 0, mutant
            compiled += 1
    assert compiled > 50


def test_too_many_rules_are_refused_at_the_stated_limit(box):
    rules = [f'on fileRead(f) when f == "/{number}" {{ abort(EPERM); }}' for number in range(10_000)]
    assert check(box, in_supervisor("\n".join(rules[:4000]))).returncode == 0
    assert "t.sup:4003:1: error: too many rules; the limit is 4000" in check(box, in_supervisor("\n".join(rules))).stderr
