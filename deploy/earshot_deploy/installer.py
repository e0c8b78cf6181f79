"""The command behind install.sh. It needs only the standard library, as a fresh Pi has no more."""

import argparse
import fcntl
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from earshot.errors import EarshotError, UsageError, run_command
from earshot.filesystem import survives_reboot
from earshot.version import __version__
from earshot_deploy import install, tools
from earshot_deploy.target import BOOT, Target

_LOCK = Path("/run/earshot-install.lock")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="install.sh", description="Install or upgrade Earshot on this Raspberry Pi."
    )
    parser.add_argument("--uninstall", action="store_true", help="remove Earshot instead")
    parser.add_argument(
        "--purge", action="store_true", help="with --uninstall, also delete config and history"
    )
    args = parser.parse_args(argv)
    return run_command(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    if args.purge and not args.uninstall:
        raise UsageError("--purge goes with --uninstall")
    pi = Target()
    if not args.uninstall:
        pi.require_supported()
    _require_writable_system()
    tools.raise_on_termination_signals()
    with _LOCK.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EarshotError("another install is running; nothing was changed") from None
        if args.uninstall:
            install.uninstall(pi, purge=args.purge)
            kept = "" if args.purge else f" Its config and history are still in {install.STATE}."
            print(f"Earshot is removed.{kept}")
        else:
            install.install(pi)
            print(f"Earshot {__version__} is running. To set it up, edit {install.BOOT_CONFIG}")
            print("and run: sudo systemctl restart earshot")
    return 0


def _require_writable_system() -> None:
    if os.geteuid():
        raise UsageError("run this with sudo")
    if not Path("/run/systemd/system").is_dir():
        raise EarshotError("this system is not running systemd; nothing was changed")
    if not (survives_reboot(Path("/")) and os.access("/", os.W_OK) and os.access(BOOT, os.W_OK)):
        raise EarshotError(
            "the root or boot partition is read-only: turn off the overlay (overlayroot in "
            "cmdline.txt) or the write protection, reboot and try again; nothing was changed"
        )


if __name__ == "__main__":
    sys.exit(main())
