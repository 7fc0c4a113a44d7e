"""`chaperone residue`, the statistics, and the line of `doctor`."""

import random

import pytest

from harness.box import python, traceable

# The secret is in the file "needle"; this makes exactly the copies that it is asked for.
HOLDER = """
import mmap, os, sys
area = mmap.mmap(-1, 100 << 30, mmap.MAP_PRIVATE | 0x4000)
fd = os.open("secret", os.O_RDONLY)
for offset in sys.argv[1:]:
    os.preadv(fd, [memoryview(area)[int(offset):]], 0)
print("ready")
sys.stdin.read()
"""
SECRET = "correct horse battery staple"


@pytest.fixture
def holder(box):
    box.write("secret", SECRET)
    # At the start, across a page, across the reader's chunks, and far away.
    full = range(4096, 1 << 20, 4096)
    offsets = [0, *(page - 5 for page in full), (1 << 20) - 5, 50 << 30]
    process = box.start(traceable(*python(HOLDER, *offsets)))
    assert process.stdout.readline() == "ready\n"
    yield process.pid, len(offsets)
    process.communicate()


def test_copies_in_a_process_are_counted_exactly(shred, holder):
    pid, copies = holder
    for needle in (SECRET, SECRET + "\n", f"\ufeff{SECRET}\r\n"):
        assert shred.residue(pid, needle) == {"[anonymous]": copies}
    assert shred.residue(pid, SECRET + "s") == {"[anonymous] (partial, up to 28 of 29 bytes)": copies}
    assert shred.residue(pid, SECRET[:11] + SECRET[::-1]) == {}


def test_a_freed_secret_is_found_without_its_start(box, shred, compile_c):
    source = """char* malloc(long);
    int main(void) {
      char* block = malloc(100);
      read(open("secret", 0), block, 100), free(block);
      block[15] = 0; // free() has put a random byte there, which may be the secret's own
      write(1, "\\n", 1), read(0, &block, 1);
    }"""
    box.write("secret", SECRET)
    process = box.start(traceable(compile_c("freer", source, "-fno-builtin")))
    process.stdout.readline()
    assert shred.residue(process.pid, SECRET) == {"[heap] (partial, up to 12 of 28 bytes)": 1}
    process.communicate()


@pytest.mark.parametrize("size", [40, 3000])
def test_parts_are_counted_once_wherever_they_lie(box, shred, size):
    """Among whole copies, and at every distance from the end of the reader's chunks."""
    chance = random.Random(size)
    secret = bytes(chance.randrange(33, 127) for _ in range(size))
    memory = bytearray(9 << 20)
    counts = {True: 0, False: 0}
    for chunk in range(1, 9):
        at = (chunk << 20) - 5 * size
        while at < (chunk << 20) + 2 * size:
            length = chance.choice([size, 15, 16, size - 1, chance.randrange(16, size)])
            start = chance.randrange(size - length + 1)
            memory[at : at + length] = secret[start : start + length]
            counts[length == size] += length >= 16
            at += length + chance.randrange(1, 9)
    box.write("secret", bytes(memory))
    process = box.start(traceable(*python(HOLDER, 0)))
    assert process.stdout.readline() == "ready\n"
    assert shred.residue(process.pid, secret.decode()) == {
        "[anonymous]": counts[True],
        f"[anonymous] (partial, up to {size - 1} of {size} bytes)": counts[False],
    }
    process.communicate()


def test_a_core_file_is_counted_by_region(box, shred, width, core_of):
    core = core_of([box.guest("stamped" + width), "crash"])
    assert shred.residue(core) == {"[stack]": core.read_bytes().count(b"STAMP-OF-")}
    assert "[registers and notes]" in shred.residue(core, "stamped")


def test_a_core_file_that_ends_in_its_table_of_segments(box, core_of):
    whole = core_of([box.guest("stamped"), "crash"]).read_bytes()
    box.write("needle", "x")
    for size in 64, 65, 64 + 56, 64 + 3 * 56:
        box.write("part", whole[:size])
        assert "cut short" in box.chaperone("residue", "part", "--needle-file", "needle").stderr


def test_a_damaged_core_file_is_refused_or_read(box, core_of):
    whole = core_of([box.guest("stamped"), "crash"]).read_bytes()
    box.write("needle", "x")
    box.write("part", whole[: len(whole) // 2])
    assert "cut short" in box.chaperone("residue", "part", "--needle-file", "needle").stderr
    chance = random.Random(6)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(30):
            damaged[chance.randrange(18, 4096)] = chance.choice([0, 0x7F, 0xFF])
        box.write("damaged", bytes(damaged))
        assert box.chaperone("residue", "damaged", "--needle-file", "needle").returncode in (0, 125)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("needle", "one --needle-file"),
        ("--needle-file needle", "one process id or core file"),
        ("needle --needle-file", "one --needle-file"),
        ("needle --needle-file=needle --all", "unknown option '--all'"),
        ("1073741824 --needle-file needle", "no living process 1073741824"),
        ("absent --needle-file needle", "cannot open the core file absent"),
        ("/bin/true --needle-file needle", "not a core file"),
        (". --needle-file needle", "not a core file"),
        ("needle --needle-file absent", "cannot read absent"),
        ("needle --needle-file /dev/null", "is empty"),
        ("needle --needle-file /dev/zero", "limit of 64 KiB"),
    ],
)
def test_bad_input_gets_one_clear_line(box, words, complaint):
    box.write("needle", SECRET)
    outcome = box.chaperone("residue", *words.split())
    assert (outcome.returncode, outcome.stdout) == (125, "")
    assert complaint in outcome.stderr and outcome.stderr.count("\n") == 1


def test_statistics_count_each_layer_once(box, shred):
    stamped = box.guest("stamped")
    script = f"{stamped} free; {stamped} thread-end; {stamped} munmap; (:); sleep 0.05"
    outcome = box.native(shred.command(["sh", "-c", script], stats="true", period=0.01))
    freed, returned, unmapped = (20 * int(word) for word in outcome.stdout.split()[::2])
    [statistics] = box.events()
    assert freed <= statistics["heap_bytes"] < 1.1 * freed
    assert returned <= statistics["stack_bytes"]
    assert unmapped + freed <= statistics["page_bytes"]
    assert statistics["longest_wait"] >= 0.005 and statistics["longest_pause"] > 0


def test_doctor_tells_whether_the_kernel_clears_what_it_frees(box):
    lines = box.chaperone("doctor").stdout.splitlines()
    [line] = [line for line in lines if "init_on_free" in line]
    state, _, finding = line.split(maxsplit=2)
    verdict = (state, finding.split(":")[0])
    assert verdict in [("ok", "on"), ("weaker", "off"), ("weaker", "unknown")]
