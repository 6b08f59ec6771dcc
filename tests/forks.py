"""Starts `python -m module` as a copy of a process that has imported the libraries, which saves seconds every time.

The copy is a process like any other: it has its own files, locks, environment and exit code, and can be killed.
"""

import atexit
import gc
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import cloudpickle
import psutil

_ADDRESS = "IDSENV_TEST_FORKS"
_FOR_A_SERVER = ("idsenv.cli.app", "idsenv.ui.home", "streamlit.web.server", "uvicorn")
_FOR_A_METER = ("nfstream.meter",)


class Forked(subprocess.Popen):
    """It is not this process's child, so its exit code comes through a socket."""

    def _execute_child(self, args, _executable, preexec_fn, _close_fds, _pass_fds, cwd, env, *more):
        assert args[:2] == [sys.executable, "-m"]
        pipes, process_group = more[3:9], more[-1]
        streams = [own if given == -1 else given for own, given in enumerate([pipes[0], pipes[3], pipes[5]])]
        address = os.environ.get(_ADDRESS) or _start_original()[0]
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(address)
            socket.send_fds(link, [b"."], streams)
            self._link = Connection(link.detach())
        env = {**(env or os.environ), _ADDRESS: address}
        self._link.send_bytes(cloudpickle.dumps((args[2:], cwd or Path.cwd(), env, process_group, preexec_fn)))
        self.pid, self._child_created = self._link.recv(), True
        self._close_pipe_fds(*pipes)

    def _try_wait(self, flags):
        return (self.pid, self._link.recv()) if self._link.poll(0 if flags else None) else (0, 0)

    def _internal_poll(self, **_):
        if self.returncode is None and self._waitpid_lock.acquire(blocking=False):
            try:
                if self.returncode is None and self._link.poll():
                    self._handle_exitstatus(self._link.recv())
            finally:
                self._waitpid_lock.release()
        return self.returncode

    def __del__(self):
        """There is no child to collect."""


class _ForkedMeter(psutil.Process):
    def __init__(self, command, **options):
        self._copy = Forked([str(word) for word in command if word != "-P"], **options)
        self._init(self._copy.pid, _ignore_nsp=True)

    def wait(self, timeout=None):
        return self._copy.wait(timeout)


def _run_copy(command, input, capture_output, **options):
    assert capture_output
    copy = Forked(command, **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE), **options)
    printed = copy.communicate(input)
    return subprocess.CompletedProcess(command, copy.returncode, *printed)


# With these in place, the product's workers and flow meters are copies.
PATCHES = {
    "idsenv.store.pool.subprocess": SimpleNamespace(**vars(subprocess) | {"Popen": Forked, "run": _run_copy}),
    "idsenv.data.reading.captures.psutil": SimpleNamespace(**vars(psutil) | {"Popen": _ForkedMeter}),
}


@cache
def _start_original():
    """It ends with this process, since its standard input closes then."""
    folder = tempfile.TemporaryDirectory()
    address = str(Path(folder.name, "forks"))
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-c", f"from {__name__} import main; main({listener.fileno()})"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        return address, folder, subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes)


def is_copy_that_prints_to(process, file):
    is_copy = any(f"from {__name__} import main" in word for word in process.info["cmdline"] or ())
    return is_copy and any((own.fd, own.path) == (1, str(file)) for own in process.open_files())


def main(descriptor):
    from idsenv.worker import warm_up

    sys.path[0] = str(Path.cwd())
    warm_up()
    for module in (*_FOR_A_SERVER, *_FOR_A_METER):
        import_module(module)
    for name, stand_in in PATCHES.items():
        mock.patch(name, stand_in).start()
    gc.freeze()
    for finaliser in weakref.finalize._registry:  # or each copy would end by unloading torch
        finaliser.atexit = False
    with socket.socket(fileno=descriptor) as listener:
        while True:
            if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
                os._exit(0)
            link, _ = listener.accept()
            if not os.fork():
                break
            link.close()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:  # collects those that have ended
                    pass
    _become_copy(link)
    _run_and_end()


def _run_and_end():
    """As Python ends, but without taking every module apart. That writes to all the shared memory, for a second."""
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        code = 0
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        code = stop.code or 0
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _become_copy(link):
    """Only the copy returns. Its parent stays behind to report how it ends."""
    _, streams, _, _ = socket.recv_fds(link, 1, 3)
    caller = Connection(link.detach())
    if copy := os.fork():
        try:
            for stream in streams:
                os.close(stream)
            caller.send(os.waitpid(copy, 0)[1])
        finally:
            os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(number, mode, 1, closefd=False) for number, mode in enumerate("rww"))
    sys.argv[:], cwd, env, process_group, prepare = caller.recv()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if process_group != -1:
        os.setpgid(0, process_group)
    with caller:
        caller.send(os.getpid())
    if prepare:
        prepare()
