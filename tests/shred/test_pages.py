"""The page layer: written pages are cleared before the kernel gets them back."""

import pytest

from harness.processes import wait_until
from harness.processor import only_on_x86
from harness.virtual_machine import VirtualMachine, debian_kernel

CAUSES = {
    "munmap": "call",
    "madvise": "call",
    "mremap": "call",
    "mremap-over": "call",
    "map-fixed": "call",
    "brk": "call",
    "exit": "end",
    "kill": "end",
    "threads-exit": "end",
    "undumpable": "end",
    "family": "end",
    "exec": "exec",
    "threads-exec": "exec",
}


def released_stamps(box, options, argv):
    """How many the guest made, and the test supervisor's counts just before the kernel's turn."""
    (box.dir / "log").unlink(missing_ok=True)
    outcome = box.run([*options, "-s", box.supervisor("peek")], argv)
    wait_until((box.dir / "log").read_text, "the last process has ended")
    [counts] = box.events()
    return int(outcome.stdout.split()[0]), counts


@pytest.mark.parametrize("way", CAUSES)
def test_every_stamp_is_released_and_cleared_first(box, shred, width, way):
    argv = [box.guest("stamped" + width), way]
    made, counts = released_stamps(box, shred.options(pages="false"), argv)
    assert counts[CAUSES[way]] == made > 100_000
    _, counts = released_stamps(box, shred.options(), argv)
    assert counts["call"] == counts["exec"] == counts["end"] == 0


def test_live_data_is_never_changed(shred, intact):
    intact("shared file fork vfork other-thread robust failing moved-hole vmsplice-block")
    assert shred.notes() == []


def test_a_mapping_that_has_merged_with_the_heap_is_not_taken_for_it(intact):
    intact("behind-heap")


def test_pages_in_a_pipe_are_spared(shred, intact):
    intact("vmsplice")
    [note] = shred.notes()
    assert "has moved pages that it gave to vmsplice" in note


def test_memory_that_asynchronous_writes_may_read_is_spared_with_a_note(shred, intact):
    intact("aio")
    [note] = shred.notes()
    assert "asynchronous I/O may still be reading" in note


def test_an_unmapped_buffer_of_a_ring_is_spared(box, shred, intact):
    if "intact" not in box.native([box.guest("live_data"), "io-uring"]).stdout:
        pytest.skip("this kernel offers no io_uring")
    intact("io-uring")
    [note] = shred.notes()
    assert "io_uring may still be reading" in note


def test_a_call_that_a_later_supervisor_refuses_loses_nothing(box, shred):
    options = [*shred.options(), "-s", "inject", "-p", "calls=madvise"]
    assert box.run(options, [box.guest("live_data"), "refused"]).stdout == "refused: intact\n"


def test_live_data_is_safe_in_a_confined_tree(box, shred, width):
    options = [*shred.options(), "-s", box.supervisor("lock_all")]
    argv = [box.guest("live_data" + width), "vfork", "robust", "failing"]
    assert box.run(options, argv) == box.native(argv)


def test_a_huge_reservation_is_not_touched(box, intact):
    intact("reservation", stats="true")
    [statistics] = box.events()
    assert statistics["page_bytes"] + statistics["heap_bytes"] < 8 << 20


def test_a_mapping_file_can_bring_it_in_later(box, shred):
    box.write("map", f"stamped shred\nstamped32 {box.supervisor('peek')}\n")
    argv = ["env", box.guest("stamped32"), "munmap"]
    outcome = box.run(["--map", "map", "--log", "log"], argv)
    assert box.events()[-1]["call"] == int(outcome.stdout.split()[0])
    assert shred.left_by(box.command(["--map", "map"], ["env", box.guest("stamped"), "free"])) == 0


@pytest.mark.slow
@only_on_x86
@pytest.mark.timeout(900)
def test_no_stamp_is_left_in_physical_memory(stage, tmp_path):
    runs = [("stamped", way) for way in [*CAUSES, "protected"]]
    runs += [("stamped32", way) for way in ("exit", "kill", "exec")]
    if stage.sanitized:
        pytest.skip("under emulation, a sanitized monitor needs more memory than the machine has")
    pages_alone = ["-p", "heap=false", "-p", "stack=false"]
    shredding = [stage.chaperone, "run", "-s", "shred", *pages_alone, "--"]
    with VirtualMachine(debian_kernel("amd64"), tmp_path) as machine:

        def survivors(prefix, guest, way, tag):
            # The pipe stays open until every process of the guest has gone.
            outcome = machine.run([*prefix, stage.tests / "guests" / guest, way, tag])
            assert int(outcome.stdout.split()[0]) > 100_000, outcome
            return machine.count_in_memory(f"STAMP-OF-{tag}".encode())

        for number, (guest, way) in enumerate(runs):
            without = survivors([], guest, way, f"n{number:02}")
            left = survivors(shredding, guest, way, f"s{number:02}")
            print(f"{guest} {way}: {without} stamps without shred, {left} with it")
            assert without > 1000 and left == 0, (guest, way)
