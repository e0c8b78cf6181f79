"""Errors that a user can act on, and the one place that turns them into an exit code."""

import io
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# `timeout` signals a process and then its group. The repeat must not interrupt the cleanup.
_CLEANUP_GRACE_S = 1.0


class EarshotError(Exception):
    """Something failed; the message is one line that names the cause."""

    exit_code = 1


class UsageError(EarshotError):
    """The command line, the config or a recipe is wrong."""

    exit_code = 2


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that `finally` blocks run as they do on Ctrl-C."""


def print_error(error: Exception | str) -> None:
    print(f"earshot: {error}", file=sys.stderr)


def run_command(command: Callable[[], int]) -> int:
    """Run `command`, and turn an error, Ctrl-C or SIGTERM into at most one line and an exit code.

    Standard output is flushed here, so output that cannot be written gives exit code 1.
    """
    _prepare_standard_streams()
    try:
        with _raise_on_sigterm():
            exit_code = _report_errors(command)
            return _flush_stdout(exit_code)
    except KeyboardInterrupt as interrupt:
        if not sys.stdout.seekable():  # the flush at exit would block on a stalled pipe
            discard_stdout()
        return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)


def discard_stdout() -> None:
    """Send buffered and later standard output to the null device."""
    with suppress(io.UnsupportedOperation), open(os.devnull, "wb") as null:  # noqa: PTH123
        os.dup2(null.fileno(), sys.stdout.fileno())


def _report_errors(command: Callable[[], int]) -> int:
    try:
        return command()
    except EarshotError as error:
        print_error(error)
        return error.exit_code
    except OSError as error:
        _report_os_error(error)
        return 1


def _flush_stdout(exit_code: int) -> int:
    try:
        sys.stdout.flush()
    except OSError as error:
        if not exit_code:
            _report_os_error(error)
        discard_stdout()
        return exit_code or 1
    return exit_code


def _report_os_error(error: OSError) -> None:
    """Print `error`, unless the reader of standard output, such as `head`, has exited."""
    if isinstance(error, BrokenPipeError):
        poller = select.poll()
        poller.register(1, select.POLLERR | select.POLLHUP)
        if poller.poll(0):
            return
    print_error(error)


def _prepare_standard_streams() -> None:
    # The next file opened would take a closed stream's descriptor, so the null device takes it.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, encoding="utf-8")  # noqa: PTH123, SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def _raise_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ignore_until = 0.0

    def raise_terminated(*_: object) -> None:
        nonlocal ignore_until
        if time.monotonic() >= ignore_until:
            ignore_until = time.monotonic() + _CLEANUP_GRACE_S
            raise Terminated

    previous_handler = signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    finally:
        # A command that installed its own handler keeps it until the process exits.
        if signal.getsignal(signal.SIGTERM) is raise_terminated:
            signal.signal(signal.SIGTERM, previous_handler)
