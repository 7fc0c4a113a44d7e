"""A Debian system for another processor: the cross build's libraries, and its machine's files."""

import shutil
import sys
from pathlib import Path

from harness.debian_archive import Archive, run

LIBRARIES = """libfmt-dev libutfcpp-dev libsimdjson-dev libdw-dev libelf-dev zlib1g-dev libgtest-dev
libgmock-dev libseccomp-dev""".split()
PROGRAMS = """base-files base-passwd bash coreutils dash diffutils findutils g++ git grep gzip
hostname libc-bin make mawk mount netbase openssh-client perl-base procps python3-pytest
python3-pytest-timeout python3-pytest-xdist sed strace tar util-linux libc6-sparc64-cross
libc6-sparc-sparc64-cross libstdc++6-sparc64-cross lib32stdc++6-sparc64-cross""".split()

# What the packages' scripts would have made.
COPIES = {
    "etc/passwd": "usr/share/base-passwd/passwd.master",
    "etc/group": "usr/share/base-passwd/group.master",
    "etc/nsswitch.conf": "usr/share/libc-bin/nsswitch.conf",
}
TEXTS = {
    "etc/hostname": "machine\n",
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "etc/resolv.conf": "",
}
ALTERNATIVES = {"awk": "mawk", "cc": "gcc", "c++": "g++", "which": "which.debianutils"}


def make_root(architecture: str, root: Path) -> None:
    """Does nothing if `root` already has these packages and files."""
    stamp, packages = root / ".packages", LIBRARIES + PROGRAMS
    contents = [*packages, *COPIES, *TEXTS, *ALTERNATIVES]
    if stamp.exists() and stamp.read_text().split() == contents:
        return
    shutil.rmtree(root, ignore_errors=True)
    Archive(architecture, root / ".apt").unpack_system(packages, root)
    shutil.rmtree(root / ".apt")
    for name, original in COPIES.items():
        shutil.copy(root / original, root / name)
    for name, text in TEXTS.items():
        (root / name).write_text(text)
    for name, program in ALTERNATIVES.items():
        (root / "usr/bin" / name).symlink_to(program)
    # Emulated, each start of Python would spend most of its time on this.
    modules = root.glob("usr/lib/python3*")
    run(sys.executable, "-m", "compileall", "-q", "-s", root, "-p", "/", *modules)
    stamp.write_text("\n".join(contents))
