"""Every public way to give a block back clears it, however the function was found."""

from pathlib import Path

import pytest

from harness.box import Outcome
from harness.processor import only_on_x86

GLIBC = "free:b cfree:b __libc_free:b realloc:bg realloc:bl realloc:b0 __libc_realloc:bg reallocarray:b1g"
DELETES = " ".join(
    f"_Zd{kind}Pv{form}"
    for kind in "la"
    for form in (":b", "m:bz", "St11align_val_t:ba", "mSt11align_val_t:bza")
)
JEMALLOC = "dallocx:b0 sdallocx:bz0 rallocx:bg0 rallocx:bl0 xallocx:bl00"
TCMALLOC = "tc_free:b tc_cfree:b tc_free_sized:bz tc_realloc:bg tc_realloc:bl " + " ".join(
    f"tc_delete{kind}{form}"
    for kind in ("", "array")
    for form in (":b", "_sized:bz", "_nothrow:b0", "_aligned:ba", "_sized_aligned:bza", "_aligned_nothrow:ba0")
)
MIMALLOC = """mi_free:b mi_cfree:b mi_free_size:bz mi_free_aligned:ba mi_free_size_aligned:bza
mi_reallocarray:b1g mi_reallocarr:p1g mi_aligned_recalloc:b1ga mi_aligned_offset_recalloc:b1ga0
mi_new_realloc:bg mi_new_reallocn:b1g mi_realloc:bl mi_heap_destroy:h """ + " ".join(
    f"mi_{heap}{name}:{heap[:1]}{arguments}"
    for heap in ("", "heap_")
    for name, arguments in [
        ("reallocn", "b1g"),
        ("reallocf", "bg"),
        *(
            (stem + form, start + end)
            for stem, start in [("realloc", "bg"), ("rezalloc", "bg"), ("recalloc", "b1g")]
            for form, end in [("", ""), ("_aligned", "a"), ("_aligned_at", "a0")]
        ),
    ]
)
COMMON = f"free:b realloc:bg realloc:bl reallocarray:b1g {DELETES}"
ALIASES = "cfree:b __libc_free:b __libc_cfree:b __libc_realloc:bg"
WAYS = {
    "libjemalloc.so.2": f"{COMMON} {JEMALLOC}",
    "libtcmalloc_minimal.so.4": f"{COMMON} {ALIASES} {TCMALLOC}",
    "libmimalloc.so.2": f"{COMMON} {ALIASES} vfree:b reallocf:bg reallocarr:p1g {MIMALLOC}",
}


def installed(library):
    if not any(Path("/usr/lib").glob(f"*/{library}")):
        pytest.skip(f"{library} is not installed")
    return library


@pytest.fixture
def clears(box, shred):
    """Checks that a command, which prints a line for each block, leaves all natively and none under shred."""

    def check(argv, blocks):
        for command, word in ((argv, "left"), (shred.command(argv, pages="false"), "cleared")):
            assert box.native(command) == Outcome(0, "".join(f"{each} {word}\n" for each in blocks), "")
        assert shred.notes() == []

    return check


@pytest.mark.parametrize("scope", ["-", "libc.so.6"])
def test_every_way_of_glibc(box, clears, width, scope):
    clears([box.guest("given_back" + width), scope, *GLIBC.split()], GLIBC.split())


@pytest.mark.parametrize("library", WAYS)
def test_every_way_of_a_preloaded_allocator(box, clears, library):
    ways = WAYS[library].split()
    clears(["env", f"LD_PRELOAD={installed(library)}", box.guest("given_back"), "-", *ways], ways)


@pytest.mark.parametrize(("library", "ways"), [("libmimalloc.so.2", MIMALLOC), ("libtcmalloc_minimal.so.4", TCMALLOC)], ids=["mi", "tc"])
def test_an_allocator_that_is_loaded_later(box, clears, library, ways):
    clears([box.guest("given_back"), installed(library), *ways.split()], ways.split())


LINKED = """void *mallocx(long, int), *realloc(void*, long), *malloc(long), *memset(void*, int, long);
int main(void) {
  char* block = memset(mallocx(200, 0), 'S', 200);
  sdallocx(block, 200, 0);
  puts(block[100] ? "block left" : "block cleared");
  // A sized free must fit the class that our realloc has really used.
  for (int size = 600; size < 9000; size += 50) {
    sdallocx(realloc(malloc(size), size - size / 3), size - size / 3, 0);
    block = malloc(size - size / 3);
    if (sallocx(block, 0) != nallocx(size - size / 3, 0)) return 1;
  }
}"""


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_linked_allocator(clears, compile_c, binding):
    flags = [f"-l:{installed('libjemalloc.so.2')}", f"-Wl,-z,{binding}", "-fno-builtin"]
    clears([compile_c("linked", LINKED, *flags)], ["block"])


def test_a_program_that_probes_for_an_allocator_finds_none(shred, compile_c):
    source = """__attribute__((weak)) void sdallocx(), tc_free(), mi_free();
    int main(void) { printf("%p %p %p", sdallocx, tc_free, mi_free); }"""
    assert shred.like_native([compile_c("probe", source)]).stdout == "(nil) (nil) (nil)"


PLUGIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static void report(const char* name, volatile char* block) {
  dprintf(1, "%s %s\n", name, block[100] ? "left" : "cleared");
}
static char* filled(void) { char* block = memset(malloc(200), 'S', 200); malloc(200); return block; }
__attribute__((constructor)) static void start(void) { char* b = filled(); free(b); report("start", b); }
void work(void) {
  char* block = filled();
  realloc(block, 5000);
  report("realloc", block);
  block = filled();
  reallocarray(block, 1, 5000);
  report("library", block);
}
"""
HOST = """#define _GNU_SOURCE
#include <dlfcn.h>
int main(void) {
  for (int i = 0; i < ROUNDS; ++i) {
    void* plugin = OPEN;
    ((void (*)(void))dlsym(plugin, "work"))();
    dlclose(plugin);
  }
}"""


@pytest.mark.parametrize("bits", [[], pytest.param(["-m32"], marks=only_on_x86)], ids=["64", "32"])
@pytest.mark.parametrize(
    "call",
    ['dlopen("plugin", RTLD_NOW | RTLD_DEEPBIND)', 'dlmopen(LM_ID_NEWLM, "plugin", RTLD_LAZY)'],
    ids=["deepbind", "dlmopen"],
)
def test_a_plugin_that_binds_past_the_preload(clears, compile_c, call, bits):
    """More rounds than there are namespaces, and the name is found by the caller's search path."""
    compile_c("plugin", PLUGIN, "-shared", "-fPIC", "-fno-builtin", *bits)
    host = compile_c("host", HOST, f"-DOPEN={call}", "-DROUNDS=70", "-Wl,-rpath,$ORIGIN", *bits)
    clears([host], ["start", "realloc", "library"] * 70)


DEBUG = ["env", "LD_PRELOAD=libc_malloc_debug.so.0"]


@pytest.mark.parametrize("checks", [0, 3])
def test_the_debugging_allocator_works_and_still_catches_a_second_free(box, shred, width, checks):
    debug = [*DEBUG, f"MALLOC_CHECK_={checks}"]
    argv = [*debug, box.guest("stamped" + width), "grow"]
    assert shred.left_by(argv) > 50
    assert shred.left_by(shred.command(argv, stack="false", pages="false")) == 0
    argv = [*debug, box.guest("live_data" + width), "second-free"]
    assert box.native(shred.command(argv)).returncode == box.native(argv).returncode != 0


def test_tcmallocs_debugging_build_gets_a_note_and_no_damage(shred, compile_c):
    program = compile_c("aligned", "void* memalign(long, long); int main(void) { free(memalign(64, 100)); }", "-fno-builtin")
    assert shred.like_native(["env", f"LD_PRELOAD={installed('libtcmalloc_minimal_debug.so.4')}", program]).returncode == 0
    [note] = shred.notes()
    assert "malloc_usable_size" in note
