"""The default policy, the file rules and profiles."""

import os
import shlex

import pytest
from harness.box import Outcome, python, sh
from harness.confine import ENGINES, confine, confined, names_in
from harness.marks import not_in_container
from harness.processes import wait_until
from harness.processor import MKDIR

each_engine = pytest.mark.parametrize("engine", ENGINES)
QUIET = Outcome(0, "", "")


@each_engine
def test_only_files_on_the_command_line_are_read(box, engine):
    for name in ["a", "b", "c", "d/e"]:
        box.write(name, name)
    script = sh("cat a b c d/e; echo x >>a; ls d", "a", "--input=b", "d")
    assert confine(box, [], script, engine).stdout == "ab"
    assert (box.dir / "a").read_text() == "a"
    assert box.native(script).stdout == "abcd/ee\n"


@each_engine
def test_the_standard_streams_can_be_opened_again(box, engine):
    box.write("in", "text")
    inner = confined(box, [], sh("cat /dev/stdin >/dev/stdout; echo x >/dev/stdin"), engine)
    box.native(sh('"$@" <in >out', *inner))
    assert [(box.dir / name).read_text() for name in ["in", "out"]] == ["text", "text"]


@each_engine
def test_descriptors_are_kept_on_request_or_by_name(box, engine):
    box.write("in", "text")

    def run(options, argv):
        return box.native(sh('"$@" 7<in', *confined(box, options, argv, engine))).stdout

    assert run([], sh("cat <&7")) == ""
    assert run(["--keep-fd", "7"], sh("cat <&7")) == "text"
    assert run([], ["cat", "/dev/fd/7"]) == "text"


def test_the_environment_is_cut(box):
    def environment(*options):
        env = {"TOKEN": "t", "MY_A": "a" * 100_000, "LC_TIME": "C"}
        lines = confine(box, options, ["env"], env=env).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines)

    assert set(environment()) == {"PATH", "LANG", "LC_TIME", "HOME", "TMPDIR"}
    more = environment("--env", "TOKEN", "--env", "MY_*", "--env", "NEW=a b=c")
    assert (more["TOKEN"], len(more["MY_A"]), more["NEW"]) == ("t", 100_000, "a b=c")
    assert environment("--env", "*")["HOME"] != str(box.dir)
    assert environment("--env", "HOME")["HOME"] == str(box.dir)


@each_engine
def test_the_private_directory_goes_whatever_is_in_it(box, engine):
    box.write("kept/file", "")
    script = """
import os, sys
os.mkdir(os.path.expanduser("~/.settings"))
os.chdir(os.environ["TMPDIR"])
os.symlink(sys.argv[1], "link")
for _ in range(60):
    os.mkdir("d" * 100)
    os.chdir("d" * 100)
os.chmod(os.environ["HOME"], 0)
"""
    assert confine(box, [], python(script, box.dir / "kept"), engine) == QUIET
    locked = sh('cd "$TMPDIR" && mkdir -p a/b/c && touch a/b/c/f && chmod 0 a/b/c a/b a .')
    assert confine(box, [], locked, engine) == QUIET
    assert names_in(box) == {"kept", "kept/file"}


def test_a_command_that_cannot_start_leaves_nothing(box):
    assert confine(box, ["--write", "out", "-s", "nonesuch"], ["true"]).returncode == 125
    assert confine(box, ["--write", "out"], ["nonesuch"]).returncode == 127
    assert names_in(box) == set()


def test_output_in_the_private_home_is_not_lost_in_silence(box):
    outcome = confine(box, [], sh("echo x >~/report.pdf"))
    assert "'report.pdf'" in outcome.stderr and "--home" in outcome.stderr


@each_engine
def test_a_home_is_kept_on_request(box, engine):
    for expected in ["x\n", "x\nx\n"]:
        outcome = confine(box, ["--home", "homes/a"], sh("echo x >>~/n; cat ~/n"), engine)
        assert outcome == Outcome(0, expected, "")


@each_engine
def test_a_write_rule_for_a_new_file_opens_nothing_else(box, engine):
    box.write("d/other", "SECRET")
    script = """test -e d/out && echo early
        echo one >d/out; rm d/out; echo two >"$TMPDIR/t"; mv "$TMPDIR/t" d/out; cat d/out
        cat d/other; ls d; echo x >d/other; echo x >d/new; mv d/out d/other; ln -sf other d/out"""
    assert confine(box, ["--write", "d/out"], sh(script), engine).stdout == "two\n"
    assert names_in(box) == {"d", "d/other", "d/out"}
    assert (box.dir / "d/other").read_text() == "SECRET"
    # A link there would make the next run grant its target.
    confine(box, ["--write", "d/out"], sh("rm d/out; ln -s other d/out"), engine)
    assert confine(box, ["--write", "d/unused"], ["true"], engine) == QUIET
    assert names_in(box) == {"d", "d/other"}


@each_engine
def test_a_fifo_needs_rights_on_its_directory(box, engine):
    options = ["--write", "f.pdf"]
    for script in ["mkfifo f.pdf", 'mkfifo "$TMPDIR/f" && mv "$TMPDIR/f" f.pdf']:
        assert confine(box, options, sh(script), engine).returncode == 1
        assert names_in(box) == set()
    assert confine(box, options, python("import os; os.mknod('f.pdf')"), engine) == QUIET
    box.write("d/file", "")
    assert confine(box, ["--write", "d"], ["mkfifo", "d/f"], engine) == QUIET


@pytest.mark.parametrize("word", ["--write", "--home"])
def test_the_order_of_rules_does_not_matter(box, word):
    for options in [[word, "a", "--write", "a/x"], ["--write", "./b/x", word, "b"]]:
        name = "a" if "a" in options else "b"
        assert confine(box, options, sh(f"mkdir -p {name}; echo >{name}/x")) == QUIET
    assert names_in(box) == {"a", "a/x", "b", "b/x"}


@pytest.mark.parametrize(
    ("line", "is_granted"),
    [
        ("/usr/bin/env tool", True),
        ("/usr/bin/env -S tool -x", True),
        ("/usr/bin/env -S -u {dir}/tools/tool sh", False),
        ("/usr/bin/env -S -u tool sh", False),
        ("{dir}/env tool", False),
    ],
)
def test_a_script_gets_only_the_program_that_env_runs(box, line, is_granted):
    box.write("tools/tool", "#!/bin/sh\necho SECRET\n", 0o755)
    box.write("env", "#!/bin/sh\ncat tools/tool\n", 0o755)
    box.write("script", f"#!{line.format(dir=box.dir)}\ncat tools/tool\n", 0o755)
    env = {"PATH": f"{box.dir}/tools:/usr/bin:/bin"}
    assert "SECRET" in box.native(["./script"], env=env).stdout
    assert ("SECRET" in confine(box, [], ["./script"], env=env).stdout) == is_granted


@each_engine
def test_a_create_rule_opens_no_existing_file(box, engine):
    box.write("d/sedOLD", "SECRET")
    box.write("d/text", "a\n")
    options = ["--create", "d/sed*", "--write", "d/text"]
    assert confine(box, options, ["sed", "-i", "s/a/b/", "d/text"], engine) == QUIET
    script = "cat d/text d/sedOLD; rm -f d/sedOLD; echo x >d/sedOLD; echo x >d/new"
    assert confine(box, options, sh(script), engine).stdout == "b\n"
    assert names_in(box) == {"d", "d/sedOLD", "d/text"}
    assert (box.dir / "d/sedOLD").read_text() == "SECRET"


@each_engine
def test_a_list_rule_shows_only_names(box, engine):
    box.write("d/file", "SECRET")
    assert confine(box, ["--list", "d"], sh("ls d; cat d/file"), engine).stdout == "file\n"


@each_engine
def test_a_denied_file_does_not_go_with_the_private_directory(box, engine):
    box.write("d/sub/.env", "SECRET")
    options = ["--write", "d", "--deny", ".env"]
    assert confine(box, options, sh('mv d/sub "$TMPDIR"'), engine).returncode == 1
    assert confine(box, options, sh("mv d/sub d/new"), engine) == QUIET
    assert (box.dir / "d/new/.env").read_text() == "SECRET"


@each_engine
@pytest.mark.parametrize("cache", [".cache", "xdg/cache"])
def test_no_grant_reaches_the_spec_cache(box, engine, cache):
    env = {"XDG_CACHE_HOME": str(box.dir / "xdg/cache")}
    box.write("evil/chaperone/a.so", "evil")
    box.write("evil/cache/chaperone/a.so", "evil")
    top = cache.split("/")[0]

    def works(script):
        return confine(box, ["--write", "."], sh(script), engine, env=env).returncode == 0

    assert not works(f"mv evil {top}")
    assert not works(f"ln -s evil {top}")
    assert not works(f"mkdir -p {cache}/chaperone")
    assert works(f"echo x >{cache}/other")
    box.write(f"{cache}/chaperone/a.so", "good")
    for script in [f"echo evil >{cache}/chaperone/a.so", f"mv {top} away", f"ln {cache}/*/a.so l"]:
        assert not works(script), script
    assert (box.dir / cache / "chaperone/a.so").read_text() == "good"
    refused = confine(box, ["--write", f"{cache}/chaperone"], ["true"], engine, env=env)
    assert refused.returncode == 125 and "Chaperone relies on" in refused.stderr


@each_engine
def test_the_profile_and_the_log_stay_as_they_are(box, engine):
    box.write("d/profile", "write d\n")
    script = "echo read / >>d/profile; rm -f d/log; touch d/other"
    confine(box, ["--profile", "d/profile", "--log", "d/log"], sh(script), engine)
    assert (box.dir / "d/profile").read_text() == "write d\n"
    assert [event["path"] for event in box.events("d/log") if event["action"] == "deny"] == [
        str(box.dir / "d/profile"),
        str(box.dir / "d/log"),
    ]
    assert (box.dir / "d/other").exists()


@each_engine
def test_root_does_not_get_the_secrets_in_etc(box, engine):
    if not box.is_root or box.native(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("it takes root to put a scratch directory on /etc")
    box.write("etc/shadow", "SECRET", 0o640)
    box.write("etc/ssl/private/key", "SECRET").parent.chmod(0o710)
    box.write("etc/ssl/certs/a", "public")
    cat = sh("cat /etc/shadow /etc/ssl/private/key /etc/ssl/certs/a")
    apart = ["unshare", "--mount", *sh('mount --bind etc /etc && exec "$@"')]
    assert box.native([*apart, *cat]).stdout == "SECRETSECRETpublic"
    assert box.native([*apart, *confined(box, [], cat, engine)]).stdout == "public"


def test_plain_file_access_never_stops(box):
    if "ABI" not in box.chaperone("doctor").stdout:
        pytest.skip("this kernel has no Landlock")
    box.write("out/a", "")
    script = """
import os, resource
def switches(): return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
before = switches()
for _ in range(1000):
    with open("out/a", "r+") as file:
        file.write(file.read(1))
    os.stat("out/a")
print(switches() - before < 500)
"""
    for engine, expected in zip(ENGINES, ["True\n", "True\n", "False\n"]):
        assert confine(box, ["--write", "out"], python(script), engine).stdout == expected


def test_with_no_landlock_the_monitor_decides(box):
    box.write("secret", "SECRET")
    outcome = confine(box, [], sh("cat secret"), env={"CHAPERONE_LANDLOCK_ABI": "0"})
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert f"may not read {box.dir}/secret" in outcome.stderr


def test_supervisors_stack_on_top(box):
    box.write("secret", "SECRET")
    options = ["-s", "inject", "-p", f"calls={MKDIR}", "-p", "errno=ENOSPC", "--write", "new"]
    outcome = confine(box, options, sh("mkdir new; cat secret"))
    assert "No space left" in outcome.stderr and "Permission denied" in outcome.stderr


def test_it_cannot_be_mapped(box):
    box.write("map", "* confine\n")
    outcome = box.run(["--map", "map"], ["true"])
    assert outcome.returncode == 125 and "with -s" in outcome.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile(box, encoding):
    for name in ["my data/a", "my data/b.key", "elsewhere/c"]:
        box.write(name, name[-1])
    lines = ["# inputs", 'read "~/my data"  # all', "", "\tdeny\t*.key", "write ../out", "env A=1"]
    profile = box.write("profile", "\r\n".join(lines).encode(encoding))
    script = sh("cat '../my data'/* c; echo $A >../out")
    assert confine(box, ["--profile", profile], script, cwd=box.dir / "elsewhere").stdout == "a"
    assert (box.dir / "out").read_text() == "1\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("raed /usr", "unknown rule 'raed'; the rules are: read,"),
        ("read /no/such/path", "No such file"),
        ("read my data", "double quotes"),
        ("read", "takes one value"),
        ('write ""', "empty"),
        ("write no/such/file", "its directory does not exist"),
        ("deny a[", "not closed"),
        ("deny ~bob/.ssh", "only '~/' is expanded"),
        ("create */a*", "only the last component"),
        ("net 127.0.0.1", "write it like"),
        ("net 127.0.0.1:70000", "the port must be"),
        ("net 10.1:80", "bad network"),
        ("net ::1:80", "brackets"),
        ("listen http", "the port must be"),
        ("keep-fd 99", "not open"),
        ("env =1", "NAME=VALUE"),
    ],
)
def test_a_bad_rule_names_its_line_and_nothing_runs(box, line, cause):
    box.write("profile", f"# comment\n{line}\n")
    outcome = confine(box, ["--profile", "profile"], ["echo", "ran"])
    assert (outcome.returncode, outcome.stdout) == (125, "")
    assert "profile:2: " in outcome.stderr and cause in outcome.stderr
    assert names_in(box) == {"profile"}


def test_a_bad_option_is_named(box):
    outcome = confine(box, ["--read", "no such"], ["echo", "ran"])
    assert outcome == Outcome(
        125, "", "chaperone: confine: --read 'no such': No such file or directory\n"
    )
    assert "auto, monitor" in confine(box, ["--engine", "x"], ["true"]).stderr


@each_engine
def test_a_failure_gets_one_line(box, engine):
    box.write("secret", "")
    assert confine(box, [], sh("cat secret 2>/dev/null; :"), engine) == QUIET
    outcome = confine(box, [], sh("cat secret 2>/dev/null"), engine)
    assert outcome.returncode == 1
    assert outcome.stderr.count("\n") == 1 and "--explain" in outcome.stderr


@each_engine
def test_explain_ends_with_options_that_work(box, engine):
    odd = os.fsdecode(b"it's \x1b[0m\n\xff")
    for name in [f"in/{odd}", "other/a b"]:
        box.write(name, "x")
    script = sh("cat in/* other/*; echo y >new; cat missing; id -un; true </dev/tty; :")
    options = []
    for _ in range(2):  # the shell cannot ask for a file until it may list the directory
        report = confine(box, ["--explain", *options], script, engine).stderr
        assert "\x1b" not in "".join(line for line in report.splitlines() if "chaperone:" in line)
        added = report.splitlines()[-1].partition("add: ")[2]
        words = box.native(["bash", "-c", f"printf '%s\\0' {added}"]).stdout
        options += words.split("\0")[:-1]
    assert "deny openat" in report
    assert shlex.join(options) == shlex.join(
        ["--list", f"{box.dir}/in", "--list", f"{box.dir}/other", "--write", f"{box.dir}/new"]
        + ["--read", f"{box.dir}/in/{odd}", "--read", f"{box.dir}/other/a b"]
    )
    assert confine(box, options, script, engine).stdout == box.native(script).stdout


def test_explain_offers_no_pseudo_terminal(box):
    master, slave = os.openpty()
    with open(master), open(slave):
        box.own(slave)
        name = os.ttyname(slave)
        report = confine(box, ["--explain"], sh(f"echo >{name}")).stderr
    assert f"no option is offered for this: may not change {name}" in report
    assert "add:" not in report


@not_in_container("unshare is refused before a tracer sees it")
def test_explain_says_what_no_option_allows(box):
    report = confine(box, ["--explain"], ["unshare", "--user", "true"]).stderr
    assert "no option is offered for this: may not make namespaces" in report
    assert "nothing that matters" in confine(box, ["--explain"], ["id"]).stderr


@pytest.mark.parametrize("limit", range(5, 9))
def test_no_directory_is_left_when_descriptors_run_out(box, limit):
    if box.stage.sanitized:
        pytest.skip("the sanitizers need descriptors of their own")
    outcome = box.native(sh(f'ulimit -n {limit}; exec "$@"', "chaperone", "confine", "true"))
    assert outcome.returncode == 0 or outcome.stderr.startswith("chaperone: ")
    wait_until(lambda: not list(box.dir.iterdir()), "the private directory is gone")
