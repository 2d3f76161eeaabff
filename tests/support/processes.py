"""Starting and stopping the programs that tests talk to, all on loopback."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
# Seconds pass before a server binds its port. So each worker has its own, below those that the system hands out.
_unused_ports = list(range(20_000 + _WORKER, 32_000, _WORKERS))
random.SystemRandom().shuffle(_unused_ports)


def free_port():
    while True:
        port = _unused_ports.pop()
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, seconds=30):
    """Returns the condition's first true value. The limit is generous: it is no test of speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGABRT)  # Python then logs where each of its threads is stuck.
        process.wait()
        raise


def require(found, what):
    """A user's machine may lack a program, and the run then says what it left out. CI may not."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Left out: {what} is not installed.")
    return found
