"""Seeded runs of four real programs. A seed chooses the names, the contents and the mix of requests."""

import contextlib
import http.client
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import Command
from web_server import free_port

Workload = Callable[[Command, Path, random.Random, int], None]  # wrapper, directory, chance, size

NGINX = """
daemon off; user root; worker_processes 2; pid out/pid; events {{}}
http {{
  access_log out/access.log; client_body_temp_path out/body; client_body_buffer_size 1k;
  proxy_temp_path out; fastcgi_temp_path out; uwsgi_temp_path out; scgi_temp_path out;
  server {{ listen 127.0.0.1:{port}; root www; autoindex on; location /up/ {{ dav_methods PUT DELETE; }} }}
}}
"""


def _word(chance: random.Random) -> str:
    return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randrange(3, 9)))


def _plant(top: Path, chance: random.Random) -> list[str]:
    shutil.rmtree(top, ignore_errors=True)
    folders = ["", *(f"{_word(chance)}/" for _ in range(6))]
    folders += [f"{chance.choice(folders)}{_word(chance)}/" for _ in range(6)]
    endings = [".html", ".css", ".png", ".txt"]
    names = [chance.choice(folders) + _word(chance) + chance.choice(endings) for _ in range(80)]
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{_word(chance)}\n" * chance.randrange(1, 3000))
    return names


def _mix(kinds: list[str], chance: random.Random, count: int) -> list[str]:
    return chance.choices(kinds, [chance.uniform(0.2, 1) for _ in kinds], k=count)


@contextlib.contextmanager
def _serving(command: Command, directory: Path, port: int) -> Iterator[None]:
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield
        finally:
            server.terminate()
            server.communicate()


def _browse(port: int, names: list[str], chance: random.Random, count: int) -> None:
    requests = []
    for kind in _mix(["GET", "GET", "GET", "HEAD", "missing", "list", "PUT", "DELETE"], chance, count):
        name = chance.choice(names)
        paths = {"missing": name + _word(chance), "list": name[: name.rfind("/") + 1]}
        path = f"up/{Path(name).name}" if kind in ("PUT", "DELETE") else paths.get(kind, name)
        body = bytes(chance.choice([10, 5000])) if kind == "PUT" else None
        requests.append((kind if kind.isupper() else "GET", f"/{path}", body))

    def send(request: tuple[str, str, bytes | None]) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            with contextlib.suppress(ConnectionError):
                connection.request(*request)
                connection.getresponse().read()

    with ThreadPoolExecutor(4) as clients:
        list(clients.map(send, requests))


def nginx(wrapper: Command, directory: Path, chance: random.Random, size: int) -> None:
    names, port = _plant(directory / "www", chance), free_port()
    for name in "out", "www/up":
        (directory / name).mkdir(exist_ok=True)
    (directory / "nginx.conf").write_text(NGINX.format(port=port))
    command = ["/usr/sbin/nginx", "-p", str(directory), "-c", "nginx.conf", "-e", "stderr"]
    with _serving([*wrapper, *command], directory, port):
        _browse(port, names, chance, 700 * size)


def python_server(wrapper: Command, directory: Path, chance: random.Random, size: int) -> None:
    names, port = _plant(directory / "www", chance), free_port()
    command = ["/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", "-d", "www", str(port)]
    with _serving([*wrapper, *command], directory, port):
        _browse(port, names, chance, 700 * size)


def sqlite(wrapper: Command, directory: Path, chance: random.Random, size: int) -> None:
    insert = "insert into t select random(), hex(randomblob({n})) from generate_series(1, {n});"
    statements = [
        insert,
        f"begin; {insert} rollback;",
        "update t set b = b || 'x' where a % {n} = 0;",
        "delete from t where a % 3 = 0;",
        "select count(*) from (select * from t order by b);",
        "create index if not exists i on t(b); drop index i;",
        "vacuum;",
        "pragma journal_mode = wal;",
        "pragma journal_mode = delete;",
    ]
    for _ in range(8 * size):
        script = "pragma synchronous = off; create table if not exists t(a, b);\n"
        for statement in _mix(statements, chance, 30):
            script += statement.format(n=chance.randrange(2, 200)) + "\n"
        database = directory / f"{_word(chance)}.db"
        subprocess.run([*wrapper, "sqlite3", database.name], cwd=directory, input=script.encode(), capture_output=True, check=True)
        database.unlink()


def git(wrapper: Command, directory: Path, chance: random.Random, size: int) -> None:
    def run(*words: str, under: Command = wrapper) -> None:
        settings = ["-c", "user.name=n", "-c", "user.email=n@example.org"]
        subprocess.run([*under, "git", *settings, *words], cwd=directory, capture_output=True, check=False)

    names = _plant(directory, chance)
    for words in ["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "first"]:
        run(*words, under=[])
    branches = ["main"]
    for kind in _mix(["commit", "commit", "status", "diff", "log", "branch", "switch"], chance, 15 * size):
        if kind in ("commit", "diff"):
            for name in chance.sample(names, chance.randrange(1, 6)):
                (directory / name).write_text(_word(chance))
        if kind == "commit":
            run("add", "-A")
            run("commit", "-m", _word(chance))
        elif kind == "branch":
            branches.append(_word(chance))
            run("branch", branches[-1])
        elif kind == "switch":
            run("checkout", "-f", chance.choice(branches))
        else:
            run(kind, *["--stat", "-5"] * (kind == "log"))


WORKLOADS: dict[str, Workload] = {
    "nginx": nginx,
    "sqlite3": sqlite,
    "git": git,
    "Python web server": python_server,
}
