"""Fixtures for running SPARC guests under ghost-emu and under qemu-user."""

import shutil
import struct
from pathlib import Path

import pytest

SYSROOT = Path("/usr/sparc64-linux-gnu")


class Sparc:
    """The guests of one ABI."""

    def __init__(self, box, bits):
        self.box = box
        self.bits = bits

    def guest(self, name, suffix=""):
        return self.box.stage.tests / f"sparc/{name}{self.bits}{suffix}"

    def emulate(self, options, argv, **native):
        return self.box.native(["ghost-emu", *options, *argv], **native)

    def native(self, name, *arguments, **native):
        program = self.box.stage.tests / f"sparc/{name}-native"
        return self.box.native([program, *arguments], **native)

    def qemu(self, argv):
        if not shutil.which("qemu-sparc64"):
            pytest.skip("qemu-user, the oracle, is not installed")
        root = SYSROOT
        if self.bits == 32:
            # qemu looks for the 32-bit loader in lib, where Debian has the 64-bit libraries.
            root = self.box.dir / "root32"
            root.mkdir(exist_ok=True)
            for name in ("lib", "lib32"):
                if not (root / name).exists():
                    (root / name).symlink_to(SYSROOT / "lib32")
        qemu = "qemu-sparc64" if self.bits == 64 else "qemu-sparc32plus"
        return self.box.native([qemu, "-L", root, *argv])

    def executable(self, *words):
        """An ELF file whose whole code is these instructions."""
        word = "Q" if self.bits == 64 else "I"
        base, header, entry = 0x100000, *((64, 56) if self.bits == 64 else (52, 32))
        code = struct.pack(f">{len(words)}I", *words)
        size = header + entry + len(code)
        image = b"\x7fELF" + bytes([self.bits // 32, 2, 1]) + bytes(9)
        machine = 43 if self.bits == 64 else 18
        image += struct.pack(f">HHI3{word}", 2, machine, 1, base + header + entry, header, 0)
        image += struct.pack(">I6H", 0, header, entry, 1, 0, 0, 0)
        if self.bits == 64:
            return image + struct.pack(">II6Q", 1, 5, 0, base, base, size, size, 8192) + code
        return image + struct.pack(">8I", 1, 0, base, base, size, size, 5, 8192) + code


@pytest.fixture(autouse=True)
def guests_were_built(stage):
    if not (stage.tests / "sparc").is_dir():
        pytest.skip("this machine has no SPARC compiler")


@pytest.fixture(params=[32, 64])
def sparc(request, box):
    return Sparc(box, request.param)


@pytest.fixture
def sparc64(box):
    return Sparc(box, 64)
