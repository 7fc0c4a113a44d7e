"""Runs each libFuzzer target of tests/fuzz, from a first corpus that is made here."""

import random
import re
import shutil
import struct

import pytest

from harness.box import sh
from harness.stage import SOURCE_ROOT

FUZZ_BUILD = SOURCE_ROOT / "build/fuzz"

# From elf(5).
ET_CORE, PN_XNUM, PT_LOAD, PT_NOTE, NT_AUXV, NT_FILE, AT_RANDOM = 4, 0xFFFF, 1, 4, 6, 0x46494C45, 25

MAPPING = r"""# a comment
/usr/bin/[a-m]*  audit calls=file "note=a b\t\x80"
**/bin/?ake      ./own.so
"sub/**/[!x]\*"  inject errno=EIO
"""

PROFILE = r"""read /usr/lib
list "~/"
write share/new
create "lib/tmp\x2a*"
deny **/.ssh/[a-z]*
net 10.0.0.0/8:*
net [fd00::]/8:443
listen [::1]:80
listen 8080
env NAME=value
home ~
keep-fd 3
net *.example.org:443
may-write {input.dir}/{input.stem}-[0-9]*
may-read lib/*.conf
"""

PROGRAM = """
void free(void* block) {}
int twice(int (*call)(void)) { return call() + call(); }
void _start(void) { twice(0); }
"""


def texts(text):
    return [text.encode(), text.encode("utf-16"), *text.encode().splitlines()]


def programs(box, compiler, page_size, *options):
    box.write("program.c", PROGRAM)
    small = ["-O1", "-nostdlib", f"-Wl,-z,max-page-size={page_size},-z,noseparate-code,-z,norelro"]
    for bits in "-m32", "-m64":
        for kind in ["-static"], ["-pie", "-rdynamic", "-Wl,--no-as-needed", "-lc"]:
            outcome = box.native([compiler, bits, *small, *options, "program.c", *kind])
            assert outcome.returncode == 0, outcome.stderr
            yield (box.dir / "a.out").read_bytes()


def modules(box, seed):
    for program in programs(box, "gcc", 16, "-g"):
        yield program
        # The same with no end to the last string of each table.
        for name in ".debug_str", ".debug_line_str":
            assert box.native(["objcopy", "--dump-section", f"{name}=strings", "a.out", "copy"]).returncode == 0
            strings = (box.dir / "strings").read_bytes()
            yield program.replace(strings, strings[:-1] + b"x")


def specs(box, seed):
    shutil.copy(SOURCE_ROOT / "supervisors/interfaces/linux.sup", box.dir)
    found = [path.read_bytes() for path in sorted(SOURCE_ROOT.glob("[rst]*/**/*.sup"))]
    for page in sorted(SOURCE_ROOT.glob("docs/*.md")):
        found += re.findall(rb"```sup\n(.*?)```", page.read_bytes(), re.DOTALL)
    # With no import, a spec is ten times as quick.
    return found + [
        b"event e(Path f) ::= (open(f, m) | m & 1) || creat(f);\n"
        b"supervisor S { state map<string, int> n; on e(f) when n[f] < 1 << 2 { n[f] += 1; } }",
        b"fn g(int a) -> int { return a > 1 ? a / 2 : -a % 3; }\n"
        b'supervisor S { on sequence close(a); (!dup)*; (read(b) | g(a) == b) { log("{}", b); } }',
    ]


def core(is_64, counts_in_section):
    """Notes and two mappings, as in core(5). The kernel's own files are too large to mutate well."""
    word = "Q" if is_64 else "I"
    header, segment = struct.Struct(f"<16sHHI3{word}I6H"), struct.Struct("<II6Q" if is_64 else "<8I")
    section = struct.pack(f"<II4{word}II2{word}", *[0] * 7, 3, 0, 0)
    files = struct.pack(f"<5{word}", 1, 4096, 0x1000, 0x2000, 0) + b"/bin/ls\0"
    auxiliary = struct.pack(f"<4{word}", AT_RANDOM, 0x8010, 0, 0)
    notes = b"".join(
        struct.pack("<III8s", 5, len(body), kind, b"CORE") + body
        for kind, body in [(NT_FILE, files), (NT_AUXV, auxiliary)]
    )
    table, contents = b"", b""
    start = header.size + 3 * segment.size
    for kind, address, content in (PT_NOTE, 0, notes), (PT_LOAD, 0x1000, b"code"), (PT_LOAD, 0x8000, b"data"):
        place = [start + len(contents), address, 0, len(content), 0x1000]
        table += segment.pack(kind, 6, *place, 4) if is_64 else segment.pack(kind, *place, 6, 4)
        contents += content
    identity = b"\x7fELF" + bytes([2 if is_64 else 1, 1, 1])
    offsets = [header.size, start + len(contents)]
    sizes = [header.size, segment.size, PN_XNUM if counts_in_section else 3, len(section), 1, 0]
    return header.pack(identity, ET_CORE, 0, 1, 0, *offsets, 0, *sizes) + table + contents + section


def logs(box, seed):
    box.run(["-s", "audit", "-p", "calls=process,renameat2,openat", "--log", "log"], sh("(mv a b); cat a"))
    lines = (box.dir / "log").read_bytes().splitlines(keepends=True)
    return [b"".join(lines[start : start + 8]) for start in range(0, len(lines), 8)]


def journals(box, seed):
    box.write("a/b", "")
    box.run(["-s", "journal", "-p", "dir=j"], sh("mv a c; ln c/b d; echo >d; rm -r c"))
    return [(box.dir / "j/log").read_bytes()]


def instructions(box, seed):
    choose = random.Random(seed)
    return [choose.randbytes(4 * choose.randint(2, 64)) for _ in range(200)]


# Each target's first corpus.
TARGETS = {
    "spec": specs,
    "profile": lambda box, seed: texts(PROFILE),
    "dns": lambda box, seed: [b"id\1\0\0\1" + bytes(6) + b"\1a\7example\3org\0\0\1\0\1"],
    "mapping": lambda box, seed: texts(MAPPING),
    "core": lambda box, seed: [core(is_64, extended) for is_64 in (0, 1) for extended in (0, 1)],
    "module": modules,
    "model": lambda box, seed: texts("chaperone-model 1\nfile a 1\nprogram a\nstate open a+0x1 f\nafter start\nread /*\n"),
    "log": logs,
    "journal": journals,
    "record": lambda box, seed: [struct.pack("<II7Q3qIIQ8sIIQ8s", 112, 136, 0, 3, 9, *[0] * 7, 1, 2, 3, b"/a", 0, 4, 9, b"data")],
    "sparc_elf": lambda box, seed: programs(box, "sparc64-linux-gnu-gcc", 8192),
    "sparc_code": instructions,
}


@pytest.mark.parametrize("box", ["user"], indirect=True)
@pytest.mark.parametrize("target", TARGETS)
def test_fuzzer(box, target, seed, sized):
    fuzzer = shutil.copy(FUZZ_BUILD / f"tests/fuzz/fuzz_{target}", box.dir)
    for number, content in enumerate(TARGETS[target](box, seed)):
        box.write(f"corpus/{number}", content)
    limits = [f"-max_total_time={sized(5, 60)}", "-timeout=20", "-rss_limit_mb=2048"]
    choices = [f"-seed={seed}", "-entropic_scale_per_exec_time=1", "-artifact_prefix=finding-"]
    outcome = box.native(
        [fuzzer, *limits, *choices, "corpus"],
        env={"ASAN_OPTIONS": f"external_symbolizer_path={shutil.which('addr2line')}"},
    )

    kept = [shutil.copy(path, FUZZ_BUILD) for path in box.dir.glob("finding-*")]
    assert outcome.returncode == 0, f"{kept}\n{outcome.stderr[-6000:]}"
    assert re.search(r"^Done \d+ runs", outcome.stderr, re.MULTILINE)
    print(target, re.findall(r"^#.*DONE.*", outcome.stderr, re.MULTILINE)[0])
