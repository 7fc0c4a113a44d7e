"""The engine changes no result on 9p, as WSL2 mounts its drives, or behind bind mounts."""

import platform

import pytest
from harness.virtual_machine import VirtualMachine, debian_kernel

SCRIPT = """
cd "$1" && rm -rf granted out file secret && mkdir granted out || exit
echo a >granted/a; echo b >file; echo SECRET >secret
job='cat granted/a file; ls granted; echo c >out/c; mkdir out/d; mv out/c out/d; cat out/d/c secret; echo x >granted/a; cat granted/a'
"$2" confine --engine "$3" --read granted --write out -- sh -c "$job" file
"""
MOUNTS = {
    "9p": "mount -t 9p -o trans=virtio,version=9p2000.L,cache={cache} drive /run/m",
    "a bind mount of 9p": "mount -t 9p -o trans=virtio,version=9p2000.L,cache={cache} drive /run/n; mkdir -p /run/n/sub; mount --bind /run/n/sub /run/m",
    "a bind mount": "mkdir -p /run/n/sub; mount --bind /run/n/sub /run/m",
}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_under_an_emulated_kernel(stage, tmp_path):
    if stage.sanitized or platform.machine() != "x86_64":
        pytest.skip("it takes an x86-64 machine, and a monitor that fits its memory")
    (tmp_path / "script").write_text(SCRIPT)
    (tmp_path / "drive").mkdir()
    with VirtualMachine(debian_kernel("amd64"), None, drive=tmp_path / "drive") as machine:
        for name, mount in MOUNTS.items():
            for cache in ["none", "mmap", "loose"] if "9p" in name else [""]:
                for engine in "auto", "monitor":
                    job = f'mkdir -p /run/m /run/n; {mount.format(cache=cache)}; TMPDIR=/run sh "$@"'
                    argv = ["sh", "-c", job, "sh", tmp_path / "script", "/run/m", stage.chaperone, engine]
                    outcome = machine.run(argv)
                    assert outcome.stdout.split() == ["a", "b", "a", "c", "a"], (name, cache, engine, outcome.stderr)
