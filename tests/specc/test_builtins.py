"""Whatever the checker lets a built-in take, the C++ compiler takes too."""

import itertools
import re

import pytest

from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

HEAD = """supervisor All {
state int i; state bool b; state string s; state set<int> si; state set<string> ss; state set<bool> sb;
state map<string, string> mss; state map<int, bool> mib;
on sequence openat2(n, p, how); memfd_create(c); write(_, buf); connect(_, addr); execve(_, argv);
  sendmsg(_, msg); ioctl(_, _, ptr); clone3(clone_args); setrlimit(_, rlimit); nanosleep(timespec);
  settimeofday(timeval); fstat(_, stat); statx(_, _, _, _, statx); wait4(_, status);
  sendfile(_, _, offset); pipe(fd_pair); uname(utsname); getresuid(uint32_t);
  getsockname(_, _, socklen_t); epoll_pwait(_, _, _, _, uint64_t) {
"""
SAMPLES = {
    "int": ["i", "n"],
    "bool": ["b", "n"],
    "string": ["s", "p"],
    "set<string>": ["ss"],
    "map<string, string>": ["mss"],
    "Integer": ["n"],
    "CharPtr": ["c"],
    "Path": ["p"],
    "Buffer": ["buf"],
    "SockAddr": ["addr"],
    "StringArray": ["argv"],
    "Message": ["msg"],
    "pointer": ["ptr", "p"],
    "Pointer": ["ptr"],
    "Struct<open_how>": ["how"],
    "Struct<int>": ["status"],
    "Struct<int64_t>": ["offset"],
}
MESSAGES = ("log", "format", "report", "syslog", "killTree")
CONTAINERS = {
    "set": [("si", "i", None), ("ss", "s", None), ("ss", "p", None), ("sb", "b", None)],
    "map": [("mss", "s", "s"), ("mss", "p", "p"), ("mib", "i", "b")],
}


def operand_lists(types):
    if types[:1] in (["set"], ["map"]):
        return [container[: len(types)] for container in CONTAINERS[types[0]]]
    return itertools.product(*(SAMPLES.get(name) or [name[7:-1]] for name in types))


def spell(name, operands):
    if name == "[]":
        return "{}[{}]".format(*operands)
    if name == "in":
        return "{1} in {0}".format(*operands)
    if not name.isalpha():
        return name + operands[0] if len(operands) == 1 else f" {name} ".join(operands)
    if name == "makeCall":
        return 'makeCall("mount", s, p, c, n, addr)'
    message = ['"{} {}", si, how'] if name in (*MESSAGES, "abort", "kill") else []
    if name == "set":
        return f"{operands[0]}.set({', '.join(operands[1:])})"
    return f"{name}({', '.join([*operands, *message])})"


def overloads(box, name):
    """specc lists them when none fits."""
    wrong = ["log(s)"] if name in ("!", "~") else ["log(s)", "log(s)"]
    box.write("t.sup", HEAD + spell(name, wrong) + "; }}")
    listed = box.native(["specc", "--check", "t.sup"]).stderr.partition("it takes ")[2]
    return [re.findall(r"\w+(?:<.*?>)?", one) for one in re.findall(r"\((.*?)\)", listed.partition("\n")[0])]


@pytest.mark.xdist_group("language")
@as_one_user
def test_every_overload_compiles(box, quick_headers):
    table = (SOURCE_ROOT / "specc/builtins.cc").read_text()
    names = set(re.findall(r'\{"([^ "]+)", k[A-Z]|FIELD\(\w+, "(\w+)"|\{"\w+", "(\w+)"', table))
    statements = []
    for name in sorted(map("".join, names)):
        signatures = [[]] if name in (*MESSAGES, "makeCall") else overloads(box, name)
        assert signatures, name
        is_action = re.search(rf'\{{"{re.escape(name)}", kVoid', table)
        for operands in itertools.chain.from_iterable(map(operand_lists, signatures)):
            if name in ("==", "!=") and sorted(operands) == ["b", "n"]:
                continue
            code = spell(name, operands)
            use = "for (f in x) log(f);" if f'{{"{name}", kPaths' in table else "log(x);"
            statements.append(f"{code};" if is_action else f"{{ let x = {code}; {use} }}")
    assert len(statements) > 250
    statements += ["mss[p] += s; mib[n] = b; for (x in argv) log(x); for (x in sb) log(x);"]
    box.write("t.sup", HEAD + "\n".join(statements) + "}}")
    outcome = box.native(["specc", "t.sup"])
    assert outcome.returncode == 0, outcome.stderr
