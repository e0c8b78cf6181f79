"""The flags that `listen` and `doctor` share, so that both get the same config from them."""

import argparse

from msgspec.structs import replace

from earshot.config.loader import load_config
from earshot.config.schema import Audio, Config

# Each flag, and the config key that it overrides.
_CONFIG_KEYS = {
    "device": "audio.device",
    "channel": "audio.channel",
    "mqtt": "mqtt.url",
    "id": "id",
    "state_dir": "state_dir",
    "sensitivity": "detection.sensitivity",
    "method": "detection.method",
    "models": "detection.models",
}


def add_sensor_options(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--input",
        metavar="URL|FILE|-",
        help="a camera or stream; a file, played in real time; or standard input,"
        " as WAV or raw 16 kHz mono s16le",
    )
    source.add_argument("--device", metavar="NAME", help="a microphone from `earshot devices`")
    add = parser.add_argument
    add("--channel", type=int, metavar="N", help="use this channel alone; 1 is the first")
    add("--mqtt", metavar="mqtt[s]://HOST[:PORT]", help="the broker; with none, nothing is sent")
    add("--id", metavar="NAME", help="this sensor's name in topics (default: from the hardware)")
    add("--config", metavar="FILE", help="a TOML config, which these flags override")
    add("--state-dir", metavar="DIR", help="where alerts, settings and evidence are kept")
    add("--sensitivity", type=float, metavar="0-100", help="higher misses less (default: 50)")
    add("--method", choices=("fused", "paper"), help="the scream detector (default: fused)")
    add("--models", metavar="DIR", help="a model bundle (default: the shipped one)")


def load_sensor_config(args: argparse.Namespace) -> tuple[Config, str | None]:
    """Return the config, and the file or "-" that replaces its sources' audio, if any."""
    overrides = {key: getattr(args, flag) for flag, key in _CONFIG_KEYS.items()}
    if not args.input or "://" in args.input:
        return load_config(args.config, {"audio.url": args.input} | overrides), None
    # Overriding the device drops the file's sources and their logins.
    config = load_config(args.config, overrides | {"audio.device": "--input"})
    return replace(config, audio=Audio(channel=config.audio.channel)), args.input
