"""One test's scratch directory, and the ways to run programs in it as its user."""

import contextlib
import json
import os
import pwd
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.processor import require_x86
from harness.stage import Stage

Argv = Sequence[object]  # each word goes through str()

PYTHON = "/usr/bin/python3"
# For a sanitized program that is itself supervised: the leak check needs ptrace.
NO_LEAK_CHECK = {"LSAN_OPTIONS": "detect_leaks=0"}


def sh(script: str, *args: object) -> list[object]:
    return ["sh", "-c", script, "sh", *args]


def python(script: str, *args: object) -> list[object]:
    return [PYTHON, "-I", "-S", "-u", "-c", script, *args]


def traceable(*argv: object) -> list[object]:
    """Under Yama, lets a process that is no ancestor of the command read its memory."""
    allow = "ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))"  # PR_SET_PTRACER_ANY
    return python(f"import ctypes, os, sys; {allow}; os.execvp(sys.argv[1], sys.argv[1:])", *argv)


@dataclass(frozen=True)
class Outcome:
    returncode: int  # minus the signal, if one ended the command
    stdout: str
    stderr: str


def _reset_signals() -> None:
    """A background pytest has SIGINT ignored, and its children would inherit that."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)


class Box:
    def __init__(self, stage: Stage, base: Path, user: pwd.struct_passwd | None) -> None:
        """With no `user`, programs run as the one that runs the tests."""
        self.stage = stage
        self.uid = user.pw_uid if user else os.geteuid()
        self.gid = user.pw_gid if user else os.getegid()
        self.is_root = self.uid == 0
        self.dir = base / "work"
        self._reports = base / "reports"
        self._identity = {"user": self.uid, "group": self.gid, "extra_groups": []} if user else {}
        self._started: list[subprocess.Popen] = []
        for directory in (self.dir, self._reports):
            directory.mkdir()
            self.own(directory)

        self.env = {
            "PATH": f"{stage.prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(self.dir),
            "TMPDIR": str(self.dir),
            "LANG": "C.UTF-8",
        }
        for name in ("CHAPERONE_WITHOUT", "CHAPERONE_RECORD_AFTER"):
            if name in os.environ:
                self.env[name] = os.environ[name]
        if stage.sanitized:
            # A detached monitor has no standard error to report to. Beside ASan, GCC's UBSan
            # ignores log_path for all but its summary line. ASan would lower RLIMIT_CORE.
            shared = f"log_path={self._reports}/report:disable_coredump=0"
            # GCC 12's leak check misreads one dynamic TLS block in 128, such as libelf's, and
            # crashes. It still scans them as the loader's allocations.
            self.env["ASAN_OPTIONS"] = f"{shared}:handle_abort=1:intercept_tls_get_addr=0"
            self.env["UBSAN_OPTIONS"] = f"{shared}:print_summary=1:print_stacktrace=1"

    def own(self, path: Path | int) -> None:
        os.chown(path, self.uid, self.gid)

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> Path:
        path = self.dir / name
        for parent in reversed(Path(name).parents):
            (self.dir / parent).mkdir(exist_ok=True)
            self.own(self.dir / parent)
        path.write_bytes(os.fsencode(content))
        self.own(path)
        path.chmod(mode)
        return path

    def fifo(self, name: str) -> Path:
        path = self.dir / name
        os.mkfifo(path)
        self.own(path)
        return path

    def guest(self, name: str) -> str:
        if name.endswith("32") or name in ("legacy_gate", "x32_mkdir_x64"):
            require_x86("32-bit ABI that Chaperone supervises")
        return self._built(f"guests/{name}")

    def supervisor(self, name: str) -> str:
        return self._built(f"supervisors/{name}.so")

    def _built(self, name: str) -> str:
        path = self.stage.tests / name
        assert path.exists(), f"tests/{name} was not built"
        return str(path)

    def events(self, log: str | Path = "log") -> list[dict]:
        """Reads a --log file, insisting on UTF-8 and on whole lines of JSON."""
        *lines, rest = (self.dir / log).read_bytes().decode().split("\n")
        assert rest == "", "the log ends inside a line"
        return [json.loads(line) for line in lines]

    def command(self, options: Argv, argv: Argv) -> list[object]:
        return [self.stage.chaperone, "run", *options, "--", *argv]

    def start(self, argv: Argv, *, env=None, prepare=None, **popen) -> subprocess.Popen:
        """Starts `argv` in a session of its own, with line-buffered text pipes.

        `env` adds to the environment, and `prepare` runs in the child just before the exec.
        """

        def before_exec() -> None:
            _reset_signals()
            if prepare:
                prepare()

        defaults = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.dir,
            "umask": 0o022,
            "start_new_session": True,
            "encoding": "utf-8",
            "errors": "surrogateescape",
            "bufsize": 1,
        }
        process = subprocess.Popen(
            [str(word) for word in argv],
            env=self.env | (env or {}),
            preexec_fn=before_exec,
            **(defaults | self._identity | popen),
        )
        self._started.append(process)
        return process

    def native(self, argv: Argv, *, input: str = "", **start) -> Outcome:
        """Runs `argv` until it has ended and its output pipes are closed."""
        # Bytes, because text pipes would turn a carriage return into a newline.
        process = self.start(argv, encoding=None, errors=None, bufsize=0, **start)
        output = process.communicate(os.fsencode(input))
        return Outcome(process.returncode, *(os.fsdecode(stream or b"") for stream in output))

    def run(self, options: Argv, argv: Argv, **native) -> Outcome:
        return self.native(self.command(options, argv), **native)

    def chaperone(self, *args: object, **native) -> Outcome:
        return self.native([self.stage.chaperone, *args], **native)

    def close_pipes(self) -> None:
        for process in self._started:
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()

    def sanitizer_reports(self) -> list[str]:
        return [path.read_text(errors="replace") for path in sorted(self._reports.iterdir())]
