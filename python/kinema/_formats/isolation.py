"""Runs a native library in a worker process, so that a damaged file cannot crash the caller.

A fork of a large process takes far longer than decoding a file, so one worker serves consecutive
calls. It exits when idle, which releases its copy of the caller's memory.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import resource
import select
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from kinema._formats.protocol import Reply, Request
from kinema.errors import Error

_IDLE_SECONDS = 2
_Reader = Callable[[Request], Iterable[Reply]]


def _limit_resources(input_bytes: int) -> None:
    """Bound the additional CPU time and memory, in proportion to `input_bytes`."""
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: int(time.process_time()) + 4 + input_bytes // 100_000,
    }
    with suppress(OSError), open("/proc/self/statm", "rb", 0) as file:  # It may not be mounted.
        mapped_bytes = int(file.read(100).split()[0]) * resource.getpagesize()
        limits[resource.RLIMIT_AS] = mapped_bytes + 2**28 + 500 * input_bytes
    for kind, limit in limits.items():
        with suppress(ValueError):  # The hard limit is lower.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def _detach_worker(descriptor: int) -> None:
    """Release the caller's files but `descriptor`, and its signal handlers."""
    faulthandler.disable()
    gc.freeze()  # The caller's garbage must not close a descriptor that is reused here.
    signal.signal(signal.SIGXCPU, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGXCPU})
    null = os.open(os.devnull, os.O_RDWR)
    for standard in {0, 1, 2} - {descriptor}:
        os.dup2(null, standard)
    for name in os.listdir("/dev/fd") if Path("/dev/fd").is_dir() else range(1024):
        if int(name) > 2 and int(name) != descriptor:
            with suppress(OSError):
                os.close(int(name))


def _serve_requests(connection: socket.socket) -> NoReturn:
    try:
        _detach_worker(connection.fileno())
        poller = select.poll()
        poller.register(connection, select.POLLIN)
        stream = connection.makefile("rwb")
        while poller.poll(1000 * _IDLE_SECONDS):
            read, request = pickle.load(stream)
            result: list[Reply] | Exception
            try:
                _limit_resources(request.path.stat().st_size)
                result = list(read(request))
            except Error as error:
                result = error
            except Exception as error:  # A library's own exception may not pickle.
                result = RuntimeError(str(error) or type(error).__name__)
            pickle.dump(result, stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()
    finally:
        os._exit(0)


class _Worker:
    """The caller's side of the worker process, which starts on demand."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connection: socket.socket | None = None
        self.process_id = 0
        self.readers: set[_Reader] = set()

    def start_process(self) -> socket.socket:
        connection, other_end = socket.socketpair()
        for end in connection, other_end:
            end.setblocking(True)  # In spite of `socket.setdefaulttimeout`.
        with other_end, warnings.catch_warnings():
            # Python warns of other threads' locks, which the worker does not acquire.
            warnings.simplefilter("ignore", DeprecationWarning)
            if (process_id := os.fork()) == 0:
                _serve_requests(other_end)
        self.connection, self.process_id = connection, process_id
        return connection

    def stop_process(self) -> None:
        if self.connection is not None:
            self.connection.close()
            self.connection = None
            with suppress(ChildProcessError, ProcessLookupError):  # SIGCHLD may be ignored.
                if os.waitpid(self.process_id, os.WNOHANG)[0] == 0:
                    os.kill(self.process_id, signal.SIGKILL)
                    os.waitpid(self.process_id, 0)

    def reset_after_fork(self) -> None:
        """In a child of the caller, forget the parent's worker."""
        if self.connection is not None:
            self.connection.close()
        self.lock, self.connection = threading.Lock(), None

    def send_request(self, read: _Reader, request: Request) -> list[Reply] | None:
        """Return None if the process has exited. After any failure, its memory may be corrupt."""
        connection = self.connection or self.start_process()
        result = None
        try:
            with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
                connection.sendall(pickle.dumps((read, request)), socket.MSG_NOSIGNAL)
                with connection.makefile("rb") as stream:
                    result = pickle.load(stream)
        finally:
            if not isinstance(result, list):
                self.stop_process()
        if isinstance(result, Exception):
            raise result
        return result


_worker = _Worker()
os.register_at_fork(after_in_child=_worker.reset_after_fork)
atexit.register(_worker.stop_process)


def read_in_worker(read: _Reader, request: Request) -> list[Reply]:
    """Return `read(request)`. Raise RuntimeError if its library fails, crashes or hangs."""
    request = replace(request, path=request.path.absolute())
    with _worker.lock:
        if read not in _worker.readers:  # The worker may have been forked during its import.
            _worker.stop_process()
            _worker.readers.add(read)
        # An earlier worker may have exited for being idle.
        for _ in range(1 if _worker.connection is None else 2):
            if (replies := _worker.send_request(read, request)) is not None:
                return replies
    raise RuntimeError("its library crashed or hung, so the file is probably damaged")
