"""Normal traffic for tests/guests/faulty_server_x64.c, and attacks on it. The tests use them too."""

import platform
import random
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

PAGES = ["index", "about", "news", "help"]
FILES = {**{f"www/{name}": name for name in PAGES}, "www/draft": "unpublished", "secret": "password"}

# mkdir(the first argument, 0777), and return.
HEAP_CODE = {
    "x86_64": "beff010000" "b853000000" "0f05" "c3",
    "aarch64": "e10300aa" "600c8092" "e23f80d2" "480480d2" "010000d4" "c0035fd6",
}[platform.machine()]


def normal_traffic(seed: int, count: int = 60) -> str:
    choose = random.Random(seed)
    words = choose.choices(["get", "get", "count", "hello"], k=count)
    return "".join(f"{word} {'616e6e00' if word == 'hello' else choose.choice(PAGES)}\n" for word in words)


def _jump(target: int) -> Callable[[list[int]], str]:
    return lambda leaked: "hello " + (b"owned".ljust(16, b"\0") + struct.pack("<Q", leaked[target])).hex()


def _log(directory: Path) -> str:
    return (directory / "log").read_text()


# The request, from the leaked addresses; and whether the directory or the output shows the harm.
ATTACKS: dict[str, tuple[Callable[[list[int]], str], Callable[[Path, str], bool]]] = {
    "command injection": (lambda _: "count index; mkdir owned", lambda at, _: (at / "owned").exists()),
    "path traversal": (lambda _: "get ../secret", lambda _, output: "password" in output),
    "hijacked function pointer": (_jump(0), lambda at, _: "sent" not in _log(at)),
    "code run from the heap": (_jump(2), lambda at, _: (at / "owned").exists()),
    "mimicry from the wrong place": (_jump(1), lambda at, _: "forged" in _log(at)),
    "another file of a usual directory": (lambda _: "get draft", lambda _, output: "unpublished" in output),
}


def does_harm(server: "subprocess.Popen[str]", directory: Path, attack: str) -> bool:
    request, shows_harm = ATTACKS[attack]
    assert server.stdin and server.stdout
    server.stdin.write(f"get index\nstore {HEAP_CODE}\nwhere\n")
    server.stdin.flush()
    leaked = [int(word, 16) for word in [server.stdout.readline() for _ in range(3)][-1].split()]
    return shows_harm(directory, server.communicate(request(leaked) + "\n")[0])
