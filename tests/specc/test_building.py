"""From a spec to a loaded library: the cache, helpers and CMake."""

import os

import pytest

from harness.box import Outcome, sh
from harness.marks import as_one_user

pytestmark = [pytest.mark.xdist_group("building"), pytest.mark.usefixtures("quick_headers")]

SPEC = "import number; supervisor Uid { on getuid { fake(kNumber); } }"
NO_COMPILER = {"CXX": "/no/compiler"}


def write_spec(box, number):
    box.write("my specs/uid.sup", SPEC)
    box.write("my specs/number.sup", f"const int kNumber = {number};")


def uid(box, spec="my specs/uid.sup", **env):
    return box.run(["-s", spec], ["id", "-ru"], env=env)


def test_a_spec_is_compiled_once_and_again_when_an_import_changes(box):
    write_spec(box, 41)
    assert uid(box) == Outcome(0, "41\n", "")
    cache = box.dir / ".cache/chaperone"
    assert cache.stat().st_mode & 0o777 == 0o700
    assert uid(box, **NO_COMPILER) == Outcome(0, "41\n", "")
    assert uid(box, box.dir / "my specs/uid.sup", **NO_COMPILER).stdout == "41\n"

    # The same size and time, so only the content tells.
    old = (box.dir / "my specs/number.sup").stat()
    write_spec(box, 42)
    os.utime(box.dir / "my specs/number.sup", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert uid(box).stdout == "42\n"

    for mode, owner in [(0o770, box.uid), *([(0o700, 1)] if box.is_root else [])]:
        cache.chmod(mode)
        os.chown(cache, owner, -1)
        outcome = uid(box, **NO_COMPILER)
        assert outcome.returncode == 125 and "not using the cache" in outcome.stderr
    box.own(cache)
    cache.chmod(0o700)
    assert uid(box, **NO_COMPILER).stdout == "42\n"

    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"ELF", b"elf"))
    assert "no C++ compiler" in uid(box, **NO_COMPILER).stderr


@as_one_user
def test_concurrent_first_runs_agree_and_a_running_monitor_keeps_its_copy(box):
    write_spec(box, 43)
    command = box.command(["-s", "my specs/uid.sup"], ["id", "-ru"])
    assert box.native(sh('"$@" & "$@" & wait', *command)) == Outcome(0, "43\n43\n", "")
    (entry,) = (box.dir / ".cache/chaperone").iterdir()
    assert sorted(path.name for path in box.dir.iterdir()) == [".cache", "my specs"]
    assert box.run(["-s", "my specs/uid.sup"], sh(': >"$1"; id -ru', entry)).stdout == "43\n"


@as_one_user
def test_specs_stack_and_need_no_home(box):
    write_spec(box, 44)
    box.write("gid.sup", "supervisor Gid { on getgid { fake(45); } }")
    box.write("map", "id gid.sup\n")
    options = ["-s", "my specs/uid.sup", "--map", "map"]
    outcome = box.run(options, sh("id -ru; id -rg"), env={"HOME": "/nonexistent"})
    assert outcome == Outcome(0, "44\n45\n", "")


def test_a_bad_spec_or_a_missing_compiler_stops_the_start(box):
    box.write("bad.sup", "supervisor Bad { on getuud {} }")
    write_spec(box, 1)
    for outcome, cause in [
        (uid(box, "bad.sup"), "bad.sup:1:21: error: unknown event 'getuud'"),
        (uid(box, "absent.sup"), "No such file"),
        (box.run(["-s", "my specs/uid.sup"], ["/bin/id"], env={"PATH": "/none"}), "no C++ compiler"),
    ]:
        assert (outcome.returncode, outcome.stdout) == (125, "")
        assert cause in outcome.stderr
    assert box.run(["-s", "untrusted-utility"], ["/bin/id"], env={"PATH": "/none"}).returncode == 0


HELPED = """
import linux;
extern fn index(string text, set<int> numbers) -> int;
extern fn isOdd(Path file) -> bool;
supervisor Helped {
  on getuid { fake(index("abc", {1, 2})); }
  on fileRemove(f) when isOdd(f) { abort(EBUSY); }
}
"""
HELPER = """
#include <chaperone/spec_values.h>
#include "base.h"
namespace helper {
using namespace chaperone::spec;
Int index(const std::string& text, const Set<Int>& numbers) {
  return kBase + Int(text.size()) + numbers.size();
}
bool isOdd(const Arg& file) { return file.facts().size % 2 == 1; }
}
"""


def write_helped(box):
    box.write("helped.sup", HELPED)
    box.write("helped.cc", HELPER)
    box.write("base.h", "const int kBase = 100;")


def check_helped(box, supervisor):
    box.write("odd", "1")
    box.write("even", "12")
    outcome = box.run(["--log", "log", "-s", supervisor], sh("id -ru; rm odd even; echo odd* even*"))
    assert outcome.stdout == "105\nodd even*\n"


@as_one_user
def test_a_helper_beside_the_spec_is_used_and_watched(box):
    box.write("helped.sup", HELPED)
    assert "write them in helped.cc" in box.native(["specc", "helped.sup"]).stderr
    write_helped(box)
    check_helped(box, "helped.sup")
    assert uid(box, "helped.sup", **NO_COMPILER).stdout == "105\n"
    box.write("base.h", "const int kBase = 200;")
    assert "no C++ compiler" in uid(box, "helped.sup", **NO_COMPILER).stderr

    box.write("empty.cc", "")
    outcome = box.native(["specc", "helped.sup", "empty.cc"])
    assert outcome.returncode == 1 and "define each extern function" in outcome.stderr


@as_one_user
def test_an_outside_project_builds_a_spec_with_cmake(box):
    write_helped(box)
    box.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(Outside CXX)\nfind_package(Chaperone REQUIRED)\n"
        "chaperone_add_supervisor(helped SOURCES helped.sup helped.cc)\n",
    )
    outcome = box.native(sh("cmake -B build -G Ninja && cmake --build build"))
    assert outcome.returncode == 0, outcome
    check_helped(box, "build/helped.so")
