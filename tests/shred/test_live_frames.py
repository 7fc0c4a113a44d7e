"""What only looks dead: coroutines below the stack pointer, and memory that a pipe still holds."""

import signal

import pytest

from harness.processes import wait_until
from harness.stage import SOURCE_ROOT

JUMPS = ["longjmp", "_longjmp", "siglongjmp", "context"]


@pytest.fixture
def resume(box, shred):
    """Runs the guest `stack_coroutines` through two sweeps, of which one has seen it all waiting."""

    def run(argv, period=0.02, **settings):
        process = box.start(shred.command(argv, period=period, **settings))
        for _ in range(2):
            print(file=process.stdin)
            assert process.stdout.readline() == "waiting\n"
            wait_until(lambda: shred.residue(process.pid).total() == 0, "a sweep has come")
        return process.communicate()[0], process.returncode

    return run


def is_stopped(box, outcome):
    [event] = [event for event in box.events() if event["action"] == "kill"]
    return outcome == ("", -signal.SIGKILL) and "stack=false" in event["message"]


@pytest.mark.parametrize("jump", JUMPS)
def test_a_jump_to_a_swept_frame_stops_the_program(box, resume, width, jump):
    argv = [box.guest("stack_coroutines" + width), jump, "late"]
    assert box.native(argv).stdout == "42\n"
    assert is_stopped(box, resume(argv))


def test_it_is_stopped_without_the_heap_layer_too(box, resume):
    assert is_stopped(box, resume([box.guest("stack_coroutines"), "longjmp", "late"], heap="false"))


def test_the_setting_that_the_event_names_helps(box, shred):
    argv = [box.guest("stack_coroutines"), "longjmp", "late"]
    assert shred.like_native(argv, stack="false", period=0.001).stdout == "42\n"


@pytest.mark.parametrize(("jump", "when"), [("longjmp", "early"), ("context", "early"), ("longjmp", "thread")])
def test_a_stack_is_left_alone_after_a_jump_down(box, shred, resume, width, jump, when):
    # The first sweep must not come between the two jumps.
    outcome = resume([box.guest("stack_coroutines" + width), jump, when], period=0.15)
    if outcome != ("42\n", 0):
        assert is_stopped(box, outcome)
        pytest.skip("the machine is so busy that a sweep came before the jump")
    [note] = shred.notes()
    assert "holds coroutines" in note


def test_the_compilers_own_jump_is_found_by_its_buffer(box, shred, resume, width):
    assert resume([box.guest("stack_coroutines" + width), "builtin", "late"]) == ("42\n", 0)
    [note] = shred.notes()
    assert "a saved context" in note


def test_a_static_programs_jumps_are_found_by_their_buffers(resume, compile_c):
    source = (SOURCE_ROOT / "tests/guests/stack_coroutines.c").read_text()
    program = compile_c("static", source, "-static", "-pthread")
    for jump in ("longjmp", "context"):
        assert resume([program, jump, "late"]) == ("42\n", 0)


@pytest.mark.parametrize("way", ["free", "small", "twice", "reuse", "grow", "shrink"])
def test_a_lent_block_reaches_the_pipe_unchanged(box, shred, width, way):
    argv = [box.guest("lent_memory" + width), way]
    given, left = map(int, box.native(argv).stdout.split())
    assert given > 0 and left > 0
    under_shred = box.native(shred.command(argv, pages=str(way != "free").lower())).stdout.split()
    assert int(under_shred[0]) == given
    assert way in ("grow", "shrink") or int(under_shred[1]) == 0
    [note] = shred.notes()
    assert "vmsplice" in note


def test_a_lent_frame_survives_a_sweep(box, shred, width):
    process = box.start(shred.command([box.guest("lent_memory" + width), "frame"], period=0.01))
    assert process.stdout.readline() == "0 done\n"
    wait_until(lambda: shred.residue(process.pid).total() == 0, "a sweep has come")
    assert process.communicate()[0] == "16000 0\n"


# The cork keeps the block in the sender's queue.
ZERO_COPY = r"""
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char** words) {
  struct sockaddr_in place = {AF_INET, 0, htonl(INADDR_LOOPBACK)};
  int size = sizeof place, on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
  bind(listener, &place, size), listen(listener, 1), getsockname(listener, &place, &size);
  int sender = socket(AF_INET, SOCK_STREAM, 0);
  if (setsockopt(sender, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof on)) return 77;
  connect(sender, &place, size), setsockopt(sender, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
  char *block = memset(malloc(20000), 'A', 20000), byte;
  struct iovec piece = {block + 64, 16000};
  int sent = *words[1] == 'm' ? sendmsg(sender, &(struct msghdr){.msg_iov = &piece, .msg_iovlen = 1}, MSG_ZEROCOPY)
                       : send(sender, block + 64, 16000, MSG_ZEROCOPY);
  if (count > 2) memset(block, 0, 20000);
  free(block), close(sender);
  int receiver = accept(listener, 0, 0), same = 0;
  while (sent-- > 0 && read(receiver, &byte, 1) == 1) same += byte == 'A';
  printf("%d", same);
}"""


def test_a_block_in_a_zero_copy_send_arrives_unchanged(box, shred, compile_c):
    program = compile_c("send", ZERO_COPY, "-fno-builtin")
    cleared_by_itself = box.native([program, "plain", "clear"])
    if cleared_by_itself.returncode == 77:
        pytest.skip("this kernel has no zero-copy sockets")
    assert cleared_by_itself.stdout != "16000"
    for call in ("plain", "message"):
        assert shred.like_native([program, call]).stdout == "16000"
