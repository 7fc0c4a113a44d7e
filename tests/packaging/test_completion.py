"""Completion in a real bash and a real zsh, held against the options that the programs accept."""

import shlex
from pathlib import Path

import pytest

from harness.marks import as_one_user
from harness.terminal import Terminal

pytestmark = [pytest.mark.xdist_group("options"), as_one_user]

# In each shell, Ctrl-T inserts all the completions, and Ctrl-N moves the line to the file .lines.
BASHRC = r"""
. /usr/share/bash-completion/bash_completion
record() { printf '%s\n' "$READLINE_LINE" >>.lines; READLINE_LINE=; }
bind '"\C-t": insert-completions'
bind -x '"\C-n": record'
PS1='ready '
"""
ZSHRC = r"""
fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
autoload -U compinit && compinit -u -D
complete_all() { _main_complete; compstate[insert]=all; compstate[list]= }
record() { print -r -- $BUFFER >>.lines; BUFFER= }
zle -C complete_all complete-word complete_all
zle -N record
bindkey -e '^T' complete_all '^N' record
PS1='ready '
"""
SHELLS = {"bash": ["bash", "--noprofile", "--rcfile", ".bashrc", "-i"], "zsh": ["zsh", "-d", "-i"]}


@pytest.fixture(params=SHELLS)
def complete(request, box, require):
    """Gives, for each of some lines, the words that the shell offers at its end."""
    require(request.param)
    if request.param == "bash" and not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("bash-completion is not installed")
    box.write(".bashrc", BASHRC)
    box.write(".zshrc", ZSHRC)
    env = {"TERM": "vt100", "XDG_DATA_DIRS": f"{box.stage.prefix}/share"}

    def offers(lines):
        with Terminal(box, SHELLS[request.param], env=env) as terminal:
            for line in lines:
                terminal.expect("ready")
                terminal.type(f"{line}\x14\x0eecho $((6 * 7))nd\n")
                terminal.expect("42nd")
            terminal.type("exit\n")
            terminal.expect("exit")
            terminal.process.wait()
        completed = (box.dir / ".lines").read_text().splitlines()
        return {
            line: {word.rstrip("=/") for word in shlex.split(text[line.rfind(" ") :])}
            for line, text in zip(lines, completed, strict=True)
        }

    return offers


def test_exactly_the_real_options_are_offered(complete, real_options, real_subcommands, bundled):
    expected = {f"{command} -": options for command, options in real_options.items()}
    offered = complete([*expected, "chaperone ", "chaperone list "])
    assert {word for word in offered.pop("chaperone ") if word[0] != "-"} == real_subcommands | {"help"}
    assert offered.pop("chaperone list ") == bundled
    # zsh has a command named `-`.
    assert {line: words - {"-"} for line, words in offered.items()} == expected


def test_values_and_commands_are_offered(box, complete):
    for name in ["my policy.sup", "my.txt"]:
        box.write(name, "")
    expected = {
        "chaperone run -s i": {"inject"},
        "chaperone run -s my": {"my policy.sup"},
        "chaperone run -s audit -s inject -p ": set("calls path address nth probability seed errno result short delay signal".split()),
        "chaperone confine --engine ": {"auto", "monitor"},
        "chaperone confine --explain --read my.": {"my.txt"},
        "chaperone run -s audit -p calls=file ghost-e": {"ghost-emu"},
        "chaperone confine --net localhost:80 -- ghost-e": {"ghost-emu"},
        "chaperone run -s audit -p calls=file -- specc --em": {"--emit-cpp"},
        "chaperone run specc --c": {"--check", "--cache-entry"},
        "specc my": {"my policy.sup"},
        "ghost-emu --protect ": {"none", "kernel-xor", "process-xor", "encrypt", "table"},
        "ghost-emu --windows 8 my.": {"my.txt"},
    }
    assert complete(list(expected)) == expected


def test_completing_a_parameter_runs_no_file(box, complete):
    box.write("stranger.so", (box.stage.prefix / "lib/chaperone/inject.so").read_bytes())
    assert "errno" in box.chaperone("list", "stranger.so").stdout
    line = "chaperone run -s stranger.so -p e"
    assert complete([line]) == {line: {"e"}}
