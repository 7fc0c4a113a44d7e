"""Running a command under `chaperone confine`, with each of its engines."""

import contextlib
import socket
from collections.abc import Iterator

from harness.box import Argv, Box, Outcome

# The options and environment of each: this kernel's Landlock, Debian 12's, and none.
ENGINES = {
    "landlock": ([], {}),
    "old-landlock": ([], {"CHAPERONE_LANDLOCK_ABI": "2"}),
    "monitor": (["--engine", "monitor"], {}),
}


def confined(box: Box, options: Argv, argv: Argv, engine: str = "landlock") -> list[object]:
    words, env = ENGINES[engine]
    settings = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
    return [*settings, box.stage.chaperone, "confine", *words, *options, "--", *argv]


def confine(box: Box, options: Argv, argv: Argv, engine: str = "landlock", **native) -> Outcome:
    return box.native(confined(box, options, argv, engine), **native)


def names_in(box: Box) -> set[str]:
    return {str(path.relative_to(box.dir)) for path in box.dir.rglob("*")}


@contextlib.contextmanager
def loopback_servers(host: str = "127.0.0.1") -> Iterator[tuple[socket.socket, socket.socket]]:
    """A TCP listener and a UDP socket with the same port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        with socket.create_server((host, 0), family=family) as tcp:
            with socket.socket(family, socket.SOCK_DGRAM) as udp:
                try:
                    udp.bind(tcp.getsockname())
                except OSError:
                    continue
                yield tcp, udp
                return
