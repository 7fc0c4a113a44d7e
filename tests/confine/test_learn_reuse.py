"""A learned profile works on the next input, from another directory and for another user."""

import pytest
from harness.box import python, sh
from harness.confine import confine, confined

FILES = {"jan.csv": "jan\n", "feb.csv": "feb\n", "in/keep": "", "out/old.html": "SECRET", ".env": "SECRET", "notes.txt": "SECRET"}


def project(box, place, files=None):
    for name, text in (FILES | (files or {})).items():
        box.write(f"{place}/{name}", text)
    box.write(f"{place}-home/other", "SECRET")
    return {"cwd": box.dir / place, "env": {"HOME": str(box.dir / f"{place}-home")}}


def learn(box, argv, **native):
    outcome = box.chaperone("learn", "-o", box.dir / "profile", "--", *argv, **native)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert "Not granted" not in (box.dir / "profile").read_text()


def reuse(box, argv, **native):
    for engine in "landlock", "monitor":
        outcome = confine(box, ["--profile", box.dir / "profile"], argv, engine, **native)
        assert (outcome.returncode, outcome.stderr) == (0, ""), (box.dir / "profile").read_text()
    theft = confined(box, ["--profile", box.dir / "profile"], sh("cat .env notes.txt out/old.html src/.env ../*-home/other"))
    assert "SECRET" not in box.native(theft, **native).stdout
    return outcome.stdout


# Each takes a month, and is followed by the file that it makes for February.
JOBS = {
    "a name from the input's": (lambda m: sh('cp "$1" "out/${1%.csv}.html"', f"{m}.csv"), "out/feb.html"),
    "a name from a word": (lambda m: sh('echo "$1" >"report-$1.txt"', m), "report-feb.txt"),
    "the last word": (lambda m: ["cp", f"{m}.csv", f"{m}.copy"], "feb.copy"),
    "an option": (lambda m: ["sort", "-o", {"jan": "one", "feb": "two"}[m], f"{m}.csv"], "two"),
    "a key": (lambda m: ["dd", "status=none", f"of=out/{m[::-1]}", f"if={m}.csv"], "out/bef"),
    "a temporary beside it": (lambda m: sh('t=$(mktemp ".$1.XXXXXX"); cat "$1" >$t; mv $t "$1.new"', f"{m}.csv"), "feb.csv.new"),
    "a directory": (lambda m: sh('mkdir -p "$2"; cp "$1" "$2/a"', f"{m}.csv", m[::-1]), "bef/a"),
    "a directory that is there": (lambda m: ["cp", f"{m}.csv", "out/"], "out/feb.csv"),
    "an archive": (lambda m: sh('mkdir -p "$TMPDIR/$(rev <$1)"; cp $1 $TMPDIR/*/; tar c -C $TMPDIR . | tar x --no-same-owner --no-overwrite-dir -m -C $2', f"{m}.csv", "in"), "in/bef/feb.csv"),
    "a counter": (lambda m: sh('cp "$1" "out/page-$(cksum <"$1" | cut -c1-4).html"', f"{m}.csv"), None),
    "a cache here": (lambda m: sh('mkdir -p .cache; cp "$1" .cache/$(md5sum <"$1" | cut -c1-32)', f"{m}.csv"), None),
    "a cache at home": (lambda m: sh('cat ~/.jobrc; mkdir -p ~/.cache/job; cp "$1" ~/.cache/job/$(md5sum <"$1" | tr -d " -"); :', f"{m}.csv"), None),
    "sqlite3": (lambda m: ["sqlite3", f"{m}.db", "create table if not exists t(a); insert into t values(1)"], None),
    "a port": (lambda m: python("import socket as s; p = s.create_server(('127.0.0.1', 0)).getsockname(); s.socket().connect_ex(p); a = s.create_server(p); s.create_connection(p)"), None),
    "its own things": (lambda m: python("import multiprocessing as m, os; os.openpty(); m.Lock(); open('/tmp/x.%d' % os.getpid(), 'x'); os.unlink('/tmp/x.%d' % os.getpid())"), None),
}  # fmt: skip


@pytest.mark.parametrize("job", JOBS)
def test_the_next_input(box, job):
    command, output = JOBS[job]
    first, second = project(box, "a"), project(box, "b")
    for name in ".jobrc", ".cache/job/old":
        box.write(f"a-home/{name}", "")
    box.write("b-home/.jobrc", "")
    learn(box, command("jan"), **first)
    for place in first, second:
        reuse(box, command("feb"), **place)
        assert output is None or (place["cwd"] / output).read_text() == "feb\n"


def test_a_project_is_not_granted_whole(box):
    code = {name: "x = 1" for name in ["a.py", "b.py", "c.py", "src/d.py", "src/e.py", "src/f.py"]}
    code |= {"src/.env": "SECRET", "main.py": "import a, b, c, src.d, src.e, src.f; print(a.x)"}
    argv = ["python3", "-B", "main.py"]
    learn(box, argv, **project(box, "a", code))
    assert reuse(box, argv, **project(box, "a", code)) == "1\n"
    assert reuse(box, argv, **project(box, "b", code | {"g.py": "", "a.py": "import g; x = 2"})) == "2\n"


def test_a_script_finds_its_files_from_elsewhere(box):
    script = {"report": 'cat "$(dirname "$0")/head" "$1" >"${1%.csv}.txt"', "head": "head\n"}
    learn(box, ["sh", "report", "jan.csv"], **project(box, "a", script))
    box.write("in/my feb.csv", "feb\n")
    reuse(box, ["sh", box.dir / "a/report", "../in/my feb.csv"], **project(box, "b") | {"env": {"HOME": str(box.dir / "a-home")}})
    assert (box.dir / "in/my feb.txt").read_text() == "head\nfeb\n"


def test_a_user_who_lacks_the_settings_and_their_directory(box):
    first = project(box, "a")
    for name in ".jobrc", ".config/job/old":
        box.write(f"a-home/{name}", "")
    argv = sh("cat ~/.jobrc 2>/dev/null; ls ~/.config/job >/dev/null 2>&1; mkdir -p ~/.config/job; date >~/.config/job/state")
    learn(box, argv, **first)
    second = project(box, "b")
    reuse(box, argv, **second)
    confine(box, ["--profile", box.dir / "profile"], sh("mkdir ~/.config/autostart; : >~/.config/job/more"), **second)
    assert [str(path.relative_to(box.dir / "b-home")) for path in (box.dir / "b-home/.config").rglob("*")] == [".config/job", ".config/job/state"]


@pytest.mark.parametrize("engine", ["landlock", "monitor"])
def test_an_input_chooses_no_settings_file_and_a_link_nothing(box, engine):
    place = project(box, "a", {".profile.gz": "", "x.gz": ""})
    for link in "x", "data", "out/x.html":
        (box.dir / "a" / link).symlink_to(box.dir / "a-home/other")
    rules = ["--may-write", "{input.dir}/{input.stem}", "--may-write", "out/{input.stem}.html", "--may-read", "data"]
    job = sh("cat x data out/x.html; echo >.profile; echo >x", ".profile.gz", "x.gz")
    assert confine(box, rules, job, engine, **place).stdout == ""
    assert not (box.dir / "a/.profile").exists() and (box.dir / "a-home/other").read_text() == "SECRET"
    assert "SECRET" in box.native(job, **place).stdout


@pytest.mark.parametrize("pattern", ["{input", "{}", "{inputs}", "{input.ext}", "*/a"])
def test_a_bad_pattern(box, pattern):
    outcome = confine(box, ["--may-write", pattern], ["echo", "ran"])
    assert (outcome.returncode, outcome.stdout) == (125, "") and pattern in outcome.stderr


def test_a_wildcard_gives_up_no_secret_to_a_rename(box):
    box.write("conf/a.key", "SECRET")
    job = sh("mv conf/a.key conf/a; cat conf/a; mv conf node_modules; cat node_modules/a.key")
    assert confine(box, ["--may-write", "./*"], job).stdout == ""
    assert confine(box, ["--write", "."], job).stdout == "SECRET"
