"""`chaperone lifetime` on a program that knows its own timings."""

import json
import re
import signal

import pytest

from harness.box import sh
from harness.marks import as_one_user

pytestmark = as_one_user

# It prints when it wrote, last read, freed and overwrote a key, each as an interval. The pauses are
# what is measured, so that the three figures differ; no assertion depends on their length.
PROGRAM = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
enum { kSize = 100000 };
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
#define TIMED(step) usleep(100000); dprintf(1, "%f ", now()); step; dprintf(1, "%f\n", now())
static char* make_key(void) { return malloc(kSize); }
int main(void) {
  char *key = make_key(), *unwritten = calloc(3, 1000), *again;
  TIMED(read(open("/dev/urandom", O_RDONLY), key, kSize));
  TIMED(for (int i = 0; i < kSize; ++i) *(volatile char*)&key[i]);
  TIMED(free(key));
  TIMED(again = malloc(kSize); memset(again, 1, kSize / 2));
  return again == key && unwritten ? 3 : 1;
}
"""


@pytest.fixture(autouse=True)
def _needs_the_tool(box):
    if not (box.stage.prefix / "lib/chaperone/lifetime").exists():
        pytest.skip("lifetime was not built; it needs valgrind")


def measure(box, argv):
    outcome = box.chaperone("lifetime", "--json", "-o", "figures", "--", *argv)
    return outcome, json.loads((box.dir / "figures").read_text())


@pytest.mark.parametrize("start", [["./a.out"], sh("(exec ./a.out); exit $?")], ids=["itself", "as-a-child"])
def test_the_three_lifetimes_are_the_programs_own(box, start):
    box.write("key.c", PROGRAM)
    assert box.native(["gcc", "-g", "-w", "key.c"]).returncode == 0
    outcome, figures = measure(box, start)
    assert outcome.returncode == 3, outcome.stderr
    written, read, freed, overwritten = ([float(time) for time in line.split()] for line in outcome.stdout.splitlines())

    def spans(first, last, seconds, share=1.0):
        return share * (last[0] - first[1]) - 0.002 <= seconds <= last[1] - first[0] + 0.002

    key = figures["sites"][0]
    assert key["stack"][0] == "make_key (key.c:11)" and key["allocated"] == key["secure"]["bytes"] == 100_000
    assert spans(written, read, key["ideal"]["mean"]) and spans(written, freed, key["secure"]["mean"])
    assert spans(read, freed, key["lingering"]["mean"])
    # The C library's and the shell's own blocks are a small share.
    assert 50_000 <= figures["natural"]["bytes"] < 55_000
    assert spans(written, overwritten, figures["natural"]["mean"], 50_000 / figures["natural"]["bytes"])
    assert figures["allocated"] - figures["ideal"]["bytes"] >= 53_000


def test_a_real_program_is_not_disturbed_and_gets_the_papers_columns(box):
    box.write("lines", "".join(f"{number * 7919 % 1000}\n" for number in range(1000)))
    outcome = box.chaperone("lifetime", "sort", "lines")
    assert (outcome.returncode, outcome.stdout) == (0, box.native(["sort", "lines"]).stdout)
    assert re.match(r"Run time .*\nAllocated .*\nWritten .*ideal.*\nWritten and freed .*secure.*\n.*overwritten .*natural", outcome.stderr)


def test_a_server_is_measured_until_it_is_ended(box):
    process = box.start([box.stage.chaperone, "lifetime", "cat"])
    process.stdin.write("ready\n")
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM and "never freed" in process.stderr.read()


def test_a_missing_command_or_tool_is_named(box):
    outcome = box.chaperone("lifetime", "absent")
    assert outcome.returncode == 127 and "not found" in outcome.stderr
    box.write("bare/chaperone-lifetime", (box.stage.prefix / "lib/chaperone/chaperone-lifetime").read_bytes(), 0o755)
    outcome = box.native(["bare/chaperone-lifetime", "true"])
    assert outcome.returncode == 125 and "install valgrind" in outcome.stderr


def test_a_block_that_was_cleared_does_not_linger(box):
    box.write("keys.c", """#include <stdlib.h>
        #include <string.h>
        void* kept(void) { return memset(malloc(99), 1, 99); }
        void* cleared(void) { return memset(malloc(99), 1, 99); }
        int main(void) { kept(); explicit_bzero(cleared(), 99); }""")
    assert box.native(["gcc", "-g", "keys.c"]).returncode == 0
    assert [site["stack"][0] for site in measure(box, ["./a.out"])[1]["sites"]] == ["kept (keys.c:3)"]


def test_a_process_that_outlives_the_command_runs_on(box):
    go = box.fifo("go")
    process = box.start([box.stage.chaperone, "lifetime", *sh("(read line <go; /bin/echo survived) &")])
    assert process.wait() == 0
    go.write_text("")
    assert process.communicate()[0] == "survived\n"
