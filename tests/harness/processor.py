"""What the tests need to know of the processor that they run on."""

import platform

import pytest

NAME = platform.machine()
IS_X86 = NAME == "x86_64"
FOLDER = "arch/x86" if IS_X86 else f"arch/{NAME}"

# The calls that the C library makes for these functions.
MKDIR, RMDIR, RENAME, POLL = (
    ("mkdir", "rmdir", "rename", "poll") if IS_X86 else ("mkdirat", "unlinkat", "renameat", "ppoll")
)

only_on_x86 = pytest.mark.skipif(not IS_X86, reason="it is about x86")
only_on_aarch64 = pytest.mark.skipif(NAME != "aarch64", reason="it is about AArch64")


def require_x86(what: str) -> None:
    if not IS_X86:
        pytest.skip(f"{NAME} has no {what}")


def kernel_notifies() -> bool:
    """Whether the monitor can use seccomp notifications here."""
    major, minor = platform.release().split(".")[:2]
    return IS_X86 and (int(major), int(minor.partition("-")[0])) >= (6, 18)
