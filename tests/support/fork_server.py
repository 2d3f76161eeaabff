"""Starts `toolrail` commands by forking a process that has already done the slow imports.

Each is still a process of its own, with its own settings, signals and exit. It saves about two seconds a start.
It differs from a real one in two ways: it hashes passwords cheaply, and it does not free its objects as it exits.
Servers come from a second such process, which has also set Django up and compiled the templates.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import select
import selectors
import signal
import socket
import struct
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from tests.support import warm_django

# Toolrail reads these after the fork. Python or a library may read any other while it is imported.
_READ_LATE = ("TOOLRAIL_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "SSL_CERT_FILE", "PYTEST_CURRENT_TEST")
_LIBRARIES = [
    "autobahn.twisted.websocket",
    "cryptography.fernet",
    "django.contrib.admindocs.views",
    "django.contrib.auth.hashers",
    "django.core.handlers.asgi",
    "django.core.management",
    "django.db.backends.sqlite3.base",
    "django.db.migrations.executor",
    "django.forms",
    "django.template.defaulttags",
    "django.test",
    "django.views.generic",
    "environ",
    "filelock",
    "jwcrypto.jwt",
    "markdown_it",
    "oauth2_provider.utils",
    "oauth2_provider.validators",
    "oauthlib.oauth2",
    "oauthlib.openid",
    "platformdirs",
    "psycopg",
    "psycopg_pool",
    "pygments.formatters.html",
    "pygments.lexers",
    "redis.asyncio",
    "requests",
    "twisted.internet.asyncioreactor",
    "twisted.internet.endpoints",
    "twisted.web.http",
    "uritemplate",
    "uvloop",
    "yaml",
]
# The import rules keep Django, and so the settings, out of these.
_PACKAGES = [
    "runtime",
    "builder.differences",
    "builder.edits",
    "builder.importers.common",
    "builder.importers.curl",
    "builder.importers.openapi",
]
# These take seconds, which pays only in a run of many files.
MODEL_LIBRARIES = ["runtime.outbound.models.anthropic_api", "runtime.outbound.models.openai_api"]
# The store needs Django's settings.
_NOT_PRELOADED = ("runtime.store", "runtime.outbound.models")
_NUMBER = struct.Struct("i")
_exit_codes = []


class ForkServer:
    """Listens in `folder`. The process that launches it owns it, and any other that knows the folder may use it."""

    def __init__(self, folder, root, environment, is_launched=False):
        self._folder, self._root, self._environment = folder, root, _read_early(environment)
        self._lock, self._process, self._is_launched = threading.Lock(), None, is_launched

    def can_start(self, environment):
        return _read_early(environment) == self._environment

    def start(self, arguments, environment, folder, stdin, stdout, stderr):
        """The three streams are open files."""
        with self._lock:
            if not self._is_launched:
                self.launch()
        channel = socket.socket(socket.AF_UNIX)
        channel.connect(str(self._folder / ("servers" if warm_django.suits(arguments, environment) else "commands")))
        socket.send_fds(channel, [b"."], [each.fileno() for each in (stdin, stdout, stderr)])
        channel.sendall(json.dumps([arguments, environment, str(folder)]).encode() + b"\n")
        return ForkedProcess(arguments, channel)

    def launch(self, *more_modules):
        """It ends when its standard input closes, and so also when its owner is killed."""
        with _listen(self._folder / "commands") as commands, _listen(self._folder / "servers") as servers:
            descriptors = [commands.fileno(), servers.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, *map(str, descriptors), *more_modules],
                env=self._environment,
                cwd=self._root,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
            )
        self._is_launched = True

    def close(self):
        if self._process:
            self._process.communicate()


class ForkedProcess:
    """The part of `subprocess.Popen` that tests use. The channel carries the process's id, and later its exit code."""

    def __init__(self, arguments, channel):
        self.args, self._channel, self.returncode = arguments, channel, None
        self.pid = self._read_number()
        weakref.finalize(self, channel.close)

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            with selectors.DefaultSelector() as selector:
                selector.register(self._channel, selectors.EVENT_READ)
                if not selector.select(timeout):
                    raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        return _NUMBER.unpack(self._channel.recv(_NUMBER.size, socket.MSG_WAITALL))[0]


def _listen(path):
    return socket.create_server(str(path), family=socket.AF_UNIX)


def _read_early(environment):
    return {name: value for name, value in environment.items() if not name.startswith(_READ_LATE)}


def _preload(package):
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        if module.name not in _NOT_PRELOADED:
            _preload(module.name) if module.ispkg else importlib.import_module(module.name)


def _fork_for_each_request(listener):
    """Returns only in a new process, with the command's arguments."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the watchers.
    with listener:
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            channel = listener.accept()[0]
            if os.fork() == 0:
                break
            channel.close()
        else:
            os._exit(0)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream, descriptor in enumerate(socket.recv_fds(channel, 1, 3)[1]):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    with channel, channel.makefile("rb") as request:
        arguments, environment, folder = json.loads(request.readline())
        if pid := os.fork():
            _watch(pid, channel)
    os.environ.update(environment)
    os.chdir(folder)
    return arguments


def _watch(pid, channel):
    """Only its parent can learn how a process ended."""
    try:
        channel.sendall(_NUMBER.pack(pid))
        channel.sendall(_NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    finally:
        os._exit(0)


def _run_command():
    """Notes the exit code. After any other exception, the process ends in Python's own way."""
    from builder.cli import main

    try:
        main()
        sys.exit()
    except SystemExit as stop:
        _exit_codes.append(stop.code if isinstance(stop.code, int) else int(stop.code is not None))
        raise


def _exit_without_freeing():
    """Freeing the objects would first copy every page that is shared with the fork server: half a command's time."""
    if _exit_codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(_exit_codes[0])


if __name__ == "__main__":
    # Registered first, so that it runs after the threads have ended and after every other exit handler.
    atexit.register(_exit_without_freeing)
    gc.disable()
    for library in [*_LIBRARIES, *sys.argv[3:]]:
        importlib.import_module(library)
    for package in _PACKAGES:
        _preload(package)
    # At Django's own count, each password that a test sets or types costs a third of a second.
    sys.modules["django.contrib.auth.hashers"].PBKDF2PasswordHasher.iterations = 1000
    commands, servers = (socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:3])
    is_for_servers = os.fork() == 0
    (commands if is_for_servers else servers).close()
    if is_for_servers:
        warm_django.warm_up(Path(servers.getsockname()).with_name("unused"))
    gc.freeze()
    gc.enable()
    sys.argv = ["toolrail", *_fork_for_each_request(servers if is_for_servers else commands)]
    if is_for_servers:
        warm_django.take_settings()
    _run_command()
