"""Runs each libFuzzer target of tests/fuzz, from a first corpus that is made here."""

import random
import re
import shutil

import pytest

from harness.stage import SOURCE_ROOT

FUZZ_BUILD = SOURCE_ROOT / "build/fuzz"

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
"""

PROGRAM = """
void free(void* block) {}
int twice(int (*call)(void)) { return call() + call(); }
void _start(void) { twice(0); }
"""


def texts(text):
    return [text.encode(), text.encode("utf-16"), *text.encode().splitlines()]


def programs(box, compiler, page_size):
    box.write("program.c", PROGRAM)
    small = ["-O1", "-nostdlib", f"-Wl,-z,max-page-size={page_size},-z,noseparate-code,-z,norelro"]
    for bits in "-m32", "-m64":
        for kind in ["-static"], ["-pie", "-rdynamic", "-Wl,--no-as-needed", "-lc"]:
            outcome = box.native([compiler, bits, *small, "program.c", *kind])
            assert outcome.returncode == 0, outcome.stderr
            yield (box.dir / "a.out").read_bytes()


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


def instructions(box, seed):
    choose = random.Random(seed)
    return [choose.randbytes(4 * choose.randint(2, 64)) for _ in range(200)]


# Each target's first corpus.
TARGETS = {
    "spec": specs,
    "profile": lambda box, seed: texts(PROFILE),
    "mapping": lambda box, seed: texts(MAPPING),
    "shred_elf": lambda box, seed: programs(box, "gcc", 16),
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
