"""Debian's packages for any architecture, unpacked without touching the host's dpkg."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path


def run(*argv: object, cwd: Path | None = None, feed: bytes = b"") -> bytes:
    done = subprocess.run([str(word) for word in argv], cwd=cwd, input=feed, capture_output=True)
    if done.returncode != 0:
        raise RuntimeError(f"{shlex.join(map(str, argv))} failed:\n{done.stderr.decode()}")
    return done.stdout


class Archive:
    def __init__(self, architecture: str, directory: Path) -> None:
        self._directory = directory
        for part in ("lists/partial", "cache", "partial"):
            (directory / part).mkdir(parents=True, exist_ok=True)
        (directory / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
            "Dir::State::Lists": directory / "lists",
            "Dir::State::status": directory / "status",
            "Dir::State::extended_states": directory / "extended_states",
            "Dir::Cache": directory / "cache",
            "Dir::Cache::archives": directory,
        }
        self._options = [f"-o{key}={value}" for key, value in settings.items()]
        run("apt-get", *self._options, "update")

    def dependencies(self, package: str) -> list[str]:
        listing = run("apt-cache", *self._options, "depends", package).decode()
        return re.findall(r"Depends: (\S+)", listing)

    def unpack(self, packages: Sequence[str], into: Path) -> None:
        """It follows no dependencies."""
        run("apt-get", *self._options, "download", *packages, cwd=self._directory)
        self._unpack_downloads(into)

    def unpack_system(self, packages: Sequence[str], root: Path) -> None:
        """With all that they depend on. No script of theirs runs, so the caller does that work."""
        fetch = ["install", "--yes", "--download-only", "--no-install-recommends"]
        run("apt-get", *self._options, *fetch, *packages)
        for name in ("bin", "lib", "sbin"):
            (root / "usr" / name).mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(f"usr/{name}")
        self._unpack_downloads(root)
        # A cross compiler would follow an absolute link to the host's own library.
        for path in (root / "usr/lib").rglob("*.so*"):
            if path.is_symlink() and (target := path.readlink()).is_absolute():
                path.unlink()
                path.symlink_to(os.path.relpath(root / target.relative_to("/"), path.parent))

    def _unpack_downloads(self, into: Path) -> None:
        into.mkdir(exist_ok=True)
        unwanted = [f"--exclude=./usr/share/{name}" for name in ("doc", "man", "locale")]
        for package in self._directory.glob("*.deb"):
            files = run("dpkg-deb", "--fsys-tarfile", package)
            run("tar", "-x", "--keep-directory-symlink", *unwanted, cwd=into, feed=files)
            package.unlink()
