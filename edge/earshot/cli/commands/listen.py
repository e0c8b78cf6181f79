"""`earshot listen`: the sensor."""

import argparse
import logging
import math
import signal
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from earshot.cli.sensor_options import add_sensor_options, load_sensor_config
from earshot.config.schema import Config
from earshot.errors import EarshotError, UsageError
from earshot.hub.identity import get_identities
from earshot.sensor import systemd
from earshot.store.lock import lock_state_directory

if TYPE_CHECKING:
    from earshot.audio.source import AudioSource

# The console's deadline after a signal, which follows those of the sensor's other threads.
_CONSOLE_STOP_S = 1.7


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sensor_options(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print one event a line")
    add("--remove-device", action="store_true", help="take this sensor out of the hub, and exit")


def run(args: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until there is a sensor to stop
    config, recording = load_sensor_config(args)
    if config.source and args.id and not args.remove_device:
        raise UsageError("with [[source]], set id in each source's table, not with --id")
    with ExitStack() as stack:
        if config.mqtt.broker or config.evidence.enabled:
            stack.enter_context(lock_state_directory(config.state_path))
        if args.remove_device:
            # With --id, that device alone is removed.
            _remove_devices(replace(config, source=()) if args.id else config)
        else:
            _run_sensor(config, recording, as_json=args.json)
    return 0


def _run_sensor(config: Config, recording: str | None, *, as_json: bool) -> None:
    with ExitStack() as stack:
        sources = _open_sources(config, recording, stack)
        # Imported while the sources open.
        from earshot.cli.console import Console
        from earshot.sensor.service import Sensor, describe_write_error

        console = Console(as_json=as_json, allow_meter=len(sources) == 1)
        sensor = Sensor(config, sources, console)
        if len(sources) == 1 and not config.get_sources()[0].url:  # a stream is retried for ever
            _wait_until_open(sources[0], config)
        stack.pop_all()
    logger = logging.getLogger("earshot")
    logger.setLevel(logging.INFO)
    logger.addHandler(console)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: sensor.stop())
    console.jobs.start()
    try:
        sensor.run()
    finally:
        console.stop()
        sensor.wait_until(lambda: not console.jobs.is_alive(), _CONSOLE_STOP_S, math.inf)
        logger.removeHandler(console)
    if (error := console.write_error) and not isinstance(error, BrokenPipeError):
        raise EarshotError(describe_write_error(error))


def _open_sources(config: Config, recording: str | None, stack: ExitStack) -> list["AudioSource"]:
    from earshot.audio.factory import open_source

    return [
        stack.enter_context(
            open_source(
                recording or source.url,
                username=source.username,
                password=source.password,
                device=source.device,
                channel=source.channel,
                state_directory=config.get_source_directory(config.get_source_key(source)),
            )
        )
        for source in config.get_sources()
    ]


def _wait_until_open(source: "AudioSource", config: Config) -> None:
    from earshot.audio.devices import NoMicrophoneError

    try:
        source.wait_until_open()
    except NoMicrophoneError:
        # A service, or a sensor with a hub to tell, reports it and keeps waiting.
        if not (config.mqtt.broker or systemd.is_supervised()):
            raise


def _remove_devices(config: Config) -> None:
    from earshot.hub.removal import remove_device
    from earshot.models.bundle import Bundle

    sounds = Bundle(config.detection.models).manifest.sounds
    for identity in get_identities(config):
        remove_device(config, identity, sounds)
        print(f"removed {identity.id} from the hub; its history stays in {config.state_path}")
