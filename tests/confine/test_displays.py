"""The profiles x11 and wayland, on displays that each test starts."""

import contextlib
import os
import socket

import pytest
from harness.box import python, sh
from harness.confine import ENGINES, confine, confined

X11 = ["--profile", "x11"]
PDF = "%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj 2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n" \
      "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]>>endobj trailer<</Root 1 0 R>>\n"  # fmt: skip


@contextlib.contextmanager
def x_server(box, *options, needs_cookie=True):
    if needs_cookie:
        box.write(".Xauthority", b"\xff\xff\0\0\0\0\0\x12MIT-MAGIC-COOKIE-1\0\x10" + os.urandom(16), 0o600)
        options = [*options, "-auth", box.dir / ".Xauthority"]
    # A server of an ordinary user's does not make this.
    with contextlib.suppress(FileExistsError):
        os.mkdir("/tmp/.X11-unix")
        os.chmod("/tmp/.X11-unix", 0o1777)
    server = box.start(["Xvfb", "-displayfd", 1, "-screen", 0, "320x240x24", "-extension", "GLX", *options])
    try:
        yield {"DISPLAY": f":{int(server.stdout.readline())}"}
    finally:
        server.terminate()
        server.wait()


def can_fake_keys(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return "XTEST" in outcome.stdout


def test_the_command_is_an_untrusted_client(box):
    with x_server(box) as env:
        for engine in ENGINES:
            outcome = confine(box, X11, ["xdpyinfo"], engine, env=env)
            assert not can_fake_keys(outcome) and outcome.stderr == ""
        for other in "/dev/null", box.dir / ".Xauthority":
            assert confine(box, X11, sh(f"XAUTHORITY={other} xdpyinfo"), env=env).returncode == 1
        assert confine(box, ["--env", "DISPLAY"], ["xdpyinfo"], env=env).returncode == 1
        assert confine(box, ["--explain"], ["xdpyinfo"], env=env).stderr.endswith("add: --profile x11\n")
        assert can_fake_keys(box.native(["xdpyinfo"], env=env))


def test_the_cookie_ends_with_the_run(box):
    with x_server(box, "-noreset") as env:
        confine(box, [*X11, "--write", "kept"], sh("cp $XAUTHORITY kept"), env=env)
        assert (box.dir / "kept").stat().st_size > 0
        assert box.native(["xdpyinfo"], env=env | {"XAUTHORITY": "kept"}).returncode == 1


@pytest.mark.parametrize(
    ("options", "needs_cookie", "cause"),
    [([], False, "lets your programs in without a cookie"), (["-extension", "SECURITY"], True, "has no untrusted cookies")],
)
def test_a_display_that_cannot_hold_the_command_is_named(box, options, needs_cookie, cause):
    with x_server(box, *options, needs_cookie=needs_cookie) as env:
        outcome = confine(box, X11, ["xdpyinfo"], env=env)
        assert outcome.returncode == 0 and f"{cause}, so the command can watch all your windows" in outcome.stderr


def test_a_viewer_opens(box):
    box.write("paper.pdf", PDF)
    with x_server(box, "-noreset") as env:
        viewer = box.start(confined(box, X11, ["mupdf", "paper.pdf"]), env=env)
        while "paper.pdf" not in box.native(["xwininfo", "-root", "-tree"], env=env).stdout:
            assert viewer.poll() is None, viewer.stderr.read()
        viewer.kill()
        viewer.communicate()


@pytest.mark.parametrize(("profile", "cause"), [("x11", "DISPLAY is not set"), ("wayland", "no Wayland display")])
def test_no_display(box, profile, cause):
    outcome = confine(box, ["--profile", profile], ["true"])
    assert outcome.returncode == 125 and cause in outcome.stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_wayland_opens_its_socket_and_no_other(box, engine):
    script = """
import os, socket, sys
for name in os.path.join(os.environ["XDG_RUNTIME_DIR"], os.environ["WAYLAND_DISPLAY"]), sys.argv[1]:
    print(socket.socket(socket.AF_UNIX).connect_ex(name))
"""
    env = {"XDG_RUNTIME_DIR": str(box.dir), "WAYLAND_DISPLAY": "wayland-1"}
    with contextlib.ExitStack() as servers:
        for name in "wayland-1", "bus":
            servers.enter_context(socket.create_server(str(box.dir / name), family=socket.AF_UNIX))
            box.own(box.dir / name)
        assert confine(box, ["--profile", "wayland"], python(script, "bus"), engine, env=env).stdout == "0\n13\n"
        assert box.native(python(script, "bus"), env=env).stdout == "0\n0\n"
