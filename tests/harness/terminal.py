"""A program on a real pseudo-terminal, for keys that send signals and for job control."""

import fcntl
import os
import re
import select
import termios

from harness.box import Argv, Box
from harness.processes import PATIENCE_SECONDS

CTRL_C = "\x03"
CTRL_D = "\x04"
CTRL_Z = "\x1a"


class Terminal:
    """Typed text is not echoed, so all that expect() sees comes from the programs."""

    def __init__(self, box: Box, argv: Argv, **start) -> None:
        self._master, slave = os.openpty()
        self._unread = ""
        try:
            box.own(slave)
            modes = termios.tcgetattr(slave)
            modes[3] &= ~termios.ECHO
            termios.tcsetattr(slave, termios.TCSANOW, modes)
            self.process = box.start(
                argv,
                stdin=slave,
                stdout=slave,
                stderr=slave,
                prepare=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
                **start,
            )
        finally:
            os.close(slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._master)

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def expect(self, pattern: str) -> re.Match:
        """Reads up to the first match of a regular expression."""
        while not (match := re.search(pattern, self._unread)):
            text = self._read()
            assert text, f"expected {pattern!r} on the terminal, which shows {self._unread!r}"
            self._unread += text
        self._unread = self._unread[match.end() :]
        return match

    def _read(self) -> str:
        if not select.select([self._master], [], [], PATIENCE_SECONDS)[0]:
            return ""
        try:
            return os.read(self._master, 4096).decode(errors="replace")
        except OSError:  # EIO: nothing has the other side open any more
            return ""
