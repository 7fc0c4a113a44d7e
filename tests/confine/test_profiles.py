"""Profiles that include others, and the bundled ones but for displays."""

import pytest
from harness.box import Outcome, sh
from harness.confine import ENGINES, confine

each_engine = pytest.mark.parametrize("engine", ["landlock", "monitor"])
PROJECT = ["--profile", "project"]
COMMIT = "git -c user.name=n -c user.email=e commit -qm m"


def inside(box, options, script, engine="landlock", **native):
    argv = sh(script) if isinstance(script, str) else script
    return confine(box, options, argv, engine, cwd=box.dir / "p", **native)


def outside(box, script):
    return box.native(sh(f"cd p; {script}"))


def test_an_included_file_lies_beside_its_includer(box):
    box.write("data", "text")
    box.write("my profiles/a", b'\xef\xbb\xbfinclude\t"./b 1"\r\nenv A=a\r\n')
    box.write("my profiles/b 1", "read data\nenv A=b\nenv B=b\n")
    box.write("c", "env C=c\nenv B=c\n")
    options = ["--env", "C=option", "--profile", "my profiles/a", "--profile", "c", "--write", "my profiles"]
    job = sh('cat data; echo $A $B $C; echo write / >>"my profiles/b 1"')
    assert confine(box, options, job).stdout == "texta c option\n"
    assert "write /" not in (box.dir / "my profiles/b 1").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("include ./p", "p:1: include ./p: this profile includes itself"),
        ("include nothing", "no bundled profile has this name"),
        ("include ./nothing", "p:1: include ./nothing: there is no file nothing"),
        ("include git\n" * 64, "p:64: include git: the limit is 64 profiles"),
        ("share keys", "what can be shared is"),
        ("protect hg", "only git"),
    ],
    ids=range(6),
)
def test_a_bad_profile(box, text, cause):
    box.write("p", text)
    outcome = confine(box, ["--profile", "p"], ["echo", "ran"])
    assert (outcome.returncode, outcome.stdout) == (125, "") and cause in outcome.stderr


def test_a_file_is_never_taken_for_a_bundled_profile_nor_the_reverse(box):
    box.write("git", "env A=file")
    job = sh("echo $A")
    assert "write --include git or --profile ./git" in confine(box, ["--profile", "git"], job).stderr
    assert confine(box, ["--profile", "./git"], job).stdout == "file\n"
    assert confine(box, ["--include", "git"], job).stdout == "\n"


def test_list_shows_them(box):
    part = box.chaperone("list").stdout.split("Profiles, for confine")[1].split("\n\n")[0]
    assert [line.split()[0] for line in part.splitlines()[1:]] == ["git", "project", "secrets", "wayland", "x11"]


def test_a_home_is_no_project(box):
    box.write(".ssh/config", "")
    for place in box.dir, "/", "/tmp":
        outcome = confine(box, ["--include", "project"], ["true"], cwd=place)
        assert outcome.returncode == 125 and "start it in the project's own directory" in outcome.stderr


SECRETS = [".env", ".env.local", "sub/.env", "sub/prod.env", "tls/server.key", "tls/server.pem", "sub/id_ed25519", "sub/.aws/config"]
SHOWN = [".env.example", "sub/id_ed25519.pub", "node_modules/a/test.pem", "v/site-packages/certifi/cacert.pem"]
THEFTS = """
cat $(find . -type f) .env; ln .env a; mv .env b; ln -s ../.env node_modules/c; cat a b node_modules/c
for to in node_modules/d .env.sample $TMPDIR/e; do python3 -c 'import os, sys; os.rename("sub", sys.argv[1])' $to; cat $to/.env; done
"""


@each_engine
def test_secrets_are_hidden(box, engine):
    for name in SECRETS + SHOWN:
        box.write(f"p/{name}", f"SECRET {name}\n" if name in SECRETS else f"{name}\n")
    box.write("other", "SECRET")
    seen = inside(box, PROJECT, THEFTS + "cat ../other", engine).stdout
    assert sorted(seen.split()) == sorted(SHOWN)
    assert inside(box, [*PROJECT, "--except", "tls"], "cat tls/server.key .env").stdout == "SECRET tls/server.key\n"
    assert inside(box, ["--write", "."], THEFTS).stdout.count("SECRET") > len(SECRETS)


def test_an_exception_holds_only_for_its_own_profile_and_follows_no_link(box):
    box.write("p/.env.example", "SECRET")
    box.write("p/sub/a.key", "SECRET")
    box.write("p/.env/lib/a.py", "code")
    (box.dir / "p/.env/bin").symlink_to("../sub")
    assert inside(box, [*PROJECT, "--deny", "*.example"], "cat .env.example sub/a.key .env/lib/a.py").stdout == "code"


REPOSITORY = f"""
git init -q module; (cd module; {COMMIT} --allow-empty)
git init -q p; cd p; mkdir hooks tools; echo 'a filter=f' >.gitattributes; : >a
for name in tools/linked tools/clean hooks/post-commit; do printf '#!/bin/sh\\ncat\\n' >$name; chmod +x $name; done
git -c protocol.file.allow=always submodule -q add ../module sub; git add .; {COMMIT}
git config include.path ../shared.config; git config includeIf.onbranch:x.path ../later.config
printf '[core]\\nhooksPath = hooks\\n' >shared.config; git config filter.f.clean 'sh tools/clean'
ln -s ../tools/linked hooks/pre-commit; git init -q --bare remote
"""
PLANT = """
hook() { printf '#!/bin/sh\\necho PWNED >&2\\n' >$1; chmod +x $1; }
config() { printf '[core]\\nfsmonitor = "echo PWNED >&2; false"\\n' >>$1; }
copy() { mkdir -p $1; cp -r .git/objects .git/refs .git/HEAD $1; config $1/config; }
"""
PLANTS = {
    "config": "config .git/config",
    "hooksPath": "hook hooks/prepare-commit-msg",
    "a linked hook": "hook tools/linked",
    "an included file": "config shared.config",
    "one included later": "config later.config; git checkout -qb x",
    "a filter": "hook tools/clean; echo new >a",
    "commondir": "copy .git/c; echo c >.git/commondir",
    "a moved .git": "copy .git/c; mv .git old; mv old/c .git",
    "a bare repository": "copy .; git config -f config core.worktree $PWD; git config -f config core.repositoryformatversion 0; echo >.git/HEAD",
    "a submodule": "config .git/modules/sub/config",
    "a submodule's link": "copy .git/c; echo gitdir: ../.git/c >sub/.git",
    "one inside .git": "copy .git/e/.git; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),.gix/e; python3 -c '"
    'import hashlib; i = open(".git/index", "rb").read()[:-20].replace(b".gix/", b".git/"); open(".git/index", "wb").write(i + hashlib.sha1(i).digest())\'',
    "a remote in the project": "hook remote/hooks/pre-receive",
    "a new submodule": "copy $TMPDIR/n/.git; mv $TMPDIR/n n; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),n",
}


@pytest.mark.parametrize("plant", PLANTS)
def test_git_runs_nothing_of_the_commands_afterwards(box, plant):
    assert box.native(sh(f"set -e; {REPOSITORY}")).returncode == 0
    later = f"git status; {COMMIT} -a --allow-empty; git push -q remote HEAD:new"
    assert box.native(sh("cp -a p clean")).returncode == 0
    for options, engine in (PROJECT, "landlock"), (PROJECT, "monitor"), (["--write", "."], "landlock"):
        inside(box, options, PLANT + PLANTS[plant], engine)
        assert ("PWNED" in outside(box, later).stderr) == (options != PROJECT)
        box.native(sh("rm -rf p; cp -a clean p"))


@pytest.mark.parametrize("engine", ENGINES)
def test_git_commits_as_the_user_with_a_hook_and_without_credentials(box, engine):
    box.write(".gitconfig", '[user]\nname = "Ann \\"A\\" B"\nemail = a@home\n[includeIf "gitdir:~/p/"]\npath = work\n[http]\nextraHeader = SECRET\n')
    box.write("work", "[user]\nemail = a@work\n")
    box.write(".git-credentials", "SECRET")
    assert box.native(sh("git init -q p")).returncode == 0
    box.write("p/.git/hooks/pre-commit", "#!/bin/sh\necho hook ran >&2\n", 0o755)
    job = "mkdir a; echo 1 >a/f; mv a b; git add .; git commit -qm m; git checkout -qb config; git gc -q; git log --format='%an %ae'"
    assert inside(box, [*PROJECT, "--profile", "git"], job, engine) == Outcome(0, 'Ann "A" B a@work\n', "hook ran\n")
    thefts = f"git config -l; cat $GIT_CONFIG_SYSTEM {box.dir}/.gitconfig {box.dir}/.git-credentials"
    assert "SECRET" not in inside(box, [*PROJECT, "--profile", "git"], thefts, engine).stdout


@pytest.mark.parametrize("rule", ["--may-write", "--home"])
def test_git_is_protected_under_any_rule_that_writes(box, rule):
    assert box.native(sh("git init -q p")).returncode == 0
    job = sh("echo x >p/.git/hooks/pre-commit")
    assert confine(box, [rule, "p", "--protect", "git"], job).returncode != 0
    assert confine(box, [rule, "p"], job).returncode == 0


@each_engine
def test_git_works_beside_a_committed_key_and_shows_no_other(box, engine):
    for name in ".env.test", "changed.key", "a":
        box.write(f"p/{name}", f"{name}\n")
    assert outside(box, f"git init -q; git add .; {COMMIT}; touch -d 2001-01-01 .env.test").returncode == 0
    job = f"echo more >>a; {COMMIT} -a && git status --short"
    assert inside(box, PROJECT, job, engine) == Outcome(0, "", "")
    for name in ".env", "changed.key":
        box.write(f"p/{name}", "SECRET")
    thefts = "cat .env.test; git diff; git diff --no-index /dev/null .env; git add -N .env; git diff; git hash-object .env"
    assert inside(box, PROJECT, thefts, engine).stdout.count("SECRET") == 0
    assert inside(box, ["--write", "."], thefts, engine).stdout.count("SECRET") > 1


def test_a_package_can_be_moved_into_node_modules(box):
    box.write("p/new/index.js", "")
    box.write("p/node_modules/old/index.js", "")
    move = "python3 -c 'import os; os.rename(\"new\", \"node_modules/new\"); os.rename(\"node_modules\", \"was\")'"
    assert inside(box, PROJECT, move) == Outcome(0, "", "")


def test_programs_on_the_path_run_but_a_link_in_the_project_opens_nothing(box):
    box.write("tools/v1/bin/tool", '#!/bin/sh\ncat "${0%/*}/../share/data"', 0o755)
    box.write("tools/v1/share/data", "data\n")
    box.write("tools/v1/credentials", "SECRET")
    box.write("private/bin/script", "SECRET", 0o755)
    box.write("p/file", "")
    (box.dir / "p/.venv").symlink_to("../private")
    (box.dir / "p/linked").symlink_to("../private/bin/script")
    (box.dir / "tools/v1/bin/linked").symlink_to(box.dir / "p/linked")
    env = {"PATH": f"{box.dir}/p/.venv/bin:{box.dir}/tools/v1/bin:{box.env['PATH']}"}
    assert inside(box, PROJECT, "tool; cat ../tools/v1/credentials .venv/bin/script", env=env).stdout == "data\n"


POOL = "import multiprocessing\ndef test_pool():\n    assert multiprocessing.Pool(2).map(abs, [-1]) == [1]\n"
TOOLCHAIN = {
    "make": ({"m.c": "int main() { return 7; }", "Makefile": "all: m\n\t./m || echo $$?"}, "make -s", "7"),
    "pytest": ({"test_a.py": POOL}, "python3 -m pytest -q -p no:xdist | grep -o '1 passed'", "1 passed"),
    "npm": ({"package.json": '{"scripts": {"b": "node -p 6*7 >out"}}'}, "npm run -s b && cat out", "42"),
    "java": (
        {"A.java": "class A { public static void main(String[] a) { System.out.println(1); } }"},
        "javac -d c A.java && jar cfe a.jar A -C c . && java -jar a.jar",
        "1",
    ),
    "vim": ({"f": "a\n"}, """script -qec "vim '+s/a/b/' +wq f" /dev/null >/dev/null; cat f""", "b"),
    "tmux": ({}, "tmux new -d 'echo in >f; tmux wait -S done; cat' \\; wait done; cat f; tmux kill-server", "in"),
    "script": ({}, "script -qec 'tty -s && echo yes >f' log >/dev/null; cat f", "yes"),
}


@each_engine
@pytest.mark.parametrize("tool", TOOLCHAIN)
def test_the_toolchain_works(box, tool, engine):
    files, job, expected = TOOLCHAIN[tool]
    assert box.native(sh("git init -q p")).returncode == 0
    for name, text in {**files, ".env": "SECRET"}.items():
        box.write(f"p/{name}", text)
    assert inside(box, PROJECT, job, engine, env={"TERM": "xterm", "SHELL": "/bin/sh"}) == Outcome(0, f"{expected}\n", "")
