# SPDX-License-Identifier: MIT
"""Runs QEMU, and relays the command's I/O and exit status. guest/session is the guest's side."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import termios
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from .host import ENVIRONMENT, say
from .machine import Machine


class BootError(Exception):
    """The guest died or stalled before the command started."""


class Output(threading.Thread):
    """Copies a port to one of our descriptors."""

    def __init__(self, port: socket.socket, descriptor: int) -> None:
        super().__init__(daemon=True)
        self.port = port
        self.descriptor = descriptor
        self.copied = 0

    def run(self) -> None:
        try:
            self.copy()
        except OSError as error:
            # The output cannot be written, so terminate, as a program would on SIGPIPE.
            if not isinstance(error, BrokenPipeError):
                say(f"cannot write the command's output: {error}")
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    def copy(self) -> None:
        with suppress(ConnectionResetError):
            while data := self.port.recv(1 << 16):
                rest = memoryview(data)
                while rest:
                    select.select([], [self.descriptor], [])
                    with suppress(BlockingIOError):
                        rest = rest[os.write(self.descriptor, rest) :]
                self.copied += len(data)


def feed(port: socket.socket) -> None:
    with suppress(OSError), port:
        while not os.isatty(0) and (data := os.read(0, 1 << 16)):
            port.sendall(data)
        # QEMU drops what it has not read when the socket closes.
        while any(fcntl.ioctl(port, termios.TIOCOUTQ, bytes(4))):
            time.sleep(0.01)


def await_boot(control: socket.socket, lines: BinaryIO, timeout: int | None, patience: int) -> None:
    control.settimeout(min(timeout or patience, patience))
    try:
        if lines.readline() == b"ready\n":
            return
    except TimeoutError:
        if timeout and timeout <= patience:
            raise
    except ConnectionError:
        pass
    raise BootError


def converse(
    qemu: subprocess.Popen[bytes], ports: list[socket.socket], timeout: int | None, patience: int
) -> int | None:
    control, stdin, stdout, stderr = ports
    outputs = [Output(stdout, 1), Output(stderr, 2)]
    for output in outputs:
        output.start()
    start = time.monotonic()
    with control.makefile("rb") as lines, suppress(ConnectionError):
        await_boot(control, lines, timeout, patience)
        threading.Thread(target=feed, args=[stdin], daemon=True).start()
        control.settimeout(timeout and max(0.001, start + timeout - time.monotonic()))
        if report := lines.readline().split():
            status, *sizes = map(int, report)
            for output, size in zip(outputs, sizes, strict=True):
                while output.copied < size and qemu.poll() is None:
                    time.sleep(0.005)
            return status
    return None


def run(machine: Machine, *, interactive: bool, patience: int) -> int | None:
    """Returns the command's exit status, or None if the guest died first.

    Raises TimeoutError, or BootError if the guest is not up within `patience` seconds.
    """
    pairs = [socket.socketpair() for _ in range(4)]
    for _, theirs in pairs:
        machine.connect(theirs.fileno())
    if interactive:
        machine.connect_terminal()
    with (machine.folder / "qemu.log").open("wb") as log:
        qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *machine.command()],
            cwd=machine.folder,
            env=ENVIRONMENT | {"TMPDIR": str(machine.folder)},
            pass_fds=[theirs.fileno() for _, theirs in pairs],
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=None if interactive else log,
            stderr=log,
        )
    for _, theirs in pairs:
        theirs.close()
    try:
        timeout = None if interactive else machine.options.timeout
        return converse(qemu, [ours for ours, _ in pairs], timeout, patience)
    finally:
        # Try SIGTERM first, so that QEMU restores the terminal.
        qemu.terminate()
        with suppress(subprocess.TimeoutExpired):
            qemu.wait(5)
        qemu.kill()
        qemu.wait()
