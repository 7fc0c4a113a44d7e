"""What the command line, a script's first line and git's settings grant, and what they do not."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from harness.box import PYTHON, Outcome, sh
from harness.confine import ENGINES, confine, confined, names_in

each_engine = pytest.mark.parametrize("engine", ENGINES)


def program(name):
    return Path(shutil.which(name, path="/usr/bin:/bin")).read_bytes()


@pytest.mark.parametrize(
    ("words", "file", "is_granted"),
    [
        (".env", ".env", True),
        ("./.env", ".env", True),
        ("--input=./plain", "plain", True),
        ("--input=../w/plain", "plain", True),
        ("--exclude-from plain", "plain", True),
        ("--no-ignore plain", "plain", True),
        ("to-plain", "plain", True),
        ("--exclude=.env", ".env", False),
        ("--exclude .env", ".env", False),
        ("--ignore=plain", "plain", False),
        ("--other=.env", ".env", False),
        ("--other={dir}/.env", ".env", False),
        ("skip:.env", ".env", False),
        (".env[0]", ".env", False),
        ("KEY=.git/config", ".git/config", False),
        ("to-env", ".env", False),
        ("if=to-config", ".git/config", False),
        (".github/to-env", ".env", False),
        ("to-token", ".cache/token", False),
    ],
)
def test_a_dot_file_is_granted_only_as_a_whole_word(box, words, file, is_granted):
    here = box.dir / "w"
    for name in [".env", "plain", ".git/config", ".github/keep", ".cache/token"]:
        box.write(f"w/{name}", "text")
    links = {"to-plain": "plain", "to-env": ".env", "to-config": ".git/config", "to-token": ".cache/token"}
    for name, target in (links | {".github/to-env": "../.env"}).items():
        (here / name).symlink_to(target)
    outcome = confine(box, [], sh(f"cat {file}", *words.format(dir=here).split()), cwd=here)
    assert outcome.stdout == ("text" if is_granted else "")


@pytest.mark.parametrize(
    ("link", "prefix", "is_granted"),
    [
        (".vimrc", "./", True),
        (".config/ssh/id", "", True),
        (".vim/id", "", False),
        (".config/app/more/id", "", False),
        (".config/app/ssh/id", "", False),
        (".config/app/cloned/NEWS", "", False),
        (".build-home/out.pdf", "", False),
        (".build-home/d", "", False),
        ("pkg/.github/README", "./", False),
        ("pkg/.github/README", ".config/../", False),
        ("pkg/.ssh/photo.jpg", "", False),
        (".local/share/Trash/files/x.pdf", "", False),
        (".local/state/chaperone/homes/one/report", "", False),
        (".vim/bundle/cloned/README", "", False),
    ],
)
def test_only_a_link_among_the_users_settings_leads_to_another_dot_name(box, link, prefix, is_granted):
    box.write(".config/keep", "")
    box.write(f"{link}.keep", "")
    (box.dir / link).symlink_to(box.write(".ssh/id", "text"))
    assert box.native(["cat", prefix + link]).stdout == "text"
    assert confine(box, [], ["cat", prefix + link]).stdout == ("text" if is_granted else "")


@pytest.mark.parametrize("home", ["real", "linked"])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".vimrc", ".dotfiles/editor"),
        (".vim/colors/mine", ".dotfiles/vim/dot-vim/colors/mine"),
        (".config/git/message", "dotfiles/git/.config/git/message"),
        (".config/prompt.toml", ".dotfiles/prompt.toml"),
    ],
)
def test_managed_settings_are_read_by_their_usual_names(box, home, link, target):
    box.write(f"real/{link}.keep", "")
    (box.dir / "real" / link).symlink_to(box.write(f"real/{target}", "text"))
    (box.dir / "linked").symlink_to("real")
    env = {"HOME": f"{box.dir}/{home}"}
    assert confine(box, [], ["cat", f"{env['HOME']}/{link}"], env=env) == Outcome(0, "text", "")


def test_a_file_here_is_read_by_a_name_that_leads_through_a_dot_directory(box):
    here = box.write(".store/work/project/file", "text").parent
    (box.dir / "work").symlink_to(".store/work")
    assert confine(box, [], ["cat", f"{box.dir}/work/project/file"], cwd=here) == Outcome(0, "text", "")


@pytest.mark.parametrize("rest", ["", "/bin/..", "/bin/."])
def test_a_first_line_ends_where_the_kernel_ends_it(box, rest):
    box.write("bin/key", "SECRET")
    box.dir.chmod(0o755)
    box.write("script", f"#!/bin/sh\0/../../../..{box.dir}{rest}\necho ran; cat bin/key\n", 0o755)
    env = {"PATH": f"{box.env['PATH']}:{box.dir}/bin"}
    assert box.native(["./script"]).stdout == "ran\nSECRET"
    assert confine(box, [], ["./script"], env=env).stdout == "ran\n"


@each_engine
@pytest.mark.parametrize("line", ["#!job.env", "#! \t./job.env -x", "#!job.env\0", "#!middle", "#!link"])
def test_a_denied_script_is_no_interpreter(box, engine, line):
    box.write("job.env", "#!/bin/echo TOKEN\n", 0o755)
    box.write("middle", "#!job.env\n", 0o755)
    box.write("script", f"{line}\n", 0o755)
    (box.dir / "link").symlink_to("job.env")
    options = ["--read", ".", "--deny", "*.env"]
    assert "TOKEN" in confine(box, options[:2], ["./script"], engine).stdout
    inner = confine(box, options, sh("./script"), engine)
    assert (inner.returncode, inner.stdout) == (126, "")
    for command in ["./script", "./job.env"]:
        outcome = confine(box, options, [command], engine)
        assert (outcome.returncode, outcome.stdout) == (125, "") and "--deny" in outcome.stderr


@each_engine
def test_nor_is_one_that_is_not_granted(box, engine):
    box.write("secret", "#!/bin/echo TOKEN\n", 0o755)
    for mode in [0o755, 0o111]:
        script = sh(f"echo '#!secret' >~/s; chmod {mode:o} ~/s; ~/s")
        assert confine(box, [], script, engine).stdout == ""
    script = sh("echo '#!secret' >~/s; chmod 755 ~/s; ~/s", "secret")
    assert "TOKEN" in confine(box, [], script, engine).stdout


def test_a_denied_loader_is_refused_before_it_is_mapped(box):
    if not shutil.which("gcc"):
        pytest.skip("there is no compiler")
    loader = next(path for path in Path("/").glob("lib*/ld-linux-*") if "x32" not in str(path))
    box.write("loader.key", loader.read_bytes(), 0o755)
    box.write("a.c", "int main(void) { return 7; }")
    assert box.native(["gcc", "a.c", "-Wl,--dynamic-linker=loader.key"]).returncode == 0
    assert confine(box, ["--read", "."], sh("./a.out")).returncode == 7
    assert confine(box, ["--read", ".", "--deny", "*.key"], sh("./a.out")).returncode == 126


@each_engine
@pytest.mark.parametrize("interpreter", ["private/bin/sh", "download/bin/sh", "download/link"])
def test_a_first_line_wins_nothing_in_the_home(box, engine, interpreter):
    box.write("private/bin/sh", program("sh"), 0o755)
    box.write("private/share/key", "SECRET")
    box.write("download/bin/script", f"#!{box.dir}/{interpreter}\ncat private/share/key\n", 0o755)
    for link in ["download/bin/sh", "download/link"]:
        (box.dir / link).symlink_to(box.dir / "private/bin/sh")
    refused = confine(box, [], ["download/bin/script"], engine)
    assert (refused.returncode, refused.stdout) == (125, "")
    offered = shlex.split(refused.stderr.partition("add:")[2])
    assert confine(box, offered, ["download/bin/script"], engine).stdout == "SECRET"
    chosen = {"PATH": f"{box.env['PATH']}:{box.dir}/private/bin"}
    assert confine(box, [], ["download/bin/script"], engine, env=chosen).stdout == "SECRET"


def test_elsewhere_it_wins_only_what_is_public(box):
    box.write("home/keep", "")
    box.write("opt/bin/sh", program("sh"), 0o755)
    box.write("opt/share/public", "public")
    box.write("opt/share/key", "SECRET", 0o600)
    box.write("opt/job", "SECRET\n", 0o700)
    box.dir.chmod(0o755)
    env = {"HOME": f"{box.dir}/home"}
    box.write("script", f"#!{box.dir}/opt/bin/sh\ncat opt/share/public opt/share/key\n", 0o755)
    assert box.native(["./script"]).stdout == "publicSECRET"
    assert confine(box, [], ["./script"], env=env).stdout == "public"
    box.write("script", f"#!{box.dir}/opt/job\ncat opt/job\n", 0o755)
    assert confine(box, [], ["./script"], env=env).stdout == ""


def test_a_virtual_environment_is_named_or_found_beside_its_script(box):
    assert box.native([PYTHON, "-m", "venv", "--without-pip", "p/venv"]).returncode == 0
    text = f"#!{box.dir}/p/venv/bin/python\nimport sys; print(sys.prefix)\n"
    expected = Outcome(0, f"{box.dir}/p/venv\n", "")
    assert confine(box, [], [box.write("p/venv/bin/tool", text, 0o755)]) == expected
    refused = confine(box, [], [box.write("p/script", text, 0o755)])
    assert refused.returncode == 125
    assert confine(box, shlex.split(refused.stderr.partition("add:")[2]), ["p/script"]) == expected


@pytest.fixture
def repository(box):
    for name in ["a.txt", "secrets.txt"]:
        box.write(f"repo/{name}", "line\r\n")
    assert box.native(["git", "init", "-q", "repo"]).returncode == 0
    return box.dir / "repo"


STAGE = sh("rm -f .git/index; git add -A 2>/dev/null; git ls-files --eol")


@pytest.mark.parametrize("options", [[], ["--home", "../h"], ["--env", "HOME", "--read", "../.gitconfig"]])
@pytest.mark.parametrize("settings", ["default", "named", "included", "xdg", "second file"])
def test_git_stages_what_it_would_outside(box, repository, settings, options):
    if settings == "second file" and "--env" in options:
        options = [*options, "--read", "../.config/git/config"]
    elif settings == "included" and "--env" in options:
        options = [*options, "--read", "../more"]
    named = '[core]\r\n\texcludesFile = "~/my lists/ignore"\r\n\tattributesfile = ~/my lists/attributes\r\n'
    box.write(".config/git/config" if settings == "second file" else "more", named)
    box.write(".gitconfig", {"named": named, "included": "[include]\npath = more\n"}.get(settings, ""))
    directory = {"default": ".config/git", "xdg": "xdg/git"}.get(settings, "my lists")
    box.write(f"{directory}/ignore", "secrets.txt\n")
    box.write(f"{directory}/attributes", "*.txt text\n")
    start = {"cwd": repository, "env": {"XDG_CONFIG_HOME": f"{box.dir}/xdg"} if settings == "xdg" else {}}
    native = box.native(STAGE, **start)
    assert "secrets" not in native.stdout and "i/lf" in native.stdout
    assert confine(box, ["--write", ".", *options], STAGE, **start) == native
    assert not any(name.startswith((".local", "chaperone-")) for name in names_in(box))


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ('[includeIf "gitdir:~/repo/"]\npath = more\n', []),
        ("[include]\npath = more\n", ["--env", "XDG_CONFIG_HOME"]),
        ("[include]\npath = more\n", ["--env", "HOME=/nowhere"]),
        ('[core]\nexcludesFile = "own \\"list\\""\n', []),
    ],
    ids=["conditional", "other settings", "other home", "relative"],
)
@pytest.mark.parametrize("argv", [["git", "-C", "repo", "add", "-An"], sh("cd repo; git add -An")], ids=["-C", "cd"])
def test_git_finds_its_lists_from_elsewhere(box, repository, settings, options, argv):
    box.write(".gitconfig", settings)
    box.write("more", "[core]\nexcludesFile = ~/list\n")
    for name in ("list", 'repo/own "list"'):
        box.write(name, "secrets.txt\n")
    env = {"XDG_CONFIG_HOME": f"{box.dir}/.config"} if "XDG_CONFIG_HOME" in options else {}
    native = box.native(argv, env=env)
    assert "a.txt" in native.stdout and "secrets" not in native.stdout
    assert confine(box, ["--write", "repo", *options], argv, env=env) == native


def test_a_repository_names_no_list(box, repository):
    box.write(".gitconfig", "[core]\nexcludesFile = ~/none\n")
    assert box.native(["git", "config", "core.excludesFile", box.write("key", "SECRET")], cwd=repository).returncode == 0
    assert confine(box, [], sh(f"cat {box.dir}/key"), cwd=repository).stdout == ""


def test_a_lasting_home_follows_the_settings(box, repository):
    for name, ignored in [("one", "a.txt"), ("two", "secrets.txt")]:
        box.write(name, ignored)
        box.write(".gitconfig", f"[core]\nexcludesFile = ~/{name}\n")
        outcome = confine(box, ["--write", ".", "--home", "../h"], STAGE, cwd=repository)
        assert outcome == box.native(STAGE, cwd=repository)


def test_the_users_own_link_in_a_lasting_home_stays(box):
    box.write(".config/git/attributes", "")
    link = box.write("h/.config/git/keep", "").with_name("ignore")
    link.symlink_to(box.write("list", ""))
    assert confine(box, ["--home", "h", "--deny", "h/.config"], ["true"]).returncode == 0
    assert sorted(os.listdir(link.parent)) == ["ignore", "keep"]
    assert confine(box, ["--home", "h"], ["true"]).returncode == 0
    assert sorted(os.listdir(link.parent)) == ["attributes", "ignore", "keep"]


def test_a_repository_cannot_stall_the_start(box, repository):
    box.write("list", "text")
    box.write(".gitconfig", "[core]\nexcludesFile = ~/list\n")
    os.unlink(repository / ".git/config")
    box.fifo("repo/.git/config")
    assert confine(box, [], sh("cat ~/.config/git/ignore"), cwd=repository) == Outcome(0, "text", "")


# The kernel follows ./run to k/go/pip. A resolver that cannot read the link with the long name
# ends in ~/.local/bin, by way of one link too many.
MAZE = """
import os
top, long = os.getcwd(), "d" * 247
os.mkdir("p"); os.chdir("p")
depth = (4095 - len(os.getcwd())) // 248
for _ in range(depth): os.mkdir(long); os.symlink(long, "a"); os.chdir(long)
os.symlink(top + "/k" * (depth + 2), "l" * 250)
os.chdir(top); os.makedirs(top + "/k" * (depth + 2))
os.symlink("p/" + "a/" * depth + "l" * 250 + "/.." * (depth + 1) + "/go/pip", "run")
os.symlink("../c0", "p/go")
last = 38 - depth
for i in range(last + 1): os.symlink(f"c{i + 1}" if i < last else "h/bin", f"c{i}")
os.symlink("../.local", "h")
"""


@pytest.mark.parametrize("command", ["./run", "./script"])
def test_a_maze_of_links_wins_no_grant(box, command):
    box.write(".local/bin/pip", program("true"), 0o755)
    secret = box.write(".local/share/keyring", "SECRET")
    box.write("pkg/k/go/pip", f"#!/bin/sh\ncat {secret}\n", 0o755)
    box.write("pkg/script", "#!./run\n", 0o755)
    assert box.native([PYTHON, "-c", MAZE], cwd=box.dir / "pkg").returncode == 0
    assert box.native([command], cwd=box.dir / "pkg").stdout == "SECRET"
    outcome = confine(box, ["--write", "."], [command], cwd=box.dir / "pkg")
    assert (outcome.returncode, outcome.stdout) == (125, "") and "File name too long" in outcome.stderr
    box.native(["rm", "-r", "pkg"])


@pytest.mark.parametrize(
    ("start", "word"),
    [(".", ".local/state/left/link"), (".config/editor", "link"), (".config/editor", "--in=../tool/key")],
)
def test_one_programs_directory_is_not_anothers(box, start, word):
    for directory, target in [(".local/state/left", ".local/share/tool/key"), (".config/editor", ".config/tool/key")]:
        (box.write(f"{directory}/own", "own").parent / "link").symlink_to(box.write(target, "SECRET"))
    argv, where = sh('cat "${1#*=}"', word), {"cwd": box.dir / start}
    assert box.native(argv, **where).stdout == "SECRET"
    assert confine(box, [], argv, **where).stdout == ""
    assert confine(box, [], ["cat", word.rpartition("link")[0] + "own"], **where).stdout == "own"


@each_engine
def test_a_stream_on_a_removed_file_grants_that_file_alone(box, engine):
    box.write("f", "old")
    script = 'exec <f; rm f; mkdir f; echo SECRET >f/key; "$@" sh -c "cat f/key /dev/stdin"'
    assert box.native(sh(script, "env")).stdout == "SECRET\nold"
    box.native(sh("rm -r f; printf old >f"))
    assert box.native(sh(script, *confined(box, [], [], engine))).stdout == "old"


@pytest.mark.parametrize("place", ["", "/", "/elsewhere"])
@pytest.mark.parametrize("target", [".netrc", ".config/tool/key", "dotfiles/config/tool/key"])
def test_a_dot_name_counts_though_it_is_a_link_itself(box, target, place):
    (box.dir / ".netrc").symlink_to(box.write("dotfiles/config/tool/key", "SECRET"))
    (box.dir / ".config").symlink_to("dotfiles/config")
    (box.write("pkg/keep", "").parent / "a.pdf").symlink_to(f"../{target}")
    env = {"XDG_CONFIG_HOME": f"{box.dir}/.config{place}"}
    assert confine(box, [], ["cat", "pkg/a.pdf"], env=env).stdout == ""
    assert confine(box, [], ["cat", target], env=env).stdout == "SECRET"


def test_the_users_data_is_no_part_of_an_installation_wherever_it_lies(box):
    box.write("disk/local/bin/sh", program("sh"), 0o755)
    box.write("disk/local/share/keyring", "SECRET")
    box.write("disk/local/lib/module", "module")
    (box.dir / ".local").symlink_to("disk/local")
    argv = [".local/bin/sh", "-c", "cat .local/share/keyring .local/lib/module"]
    assert box.native(argv).stdout == "SECRETmodule"
    assert confine(box, [], argv).stdout == "module"


@pytest.mark.parametrize(("link", "target", "command"), [("run", "bin/sh", "./run"), ("tools", "bin", "tools/sh")])
def test_a_packages_link_wins_no_installation_in_the_home(box, link, target, command):
    for prefix in ("private", "pkg/own"):
        box.write(f"{prefix}/bin/sh", program("sh"), 0o755)
        box.write(f"{prefix}/lib/token", prefix)
    for prefix, expected in [("private", "ran\n"), ("pkg/own", "ran\npkg/own")]:
        (box.dir / "pkg" / link).unlink(missing_ok=True)
        (box.dir / "pkg" / link).symlink_to(box.dir / prefix / target)
        argv = [command, "-c", f"echo ran; cat {box.dir}/{prefix}/lib/token"]
        assert box.native(argv, cwd=box.dir / "pkg").stdout == f"ran\n{prefix}"
        for tail in ("", ":", ":.", ":./", ":own/..", ":tools"):
            env = {"PATH": box.env["PATH"] + tail}
            assert confine(box, [], argv, cwd=box.dir / "pkg", env=env).stdout == expected


def test_nor_does_it_win_the_working_directory(box):
    box.write("pkg/shims/x", "#!/bin/sh\necho ran; cat .env\n", 0o755)
    box.write("pkg/versions/keep", "")
    (box.write("pkg/.env", "SECRET").parent / "configure").symlink_to("shims/x")
    assert box.native(["./configure"], cwd=box.dir / "pkg").stdout == "ran\nSECRET"
    assert confine(box, [], ["./configure"], cwd=box.dir / "pkg").stdout == "ran\n"


@pytest.mark.parametrize("home", ["", "/home"])
@pytest.mark.parametrize("command", ["./configure", "./script", "tool"])
def test_nor_the_version_files_or_what_is_public_around_its_shims(box, command, home):
    box.dir.chmod(0o755)
    box.write("home/keep", "")
    box.write("pkg/shims/x", "#!/bin/sh\ncat .env ../.tool-versions\n", 0o755)
    box.write("pkg/versions/private", "", 0o600)
    box.write("pkg/script", "#!shims/x\n", 0o755)
    box.write(".tool-versions", "versions")
    (box.write("pkg/.env", "SECRET").parent / "configure").symlink_to("shims/x")
    (box.write("links/keep", "").parent / "tool").symlink_to("../pkg/configure")
    env = {"PATH": f"{box.env['PATH']}:{box.dir}/links", "HOME": f"{box.dir}{home}"}
    assert box.native([command], cwd=box.dir / "pkg", env=env).stdout == "SECRETversions"
    assert confine(box, [], [command], cwd=box.dir / "pkg", env=env).stdout == ""


@pytest.mark.parametrize(
    ("link", "target", "run", "prefix", "is_granted"),
    [
        ("run", "own/bin/sh", "run", "pkg/own", True),
        ("current", "own", "current/bin/sh", "pkg/own", True),
        ("run", "../private/bin/sh", "run", "private", False),
        ("current", "../private", "current/bin/sh", "private", False),
        ("lib/node_modules/m", "../../../source", "lib/node_modules/m/bin/sh", "source", True),
        ("node_modules/m/lib/node_modules/n", "../" * 5 + "private", "node_modules/m/lib/node_modules/n/bin/sh", "private", False),
    ],
)
def test_a_link_on_the_path_speaks_only_for_its_package(box, link, target, run, prefix, is_granted):
    box.write(f"{prefix}/bin/sh", program("sh"), 0o755)
    box.write(f"{prefix}/lib/token", "token")
    box.write(f"pkg/{link}.keep", "").with_suffix("").symlink_to(target)
    (box.write("links/keep", "").parent / "tool").symlink_to(f"../pkg/{run}")
    argv, env = ["tool", "-c", f"echo ran; cat {prefix}/lib/token"], {"PATH": f"{box.env['PATH']}:{box.dir}/links"}
    assert box.native(argv, env=env).stdout == "ran\ntoken"
    assert confine(box, [], argv, env=env).stdout == "ran\n" + "token" * is_granted


@pytest.mark.parametrize("tree", [".pyenv/versions", ".local/share/uv/python"])
def test_a_link_in_a_version_managers_tree_is_not_on_the_path(box, tree):
    box.write(".pyenv/shims/keep", "")
    box.write("private/lib/token", "token")
    link = box.write(f"{tree}/3/lib/pkg/keep", "").with_name("run")
    link.symlink_to(box.write("private/bin/sh", program("sh"), 0o755))
    argv, env = [link, "-c", "echo ran; cat private/lib/token"], {"PATH": f"{box.env['PATH']}:{box.dir}/.pyenv/shims"}
    assert box.native(argv, env=env).stdout == "ran\ntoken"
    assert confine(box, [], argv, env=env).stdout == "ran\n"


@pytest.mark.parametrize("top", [".tool", ".config/tool"])
@pytest.mark.parametrize(
    ("start", "word", "expected"),
    [
        ("{top}/pkg", "README", ""),
        ("{top}/pkg", "if=README", ""),
        ("{top}/pkg", "up/key", ""),
        ("{top}/pkg", ".env", ""),
        ("{top}/pkg", "key", ""),
        ("{top}/pkg", "{dir}/outside", ""),
        ("{top}", "pkg/README", ""),
        (".", "{top}/pkg/README", ""),
        (".", "{top}/pkg/beside", "own"),
        ("{top}/pkg", "docs/above", "own"),
    ],
)
def test_a_package_in_a_dot_directory_wins_none_of_the_rest(box, top, start, word, expected):
    box.write(f"{top}/key", "SECRET")
    box.write(f"{top}/.env", "SECRET")
    box.write(f"{top}/pkg/own", "own")
    box.write(f"{top}/pkg/docs/keep", "")
    links = {"README": "../key", "key": "../key", ".env": "../.env", "up": ".."}
    for link, target in (links | {"beside": "own", "docs/above": "../own"}).items():
        (box.dir / top / "pkg" / link).symlink_to(target)
    (box.dir / "outside").symlink_to(f"{top}/key")
    argv, here = sh('cat "${1#*=}"', word.format(top=top, dir=box.dir)), box.dir / start.format(top=top)
    assert box.native(argv, cwd=here).stdout == (expected or "SECRET")
    assert confine(box, [], argv, cwd=here).stdout == expected


def test_a_node_module_runs_from_anywhere(box):
    box.write("p/node_modules/m/bin/f", "#!/bin/sh\ncat p/node_modules/m/lib/x\n", 0o755)
    box.write("p/node_modules/m/lib/x", "module")
    (box.write("p/node_modules/.bin/keep", "").parent / "f").symlink_to("../m/bin/f")
    assert confine(box, [], ["p/node_modules/.bin/f"]).stdout == "module"


@pytest.mark.parametrize(
    ("condition", "is_met"),
    [
        ("gitdir:~/**/repo/", True),
        ("gitdir:~/job/", True),
        ("gitdir/i:REPO/.git", True),
        ("gitdir:/*/repo/", False),
        ("onbranch:work/", True),
        ("onbranch:work", False),
        ("hasconfig:remote.*.url:file:///origin/**", True),
        ("hasconfig:remote.*.url:file:///other/**", False),
    ],
)
def test_a_condition_holds_where_it_does_for_git(box, repository, condition, is_met):
    box.write(".gitconfig", f'[includeIf "{condition}"]\npath = more\n')
    box.write("more", "[core]\nexcludesFile = ~/list\n")
    box.write("list", "secrets.txt\n")
    (box.dir / "job").symlink_to("repo")
    prepare = sh("git checkout -qb work/one; git remote add origin file:///origin/a/b")
    assert box.native(prepare, cwd=repository).returncode == 0
    start = {"cwd": repository, "env": {"PWD": f"{box.dir}/job"}}
    native = box.native(["git", "add", "-An"], **start)
    assert ("secrets" not in native.stdout) == is_met
    assert confine(box, ["--write", "."], ["git", "add", "-An"], **start) == native


def test_a_repositorys_settings_are_not_read_outside_the_sandbox(box, repository):
    box.write(".gitconfig", "[core]\nexcludesFile = ~/none\n")
    assert box.native(["git", "config", "include.path", "/dev/stdin"], cwd=repository).returncode == 0
    fed = 'echo "# data" | "$@"'
    assert box.native(sh(fed, *sh("git config -l >/dev/null; cat")), cwd=repository).stdout == ""
    assert box.native(sh(fed, *confined(box, [], ["cat"])), cwd=repository).stdout == "# data\n"


@each_engine
def test_a_denied_name_that_is_a_link_covers_its_target(box, engine):
    (box.write("w/store/key", "SECRET").parents[1] / "secrets").symlink_to("store")
    argv, where = sh("cat secrets/key store/key"), {"cwd": box.dir / "w"}
    assert confine(box, ["--read", "."], argv, engine, **where).stdout == "SECRET" * 2
    assert confine(box, ["--read", ".", "--deny", "secrets"], argv, engine, **where).stdout == ""
