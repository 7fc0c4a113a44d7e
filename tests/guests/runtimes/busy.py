"""Runs threads and a child process under a fast interval timer."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
with ThreadPoolExecutor(8) as pool:
    found = sum(pool.map(os.path.exists, ["."] * 200))
word = subprocess.check_output(["echo", "-n", "true"], text=True)
signal.setitimer(signal.ITIMER_REAL, 0)
print(found, word)
