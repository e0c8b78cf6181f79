"""`earshot devices`: the microphones, by the names that `--device` and the config take."""

import argparse
import json

from earshot.audio.capture_process import list_devices
from earshot.audio.devices import (
    NO_DEVICES_MESSAGE,
    NoMicrophoneError,
    find_defaults,
    get_selector,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one microphone a line")


def run(args: argparse.Namespace) -> int:
    devices = list_devices()
    if not devices:
        raise NoMicrophoneError(NO_DEVICES_MESSAGE)
    names = [get_selector(device, devices) for device in devices]
    width = max(map(len, [*names, "NAME"]))
    if not args.json:
        print(f"  {'NAME':{width}}  CHANNELS  RATE")
    for name, device in zip(names, devices, strict=True):
        is_default = device in find_defaults(devices)
        if args.json:
            fields = {"channels": device.channels, "rate": device.rate, "default": is_default}
            print(json.dumps({"name": name, **fields}))
        else:
            mark = "*" if is_default else " "
            print(f"{mark} {name:{width}}  {device.channels or 'any':<8}  {device.rate} Hz")
    if not args.json:
        print('\n* is the default. Choose another with: earshot listen --device "NAME"')
    return 0
