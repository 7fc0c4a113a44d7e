"""Real programs need no option beyond their inputs and their output folder."""

import io
import os
import shutil
import tarfile
import zipfile

import pytest
from harness.box import PYTHON, Outcome, python, sh
from harness.confine import confine, confined, names_in

pytestmark = pytest.mark.parametrize(
    "engine", ["landlock", "monitor", pytest.param("old-landlock", marks=pytest.mark.slow)]
)

PAGE = "%!PS\n/Helvetica findfont 20 scalefont setfont 72 700 moveto (Total due 42) show showpage\n"
TO_PDF = ["gs", "-q", "-dBATCH", "-dNOPAUSE", "-sDEVICE=pdfwrite", "-sOutputFile=invoice.pdf"]
QUIET = Outcome(0, "", "")


def test_ghostscript_and_pdftotext(box, engine):
    box.write("page.ps", PAGE)
    assert confine(box, ["--write", "invoice.pdf"], [*TO_PDF, "page.ps"], engine) == QUIET
    outcome = confine(box, [], ["pdftotext", "invoice.pdf", "-"], engine)
    assert names_in(box) == {"page.ps", "invoice.pdf"}
    assert outcome == box.native(["pdftotext", "invoice.pdf", "-"])
    assert "Total due 42" in outcome.stdout


def test_imagemagick(box, engine):
    box.write("in.ppm", "P3 2 2 255  255 0 0  0 255 0  0 0 255  9 9 9\n")
    box.write("out/kept", "")
    convert = ["convert", "in.ppm[0]", "-resize", "400%", "-strip"]
    assert confine(box, ["--write", "out"], [*convert, "out/a.png"], engine) == QUIET
    assert box.native([*convert, "out/b.png"]) == QUIET
    assert (box.dir / "out/a.png").read_bytes() == (box.dir / "out/b.png").read_bytes()


def test_tar(box, engine):
    with tarfile.open(box.dir / "a.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("d/run.sh")
        member.size, member.mode, member.mtime = 2, 0o755, 1000
        archive.addfile(member, io.BytesIO(b"hi"))
        for name, kind in [("d/soft", tarfile.SYMTYPE), ("d/hard", tarfile.LNKTYPE)]:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, "d/run.sh"
            archive.addfile(link)
    box.write("out/kept", "")
    assert confine(box, ["--write", "out"], ["tar", "xf", "a.tar.gz", "-C", "out"], engine) == QUIET
    status = (box.dir / "out/d/run.sh").stat()
    assert (status.st_mode & 0o777, status.st_mtime, status.st_nlink) == (0o755, 1000, 2)
    assert os.readlink(box.dir / "out/d/soft") == "d/run.sh"


def test_unzip_into_a_new_folder(box, engine):
    with zipfile.ZipFile(box.dir / "a.zip", "w") as archive:
        archive.writestr("d/a b.txt", "hi")
    assert confine(box, ["--write", "out"], ["unzip", "-q", "a.zip", "-d", "out"], engine) == QUIET
    assert (box.dir / "out/d/a b.txt").read_text() == "hi"


def test_w3m_from_a_mailcap_line(box, engine):
    box.write("mail.html", "<h1>Hello</h1><p>from &lt;mail&gt;")
    prefix = " ".join(map(str, confined(box, [], [], engine)))
    box.write(".mailcap", f"text/html; {prefix} w3m -dump -T text/html %s; copiousoutput\n")
    outcome = box.native(["run-mailcap", "--action=cat", "text/html:mail.html"])
    assert outcome == box.native(["w3m", "-dump", "mail.html"])
    assert "from <mail>" in outcome.stdout


def test_python(box, engine):
    box.write("data.json", "[1, 2, 3]")
    box.write(
        "job.py",
        """
import asyncio, getpass, json, os, sqlite3, subprocess, sys, tempfile, threading
with tempfile.TemporaryDirectory() as scratch:
    database = sqlite3.connect(os.path.join(scratch, "db"))
    database.execute("create table t (n)")
    database.commit()
thread = threading.Thread(target=print, args=[sum(json.load(open(sys.argv[1])))])
thread.start()
thread.join()
child = subprocess.Popen(["sleep", "60"])
child.terminate()
print(child.wait(), getpass.getuser(), asyncio.run(asyncio.sleep(0, "woke")))
""",
    )
    argv = [PYTHON, "job.py", "data.json"]
    outcome = confine(box, [], argv, engine)
    assert outcome == box.native(argv)
    assert outcome.stdout.startswith("6\n-15 ")


def test_tmpfile_of_the_c_library(box, engine):
    argv = python("import ctypes; print(ctypes.CDLL(None).tmpfile() != 0)")
    assert confine(box, [], argv, engine) == Outcome(0, "True\n", "")


def test_make_with_gcc(box, engine):
    box.write("app/main.c", '#include <stdio.h>\nint n(void);\nint main() { printf("%d", n()); }')
    box.write("app/n.c", "int n(void) { return 7; }")
    box.write("app/Makefile", "check: app\n\t./app\napp: main.o n.o\n\tgcc -o $@ $^\n")
    outcome = confine(box, ["--write", "."], ["make", "-s", "-j2"], engine, cwd=box.dir / "app")
    assert outcome == Outcome(0, "7", "")


def test_git_with_a_denied_file(box, engine):
    box.write("repo/.env", "SECRET")
    box.write("repo/.gitignore", ".env\n")
    box.write("repo/src/a.txt", "one\n")
    script = """set -e; git init -q -b main; git config user.name A; git config user.email a@b.c
        git add .; git commit -qm first; git mv src lib; git commit -qm second; git gc -q
        git status --short; git log --format=%s; git ls-files"""

    def run(argv):
        return confine(box, ["--write", ".", "--deny", ".env"], argv, engine, cwd=box.dir / "repo")

    assert run(sh(script)) == Outcome(0, "second\nfirst\n.gitignore\nlib/a.txt\n", "")
    assert "Permission denied" in run(["git", "add", "-f", ".env"]).stderr
    assert box.native(["git", "-C", "repo", "add", "-f", ".env"]) == QUIET


def test_a_version_manager_keeps_its_choice(box, engine):
    """As pyenv does it: a shim reads a version file and runs a program that has a library."""
    root = box.dir / ".pyenv"
    shim = f'#!/usr/bin/env sh\nread v <.python-version\nexec {root}/versions/$v/bin/tac "$@"\n'
    box.write(".pyenv/shims/tac", shim, 0o755)
    box.write(".pyenv/versions/9/bin/tac", '#!/bin/sh\ncat "${0%/bin/*}/lib/name"\n', 0o755)
    box.write(".pyenv/versions/9/lib/name", "version 9")
    box.write("project/.python-version", "9\n")
    for directory in ["shims", "versions/9/bin"]:
        place = {"env": {"PATH": f"{root}/{directory}:/usr/bin"}, "cwd": box.dir / "project"}
        assert confine(box, [], ["tac"], engine, **place) == Outcome(0, "version 9", "")

        # The system's tac would succeed.
        for child in [sh("tac"), ["env", "tac"]]:
            outcome = confine(box, ["--explain"], child, engine, **place)
            assert outcome.returncode in (126, 127)
            assert f"--read {root}" in outcome.stderr.splitlines()[-1]
            assert confine(box, [], child, engine, **place).returncode in (126, 127)


def test_a_program_in_the_home_directory_opens_nothing_else(box, engine):
    box.write("bin/show", open(shutil.which("dash"), "rb").read(), 0o755)
    box.write("lib/notes", "SECRET")
    outcome = confine(box, [], ["bin/show", "-c", "echo ran; cat lib/notes"], engine)
    assert (outcome.returncode, outcome.stdout) == (1, "ran\n")
