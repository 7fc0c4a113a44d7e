"""Fixtures for the tests of what is installed."""

import re
import shutil
import string

import pytest

from harness.box import sh
from harness.stage import SOURCE_ROOT

SUBCOMMANDS_WITH_OPTIONS = ["run", "confine", "learn", "attach", "residue", "report", "changes", "undo", "model", "lifetime"]
PARSERS = {
    "chaperone": ["monitor/*.cc", "report/main.cc", "lifetime/main.cc", "supervisors/*/tool/main.cc"],
    "specc": ["specc/options.cc"],
    "ghost-emu": ["ghost-emu/options.cc"],
}

# An option is real if the program takes it otherwise than a made-up one. Nothing is ever run, since
# each command line lacks its operand.
PROBE = """
command=$1; shift
for option; do printf '\\0'; $command "$option" 2>&1; done
"""


def probe(box, command):
    """Tries every letter, and every word that stands as a string in the parser's source."""
    source = "".join(path.read_text() for files in PARSERS[command.split()[0]] for path in SOURCE_ROOT.glob(files))
    words = sorted(set(re.findall(r'"(?:--)?([a-z][a-z0-9-]{2,})(?:,\w)?"', source)))
    options = ["--made-up", *(f"--{word}" for word in words), "-Z"]
    options += [f"-{letter}" for letter in string.ascii_letters if re.search(f"""["',-]{letter}["']""", source)]
    answers = box.native(sh(PROBE, command, *options)).stdout.split("\0")[1:]
    answer_to = {option: answer.replace(f"'{option}'", "") for option, answer in zip(options, answers, strict=True)}
    return {option for option in options if answer_to[option] not in (answer_to["--made-up"], answer_to["-Z"])}


@pytest.fixture(scope="session")
def _probed():
    return {}


@pytest.fixture
def real_options(box, _probed):
    """The options that each command accepts, such as {"chaperone run": {"-s", "--log", ...}}."""
    if not _probed:
        for command in [*(f"chaperone {name}" for name in SUBCOMMANDS_WITH_OPTIONS), "specc", "ghost-emu"]:
            _probed[command] = probe(box, command)
        assert {"-o", "--keep-fd"} < _probed["chaperone learn"] - _probed["chaperone run"]
    return _probed


@pytest.fixture
def real_subcommands(box):
    listed = re.search("use (.*) or --help", box.chaperone().stderr)[1]
    return set(listed.split(", "))


@pytest.fixture
def require():
    """Skips a test where a program is missing, as in the small system of `./dev test-vm`."""

    def check(program):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")

    return check


@pytest.fixture
def bundled(stage):
    return {path.stem for path in (stage.prefix / "lib/chaperone").glob("*.so")}
