"""The stack layer: dead stack is cleared periodically, and live stack never."""

import os

import pytest

from harness.box import sh
from harness.processes import wait_until
from harness.processor import require_x86

STACK_ALONE = {"heap": "false", "pages": "false"}
WITHOUT_CLONE3 = ["-s", "inject", "-p", "calls=clone3", "-p", "errno=ENOSYS"]
LAST_PID = "/proc/sys/kernel/ns_last_pid"


def start(box, argv):
    process = box.start(argv)
    assert process.stdout.readline().endswith(" done\n")
    return process


def stop(process):
    process.kill()
    process.communicate()


@pytest.mark.parametrize("way", ["return", "thread", "handler", "spin"])
def test_no_stamp_survives_a_sweep(box, shred, width, way):
    if way == "handler":
        require_x86("call-frame information for the return from a handler")
    argv = [box.guest("stamped" + width), way]
    native = start(box, argv)
    assert shred.residue(native.pid).total() > 300
    stop(native)

    process = start(box, shred.command(argv, period=0.01, **STACK_ALONE))
    wait_until(lambda: shred.residue(process.pid).total() == 0, "the stamps have gone")
    stop(process)


def test_a_thread_is_swept_where_clone3_is_refused(box, shred, width):
    options = [*shred.options(period=0.01), *WITHOUT_CLONE3]
    process = start(box, box.command(options, [box.guest("stamped" + width), "thread"]))
    wait_until(lambda: shred.residue(process.pid).total() == 0, "the stamps have gone")
    stop(process)


@pytest.mark.skipif(not os.path.exists(LAST_PID), reason="this kernel cannot choose a thread's id")
@pytest.mark.parametrize("box", [pytest.param("root", marks=pytest.mark.as_root)], indirect=True)
@pytest.mark.parametrize("last_id", [100, 4096, 6000, 8100, 9000])
def test_a_threads_id_does_not_pass_for_the_start_of_its_stack(box, shred, width, last_id):
    guest = sh(f'echo {last_id} >{LAST_PID} && "$@"', box.guest("stamped" + width), "thread-end")
    argv = ["unshare", "--pid", "--fork", *guest]
    outcome = box.run([*shred.options(period=1000), *WITHOUT_CLONE3], argv)
    assert outcome == box.native(argv) and outcome.stdout.endswith(" done\n")


def test_a_thread_that_ends_leaves_a_clean_stack(box, shred, width):
    argv = [box.guest("stamped" + width), "thread-end"]
    assert shred.left_by(argv) > 300
    assert shred.left_by(shred.command(argv, period=1000, **STACK_ALONE)) == 0


def test_the_layer_can_be_switched_off(box, shred):
    argv = [box.guest("stamped"), "thread-end"]
    assert shred.left_by(shred.command(argv, period=0.001, stack="false")) > 300


def test_a_core_dump_has_no_dead_stack(box, shred, width, core_of):
    argv = [box.guest("stamped" + width), "crash"]
    assert shred.residue(core_of(argv))["[stack]"] > 300
    assert shred.residue(core_of(shred.command(argv, period=1000))).total() == 0


def test_stacks_in_odd_places_are_left_alone(box, intact):
    cases = "coroutine-on-stack coroutine-on-heap handler-on-stack thread-on-heap vfork-child"
    intact(f"{cases} red-zone", period=0.001, stats="true")
    [statistics] = box.events()
    assert statistics["stack_bytes"] > 0 and statistics["stacks_skipped"] > 0


def test_sleeping_calls_notice_nothing_and_idle_threads_are_not_woken(intact):
    intact("timed-wait transfers idle", period=0.001)


@pytest.mark.parametrize("period", ["0", "-1", "soon", "1s", "nan", "1e9", ""])
def test_a_bad_period_is_refused(box, shred, period):
    outcome = box.native(shred.command(["true"], period=period))
    assert outcome.returncode == 125 and "period must be a number of seconds" in outcome.stderr
