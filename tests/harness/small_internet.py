"""A network namespace with a DNS server, in which every address is this machine's own."""

import ctypes
import ipaddress
import os
import socket
import struct
import subprocess
import threading

import pytest

from harness.box import Argv, Box, sh

SERVER = "127.77.53.1"
PORT = 4433  # on which every address accepts connections
_NEW_NETWORK = 0x40000000


class SmallInternet:
    """`names` has each name's addresses, and may be changed at any time. `asked` gets each query's."""

    def __init__(self, box: Box, names: dict[str, list[str]], search: str = "") -> None:
        if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "--net", "true"]).returncode != 0:
            pytest.skip("it takes root to make a network and to replace resolv.conf")
        self.names = names
        self.asked: list[str] = []
        self._box = box
        box.write("etc/resolv.conf", f"nameserver {SERVER}\noptions timeout:30\n" + f"search {search}\n" * bool(search))
        box.write("etc/nsswitch.conf", "passwd: files\nhosts: files dns\n")
        box.write("etc/hosts", "127.0.0.1 localhost\n203.0.113.9 listed.cdn.test\n10.0.0.9 inner.cdn.test\n")
        self._is_ready = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self) -> "SmallInternet":
        self._thread.start()
        assert self._is_ready.wait(20)
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.sendto(b"", (SERVER, 53))
        self._thread.join()
        self._socket.close()
        self._listener.close()

    def start(self, argv: Argv) -> subprocess.Popen:
        """As Box.start(), inside."""
        script = 'for f in etc/*; do mount --bind $f /$f || exit; done; exec "$@"'
        enter = ["nsenter", f"--net=/proc/{os.getpid()}/task/{self._thread.native_id}/ns/net", "unshare", "--mount"]
        user = ["setpriv", f"--reuid={self._box.uid}", f"--regid={self._box.gid}", "--clear-groups"]
        return self._box.start([*enter, *sh(script), *user, *argv], user=0, group=0)

    def run(self, argv: Argv, input: str = "") -> tuple[str, str]:
        return self.start(argv).communicate(input)

    def _serve(self) -> None:
        assert ctypes.CDLL(None).unshare(_NEW_NETWORK) == 0
        routes = "link set lo up\nroute add local 0.0.0.0/0 dev lo\n"
        subprocess.run(["ip", "-batch", "-"], input=routes, text=True, check=True)
        self._listener = socket.create_server(("0.0.0.0", PORT))
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((SERVER, 53))
        self._is_ready.set()
        while (received := self._socket.recvfrom(512))[0]:
            self.may_answer.wait(30)
            self._socket.sendto(self._reply(received[0]), received[1])

    def _reply(self, query: bytes) -> bytes:
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels).lower(), query[at + 2]
        self.asked.append(name)
        packed = [ipaddress.ip_address(each).packed for each in self.names.get(name, [])]
        packed = [each for each in packed if len(each) == {1: 4, 28: 16}.get(kind)]
        records = [b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 60, len(each)) + each for each in packed]
        header = query[:2] + struct.pack("!5H", 0x8180 if name in self.names else 0x8183, 1, len(records), 0, 0)
        return header + query[12 : at + 5] + b"".join(records)
