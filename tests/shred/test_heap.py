"""The heap layer: blocks are cleared when they are freed."""

import shutil
import signal
from pathlib import Path

import pytest

from harness.box import Outcome, sh, traceable
from harness.processor import only_on_x86

HEAP_ALONE = {"stack": "false", "pages": "false"}
JEMALLOC = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)
needs_jemalloc = pytest.mark.skipif(JEMALLOC is None, reason="libjemalloc2 is not installed")

DELETES = r"""
#include <new>
extern "C" long write(int, const void*, unsigned long), read(int, void*, unsigned long);
struct Plain { volatile char bytes[200]; };
struct alignas(64) Aligned { volatile char bytes[256]; };
template <class T> T* stamped(T* object) {
  for (int i = 0; i < 9; ++i) object->bytes[100 + i] = "TUBNQ.PG."[i] - 1;
  return object;
}
int main() {
  Plain* plain[] = {stamped(new Plain), stamped(new Plain[2]), stamped(new Plain)};
  Aligned* aligned[] = {stamped(new Aligned), stamped(new Aligned[2])};
  delete plain[0];
  delete[] plain[1];
  operator delete(plain[2], std::nothrow);
  delete aligned[0];
  delete[] aligned[1];
  write(1, "5 done\n", 7);
  read(0, plain, 1);
}
"""

ALLOCATOR = """
static char pool[1 << 20], *next = pool;
void* malloc(unsigned long size) { next += (size + 15) & -16; return next - ((size + 15) & -16); }
void free(void* block) {}
"""

WRAPPER = r"""
#include <dlfcn.h>
void free(void* block) { ((void (*)(void*))dlsym(RTLD_NEXT, "free"))(block); }
__attribute__((constructor)) static void greet(void) { write(2, "wrapped\n", 8); }
"""

HELLO = 'int main(void) { puts("hello"); }'


@pytest.mark.parametrize("way", ["free", "grow", "shrink", "huge", "library"])
def test_no_stamp_survives_in_a_dropped_block(box, shred, width, way):
    argv = [box.guest("stamped" + width), way]
    assert shred.left_by(argv) > 50
    assert shred.left_by(shred.command(argv, **HEAP_ALONE)) == 0
    assert shred.notes() == []


def test_the_layer_can_be_switched_off(box, shred):
    assert shred.left_by(shred.command([box.guest("stamped"), "free"], heap="false")) > 50


def test_it_reaches_descendants_that_lose_their_environment(box, shred, width):
    argv = ["env", "-i", "/bin/sh", "-c", 'exec "$0" free', box.guest("stamped" + width)]
    assert shred.left_by(shred.command(argv)) == 0


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/opt"}])
def test_the_program_sees_its_own_environment(box, shred, env):
    if box.stage.sanitized:
        box.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"  # Chaperone gets the preload too
    shred.like_native(sh("env; env -i /usr/bin/env; cat /proc/self/environ"), env=env)


def test_the_auxiliary_vector_still_follows_the_environment(shred, compile_c):
    source = """int main(int count, char** words, long* at) {
      while (*at++);
      while (*at && *at != 6) at += 2;
      printf("page size %ld", at[1]);
    }"""
    assert shred.like_native([compile_c("walk", source)]).stdout != "page size 0"


@needs_jemalloc
@pytest.mark.parametrize("way", ["free", "grow", "shrink"])
def test_it_works_over_a_preloaded_allocator(box, shred, way):
    argv = ["env", f"LD_PRELOAD={JEMALLOC}", box.guest("stamped"), way]
    assert shred.left_by(argv) > 50
    assert shred.left_by(shred.command(argv, **HEAP_ALONE)) == 0


@pytest.mark.parametrize("preload", ["", pytest.param(JEMALLOC, marks=needs_jemalloc)])
def test_every_delete_clears(shred, compile_c, preload):
    argv = traceable("env", f"LD_PRELOAD={preload}", compile_c("deletes", DELETES, compiler="g++"))
    assert shred.left_by(argv) == 5
    assert shred.left_by(shred.command(argv, **HEAP_ALONE)) == 0


def test_it_works_beside_a_preloaded_wrapper(box, shred, compile_c):
    wrapper = compile_c("wrapper", WRAPPER, "-shared", "-fPIC")
    argv = ["env", f"LD_PRELOAD={wrapper}", box.guest("stamped"), "free"]
    assert shred.like_native(argv).stderr == "wrapped\n"
    assert shred.left_by(shred.command(argv, **HEAP_ALONE)) == 0


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        (HELLO, ["-static"], "linked statically"),
        (ALLOCATOR + HELLO, [], "an allocator built in"),
        (HELLO, ["-fsanitize=address"], "a sanitizer"),
    ],
    ids=["static", "built-in", "asan"],
)
def test_a_program_that_it_cannot_serve_runs_with_one_note(
    box, shred, compile_c, source, flags, cause
):
    argv = sh('"$1" && "$1"', compile_c("program", source, *flags))
    outcome = shred.like_native(argv, env={"ASAN_OPTIONS": "detect_leaks=0"}, stats="true")
    assert outcome == Outcome(0, "hello\nhello\n", "")
    # Before Linux 6.7 the monitor has notes of its own, on the sanitizer's huge mappings.
    note, statistics = [event for event in box.events() if "over 1 TiB" not in event["message"]]
    assert cause in note["message"] and note["exe"].endswith("/program")
    assert statistics["page_bytes"] > 0


def test_an_allocator_that_cannot_measure_a_block_gets_a_note(shred, compile_c):
    library = compile_c("allocator", ALLOCATOR, "-shared", "-fPIC")
    shred.like_native(["env", f"LD_PRELOAD={library}", compile_c("program", HELLO)])
    [note] = shred.notes()
    assert "malloc_usable_size" in note


@pytest.fixture
def installation(box):
    """A copy of Chaperone in a directory with a blank in its name."""
    place = box.dir / "my tools"
    shutil.copytree(box.stage.prefix / "lib", place / "lib")
    (place / "bin").mkdir()
    shutil.copy(box.stage.chaperone, place / "bin")
    return place


def test_it_works_from_a_directory_with_a_blank(box, shred, installation):
    run = [installation / "bin/chaperone", "run", "-s", "shred", "--"]
    assert shred.left_by([*run, box.guest("stamped"), "free"]) == 0
    assert box.native([*run, "env"]) == box.native(["env"])


@only_on_x86
def test_a_build_without_a_32_bit_compiler_says_so(box, installation):
    shutil.rmtree(installation / "lib/chaperone/shred/32")
    run = [installation / "bin/chaperone", "run", "-s", "shred", "--"]
    outcome = box.native([*run, box.guest("stamped32"), "free"])
    assert outcome.returncode == 0 and "install gcc-12-multilib" in outcome.stderr


def test_a_user_who_cannot_read_the_library_gets_a_note_and_no_loader_error(box, installation):
    if not box.is_root:
        pytest.skip("only root can become another user")
    installation.chmod(0o700)
    run = [installation / "bin/chaperone", "run", "-s", "shred", "--log", "log", "--"]
    assert box.native([*run, "setpriv", "--reuid=65534", "true"]) == Outcome(0, "", "")
    assert "cannot open" in box.events()[0]["message"]


def test_growing_a_block_byte_by_byte_stays_linear(intact):
    intact("growing")


def test_the_c_library_still_catches_a_second_free(box, shred, width):
    outcome = shred.like_native([box.guest("live_data" + width), "second-free"])
    assert outcome.returncode == -signal.SIGABRT and "double free" in outcome.stderr


@pytest.mark.parametrize("engine", ["auto", "monitor"])
def test_the_layer_works_under_confine(box, shred, engine):
    argv = [box.guest("stamped"), "free"]
    confine = [box.stage.chaperone, "confine", "--engine", engine]
    assert shred.left_by([*confine, "--", *argv]) > 0
    assert shred.left_by([*confine, *shred.options(**HEAP_ALONE), "--", *argv]) == 0
