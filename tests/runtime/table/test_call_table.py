"""The table against its oracles (the kernel, the headers, gcc -m32), and the generator's errors."""

import ctypes
import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import processor

ROOT = Path(__file__).resolve().parents[3]
TABLES = ROOT / "runtime/table"
ARCH = ROOT / "arch/x86"
sys.path.insert(0, str(TABLES))

from abi_parser import read_abi  # noqa: E402
from call_parser import read_calls  # noqa: E402
from constant_sets import read_constants  # noqa: E402

TABLE_KERNEL = (7, 3)
CONSTANTS = read_constants([TABLES / "constants.tbl", ROOT / processor.FOLDER / "constants.tbl"])
TABLE = read_calls(TABLES / "calls.tbl", CONSTANTS)
NATIVE = read_abi(ROOT / processor.FOLDER / f"{processor.NAME}.abi", TABLE)
I386 = read_abi(ARCH / "i386.abi", TABLE)


def generate(*options, tables=TABLES, arch=ARCH):
    command = [sys.executable, "-B", TABLES / "generate.py", "--tables", tables, "--arch", arch]
    return subprocess.run([*command, *options], capture_output=True, text=True, check=False)


def compile_source(source, *options):
    command = ["gcc-12", "-D_GNU_SOURCE", *options, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def assert_compiles(source, *options):
    run = compile_source(source, "-fsyntax-only", *options)
    assert run.returncode == 0, run.stderr


def includes(names):
    return "".join(f"#include <{name}>\n" for name in names.split())


def test_the_reference_page_is_current(tmp_path):
    assert generate("--reference", tmp_path / "page.md").returncode == 0
    assert (tmp_path / "page.md").read_text() == (ROOT / "docs/system-calls.md").read_text(), (
        "run runtime/table/generate.py --arch arch/x86 --reference docs/system-calls.md"
    )


def test_unchanged_outputs_are_left_alone(tmp_path):
    assert generate("--output", tmp_path).returncode == 0
    outputs = [path for path in tmp_path.rglob("*") if path.is_file()]
    for path in outputs:
        os.utime(path, (1, 1))
    assert generate("--output", tmp_path).returncode == 0
    assert {path.stat().st_mtime for path in outputs} == {1}


def test_aarch64_has_every_recent_call():
    def recent(path):
        return [(row.number, row.name) for row in read_abi(path, TABLE).calls if row.number >= 424]

    assert recent(ROOT / "arch/aarch64/aarch64.abi") == recent(ARCH / "x86_64.abi")


@processor.only_on_x86
def test_every_call_of_the_running_kernel_has_a_row():
    # A weak symbol is the ENOSYS stub of a call that this kernel was built without.
    symbols = Path("/proc/kallsyms")
    text = symbols.read_text() if os.access(symbols, os.R_OK) else ""
    entries = set(re.findall(r" [Tt] __(?:x64|ia32|ia32_compat)_sys_(\w+)", text))
    if not entries:
        pytest.skip("/proc/kallsyms lists no system calls")
    multiplexers = {"socketcall", "ipc"}
    renamed = {"llseek", "mmap_pgoff"}
    numberless_on_x86 = {"gethostname", "ni_syscall", "sync_file_range2", "preadv64v2"}
    numberless_on_x86 |= {"preadv64", "pwritev64", "pwritev64v2"}
    refused = {"x32_rt_sigreturn"}  # like all of x32
    known = {row.name for row in NATIVE.calls + I386.calls}
    # The kernel marks the entry for an older structure or narrower integers with these affixes.
    missing = sorted(
        name
        for name in entries - known - multiplexers - renamed - numberless_on_x86 - refused
        if re.sub(r"^(ia32_|old_?|new)|(_time32|16|32)$", "", name) not in known
    )
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    # That is no fault of the table: a call without a row gives ENOSYS in a confined tree.
    if missing and kernel > TABLE_KERNEL:
        pytest.skip(f"Linux {os.uname().release} is newer than the table, which lacks {missing}")
    assert missing == []


CONSTANT_HEADERS = includes(
    """errno.h fcntl.h sched.h signal.h time.h unistd.h netinet/in.h netinet/tcp.h netinet/udp.h
    sys/epoll.h sys/eventfd.h sys/fanotify.h sys/file.h sys/inotify.h sys/ioctl.h sys/ipc.h
    sys/mman.h sys/mount.h sys/msg.h sys/pidfd.h sys/prctl.h sys/ptrace.h sys/random.h
    sys/resource.h sys/sem.h sys/shm.h sys/signalfd.h sys/socket.h sys/stat.h sys/time.h
    sys/timerfd.h sys/uio.h sys/wait.h sys/xattr.h asm/termbits.h linux/close_range.h linux/fs.h
    linux/futex.h linux/ioprio.h linux/mman.h linux/mount.h linux/openat2.h linux/sched.h
    linux/seccomp.h poll.h dirent.h net/if.h sys/personality.h linux/magic.h linux/netlink.h
    linux/rtnetlink.h linux/capability.h linux/membarrier.h"""
    + (" asm/prctl.h" if processor.IS_X86 else "")
)
# The constants that the headers cannot vouch for. Debian 12's are the oldest that the build takes.
NEWER_THAN_HEADERS = """AT_EXECVE_CHECK AT_HANDLE_CONNECTABLE AT_HANDLE_FID AT_HANDLE_MNT_ID_UNIQUE
    F_CREATED_QUERY F_DUPFD_QUERY F_SEAL_EXEC FSCONFIG_CMD_CREATE_EXCL MADV_GUARD_INSTALL
    MADV_GUARD_REMOVE MAP_ABOVE4G MAP_DROPPABLE MFD_EXEC MFD_NOEXEC_SEAL MOVE_MOUNT_BENEATH
    O_EMPTYPATH PIDFD_THREAD PR_GET_AUXV PR_GET_MDWE PR_GET_MEMORY_MERGE PR_SET_MDWE
    PR_SET_MEMORY_MERGE PTRACE_SET_SYSCALL_INFO RWF_ATOMIC RWF_DONTCACHE RWF_NOAPPEND SCHED_EXT
    SCM_PIDFD STATX_MNT_ID_UNIQUE STATX_SUBVOL""".split()
# Nor in a kernel header that can stand beside its own.
NOT_IN_LIBC = "IPC_64 SA_RESTORER SCM_SECURITY SOCK_TYPE_MASK SUID_DUMP_DISABLE SUID_DUMP_USER".split()
OF_X86 = [] if processor.IS_X86 else ["ARCH_GET_FS", "ARCH_GET_GS", "ARCH_SET_FS", "ARCH_SET_GS"]


def test_constants_agree_with_the_system_headers():
    declared = set(re.findall(r"\w+", compile_source(CONSTANT_HEADERS, "-xc", "-E", "-dD").stdout))
    assert CONSTANTS.values.keys() - declared <= {*NEWER_THAN_HEADERS, *NOT_IN_LIBC, *OF_X86}
    # The 64-bit C library gives these the values that suit it, not the kernel's.
    declared -= {"O_LARGEFILE", "F_GETLK64", "F_SETLK64", "F_SETLKW64"}
    checks = [
        f'_Static_assert((long long)({name}) == {value}LL, "{name}");\n'
        for name, value in CONSTANTS.values.items()
        if name in declared
    ]
    assert_compiles(CONSTANT_HEADERS + "".join(checks), "-xc")


KERNEL_HEADERS = includes(
    """stddef.h asm/signal.h asm/stat.h asm/statfs.h linux/resource.h linux/sysinfo.h linux/time.h
    linux/times.h linux/utime.h linux/utsname.h"""
)
# Where the kernel's headers have another name than `struct LAYOUT`.
KERNEL_TYPES = {
    "long32": "__kernel_long_t",
    "id16": "__kernel_old_gid_t",
    "old_sigset": "sigset_t",
    "seconds": "struct { __kernel_old_time_t tv_sec; }",
    "timespec64": "struct __kernel_timespec",
    "itimerspec64": "struct __kernel_itimerspec",
    "timespec_pair": "struct { struct timespec at[2]; }",
    "timespec64_pair": "struct { struct __kernel_timespec at[2]; }",
    "timeval_pair": "struct { struct timeval at[2]; }",
    "old_stat": "struct __old_kernel_stat",
}
# Debian's gcc-12-multilib does not link asm/ for 32-bit code; the 64-bit folder serves both.
M32 = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]


@processor.only_on_x86
@pytest.mark.parametrize("layout", I386.layouts.values(), ids=I386.layouts)
def test_i386_layouts_agree_with_the_compiler(layout):
    facts = [f"sizeof(T) == {layout.size}"]
    for field in layout.fields:
        member = re.sub(r"(st_.tim)\.tv_sec", r"\1e", field.member)
        member = re.sub(r"(st_.tim)\.tv_nsec", r"\1e_nsec", member)
        member = re.sub(r"^\[", "at[", member)
        if member == "value":
            facts.append(f"sizeof(T) == {field.size}")
            continue
        facts.append(f"offsetof(T, {member}) == {field.offset - (field.text_offset or 0)}")
        has_ignored_half = "spec64" in layout.name and member.endswith("tv_nsec")
        if field.text_offset is None and not has_ignored_half:
            facts.append(f"sizeof(((T*)0)->{member}) == {field.size}")
    source = f"typedef {KERNEL_TYPES.get(layout.name, f'struct {layout.name}')} T;\n"
    source += "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    assert_compiles(KERNEL_HEADERS + source, "-xc", *M32)


@processor.only_on_x86
def test_structures_without_an_i386_layout_have_the_native_size():
    same = [TABLE.structs[name] for name, layout in I386.usual_layouts.items() if not layout]
    same = [struct for struct in same if struct.is_plain]
    source = "".join(f"#include {struct.header}\n" for struct in same)
    source += "".join(f"char size_of_{s.name}[sizeof({s.cpp})];\n" for s in same)
    native, foreign = (
        re.findall(r"\.size\s+(size_of_\w+), (\d+)", compile_source(source, *options).stdout)
        for options in (["-xc", "-S", "-o-"], ["-xc", "-S", "-o-", *M32])
    )
    assert len(native) == len(same)
    assert native == foreign


# Calls that touch nothing but the file they are given, with the integers that get them as far as
# the lookup. Other integers are 0, and buffers are zeroed.
PROBES = {
    **dict.fromkeys(
        """open openat stat lstat newfstatat statx statfs access faccessat faccessat2 truncate chmod
        fchmodat fchmodat2 utime utimes futimesat utimensat setxattr lsetxattr getxattr lgetxattr
        listxattr llistxattr listxattrat removexattr lremovexattr removexattrat name_to_handle_at
        open_tree open_tree_attr link linkat execve execveat""".split(),
        {},
    ),
    **dict.fromkeys(["chown", "lchown", "fchownat"], {"owner": -1, "group": -1}),
    **dict.fromkeys(["readlink", "readlinkat"], {"size": 64}),
    **dict.fromkeys(["setxattrat", "getxattrat"], {"size": 16}),
    **dict.fromkeys(["file_getattr", "file_setattr"], {"size": 24}),
    "inotify_add_watch": {"mask": CONSTANTS.values["IN_OPEN"]},
}
LAST_CALL_OF_OLDEST_KERNEL = 439  # faccessat2, of Linux 5.8
LIBC = ctypes.CDLL(None, use_errno=True)


class Probe:
    """Runs one call natively on names in a scratch directory."""

    def __init__(self, name, folder):
        self.call = TABLE.calls[name]
        if all(row.call is not self.call for row in NATIVE.calls):
            pytest.skip(f"{NATIVE.name} has no {name}")
        self.path = next(arg for arg in self.call.args if arg.kind == "Path")
        self.folder = folder
        self.dangling = folder / "dangling"
        self.dangling.symlink_to("nowhere")
        code = self.error(folder / "nowhere")
        if code == errno.EPERM:
            pytest.skip(f"a container's filter refuses {name}")
        assert code == errno.ENOENT, "the call does not get as far as the lookup"

    def error(self, path, flag=0, directory=CONSTANTS.values["AT_FDCWD"]):
        watcher = LIBC.inotify_init()
        values = [self._value(arg, path, directory, watcher) for arg in self.call.args]
        if flag:
            values[self.path.flags_arg].value |= flag
        number = next(row.number for row in NATIVE.calls if row.call is self.call)
        result = LIBC.syscall(ctypes.c_long(number), *values)
        code = ctypes.get_errno() if result < 0 else 0
        os.close(watcher)
        if result >= 0 and self.call.result == "Descriptor":
            os.close(result)
        (self.folder / "new").unlink(missing_ok=True)
        if code == errno.ENOSYS and number > LAST_CALL_OF_OLDEST_KERNEL:
            pytest.skip(f"this kernel lacks {self.call.name}")
        return code

    def _value(self, arg, path, directory, watcher):
        if arg.kind == "Path":
            name = path if arg is self.path else self.folder / "new"
            return None if name is None else os.fsencode(name)
        if arg.kind == "CharPtr":
            return b"user.probe"
        if arg.kind != "Integer":
            return None if arg.nullable else ctypes.create_string_buffer(512)
        descriptors = {"DirDescriptor": directory, "Descriptor": watcher}
        return ctypes.c_long(descriptors.get(arg.meaning, PROBES[self.call.name].get(arg.name, 0)))


@pytest.mark.parametrize("name", PROBES)
def test_the_kernel_follows_links_as_the_table_says(name, tmp_path):
    probe = Probe(name, tmp_path)
    follows = probe.error(probe.dangling) == errno.ENOENT
    assert follows == (probe.path.follow in ("Always", "UnlessFlag", "OpenFlags"))
    if probe.path.follow_mask:
        assert (probe.error(probe.dangling, probe.path.follow_mask) == errno.ENOENT) != follows


@pytest.mark.parametrize(
    "name", [name for name in PROBES if any("dirfd" in a.name for a in TABLE.calls[name].args)]
)
def test_the_table_knows_every_way_to_name_the_descriptor(name, tmp_path):
    """Older kernels know fewer ways than the table, which is the safe side."""
    probe = Probe(name, tmp_path)
    (tmp_path / "file").touch(0o600)
    descriptor = os.open(tmp_path / "file", os.O_RDONLY)
    link = os.open(probe.dangling, os.O_PATH | os.O_NOFOLLOW)
    try:
        target = link if name == "readlinkat" else descriptor
        takes_empty = probe.error("", 0, target) != errno.ENOENT
        assert takes_empty == (probe.path.empty_path == "Always")
        # Without CAP_DAC_READ_SEARCH, linkat(2) may refuse AT_EMPTY_PATH with ENOENT.
        if probe.path.empty_mask == CONSTANTS.values["AT_EMPTY_PATH"] and name != "linkat":
            assert probe.error("", probe.path.empty_mask, target) != errno.ENOENT
        if not probe.path.nullable:
            assert probe.error(None, probe.path.empty_mask, target) == errno.EFAULT
    finally:
        os.close(descriptor)
        os.close(link)


@pytest.mark.parametrize("access", ["public", pytest.param("private", marks=pytest.mark.slow)])
def test_a_handler_with_the_wrong_signature_does_not_compile(access, tmp_path):
    assert generate("--output", tmp_path).returncode == 0
    source = f"""#include "chaperone/chaperone.h"
        using namespace chaperone;
        class Typo : public SupIfc {{ {access}: void open_entry(Path&) {{}} }};
        CHAPERONE_SUPERVISOR(Typo, "typo", "")"""
    folders = [f"-I{ROOT}/runtime/include", f"-I{tmp_path}/include"]
    run = compile_source(source, "-xc++", "-std=c++20", "-fsyntax-only", *folders)
    assert run.returncode != 0
    expected = "open_entry has the wrong signature" if access == "public" else "was hidden"
    assert expected in run.stderr


BAD_ROWS = [
    ("calls.tbl", "frob", "expected 'NAME(ARGUMENTS)"),
    ("calls.tbl", "open(path)", "'open' already has a row"),
    ("calls.tbl", "frob(x: integer)", "unknown type 'integer'"),
    ("calls.tbl", "frob(x: *frob)", "unknown structure 'frob'"),
    ("calls.tbl", "frob(x: int/frob)", "unknown constant set 'frob'"),
    ("calls.tbl", "frob(fd, fd)", "two arguments are named 'fd'"),
    ("calls.tbl", "frob(fd, pid, size, mode, path, clock, signal)", "at most 6"),
    ("calls.tbl", "frob() @files", "unknown class 'files'"),
    ("calls.tbl", "frob() -> int", "unknown result 'int'"),
    ("calls.tbl", "frob(fd[null])", "'null' does not apply to 'fd'"),
    ("calls.tbl", "frob(buf: bytes[len=count])", "no argument is named 'count'"),
    ("calls.tbl", "frob(buf: bytes[len=path], path)", "'path' is no length"),
    ("calls.tbl", "frob(buf: bytes[result])", "can only count an output"),
    ("calls.tbl", "frob(addr: sockaddr)", "'addr' needs len="),
    ("calls.tbl", "frob(path[at entry])", "two rules for links"),
    ("calls.tbl", "frob(path[at], flags: int/open)", "AT_SYMLINK_NOFOLLOW is not among"),
    ("constants.tbl", "flags frob O_CREAT=1", "O_CREAT already has a value"),
    ("constants.tbl", "flags frob FROB", "FROB has no value"),
    ("constants.tbl", "flags frob FROB=010", "'010' is not a number"),
    ("constants.tbl", "flags frob FROB=4/3", "outside its mask"),
    ("constants.tbl", "flags frob @later", "no set 'later'"),
    ("i386.abi", "900 frob", "calls.tbl has no 'frob'"),
    ("i386.abi", "3 read", "keep the rows in order"),
    ("i386.abi", f"{I386.calls[-1].number} read", "already belongs to"),
    ("i386.abi", "900 read = write", "'read' has a row of its own"),
    ("i386.abi", "900 read size=r1", "'read' has no argument 'size'"),
    ("i386.abi", "900 read buf=r0", "shares a word"),
    ("i386.abi", "900 read fd=r5", "no word is left for 'buf'"),
    ("i386.abi", "900 read fd=b0", "needs block=REGISTER"),
    ("i386.abi", "900 lseek offset=r1", "takes two words"),
    ("i386.abi", "900 read +stat64", "no argument that the layout 'stat64' fits"),
    ("i386.layouts", "layout x of tms size 4 a:u64@0", "ends beyond"),
    ("i386.layouts", "layout x of tms size 8 a:u32@0 b:u32@2", "starts before the end"),
]


# Each case starts the generator, so the default suite takes every fourth.
@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        pytest.param(*case, marks=[pytest.mark.slow] if number % 4 else [])
        for number, case in enumerate(BAD_ROWS)
    ],
)
def test_a_bad_row_is_reported_at_its_line(file, row, message, tmp_path):
    tables = shutil.copytree(TABLES, tmp_path / "tables")
    arch = shutil.copytree(ARCH, tmp_path / "arch")
    path = (tables if file.endswith(".tbl") else arch) / file
    lines = [*path.read_text().splitlines(), row]
    path.write_text("\n".join(lines))
    run = generate("--output", tmp_path / "out", tables=tables, arch=arch)
    assert run.returncode == 1
    assert run.stderr.startswith(f"{path}:{len(lines)}: error: ")
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


def test_a_new_structure_needs_a_decision_on_each_foreign_abi(tmp_path):
    arch = shutil.copytree(ARCH, tmp_path / "arch")
    layouts = arch / "i386.layouts"
    layouts.write_text(layouts.read_text().replace(" open_how", ""))
    assert "i386 has no layout for 'open_how'" in generate(arch=arch).stderr
