"""The `earshot-image` command. Arguments and the host are validated before any work."""

import argparse
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from earshot.boot.logins import get_logins
from earshot.config.loader import load_config
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError, run_command
from earshot_deploy import tools
from earshot_deploy.image import emulation
from earshot_deploy.image.build import build, get_manifest_path
from earshot_deploy.install import BOOT_CONFIG

_PACKAGE_OF_PROGRAM = {
    "sfdisk": "fdisk",
    "mcopy": "mtools",
    "resize2fs": "e2fsprogs",
    "unshare": "util-linux",
    "xz": "xz-utils",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="earshot-image", description="Add Earshot to a Raspberry Pi OS image."
    )
    parser.add_argument("input", type=Path, help="64-bit Raspberry Pi OS Lite, .img or .img.xz")
    parser.add_argument("output", type=Path, help="the .img or .img.xz to write")
    parser.add_argument("--config", type=Path, help="the earshot.toml for the boot partition")
    parser.add_argument("--url", help="where the output will be published, for Imager's manifest")
    args = parser.parse_args(argv)
    return run_command(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    _check_paths(args.input, args.output)
    config = load_config(args.config) if args.config else Config()
    boot_files = _collect_boot_files(args.config, config) if args.config else {}
    _check_host()
    output = args.output.absolute()
    secret = bool(config.mqtt.password or get_logins(config) or config.mqtt.key_file)
    tools.raise_on_termination_signals()
    build(args.input, output, args.url or output.as_uri(), boot_files, private=secret)
    print(f"Wrote {output}. To flash it, open {get_manifest_path(output)} in Raspberry Pi Imager.")
    if secret:
        print("The image holds your logins: do not share it.")
    return 0


def _check_paths(source: Path, output: Path) -> None:
    if not source.is_file():
        raise UsageError(f"{source} is not a file")
    in_dev = output.resolve().is_relative_to("/dev")
    if in_dev or (output.exists() and not output.is_file()):
        raise UsageError(f"{output} is not a plain file; write an image, and flash it with Imager")
    if output.exists() and output.samefile(source):
        raise UsageError("the output must not be the input")
    if not output.name.lower().endswith((".img", ".img.xz")):
        raise UsageError("the output's name must end in .img or .img.xz")
    if not output.parent.is_dir():
        raise UsageError(f"there is no directory {output.parent}")


def _collect_boot_files(path: Path, config: Config) -> dict[str, Path]:
    """The config, and the certificates that it names beside itself."""
    files = {BOOT_CONFIG.name: path}
    for certificate in (config.mqtt.ca_file, config.mqtt.cert_file, config.mqtt.key_file):
        if certificate and Path(certificate).parent == path.absolute().parent:
            if not Path(certificate).is_file():
                raise UsageError(f"{path} names {certificate}, which does not exist")
            files[Path(certificate).name] = Path(certificate)
    return files


def _check_host() -> None:
    if os.geteuid():
        raise UsageError("run this with sudo: it has to mount the image")
    missing = [name for program, name in _PACKAGE_OF_PROGRAM.items() if not shutil.which(program)]
    if missing:
        raise EarshotError(f"install these system packages first: {' '.join(missing)}")
    emulation.require_available()
