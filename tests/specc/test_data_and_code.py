"""The events that say what happens to a file, by whichever call."""

import pytest

from harness.box import PYTHON, python, sh

pytestmark = pytest.mark.xdist_group("data_and_code")

DATA = """
on dataRead(f, at, n) when f == "in" { log("may read {} {}", at, n); }
after dataRead(f, at, n) when f == "in" { log("read {} {}", at, n); }
on dataWrite(f, at, n) when f == "out" { log("may write {} {}", at, n); }
after dataWrite(f, at, n) when f == "out" { log("wrote {} {}", at, n); }
"""

OPEN = """
import ctypes, fcntl, mmap, os
source, out = os.open("in", os.O_RDONLY), os.open("out", os.O_RDWR)
os.lseek(source, 2, 0), os.lseek(out, 3, 0)
drain, fill = os.pipe()
"""

TRANSFERS = {
    "os.read(source, 100)": ["may read 2 100", "read 2 8"],
    "os.pread(source, 3, 5)": ["may read 5 3", "read 5 3"],
    "os.readv(source, [bytearray(3), bytearray(30)])": ["may read 2 33", "read 2 8"],
    "os.write(out, b'abc')": ["may write 3 3", "wrote 3 3"],
    "os.pwritev(out, [b'ab', b'c'], 7)": ["may write 7 3", "wrote 7 3"],
    "os.pwritev(out, [b'ab'], -1, os.RWF_SYNC)": ["may write 3 2", "wrote 3 2"],
    "os.pwritev(out, [b'ab'], 0, os.RWF_APPEND)": ["may write 8192 2", "wrote 8192 2"],
    "fcntl.fcntl(out, fcntl.F_SETFL, os.O_APPEND); os.pwrite(out, b'a', 1)": ["may write 8192 1", "wrote 8192 1"],
    "os.write(os.open('out', os.O_RDONLY), b'abc')": ["may write 0 3", "wrote 0 0"],
    "os.sendfile(out, source, 4, 1 << 30)": ["may read 4 6", "may write 3 6", "read 4 6", "wrote 3 6"],
    "os.copy_file_range(source, out, 99, None, 20)": ["may read 2 8", "may write 20 8", "read 2 8", "wrote 20 8"],
    "os.write(fill, b'abc'); os.splice(drain, out, 9)": ["may write 3 9", "wrote 3 3"],
    "os.posix_fallocate(out, 10, 500)": ["may write 10 500", "wrote 10 500"],
    "os.ftruncate(out, 1 << 20)": [],
    "mmap.mmap(source, 10, prot=mmap.PROT_READ)": ["may read 0 4096", "read 0 4096"],
    "mmap.mmap(out, 10, offset=4096).resize(5000)": [
        "may write 4096 4096", "wrote 4096 4096", "may write 8192 4096", "wrote 8192 4096",
    ],
}


@pytest.mark.parametrize("verdicts", ["", "on acct { abort(EPERM); } shared int n2; on dataWrite(_, _, n) { n2 = n; }"], ids=["watching", "confining"])
def test_data_has_its_file_offset_and_count(box, rules, notes, verdicts):
    seen = {}
    for transfer in TRANSFERS:
        box.write("in", "0123456789")
        box.write("out", bytes(8192))
        box.run(rules(DATA + verdicts), python(OPEN + transfer))
        seen[transfer] = notes()
    assert seen == TRANSFERS


def test_ways_to_move_data_unseen_are_shut(box, rules):
    script = """
import ctypes, os, platform
libc = ctypes.CDLL(None, use_errno=True)
context = ctypes.c_ulong()
print(libc.syscall(206 if platform.machine() == "x86_64" else 0, 1, ctypes.byref(context)) and ctypes.get_errno())
print(libc.ioctl(1, 0x40049409, 99), ctypes.get_errno())
"""
    assert box.native(python(script)).stdout.split() == ["0", "-1", "9"]
    for members in (DATA, "on writeFd(fd) when fd == 77 { abort(EIO); }"):
        assert box.run(rules(members), python(script)).stdout.split() == ["38", "-1", "95"]


CHANGES = [
    "echo x >kept", "echo x >>kept", "echo x >&3", "cp other kept", "mv other kept", "mv kept gone", "rm kept",
    "ln -f other kept", "ln -sf other kept", "sed -i s/k/x/ kept", "truncate -s1 kept", "chmod 600 kept",
    "touch -d 2001-01-01 kept", "fallocate -l 99 kept", "ln kept alias; echo x >alias", "cat other >&3",
    "python3 -Sc \"import mmap; mmap.mmap(3, 1)[0] = 65\"",
]  # fmt: skip


@pytest.mark.parametrize("change", CHANGES)
def test_a_rule_on_changes_sees_each_way(box, rules, change):
    def has_changed(wrapper):
        for name in ("kept", "alias"):
            (box.dir / name).unlink(missing_ok=True)
        kept = box.write("kept", "kept")
        box.write("other", "other")
        before = kept.lstat()
        box.native(sh('exec "$@" 3<>kept', *wrapper(sh(change))))
        if not kept.exists() or kept.read_text() != "kept":
            return True
        after = kept.lstat()
        return (after.st_ino, after.st_mode, after.st_mtime_ns) != (before.st_ino, before.st_mode, before.st_mtime_ns)

    assert has_changed(lambda argv: argv)
    assert not has_changed(lambda argv: box.command(rules('on fileChange(f) when f == "kept" { abort(EPERM); }'), argv))


def test_what_changes_nothing_is_no_change(box, rules):
    box.write("d/kept", "kept")
    script = sh("cat d/kept; echo x >/dev/null; rm -f none; mkdir -p d; echo y | cat >&2; flock d/kept true")
    assert box.run(rules("on fileChange(f) { abort(EPERM); }"), script) == box.native(script)
    assert box.events() == []


@pytest.mark.parametrize("verdicts", ["", "on acct { abort(EPERM); } shared int n; on codeRun(f) { n++; }"], ids=["watching", "confining"])
def test_code_comes_from_programs_interpreters_loaders_and_mappings(box, rules, notes, verdicts):
    options = rules('on codeRun(f) { log("on {}", f.basename); } after codeRun(f) { log("after {}", f.basename); }' + verdicts)
    box.write("inner", "#!/bin/dash\n", 0o755)
    box.write("outer", "#!./inner\n", 0o755)
    box.run(options, ["env", "./outer"])
    seen = notes()
    started = seen[seen.index("on outer") :]
    assert started[:3] == ["on outer", "on inner", "on dash"] and started[3].startswith("on ld-linux")
    assert started[4:8] == [line.replace("on ", "after ") for line in started[:4]] and "on libc.so.6" in started

    script = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
for fd in os.open("inner", os.O_RDONLY), os.memfd_create("made"), os.open("outer", os.O_RDONLY):
    address = libc.mmap(None, 4096, 1, 2, fd, 0)
    os.close(fd)
    os.path.exists("inner") and os.remove("inner")
    libc.mprotect(ctypes.c_void_p(address), 4096, 5)
"""
    box.run(options, [PYTHON, "-Sc", script])
    assert [line for line in notes() if line.startswith("on ")][-3:] == ["on inner", "on memfd:made", "on outer"]
