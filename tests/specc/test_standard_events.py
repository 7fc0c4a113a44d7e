"""Each event of linux.sup sees every call that does its thing, and no other."""

import os
import re
import socket
import struct
from collections import defaultdict

import pytest

from harness.marks import as_one_user
from harness.raw_calls import call, entries, make_calls
from harness.stage import SOURCE_ROOT

pytestmark = pytest.mark.xdist_group("standard_events")

# The call after each getppid is logged and never runs.
SPEC = """
import linux;
supervisor Events {
  state bool armed = false;
  on fileOpen(f) when armed { log("fileOpen {}", f); }
  on fileRead(f) when armed { log("fileRead {}", f); }
  on fileWrite(f) when armed { log("fileWrite {}", f); }
  on fileCreate(f) when armed { log("fileCreate {}", f); }
  on fileProbe(f) when armed { log("fileProbe {}", f); }
  on fileRemove(f) when armed { log("fileRemove {}", f); }
  on fileRename(f, g) when armed { log("fileRename {} {}", f, g); }
  on fileLink(f, g) when armed { log("fileLink {} {}", f, g); }
  on fileAttr(f) when armed { log("fileAttr {}", f); }
  on readFd(fd) when armed { log("readFd {}", fd); }
  on writeFd(fd) when armed { log("writeFd {}", fd); }
  on processSpawn when armed { log("processSpawn"); }
  on processExec(f) when armed { log("processExec {}", f); }
  on processExecWith(_, argv, envp) when armed { log("processExecWith {} {}", argv, envp); }
  on processSignal(signal) when armed { log("processSignal {}", signal); }
  on userChange(user) when armed { log("userChange {}", user); }
  on netConnect(address) when armed { log("netConnect {}", address); }
  on netListen(address) when armed { log("netListen {}", address); }
  on any when armed { armed = false; log("--"); fake(0); }
  on getppid { armed = true; }
}
"""

CWD, FILE, SOCKET = -100, 3, 4  # the guest opens `a` and a socket first
AT_EMPTY_PATH = 0x1000
LOOPBACK = struct.pack("=H", socket.AF_INET) + struct.pack(">H4B8x", 9, 127, 0, 0, 1)
UNIX = struct.pack("=H", socket.AF_UNIX) + b"b"
READ = "fileOpen @a, fileRead @a"
WRITE = "fileOpen @a, fileWrite @a"
SENT = "writeFd 4, netConnect 127.0.0.1:9"
RENAMED = "fileCreate @b, fileRename @a @b"
LINKED = "fileCreate @b, fileLink @a @b"


def opens(flags, seen):
    return [
        ("open", ["a", flags], seen),
        ("openat", [CWD, "a", flags], seen),
        ("openat2", [CWD, "a", struct.pack("=3Q", flags, 0, 0), 24], seen),
    ]


def each(names, args, seen):
    return [(name, args, seen) for name in names.split()]


# The call, its arguments, and what is seen; @ stands for the working directory.
CASES = [
    *opens(os.O_RDONLY, READ),
    *opens(os.O_WRONLY, WRITE),
    *opens(os.O_RDWR, READ + ", fileWrite @a"),
    *opens(os.O_RDONLY | os.O_TRUNC, READ + ", fileWrite @a"),
    *opens(os.O_RDONLY | os.O_CREAT, READ + ", fileCreate @a"),
    *opens(os.O_WRONLY | os.O_TMPFILE, WRITE + ", fileCreate @a"),
    *opens(os.O_PATH | os.O_RDWR | os.O_CREAT, "fileOpen @a"),
    ("creat", ["a"], WRITE + ", fileCreate @a"),
    ("uselib", ["a"], READ),
    *each("open_tree open_tree_attr", [CWD, "a"], "fileOpen @a"),
    *each("truncate swapon acct", ["a"], "fileWrite @a"),
    ("acct", [0], ""),
    ("ftruncate", [FILE], "fileWrite @a, writeFd 3"),
    *each("mkdir mknod", ["b"], "fileCreate @b"),
    *each("mkdirat mknodat", [CWD, "b"], "fileCreate @b"),
    *each("stat lstat statfs access readlink", ["a"], "fileProbe @a"),
    *each("getxattr lgetxattr listxattr llistxattr", ["a"], "fileProbe @a"),
    *each("newfstatat statx faccessat faccessat2 readlinkat", [CWD, "a"], "fileProbe @a"),
    *each("name_to_handle_at getxattrat listxattrat file_getattr", [CWD, "a"], "fileProbe @a"),
    ("newfstatat", [FILE, "", 0, AT_EMPTY_PATH], ""),
    ("statx", [FILE, "", AT_EMPTY_PATH], ""),
    *each("unlink rmdir", ["a"], "fileRemove @a"),
    ("unlinkat", [CWD, "a"], "fileRemove @a"),
    ("rename", ["a", "b"], RENAMED),
    *each("renameat renameat2", [CWD, "a", CWD, "b"], RENAMED),
    ("renameat2", [CWD, "a", CWD, "b", 2], RENAMED + ", fileCreate @a, fileRename @b @a"),
    *each("link symlink", ["a", "b"], LINKED),
    ("linkat", [CWD, "a", CWD, "b"], LINKED),
    ("linkat", [FILE, "", CWD, "b", AT_EMPTY_PATH], LINKED),
    ("symlinkat", ["../a", CWD, "d/b"], "fileCreate @d/b, fileLink @a @d/b"),
    *each("chmod chown lchown utime utimes", ["a"], "fileAttr @a"),
    *each("setxattr lsetxattr removexattr lremovexattr", ["a"], "fileAttr @a"),
    *each("fchmodat fchmodat2 fchownat futimesat utimensat", [CWD, "a"], "fileAttr @a"),
    *each("setxattrat removexattrat file_setattr", [CWD, "a"], "fileAttr @a"),
    *each("fchmod fchown fsetxattr fremovexattr", [FILE], "fileAttr @a"),
    ("utimensat", [FILE, 0], "fileAttr @a"),
    ("ioctl", [FILE, 0x40086602], "fileAttr @a"),
    ("ioctl", [FILE, 0x40049409], "writeFd 3"),
    ("ioctl", [FILE, 0x5401], ""),
    *each("read readv pread64 preadv preadv2 getdents getdents64 readdir", [FILE], "readFd 3"),
    *each("recvfrom recvmsg recvmmsg", [SOCKET], "readFd 4"),
    *each("write writev pwrite64 pwritev pwritev2 fallocate", [FILE], "writeFd 3"),
    ("sendfile", [SOCKET, FILE], "readFd 3, writeFd 4"),
    *each("copy_file_range splice", [FILE, 0, SOCKET], "readFd 3, writeFd 4"),
    ("tee", [FILE, SOCKET], "readFd 3, writeFd 4"),
    ("vmsplice", [FILE], "readFd 3, writeFd 3"),
    ("mmap", [0, 4096, 1, 2, FILE], "readFd 3"),
    ("mmap", [0, 4096, 1, 1, FILE], "readFd 3, writeFd 3"),
    ("mmap", [0, 4096, 1, 0x21, -1], ""),
    *each("fork vfork clone", [17], "processSpawn"),
    ("clone", [0x10900], ""),
    ("clone3", [struct.pack("=Q56x", 0), 64], "processSpawn"),
    ("clone3", [struct.pack("=Q56x", 0x10900), 64], ""),
    ("execve", ["a", ["x"], ["Y=z"]], "processExec @a, processExecWith x Y=z"),
    ("execveat", [FILE, "", ["x"], ["Y=z"], AT_EMPTY_PATH], "processExec @a, processExecWith x Y=z"),
    # No process has this id, and the signal is harmless.
    *each("kill tkill rt_sigqueueinfo pidfd_send_signal", [1 << 30, 28], "processSignal 28"),
    *each("tgkill rt_tgsigqueueinfo", [1 << 30, 1 << 30, 28], "processSignal 28"),
    *each("setuid setfsuid", [7], "userChange 7"),
    ("setreuid", [7, 8], "userChange 7, userChange 8"),
    ("setresuid", [7, -1, 9], "userChange 7, userChange 9"),
    ("connect", [SOCKET, LOOPBACK, 16], "netConnect 127.0.0.1:9"),
    ("sendto", [SOCKET, "x", 1, 0, LOOPBACK, 16], SENT),
    ("sendto", [SOCKET, "x", 1, 0, 0, 0], "writeFd 4"),
    ("sendmsg", [SOCKET, [LOOPBACK, 16]], SENT),
    ("sendmsg", [SOCKET, [0]], "writeFd 4"),
    ("sendmmsg", [SOCKET, [LOOPBACK, 16], 1], SENT),
    ("bind", [SOCKET, LOOPBACK, 16], "netListen 127.0.0.1:9"),
    ("bind", [SOCKET, UNIX, 3], "fileCreate @b, netListen ./b"),
    ("listen", [SOCKET], "netListen 0.0.0.0:0"),
]

# test_data_and_code.py has these.
COMPOSED = {"fileOpenWith", "fileChange", "codeRun", "dataRead", "dataWrite"}

# Calls that take a path and belong to no event, and why.
EXEMPT = {
    "chdir": "it touches no file, and every later name is resolved from the new directory",
    "chroot": "the same, for the root",
    "inotify_add_watch": "it neither reads, changes nor describes the file",
    "fanotify_mark": "the same",
    "swapoff": "it only ends a use of the file",
    **dict.fromkeys(
        "mount umount2 pivot_root move_mount mount_setattr fspick quotactl".split(),
        "it acts on a mount, not on a file",
    ),
}


def calls_of_events(box):
    """By what specc subscribes to."""
    found = {}
    for event in re.findall(r"^event (\w+)", interface(), re.MULTILINE):
        box.write("one.sup", f'import linux; supervisor One {{ on {event} {{ log("x"); }} }}')
        code = box.native(["specc", "--emit-cpp", "one.sup"]).stdout
        found[event] = set(re.findall(r"\{Sys::(\w+), Fit", code))
    return found


def interface():
    return (SOURCE_ROOT / "supervisors/interfaces/linux.sup").read_text()


def test_the_handlers_see_every_member_call(box, compiled, notes, width):
    box.write("a", "")
    box.write("d/keep", "")
    calls = [call(width, "open", "a", os.O_RDWR), call(width, "socket", socket.AF_INET, 1, 0)]
    expected = []
    for name, args, seen in CASES:
        for entry in entries(width):
            # send() and recv() of socketcall have no address.
            if entry.call == name and ("addr=0" not in entry.deviations or "net" not in seen):
                calls += [call(width, "getppid"), entry.words(*args)]
                expected.append((entry.name, sorted(filter(None, seen.split(", ")))))

    assert make_calls(box, compiled(SPEC), calls, width)[:2] == [FILE, SOCKET]

    groups = "\n".join(notes()).replace(f"{box.dir}/", "@").split("--")[:-1]
    actual = [sorted(filter(None, group.split("\n"))) for group in groups]
    assert list(zip([name for name, _ in expected], actual, strict=True)) == expected


@as_one_user
def test_every_call_is_tested_and_every_path_call_has_an_event_or_a_reason(box):
    tested = defaultdict(set)
    for name, _, seen in CASES:
        for event in re.findall(r"(?:^|, )(\w+)", seen):
            tested[event].add(name)
    members = {event: calls for event, calls in calls_of_events(box).items() if event not in COMPOSED}
    assert members == tested

    table = (SOURCE_ROOT / "runtime/table/calls.tbl").read_text()
    rows = re.findall(r"^(\w+)\((.*?)\)", table, re.MULTILINE | re.DOTALL)
    take_paths = {name for name, args in rows if re.search(r"(^|[,:]\s+)path\b", args)}
    assert len(take_paths) > 60
    assert take_paths - set().union(*members.values()) == set(EXEMPT)


def test_list_shows_each_event_with_its_meaning(box):
    listed = box.chaperone("list").stdout
    assert "  fileRename(Path from, Path to)\n      A file gets another name" in listed
    for event in re.findall(r"^event (\w+)", interface(), re.MULTILINE):
        assert re.search(rf"^  {event}\b.*\n      \w", listed, re.MULTILINE)


@as_one_user
def test_a_filter_takes_each_event_as_a_spec_does(box, compiled):
    box.write("a", "")
    box.write("d/keep", "")
    calls = [call("", "open", "a", os.O_RDWR), call("", "socket", socket.AF_INET, 1, 0)]
    cases = [(entry, args, seen) for name, args, seen in CASES for entry in entries("") if entry.call == name]
    for entry, args, _ in cases:
        calls += [call("", "getppid"), entry.words(*args)]
    events = re.findall(r"on (\w+).* when armed", SPEC)[:-1]
    for event in events:
        box.write("log", "")
        make_calls(box, ["-s", "audit", "-p", f"calls={event},getppid", *compiled(SPEC)], calls, "")
        names = [each["syscall"] for each in box.events() if each["action"] == "allow"]
        after_marks = [name != "getppid" for before, name in zip(names, [*names[1:], "getppid"]) if before == "getppid"]
        expected = [event in re.findall(r"\w+", seen) for _, _, seen in cases]
        assert after_marks[:-1] == expected[:-1], event
