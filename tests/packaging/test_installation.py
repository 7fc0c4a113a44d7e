"""An installation stands on its own: in any prefix, from the package, and from a fresh clone."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness.box import sh
from harness.manual import blocks
from harness.marks import as_one_user
from harness.processor import IS_X86
from harness.stage import SOURCE_ROOT

BUILD = SOURCE_ROOT / os.environ.get("CHAPERONE_BUILD", "build/release")

pytestmark = [
    as_one_user,
    pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="this machine has no build to install"),
]

# In a mount namespace, lays OVERLAY over /usr, covers the directories before `--`, and runs the rest with no capabilities.
HIDE = """
if [ -n "$OVERLAY" ]; then mount -t overlay -o "lowerdir=$OVERLAY:/usr" package /usr || exit; fi
while [ "$1" != -- ]; do
  if [ -e "$1" ]; then mount -t tmpfs hidden "$1" || exit; fi
  shift
done
exec unshare --map-user="$OWN_ID" --map-group="$OWN_ID" "$@"
"""

# For each bundled supervisor, a script and something that it prints only if the supervisor works.
USES = {
    "audit": ("chaperone run -s audit -p calls=unlinkat -- rm -f absent", "unlinkat("),
    "inject": ("chaperone run -s inject -p calls=mkdir,mkdirat -p errno=EMLINK -- mkdir d", "Too many links"),
    "confine": ("chaperone confine -- touch new", "Permission denied"),
    "learn": ("chaperone learn -o profile -- touch learned; cat profile", "may-write {last}"),
    "anomaly": ("chaperone run -s anomaly -p model=m -p action=learn -- true; chaperone model m", "states"),
    "journal": ("chaperone run -s journal -p dir=saved -- touch fresh; chaperone changes saved", "made     fresh"),
    "raceguard": ("chaperone run -s raceguard -p strict=true -- sh race.sh", "kill open"),
    "shred": ("chaperone confine -s shred -p stats=true -- grep -om1 shred-free /proc/self/maps", "\nshred-free"),
    "stackghost": ("chaperone run -s stackghost -p usage=true -- ./sparc", "stackghost: "),
    "untrusted-utility": ("chaperone run -s untrusted-utility -- mkdir d", "EPERM"),
}

# For a word of each command in the README, something that it prints only if it works.
README_SIGNS = {
    "--log": "status 2",
    "report": "cat absent: exit 1",
    "ENOSPC": "No space left",
    "attach": "socket(",
    "raceguard": "installed\nstatus 0",
    "shred": "status 0",
    "stackghost": "status 3",  # as the guest ends
    "pdftotext": "Invoice",
    "unzip": "out/inside",
    "project -- make": "absent: No such file",
    "agent": "working\nstatus 0",
    "learn": "sample.csv\nrates\nstatus 0",
    "untrusted.csv": "untrusted.csv\nrates\nstatus 0",
    "--ask": "status 0",
    "changes": "made     settings",
    "undo": "status 0",
    "list": "raceguard",
    "doctor": "ptrace",
    "keep.sup": "Operation not permitted",
}

# Allows any tracer, waits for one, and then makes a socket.
SLEEPER = """mkfifo up; /usr/bin/python3 -c '
import ctypes, socket, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))
open("up", "w").close()
while "TracerPid:\\t0" in open("/proc/self/status").read(): time.sleep(0.01)
socket.socket(socket.AF_UNIX)' & cat up; """

# The link is made by a process outside the tree.
RACE = "test -e name; echo >ask; cat answer; echo >name"
PLANTER = "mkfifo ask answer; { cat ask; ln -s victim name; : >answer; } & "

OUTSIDE_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Outside CXX)
find_package(Chaperone {version} REQUIRED)
chaperone_add_supervisor(keep SOURCES keep.cc)
"""


def check(*argv, **run):
    outcome = subprocess.run(argv, capture_output=True, text=True, check=False, **run)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


class Installation:
    """Runs scripts as an ordinary user, who sees neither the checkout nor the tests' own prefix."""

    def __init__(self, box, prefix, overlay=""):
        self.box = box
        self.prefix = prefix
        self._overlay = overlay
        self._hidden = [BUILD, SOURCE_ROOT, box.stage.prefix]
        if box.native(["unshare", "-Urm", "true"]).returncode != 0:
            pytest.skip("hiding the build tree takes a user namespace, which this machine refuses")
        assert self.run(f"ls {SOURCE_ROOT}/dev {BUILD}/bin").count("cannot access") == 2

    def run(self, script):
        env = {"PATH": f"{self.prefix}/bin:/usr/bin:/bin:{self.box.dir}/bin", "PREFIX": str(self.prefix), "OWN_ID": str(self.box.uid)}
        env["OVERLAY"] = str(self._overlay)
        outcome = self.box.native(["unshare", "-Urm", *sh(HIDE, *self._hidden, "--", *sh(script))], env=env)
        return f"{outcome.stderr}\n{outcome.stdout}"

    def runs_every_supervisor(self):
        assert {path.stem for path in (self.prefix / "lib/chaperone").glob("*.so")} == set(USES)
        self.box.write("race.sh", RACE)
        uses = dict(USES)
        if IS_X86:
            self.box.write("sparc", (self.box.stage.tests / "sparc/bare_v8").read_bytes(), mode=0o755)
        else:
            del uses["stackghost"]  # Debian has no SPARC compiler for arm64
        for name, (script, sign) in uses.items():
            assert sign in self.run((PLANTER if name == "raceguard" else "") + script), name

    def builds_supervisors(self):
        manual = Path(self._overlay or self.prefix, "share/doc/chaperone")
        version = self.run("chaperone --version").split()[-1]
        self.box.write("notes.md", "")
        self.box.write("keep.sup", blocks(manual / "README.md", "sup")[0])
        assert "keep.sup:4" in self.run("specc keep.sup && chaperone run -s keep.so -- rm notes.md")

        self.box.write("keep.cc", blocks(manual / "docs/writing-a-supervisor.md", "cpp")[0])
        self.box.write("CMakeLists.txt", OUTSIDE_PROJECT.format(version=version))
        build = "cmake -B build -G Ninja && cmake --build build"
        assert "is kept" in self.run(f"{build} && chaperone run -s build/keep.so -p 'files=*.md' -- rm notes.md")
        assert (self.box.dir / "notes.md").exists()

        # pkg-config escapes a blank for the shell.
        flags = 'export PKG_CONFIG_PATH="$PREFIX/share/pkgconfig"; flags=$(pkg-config --cflags "chaperone = %s")'
        headers = self.run(f'{flags % version} && eval "g++ -std=c++20 $flags -M keep.cc"')
        assert "chaperone/generated/sup_ifc.h" in headers


def install(build, box):
    """Into a prefix with a blank, and then moved."""
    first, prefix = box.dir.parent / "first", box.dir.parent / "my tools"
    check("cmake", "--install", build, "--prefix", first, umask=0o022)
    return first.rename(prefix)


def make_package(box):
    if box.stage.sanitized or not shutil.which("dpkg-shlibdeps"):
        pytest.skip("a package takes a release build and dpkg-dev")
    return Path(check(SOURCE_ROOT / "packaging/debian/make-package.sh", BUILD, box.dir).strip())


@pytest.mark.timeout(180)
def test_a_prefix_needs_nothing_from_the_build(box):
    prefix = install(BUILD, box)
    assert [path for path in prefix.rglob("*") if path.is_symlink()] == []
    installation = Installation(box, prefix)
    installation.runs_every_supervisor()
    installation.builds_supervisors()


def test_the_monitor_loads_no_library_that_would_slow_its_start(box):
    if box.stage.sanitized:
        pytest.skip("the sanitizers need the shared libstdc++")
    needed = re.findall(r"NEEDED +(lib\w+)", check("objdump", "-p", box.stage.prefix / "bin/chaperone"))
    assert "libc" in needed and not {"libelf", "libfmt", "libm", "libstdc"} & set(needed)


@pytest.mark.slow
@pytest.mark.timeout(180)
def test_the_package_works_and_depends_on_the_libraries_that_it_uses(box):
    package = make_package(box)
    root = box.dir.parent / "root"
    check("dpkg-deb", "--extract", package, root)
    Installation(box, root / "usr").runs_every_supervisor()

    binaries = [*root.glob("usr/bin/*"), *root.glob("usr/lib/chaperone/*.so"), *root.glob("usr/lib/chaperone/chaperone-*")]
    needed = set(re.findall(r"NEEDED +(\S+)", check("objdump", "-p", *binaries)))
    depends = [entry.split()[0] for entry in check("dpkg-deb", "--field", package, "Depends").split(",")]
    libraries = {name: {Path(file).name for file in check("dpkg", "-L", name).split()} for name in depends}
    assert needed <= set().union(*libraries.values())
    assert [name for name in depends if not libraries[name] & needed or "i386" in name] == []


@pytest.mark.timeout(300)
def test_the_readme_holds_with_the_package_under_usr(box):
    check("dpkg-deb", "--extract", make_package(box), box.dir.parent / "root")
    installation = Installation(box, Path("/usr"), overlay=box.dir.parent / "root/usr")
    installation.builds_supervisors()

    readme = SOURCE_ROOT / "README.md"
    box.write("a", "line\n")
    box.write("Makefile", "all:\n\t@cat absent\n")
    box.write("install.sh", "#!/bin/sh\necho installed\n", 0o755)
    box.write("setup.sh", "#!/bin/sh\necho >settings\n", 0o755)
    box.own(box.dir.parent)
    box.write("bin/agent", "#!/bin/sh\necho working\n", 0o755)
    box.write("job", '#!/bin/sh\ncat "$1" rates\n', 0o755)
    for name in ["rates", "sample.csv", "untrusted.csv"]:
        box.write(name, f"{name}\n")
    page = "/Courier 12 selectfont 99 99 moveto (Invoice) show showpage"
    assert box.native(["ps2pdf", "-", "invoice.pdf"], input=page).returncode == 0
    with zipfile.ZipFile(box.write("download.zip", ""), "w") as archive:
        archive.writestr("inside", "")
    signs = dict(README_SIGNS)
    if IS_X86:
        box.write("sparc-program", (box.stage.tests / "sparc/bare_v8").read_bytes(), mode=0o755)
    else:
        signs["stackghost"] = "status 127"  # Debian has no SPARC compiler for arm64

    lines = [line.partition("  #")[0] for block in blocks(readme, "sh") for line in block.splitlines()]
    commands = [line for line in lines if line.startswith("chaperone ")]
    commands += re.findall("`(chaperone .*?)`", readme.read_text())
    for command in commands:
        [word] = [word for word in signs if word in command]
        script = command.replace("1234", "$!").replace("chaperone attach", SLEEPER + "chaperone attach")
        script = f"script -qec '{script}' /dev/null" if word == "--ask" else script
        assert signs.pop(word) in installation.run(f'{script}; echo "status $?"'), command
    assert signs == {}


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_fresh_clone_installs(box):
    clone = box.dir.parent / "clone"
    check("git", "clone", "--quiet", SOURCE_ROOT, clone)
    check("cmake", "--preset", "release", cwd=clone)
    check("cmake", "--build", "--preset", "release", "--parallel", str(os.cpu_count()), cwd=clone)
    prefix = install(clone / "build/release", box)
    shutil.rmtree(clone)
    installation = Installation(box, prefix)
    installation.runs_every_supervisor()
    installation.builds_supervisors()


def test_the_monitor_neither_loads_nor_exports_its_plumbing(box):
    """A library would slow every start, and shred's libdw would take an exported libelf for its own."""
    dynamic = check("objdump", "-pT", box.stage.chaperone)
    shared = ["libfmt"] if box.stage.sanitized else []  # that build is not made to start quickly
    assert re.findall(r"(?:NEEDED +(?=lib)|\b)(lib(?:elf|fmt|z)(?=\.)|g?elf_\w+$)", dynamic, re.MULTILINE) == shared
