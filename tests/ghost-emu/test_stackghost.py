"""StackGhost stops guests that damage their own saved frames."""

import signal

import pytest

from harness.marks import as_one_user

PROTECTIONS = ["kernel-xor", "process-xor", "encrypt", "table"]
MOMENTS = ["spilled", "flushed", "signalled", "thrown", "threaded", "forked"]
DIVERTED = 66


def smash(sparc, mode, how, when):
    log = f"{mode}-{how}-{when}.log"
    outcome = sparc.emulate(["--protect", mode, "--log", log], [sparc.guest("smash"), how, when])
    return outcome, sparc.box.events(log)


def assert_reported(outcome, events):
    assert (outcome.returncode, outcome.stdout) == (-signal.SIGKILL, "")
    assert [(e["supervisor"], e["action"], e["function"]) for e in events] == [
        ("stackghost", "kill", "victim")
    ]


@as_one_user
@pytest.mark.parametrize("when", MOMENTS)
@pytest.mark.parametrize("how", ["overrun", "poke"])
def test_an_overwritten_return_address_is_never_used(sparc, how, when):
    outcome, events = smash(sparc, "none", how, when)
    assert (outcome.returncode, events) == (DIVERTED, [])
    for mode in PROTECTIONS:
        outcome, events = smash(sparc, mode, how, when)
        if mode == "encrypt" and sparc.bits == 32 and not events:
            # One damaged 64-bit block in 32 decrypts to a plausible link, which leads nowhere.
            assert outcome.returncode < 0 and "diverted" not in outcome.stdout
        else:
            assert_reported(outcome, events)


@as_one_user
@pytest.mark.parametrize("when", ["spilled", "flushed"])
def test_the_table_covers_the_frame_pointer(sparc, when):
    assert smash(sparc, "none", "pivot", when)[0].returncode == DIVERTED
    assert_reported(*smash(sparc, "table", "pivot", when))


@as_one_user
@pytest.mark.parametrize("when", ["spilled", "flushed"])
def test_the_table_refuses_an_outer_frames_link(sparc, when):
    unprotected = smash(sparc, "none", "replay", when)[0]
    assert unprotected.stdout == "served\n"  # the check was skipped
    assert_reported(*smash(sparc, "table", "replay", when))


@as_one_user
def test_damage_before_a_longjmp_is_not_used(sparc):
    unprotected = smash(sparc, "none", "poke", "jumped")[0]
    # The 64-bit longjmp takes the link from the jmp_buf instead.
    assert unprotected.returncode == (DIVERTED if sparc.bits == 32 else 0)
    assert_reported(*smash(sparc, "table", "poke", "jumped"))


@as_one_user
def test_an_undamaged_program_is_left_alone(sparc):
    for when in [*MOMENTS, "jumped"]:
        outcome, events = smash(sparc, "table", "none", when)
        assert (outcome.returncode, outcome.stdout, events) == (0, "checked\nserved\n", [])


@pytest.mark.parametrize("when", ["spilled", "flushed"])
def test_the_report_has_the_values_and_a_true_backtrace(sparc, when):
    (event,) = smash(sparc, "table", "overrun", when)[1]
    calls = [call.split("+")[0] for call in event["backtrace"]]
    assert calls[:4] == ["victim", "checkPassword", "serve", "main"]
    assert event["exe"] == str(sparc.guest("smash"))
    assert event["found"]["return"] != event["expected"]["return"]
    bias = 2047 if sparc.bits == 64 else 0
    assert 0 < int(event["expected"]["fp"], 16) + bias - int(event["frame"], 16) < 1000

    line = sparc.emulate([], [sparc.guest("smash"), "overrun", when]).stderr
    assert line.count("\n") == 1 and "kill" in line
    for text in ("victim+0x", event["found"]["return"], event["expected"]["return"], "< main+0x"):
        assert text in line


@as_one_user
def test_cookies(sparc):
    def cookies(mode):
        """Of a program, and of the one that it then execs."""
        outcome = sparc.emulate(["--protect", mode], [sparc.guest("probe"), "cookie", 1])
        return [int(line, 16) for line in outcome.stdout.split()]

    assert cookies("none") == [0, 0]
    (shared,) = {*cookies("kernel-xor"), *cookies("kernel-xor")}
    assert shared >> 12 in (0, (1 << (sparc.bits - 12)) - 1)
    own = [*cookies("process-xor"), *cookies("process-xor")]
    assert len(set(own)) == 4
    assert all(cookie & 3 for cookie in [shared, *own])


@as_one_user
def test_abandoned_frames_do_not_pile_up(sparc):
    """2,000 longjmps and 100 thread exits abandon more than 100,000 frames."""
    options = ["-s", "stackghost", "-p", "usage=true", "--log", "log"]
    assert sparc.emulate(options, [sparc.guest("probe"), "abandon", 2000]).returncode == 0
    (usage,) = sparc.box.events()
    assert 0 < usage["sealed"] < 1000 and 0 < usage["open"] < 1000


@as_one_user
def test_the_cipher_matches_its_published_vectors(box):
    assert box.native([box.stage.tests / "sparc/speck_vectors"]).stdout.splitlines() == [
        "8c6fa548 454e028b decrypts",
        "a65d985179783265 7860fedf5c570d18 decrypts",
    ]
