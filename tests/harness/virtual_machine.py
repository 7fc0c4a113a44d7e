"""Boots a Debian kernel under qemu-system, with this machine's files, and runs commands in it.

    with VirtualMachine(debian_kernel("amd64"), scratch) as machine:
        outcome = machine.run(["uname", "-r"])

The machine has no network but loopback. It sees the host's root read-only, with fresh /proc, /sys,
/dev and /run; /run is its working directory. Emulation is slow, so take no timings in it.
"""

import contextlib
import fcntl
import lzma
import mmap
import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.box import Argv, Outcome
from harness.debian_archive import Archive, run
from harness.stage import SOURCE_ROOT

# The mount moves to the top, since the kernel refuses a user namespace inside a plain chroot.
ENTER_HOST = ["unshare", "-m", "sh", "-c", 'cd /host && mount --move . / && exec chroot . "$@"', "sh"]

LONGEST_SILENCE = 1800  # seconds; pytest writes at least a dot for each test

CACHE = Path(os.environ.get("CHAPERONE_KERNELS", SOURCE_ROOT / "build/kernels"))

# In the order of their dependencies. Those that a kernel has built in are skipped.
MODULES = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs
fscache 9pnet 9pnet_virtio 9p""".split()

END = "--- end of command:"

INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=262144 host /host || exit
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
mkdir /dev/pts /dev/shm
mount -t devpts pts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
ip link set lo up
stty raw -echo
echo "{END} 0"
while read -r command; do
  (eval "$command"; echo $? >/status) </dev/null 2>/errors | cat
  echo "{END} $(cat /status)"
  cat /errors
  echo "{END} 0"
done
"""


@dataclass(frozen=True)
class Emulator:
    package: str
    command: Sequence[str]
    console: str


EMULATORS = {
    "amd64": Emulator("qemu-system-x86", ["qemu-system-x86_64", "-cpu", "qemu64"], "ttyS0"),
    "arm64": Emulator(
        "qemu-system-arm", ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"], "ttyAMA0"
    ),
}


@dataclass(frozen=True)
class Kernel:
    architecture: str
    image: Path
    initramfs: Path


def _install(program: str, package: str) -> None:
    if shutil.which(program):
        return
    if os.geteuid() != 0:
        raise RuntimeError(f"{program} is missing; as root, run: apt-get install {package}")
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300"]
    run(*apt, "update")
    run(*apt, "install", "--yes", "--no-install-recommends", package)


def _fetch(architecture: str, package: str, place: Path) -> None:
    archive = Archive(architecture, place / "apt")
    images = [name for name in archive.dependencies(package) if name.startswith("linux-image-")]
    files = place / "files"
    archive.unpack([images[0] if images else package, "busybox-static"], files)
    for directory in ("bin", "dev", "host", "modules"):
        (place / "root" / directory).mkdir(parents=True)
    shutil.copy(next(files.glob("**/bin/busybox")), place / "root/bin")
    for number, name in enumerate(MODULES):
        for module in files.glob(f"**/{name}.ko*"):
            content = module.read_bytes()
            unpacked = lzma.decompress(content) if module.suffix == ".xz" else content
            (place / f"root/modules/{number:02}-{name}.ko").write_bytes(unpacked)
    next(files.glob("boot/vmlinuz-*")).rename(place / "image")
    shutil.rmtree(files)
    shutil.rmtree(place / "apt")


def debian_kernel(architecture: str, package: str | None = None) -> Kernel:
    """Fetches a kernel and its emulator on first use. `package` may be a metapackage."""
    package = package or f"linux-image-{architecture}"
    place = CACHE / package
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install(EMULATORS[architecture].command[0], EMULATORS[architecture].package)
        _install("cpio", "cpio")
        if not (place / "image").exists():
            shutil.rmtree(place, ignore_errors=True)
            _fetch(architecture, package, place)
        root, init = place / "root", place / "root/init"
        if not (place / "initramfs").exists() or init.read_text() != INIT:
            init.write_text(INIT)
            init.chmod(0o755)
            names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
            packed = run("cpio", "-o", "-H", "newc", cwd=root, feed=names.encode())
            (place / "initramfs").write_bytes(packed)
    return Kernel(architecture, place / "image", place / "initramfs")


class VirtualMachine(contextlib.AbstractContextManager["VirtualMachine"]):
    def __init__(
        self,
        kernel: Kernel,
        scratch: Path | None,
        *,
        root: Path = Path("/"),
        megabytes: int = 256,
        boot_options: Sequence[str] = (),
        drive: Path | None = None,
    ) -> None:
        """With `scratch`, its memory is a file there, which count_in_memory() needs.

        For another architecture, `root` needs its programs, and /proc, /sys, /dev and /run.
        It can mount the directory `drive` as the 9p share of that name, and write to it.
        """
        emulator = EMULATORS[kernel.architecture]
        self._memory = scratch / "ram" if scratch else None
        options = {
            "-accel": "tcg",
            "-smp": 2,
            "-m": megabytes,
            "-nic": "none",
            "-display": "none",
            "-monitor": "none",
            "-serial": "stdio",
            "-virtfs": f"local,path={root},mount_tag=host,security_model=none,readonly=on,"
            "multidevs=remap",
            "-kernel": kernel.image,
            "-initrd": kernel.initramfs,
            "-append": " ".join([f"console={emulator.console} loglevel=1 panic=-1", *boot_options]),
        }
        if self._memory:
            self._memory.unlink(missing_ok=True)
            backend = f"memory-backend-file,id=ram,size={megabytes}M,share=on"
            options["-object"] = f"{backend},mem-path={self._memory}"
            options["-machine"] = "memory-backend=ram"
        words = [str(word) for option in options.items() for word in option]
        if drive:
            words += ["-virtfs", f"local,path={drive},mount_tag=drive,security_model=none"]
        self._qemu = subprocess.Popen(
            [*emulator.command, "-no-reboot", *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            self._read_to_end()
        except BaseException:
            self.close()
            raise

    def _next_line(self) -> bytes:
        """A machine that falls silent is killed, since no time limit inside it would notice."""
        assert self._qemu.stdout
        line = b""
        while not line.endswith(b"\n"):
            watchdog = threading.Timer(LONGEST_SILENCE, self._qemu.kill)
            watchdog.start()
            try:
                waiting = self._qemu.stdout.peek()
            finally:
                watchdog.cancel()
            if not waiting:
                break
            line += self._qemu.stdout.readline(len(waiting))
        return line

    def _read_to_end(self, echo: bool = False) -> tuple[str, int]:
        text = ""
        while line := self._next_line():
            before, found, status = os.fsdecode(line).partition(END)
            text += before
            if echo:
                print(before, end="", flush=True)
            if found:
                return text, int(status)
        raise RuntimeError(f"the virtual machine has stopped:\n{text}")

    def run(self, argv: Argv, *, echo: bool = False) -> Outcome:
        """Runs a command as root, until its output is closed. Signal N gives 128 + N."""
        # Absolute, or busybox would run its own applet even after the chroot.
        start = [*ENTER_HOST, "/usr/bin/env", "-i", "-C", "/run", "PATH=/usr/bin:/bin"]
        line = shlex.join([*start, *map(str, argv)])
        assert self._qemu.stdin and "\n" not in line, "put a script of several lines in a file"
        self._qemu.stdin.write(os.fsencode(line + "\n"))
        self._qemu.stdin.flush()
        output, status = self._read_to_end(echo)
        return Outcome(status, output, self._read_to_end(echo)[0])

    def count_in_memory(self, needle: bytes) -> int:
        """Searches the machine's physical memory from outside."""
        assert self._memory
        with open(self._memory, "rb") as file:
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ram:
                return len(re.findall(re.escape(needle), ram))

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.communicate()
        if self._memory:
            self._memory.unlink(missing_ok=True)

    def __exit__(self, *exception: object) -> None:
        self.close()
