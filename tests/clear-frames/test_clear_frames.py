"""With the flags of chaperone-clear-frames, a function's stamps are gone as it returns."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.box import PYTHON, sh
from harness.marks import as_one_user
from harness.processor import IS_X86
from harness.stage import SOURCE_ROOT

pytestmark = as_one_user

CASES = [
    *["variables", "large frame", "red zone", "over-aligned", "spills", "arguments", "alloca", "variable length", "tail call"],
    *["inlined", "exception", "library's exception", "longjmp", "jump from a handler", "jump from an alternate stack"],
    *["registers", "registers at a tail call"],
]


@pytest.fixture
def flags(box):
    if not (box.stage.prefix / "share/pkgconfig/chaperone-clear-frames.pc").exists():
        pytest.skip("clear-frames was not built; it needs GCC 12 and gcc-12-plugin-dev")
    shutil.copy(Path(__file__).with_name("stamps.cc"), box.dir)
    search = {"PKG_CONFIG_PATH": f"{box.stage.prefix}/share/pkgconfig"}
    return [shlex.split(box.native(["pkg-config", kind, "chaperone-clear-frames"], env=search).stdout) for kind in ("--cflags", "--libs")]


def build(box, compiler, *words):
    outcome = box.native([compiler, *words])
    assert outcome.returncode == 0, outcome.stderr


def check_cases(box, compiler, options, flags, runner=()):
    common = ["-std=c++20", "-w", "-fchecking", *options, "stamps.cc"]
    build(box, compiler, *common, "-o", "plain")
    build(box, compiler, *flags[0], *common, *flags[1], "-o", "cleared")
    left = {name: {case: int(box.native([*runner, f"./{name}", case]).stdout) for case in CASES} for name in ("plain", "cleared")}
    assert [case for case, count in left["plain"].items() if count == 0] == []
    assert {case: count for case, count in left["cleared"].items() if count > 0} == {}


slow = pytest.mark.slow
MORE = ["-O2 -flto", "-Os -static", "-O3 -fPIC -fstack-protector-all -fstack-clash-protection -D_FORTIFY_SOURCE=2"]


@pytest.mark.parametrize("options", ["-O0", "-O2", *(pytest.param(each, marks=slow) for each in MORE)])
def test_stamps_are_gone_with_the_flags_and_stay_without(box, flags, options):
    check_cases(box, "g++", options.split(), flags)


@slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize("options", ["-O0", "-O2"])
def test_the_same_on_aarch64(box, flags, options):
    cross = "aarch64-linux-gnu-g++"
    headers = shutil.which(cross) and Path(subprocess.check_output([cross, "-print-file-name=plugin"], text=True).strip(), "include")
    if not headers or not (headers / "gcc-plugin.h").exists():
        pytest.skip("it needs g++-aarch64-linux-gnu and gcc-12-plugin-dev-aarch64-linux-gnu")
    sources = shutil.copytree(SOURCE_ROOT / "clear-frames", box.dir / "sources")
    build(box, "g++", "-std=c++20", "-shared", "-fPIC", "-fno-rtti", "-isystem", headers, *sources.glob("plugin/*.cc"), "-o", "cross.so")
    library = ["-D_GNU_SOURCE", *sources.glob("library/*.c")]
    own = [[word for word in words if not word.startswith(("-fplugin", "-l"))] for words in flags]
    build(box, "aarch64-linux-gnu-gcc", "-O2", "-r", *library, "-o", "library.o")
    check_cases(box, cross, [options], [["-fplugin=./cross.so", *own[0]], ["library.o", *own[1]]], ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"])


def test_the_cmake_target_works_in_c_and_beside_shred(box, flags):
    box.write("app.c", """
        #include <stdio.h>
        __attribute__((noipa)) static volatile char* keep(void) { volatile char key[64]; key[5] = 'k'; volatile char* volatile at = key; return at; }
        int main(void) { printf("%d\\n", keep()[5]); }""")
    box.write("CMakeLists.txt", """
        cmake_minimum_required(VERSION 3.25)
        project(App C)
        find_package(Chaperone REQUIRED)
        add_executable(plain app.c)
        add_executable(cleared app.c)
        target_link_libraries(cleared Chaperone::clear_frames)""")
    outcome = box.native(sh("cmake -B . -G Ninja >/dev/null && ninja >/dev/null && ./plain && ./cleared && chaperone run -s shred ./cleared"))
    assert outcome.stdout.split() == [str(ord("k")), "0", "0"], outcome.stderr


@pytest.mark.parametrize(("compiler", "cause"), [(["sparc64-linux-gnu-gcc"], "plugin"), (["gcc", "-m32"], "only 64-bit")])
def test_another_compiler_is_an_error(box, flags, compiler, cause):
    if not shutil.which(compiler[0]) or not IS_X86:
        pytest.skip(f"there is no {' '.join(compiler)}")
    outcome = box.native([*compiler, *flags[0], "-xc", "-c", "-", "-o", "made.o"], input="int f(void) { return 1; }")
    assert outcome.returncode != 0 and cause in outcome.stderr and not (box.dir / "made.o").exists()


@slow
@pytest.mark.timeout(3600)
def test_gcc_torture_programs(box, flags):
    tool = [PYTHON, SOURCE_ROOT / "tools/torture_frames.py", box.stage.prefix, SOURCE_ROOT / "build/torture"]
    assert subprocess.run(tool, check=False).returncode == 0
