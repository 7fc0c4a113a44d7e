"""The man pages, the usage texts and the highlighting keep up with the programs."""

import re

import pytest

from harness.box import Outcome
from harness.marks import as_one_user
from harness.stage import SOURCE_ROOT

pytestmark = [pytest.mark.xdist_group("options"), as_one_user]


def options_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z0-9-]+|-[a-zA-Z])\b", text))


def man_page(box, program):
    """Finds it from the PATH, as a user's man does."""
    outcome = box.native(["man", "--warnings", program], env={"LANG": "C", "MANWIDTH": "200"})
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return outcome.stdout


@pytest.mark.parametrize("program", ["chaperone", "specc", "ghost-emu"])
def test_every_option_is_described_and_no_other(box, require, real_options, program):
    require("man")
    real = set().union(*(options for command, options in real_options.items() if command.split()[0] == program))
    section = re.search(r"^OPTIONS\n(.*?)^\S", man_page(box, program), re.DOTALL | re.MULTILINE)[1]
    assert options_in(section) == real
    usage = re.sub("'chaperone run.*?'", "", box.native([program, "--help"]).stdout)
    assert options_in(usage) | {"--version"} == real | {"--version"}


def test_the_man_page_has_every_subcommand_and_supervisor(box, require, real_subcommands, bundled):
    require("man")
    entries = set(re.findall(r"^ {7}([a-z][a-z-]*)(?: +[A-Z]|$)", man_page(box, "chaperone"), re.MULTILINE))
    assert entries == real_subcommands | bundled


def highlighting(box, lines):
    """The group that Vim gives the last character of each line."""
    box.write("t.sup", "\n".join(lines))
    report = "map(range(1, line('$')), {_, n -> synIDattr(synID(n, len(getline(n)), 0), 'name')})"
    setup = f"set rtp^={box.stage.prefix}/share/vim/vimfiles | syntax on"
    vim = ["vim", "-Nes", "-u", "NONE", "-i", "NONE", "--cmd", setup, "t.sup"]
    assert box.native([*vim, "-c", f"call writefile({report}, 'groups')", "-c", "q"]) == Outcome(0, "", "")
    return dict(zip(lines, (box.dir / "groups").read_text().splitlines(), strict=True))


def test_vim_highlights_a_spec(box, require):
    require("vim")
    keywords = re.findall(r'^"([a-z]+)" +TOKEN', (SOURCE_ROOT / "specc/lexer.l").read_text(), re.MULTILINE)
    assert len(keywords) > 30
    assert [word for word, group in highlighting(box, keywords).items() if not group] == []

    expected = {
        "// on": "supComment",
        '"a \\" // on': "supString",
        '"{}': "supEscape",
        "abort(EPERM": "supConstant",
        "0x5a1": "supNumber",
        "(Path": "supType",
        "role intervene": "supStorage",
        "f.set": "",
        "online": "",
    }
    assert highlighting(box, list(expected)) == expected
