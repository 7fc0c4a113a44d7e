"""nginx on loopback, under wrk."""

import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

from timing import Command

CONFIGURATION = """
daemon off;
master_process off;
pid out/pid;
events {{}}
http {{
  access_log out/access.log;
  client_body_temp_path out;
  proxy_temp_path out;
  fastcgi_temp_path out;
  uwsgi_temp_path out;
  scgi_temp_path out;
  server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _await_listener(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.005)
    raise RuntimeError(f"the server ended early: {server.args!r}")


def _descendants(pid: int) -> list[int]:
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return [each for child in children for each in (*_descendants(child), child)]


def seconds_per_request(wrapper: Command, scratch: str, port: int) -> float:
    """Each request opens and sends a 4 KB file, and adds a line to the log."""
    Path(scratch, "nginx.conf").write_text(CONFIGURATION.format(port=port))
    Path(scratch, "page").write_text("x" * 4096)
    command = [*wrapper, "/usr/sbin/nginx", "-p", scratch, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE) as server:
        try:
            _await_listener(server, port)
            load = ["wrk", "-t1", "-c8", "-d1s", f"http://127.0.0.1:{port}/page"]
            report = subprocess.check_output(load, text=True)
        finally:
            # Most peers stay as the server's parent, and pass no signal on.
            if server.poll() is None:
                os.kill([*_descendants(server.pid), server.pid][0], signal.SIGTERM)
            server.communicate()
    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests failed under {wrapper}:\n{report}")
    return 1 / float(rate[1])
